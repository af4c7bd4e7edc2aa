"""What to try next, as a call that can be pasted into Python, or a command for a shell."""

import re
import shlex
from collections.abc import Sequence

_CALL = re.compile(r"`verify\.(prove|survey)\(([^`]*)\)`")


def proving(claim: str) -> str:
    return f'`verify.prove("{claim}", problem)`'


def surveying(*axes: str) -> str:
    listed = ", ".join(f'"{axis}"' for axis in axes)
    return f"`verify.survey(problem, [{listed}], certify=True)`"


def for_shell(suggestion: str, flags: Sequence[str]) -> str:
    """The sentence with commands for its calls. `flags` are the words that name the problem."""

    def command(call: re.Match[str]) -> str:
        quoted = re.findall(r'"(.*?)"', call[2])
        if call[1] == "prove":
            return f"`verify prove {shlex.join([*quoted, *flags])}`"
        axes = [word for axis in quoted for word in ("--vary", axis)]
        return f"`verify survey {shlex.join([*flags, *axes])} --certify`"

    return _CALL.sub(command, suggestion)
