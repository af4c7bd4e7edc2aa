"""A user's Hessian, or an exact semidefinite matrix near it if rounding has spoilt it.

That choice is a guess in floats, made once when the problem is. Proofs are about its outcome.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from flint import fmpq

from verify.losses.quadratic import Semidefinite, quadratic, symmetric
from verify.losses.singular import exactly, factored
from verify.losses.spectrum import NotDefinite
from verify.model.errors import InputError
from verify.model.exact import rational

# The relative rounding of a float32, and that of a float64 with some arithmetic behind it.
SINGLE, DOUBLE = 2.0**-24, 2.0**-50
# In roundings of the greatest eigenvalue: how small one must be to count as zero, and how negative
# one may be.
ZERO, NEGATIVE = 2, 32
TINY = 1e-200  # no entry overflows when divided by this


def hessian(entries: Sequence[Sequence[Any]], decay: fmpq, notes: list[str]) -> Semidefinite:
    """The loss with the user's Hessian plus decay·I. If it must be rounded, `notes` say so."""
    rows, symmetrized, floats = symmetric(entries, decay)
    try:
        return replace(exactly(rows, floats), symmetrized=symmetrized, decay=decay)  # type: ignore[type-var]
    except NotDefinite:
        given = np.array(rows, dtype=float) - float(decay) * np.eye(len(rows))
    factor, change = _factor(given, _unit(entries))
    loss = factored(factor)
    notes.append(
        "The Hessian was semidefinite only up to rounding. It is replaced by an exact matrix "
        f"FᵀF of rank {loss.rank}, which moves no entry by more than about {change:.1g}. "
        "Every result is about that matrix."
    )
    # Even a decay that the rounding hides makes the minimum unique.
    return replace(quadratic(loss.rows, decay=decay), rounded=True) if decay else loss


def _unit(entries: Sequence[Sequence[Any]]) -> float:
    """How finely the entries were rounded, to judge by the first row and the diagonal."""
    chosen = (*entries[0], *(row[i] for i, row in enumerate(entries)))
    sample = [float(rational(x)) for x in chosen]
    with np.errstate(over="ignore"):
        if np.array_equal(np.array(sample, np.float32), sample):
            return SINGLE
    digits = next(n for n in range(1, 18) if all(float(f"{x:.{n}g}") == x for x in sample))
    return SINGLE if digits <= 9 else max(DOUBLE, 10.0 ** (1 - digits) / 2)


def _factor(matrix: np.ndarray, unit: float) -> tuple[list[list[fmpq]], float]:
    """F of low rank with FᵀF near the matrix, and the greatest difference of an entry.

    An entry's rounding goes with √(AᵢᵢAⱼⱼ), so the rank is judged with a diagonal of about 1.
    Rounding the entries makes no diagonal one negative, so there only a double's is excused.
    """
    diagonal = matrix.diagonal()
    sizes = np.where(diagonal > 0, diagonal, abs(matrix).max() * DOUBLE / unit)
    scales = 2.0 ** np.round(np.log2(sizes.clip(TINY)) / 2)
    values, vectors = np.linalg.eigh(matrix / scales / scales[:, None])
    if not _negative_by_rounding(values, vectors, unit):
        worst = vectors[:, 0] / scales  # it can show a sign that the unscaled matrix hides
        least = min(np.linalg.eigvalsh(matrix)[0], values[0] / (worst @ worst))
        raise InputError(_indefinite(least))
    kept = values > max(ZERO * unit * values[-1], -2 * values[0])
    if kept.all():
        raise InputError("the Hessian is too badly scaled to prove it definite at this size")
    if not kept.any():
        raise InputError("the Hessian's greatest eigenvalue must be from 1e-40 to 1e40")
    grid = 2.0**-32 if unit == SINGLE else 2.0**-52  # more digits would only be noise
    rows = (vectors[:, kept] * np.sqrt(values[kept])).T
    rows = np.round(rows / grid) * grid * scales * (diagonal > 0)
    exact = [[fmpq(*x.as_integer_ratio()) for x in row] for row in rows.tolist()]
    return exact, float(abs(rows.T @ rows - matrix).max())


def _negative_by_rounding(values: np.ndarray, vectors: np.ndarray, unit: float) -> bool:
    """Rounding spreads over all the entries, so the negative part must be small in each too."""
    in_an_entry = (vectors**2 @ values.clip(max=0)).min()
    allowed = max(unit * len(values) ** 0.5, DOUBLE * values[-1])  # the latter for `eigh` itself
    return bool(values[0] >= -NEGATIVE * unit * values[-1] and in_an_entry >= -NEGATIVE * allowed)


def _indefinite(least: float) -> str:
    return (
        f"the Hessian is indefinite: its least eigenvalue is about {least:.4g}, which is more than "
        "rounding, so this quadratic has no minimum. Pass the model itself, with "
        "verify.problem(model=..., data=..., criterion=...)"
    )
