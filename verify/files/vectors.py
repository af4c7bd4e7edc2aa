"""Reading a vector, such as a start or a minimum, without rounding it."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from flint import fmpq

from verify.files.hessians import MAX_BYTES
from verify.model.errors import InputError
from verify.model.exact import rational


def numbers(name: str, values: Any) -> tuple[fmpq, ...]:
    """From a sequence, from text such as `0.3,0.4`, or from a file of such text or of NumPy's."""
    try:
        if isinstance(values, os.PathLike) or (isinstance(values, str) and _names_file(values)):
            values = _from_file(Path(values))
        if isinstance(values, str):
            values = re.split(r"\s*,\s*|\s+", values.strip().strip("[]()").strip())
        values = values.tolist() if hasattr(values, "tolist") else values
        return tuple(map(rational, values if hasattr(values, "__iter__") else [values]))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {values}: {error.strerror}") from None


def _names_file(text: str) -> bool:
    """A list of numbers is never a name, whatever the folder holds."""
    return not re.fullmatch(r"[-+\d\s.,eE\[\]()]*", text) and os.path.exists(text)  # noqa: PTH110


def _from_file(path: Path) -> Any:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES)
    if not data.startswith(b"\x93NUMPY"):
        text = data.decode("utf-8-sig", errors="replace").strip()
        if "\n" in text and not text.startswith("[") and re.search(r"[^\s,][ \t,]+[^\s,]", text):
            raise InputError(f"{path} must hold one row or one column of numbers, and no more")
        return text
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False).squeeze()
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None
