"""Prove what an optimizer does when its learning rate is too large to converge.

>>> import verify
>>> verify.prove("threshold", verify.problem([[2]], lr="1e-9"))[0].values["side"]
'below'
"""

import ast
import importlib
from pathlib import Path
from typing import Any

__version__ = "0.2.0"

# The stub lists the public names. Each is imported on first use, so that checking never loads
# Numba or SciPy.
_STUB = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes())
_IMPORTS = [line for line in _STUB.body if isinstance(line, ast.ImportFrom)]
_HOMES = {alias.name: line.module for line in _IMPORTS for alias in line.names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'verify' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
