"""Plain float arrays for the balls, in Fortran order, since long batch axes lead."""

from itertools import accumulate, pairwise
from math import prod
from typing import Any

import numpy as np
from numpy import ndarray

# Allocated only to be freed: glibc then reuses blocks up to this size, which spares page faults.
np.empty(30 * 2**20, dtype=np.uint8)


def frozen(x: ndarray) -> ndarray:
    x = np.asarray(x)
    x.setflags(write=False)
    return x


def floats(values: Any) -> ndarray:
    """An exact copy, with NaN for infinity."""
    given = np.asarray(values)
    x = given.astype(float, order="F", casting="safe")
    # NumPy rounds the integers of a list that it reads as floats, so look at those one by one.
    if given.dtype.kind in "iu" or (given.ndim and given is not values):
        large = np.asarray(values, dtype=object)[abs(x) >= 2**53]
        if any(np.asarray(entry).dtype.kind != "f" for entry in large):
            raise TypeError("these integers are too large for floats: use Balls.enclosing")
    x[np.isinf(x)] = np.nan
    return x


def product(a: ndarray, b: ndarray) -> ndarray:
    """a @ b, by the quickest loop."""
    if a.ndim == b.ndim == 2:
        return np.matmul(b.T, a.T).T
    if a.ndim == 2 and b.ndim == 3 and len(b) > b.shape[-1]:
        return np.matmul(a, b.T).T  # the batch axis serves as columns
    if a.ndim == 3 and b.ndim == 2 and len(a) > a.shape[-2]:
        return product(b.T, a.mT).mT
    if prod(a.shape[-2:]) * b.shape[-1] <= 1000:
        return np.einsum("...ik,...kj->...ij", a, b, order="F")
    return np.asfortranarray(np.ascontiguousarray(a) @ np.ascontiguousarray(b))


def joined(arrays: list[ndarray], axis: int) -> ndarray:
    ndim = max(x.ndim for x in arrays)
    parts, axis = [x[(None,) * (ndim - x.ndim)] for x in arrays], axis % ndim
    shape = [*np.broadcast_shapes(*{(*x.shape[:axis], 1, *x.shape[axis + 1 :]) for x in parts})]
    ends = [0, *accumulate(x.shape[axis] for x in parts)]
    shape[axis] = ends[-1]
    whole = np.empty(shape, order="F")
    for x, (start, stop) in zip(parts, pairwise(ends)):
        whole[*[slice(None)] * axis, start:stop] = x
    return whole


def diagonal_matrix(x: ndarray) -> ndarray:
    matrix, i = np.zeros((*x.shape, x.shape[-1]), order="F"), np.arange(x.shape[-1])
    matrix[..., i, i] = x
    return matrix
