"""Polishing float findings in high precision, and writing them as witnesses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from flint import acb_mat, arb, arb_mat, ctx

from verify.core.arb_balls import ARB, column, largest
from verify.core.stein import Frame, unstable_count
from verify.core.values import TINY
from verify.core.zeros import Function, Jacobian, unique_zero
from verify.model.errors import Undecided
from verify.model.exact import rational, spell, to_decimal
from verify.model.progress import tick

# Eigenvectors in high precision are affordable up to this size.
MAX_PRECISE_FRAME = 40


def text(value: arb, digits: int | None = None) -> str:
    """The midpoint as a decimal, by default to the working precision."""
    return spell(to_decimal(value.mid().fmpq(), digits or ctx.dps))


def polish(function: Function, jacobian: Jacobian, guess: Sequence[Any]) -> list[arb]:
    """Newton's method on midpoints, until three quarters of the working precision are settled."""
    point = [arb(x).mid() for x in guess]
    for _ in range(60):
        tick()
        try:
            residual, slope = column(function(point)), jacobian(point).mid()
            step = slope.solve(residual.mid(), algorithm="approx")
        except ZeroDivisionError:
            break
        point = [(x - s).mid() for x, s in zip(point, step.entries())]
        if not all(abs(x) < 1e300 for x in point):
            break
        # At zero no digit ever settles: exp(x) − 1 has the rounding of 1, however small x is.
        if all(abs(x) < 1e-12 for x in point) and _is_noise(point, residual, slope):
            return [arb(0)] * len(point)
        if largest(map(abs, step.entries())) <= _negligible(point) * 2 ** (ctx.prec // 4):
            return [arb(0) if abs(x) < _negligible(point) else x for x in point]
    raise Undecided("Newton's method did not converge; the solution may be degenerate")


def _is_noise(point: list[arb], residual: arb_mat, slope: arb_mat) -> bool:
    """Whether the residual's rounding alone could move the point as far as it is from zero."""
    noise = slope.solve(column([x.rad() for x in residual.entries()]), algorithm="approx")
    return bool(largest(map(abs, point)) <= 4 * largest(map(abs, noise.entries())))


def _negligible(point: list[arb]) -> arb:
    return (largest(map(abs, point)) / 2**ctx.prec).max(arb(TINY))


def isolate(
    function: Function, jacobian: Jacobian, point: list[arb]
) -> tuple[list[str], str, list[arb]]:
    """The centre and radius of a wide box that passes Krawczyk's test, and the zero in it."""
    centre = [text(x) for x in point]
    exact = [rational(x) for x in centre]
    magnitude = to_decimal(largest(map(abs, point)).mid().fmpq(), 1).adjusted()
    digits = 2
    while digits < ctx.dps:
        tick()
        radius = f"1e{magnitude - digits}"
        try:
            zero = unique_zero(function, jacobian, exact, [rational(radius)] * len(point))
        except Undecided:
            digits += 1 + digits // 2
        else:
            return centre, radius, zero
    raise Undecided("no box around the solution passed Krawczyk's test; it may be degenerate")


def stability_frame(matrix: arb_mat) -> dict[str, Any] | None:
    """A frame that `unstable_count` accepts for this matrix, if one can be found.

    Its rows are left eigenvectors: for a Jordan block, those of a slightly disturbed matrix.
    """
    size = matrix.nrows()
    noise = np.random.default_rng(0).uniform(-1, 1, (size, size))
    attempts = [lambda: _float_frame(matrix, 0 * noise), lambda: _float_frame(matrix, 1e-9 * noise)]
    if size <= MAX_PRECISE_FRAME:
        attempts.append(lambda: _precise_frame(matrix, noise))
    for attempt in attempts:
        tick()
        try:
            frame = attempt()
            unstable_count(matrix, Frame.model_validate(frame))
        except (Undecided, ValueError):
            continue
        return frame
    return None


def _float_frame(matrix: arb_mat, noise: np.ndarray) -> dict[str, Any]:
    from scipy.linalg import matrix_balance

    with np.errstate(invalid="ignore"):  # SciPy casts even huge scales to integers, and drops them
        balanced, (scales, _) = matrix_balance(ARB.floats(matrix), permute=False, separate=True)
    values, vectors = np.linalg.eig((balanced + noise).T)
    # A conjugate pair gives two real rows: its real part and its imaginary part.
    rows = np.where(values.imag[:, None] < 0, vectors.T.imag, vectors.T.real)
    order = np.argsort(-np.abs(values), kind="stable")
    return {"rows": (rows[order] / scales).tolist(), "unstable": int(np.sum(np.abs(values) > 1))}


def _precise_frame(matrix: arb_mat, noise: np.ndarray) -> dict[str, Any]:
    tiny = arb(2) ** (-ctx.prec // 2)
    disturbed = acb_mat((matrix + arb_mat(noise.tolist()) * tiny).mid())
    values, vectors = disturbed.eig(left=True, algorithm="approx")
    growing, shrinking = [], []
    for value, vector in zip(values, vectors.tolist()):
        pivot = max(vector, key=lambda entry: abs(entry).mid())
        vector = [entry / pivot for entry in vector]
        rows = [[text(entry.real) for entry in vector]]
        if abs(value.imag) > tiny * tiny.sqrt():
            rows = rows + [[text(entry.imag) for entry in vector]] if value.imag > 0 else []
        if abs(value) > 1:
            growing += rows
        else:
            shrinking += rows
    return {"rows": growing + shrinking, "unstable": len(growing)}
