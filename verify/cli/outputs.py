"""Printing a command's result, and keeping `-o` from replacing a file of the user's."""

import re
from pathlib import Path
from typing import Any

from verify.certificates.atomic import replacing, require_writable
from verify.model.errors import InputError

# What tells an earlier result of each kind from any other file.
MARKS = {
    "a certificate": rb'\A\{\s*"format":\s*\d+,\s*"problem"',
    "a list of exponents": rb'\A\{\s*"exponents"',
    "a circle or torus": rb'\A\{\s*"format":\s*"torus-',
    "a report by verify": rb'\A% Written by verify|<meta name="generator" content="verify">',
    "a picture by verify": rb"Drawn by verify",
}
SEARCHED = 2**26  # bytes; a PDF has its mark near the end


def require_free(path: Path | None, kind: str) -> None:
    """Refuse a path that cannot be written, or holds anything but an earlier result of the kind."""
    if path is None:
        return
    require_writable(path)
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            if not re.search(MARKS[kind], file.read(SEARCHED)):
                raise InputError(
                    f"{path} exists and is not {kind}: delete it, or choose another name"
                )


def require_room(problem: Any, output: Path | None, as_json: bool) -> None:
    """Refuse before the work a certificate that could not be delivered."""
    from verify.certificates.format import require_storable

    require_free(output, "a certificate")
    if output or as_json:
        require_storable(problem)


def deliver(result: Any, output: Path | None, as_json: bool, words: str = "") -> None:
    """Save a result, which has `to_json`, and print that, or else the `words` or its `repr`."""
    document = result.to_json() if output or as_json else ""
    if output:
        with replacing(output) as draft:
            draft.write_text(document + "\n", encoding="ascii")
    print(document if as_json else words or result)
