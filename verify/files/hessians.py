"""Reading a Hessian from a literal, a file or a Python object, without rounding it."""

import io
import json
import math
import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.lib import format as npy

from verify.files.matrix_text import read_text
from verify.losses.quadratic import require_dimension
from verify.model.errors import InputError
from verify.model.exact import excerpt
from verify.surveys.workers import Processes

MAX_BYTES = 256 * 2**20
_MAT_CONTAINERS = ("struct", "cell", "object", "char")
_OTHER_FORMAT = "this binary format is not read: save as CSV, with numpy.save, or with MATLAB's -v7"


def read_hessian(source: Any, dropped: list[str]) -> list[list[Any]]:
    """The rows, with entries as text or numbers. What is not an entry is listed in `dropped`."""
    if not isinstance(source, str | os.PathLike):
        return _from_object(source)
    if os.path.exists(source):  # noqa: PTH110 (Path.exists fails on a long literal)
        try:
            with open(source, "rb") as file:  # noqa: PTH123
                return _from_bytes(file.read(MAX_BYTES + 1), dropped)  # a pipe has no size
        except (InputError, OSError) as error:
            raise InputError(f"{source}: {getattr(error, 'strerror', error)}") from None
    if isinstance(source, str) and ("[" in source or "\n" in source):
        return read_text(source, dropped)
    raise InputError(f"there is no file {str(source)[:200]}; write a matrix as '[[2,1],[1,2]]'")


def _from_object(source: Any) -> list[list[Any]]:
    if hasattr(source, "shape"):
        _require_matrix(tuple(source.shape))
    if type(source) is np.ndarray:
        return np.atleast_2d(source).tolist()
    if hasattr(source, "check_format"):  # `toarray` would write wherever a bad index points
        source.check_format(full_check=True)
    if hasattr(source, "toarray"):  # SciPy's sparse matrices
        source = source.toarray()
    elif hasattr(source, "to_dense"):  # PyTorch's tensors, sparse or not
        source = source.to_dense()
    try:
        array = np.asarray(source.tolist() if hasattr(source, "tolist") else source, dtype=object)
    except ValueError:
        raise InputError("the Hessian must be one matrix, not a collection of blocks") from None
    if array.ndim == 1 and all(isinstance(row, list | tuple) for row in array):
        return list(array)  # ragged: `quadratic` names the row
    _require_matrix(array.shape)
    return np.atleast_2d(array).tolist()


def _require_matrix(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 and math.prod(shape) != 1 or len(shape) > 2:
        raise InputError(f"the Hessian must be a matrix, not an array of shape {shape}")
    require_dimension(max(shape, default=1))


def _from_bytes(data: bytes, dropped: list[str]) -> list[list[Any]]:
    """The first bytes, and not the name, tell the format."""
    _require_size(len(data))
    if data.startswith((b"\x93NUMPY", b"PK\x03\x04", b"MATLAB 5")):
        try:
            load = _mat if data.startswith(b"MATLAB") else _numpy
            return _from_object(load(data, dropped))
        except InputError:
            raise
        except Exception as error:  # what a damaged file raises is not documented
            raise InputError(f"the file cannot be read: {error}") from None
    text = data.decode(json.detect_encoding(data), errors="replace")
    if "\0" in text:
        raise InputError(_OTHER_FORMAT)
    return read_text(text, dropped)


def _require_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"the file holds more than the limit of {MAX_BYTES >> 20} MB")


def _numpy(data: bytes, dropped: list[str]) -> Any:
    loaded = np.load(io.BytesIO(data), allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return loaded
    archive = loaded.zip
    if not all(name.endswith(".npy") for name in archive.namelist()):
        raise InputError(_OTHER_FORMAT)
    _require_size(sum(member.file_size for member in archive.infolist()))
    shapes = {name[:-4]: _shape(archive.open(name)) for name in archive.namelist()}
    if {"format", "shape", "data"} <= shapes.keys():
        from scipy.sparse import load_npz

        return load_npz(io.BytesIO(data))
    return loaded[_the_matrix(shapes, dropped)]


def _shape(member: Any) -> tuple[int, ...]:
    """From the header alone, since the other arrays of an archive may be pickles."""
    is_first = npy.read_magic(member) == (1, 0)
    return (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(member)[0]


def _mat(data: bytes, dropped: list[str]) -> Any:
    """Read a MATLAB file, in a process of its own, since a damaged one can crash SciPy's reader."""
    from scipy.io import loadmat, whosmat

    with Processes(1) as apart:
        listed = apart.submit(whosmat, io.BytesIO(data)).result()
        shapes = {name: () if kind in _MAT_CONTAINERS else shape for name, shape, kind in listed}
        if not shapes[name := _the_matrix(shapes, dropped)]:
            raise InputError(f"{excerpt(name)} is a struct, a cell or text, and not a matrix")
        _require_matrix(shapes[name])
        load = partial(loadmat, variable_names=[name])
        return apart.submit(load, io.BytesIO(data)).result()[name]


def _the_matrix(shapes: Mapping[str, tuple[int, ...]], dropped: list[str]) -> str:
    """The array named hessian, or else the only array, or the only square matrix."""
    square = [name for name, s in shapes.items() if len(s) == 2 and 1 < s[0] == s[1]]
    for names in ([name for name in shapes if name.lower() == "hessian"], list(shapes), square):
        if len(names) == 1:
            dropped += [f"the variable {excerpt(name)}" for name in shapes if name != names[0]]
            return names[0]
    found = ", ".join(map(excerpt, square[:8])) or "none"
    raise InputError(f"the file needs one square matrix, or one named hessian; it has {found}")
