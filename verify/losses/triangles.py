"""Symmetric matrices by their upper triangle, since a Hessian has up to millions of entries."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from flint import fmpq

from verify.model.progress import tick

T = TypeVar("T")


def upper(rows: Sequence[Sequence[T]]) -> Iterator[Sequence[T]]:
    """Each row from its diagonal entry on."""
    return (row[i:] for i, row in enumerate(rows))


def mirrored(triangle: Iterable[Iterable[T]]) -> tuple[tuple[T, ...], ...]:
    """The symmetric matrix with this `upper` triangle."""
    padded: list[tuple] = [(None,) * i + tuple(row) for i, row in enumerate(triangle)]
    return tuple(column[:i] + row[i:] for i, (column, row) in enumerate(zip(zip(*padded), padded)))


def nearest_floats(rows: Sequence[Sequence[fmpq]]) -> np.ndarray:
    """Of a symmetric matrix. Python rounds a quotient of integers correctly."""
    floats = np.empty((len(rows), len(rows)))
    for i, row in enumerate(upper(rows)):
        tick()
        floats[i, i:] = floats[i:, i] = [int(x.p) / int(x.q) for x in row]
    return floats
