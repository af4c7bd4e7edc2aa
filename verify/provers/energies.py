"""The search for an energy: the checker's own inequalities, sampled and solved in floats.

They are linear in the energy's coefficients, so at sampled points they make a semidefinite program.
The symbols are those of docs/claims/mean-gradient.md: here G is a number, and not the map.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from flint import arb, arb_mat

from verify.checker.adaptive.energy import (
    LEAST_RATIO,
    SIZE,
    Energy,
    Step,
    ceiling,
    inequalities,
    offsets,
    quadratic,
    s,
    y,
)
from verify.checker.sharpness import side
from verify.engine.semidefinite import minimize
from verify.model.errors import OutOfReach
from verify.model.problem import Problem
from verify.model.progress import tick

# `certify` leaves larger problems to `prove`.
QUICK_DIMENSION, QUICK_COST = 200, 10**6
NO_ENERGY = "the search found no energy that falls at these settings"


def may_settle(problem: Problem) -> bool:
    """Whether the minimum is known not to repel. `certify` then has more to say than a bound."""
    return bool((model := problem.semidefinite) and side(problem, model) != "above")


def symmetric(form: arb_mat) -> np.ndarray:
    matrix = np.array(form.entries(), dtype=float).reshape(4, 4)
    return (matrix + matrix.T) / 2


def positive(numbers: list[Any]) -> list[np.ndarray]:
    """Matrices that are definite if these numbers are positive."""
    padded = np.array([*numbers, *[1] * (-len(numbers) % 4)], dtype=float)
    return list(map(np.diag, padded.reshape(-1, 4)))


def pencil(matrices: Callable[[list[float]], list[np.ndarray]], size: int) -> np.ndarray:
    """Matrices that are affine in `size` unknowns: their values at 0, and then their slopes."""
    values = np.array([matrices(point.tolist()) for point in np.eye(size + 1)[:, 1:]])
    values[1:] -= values[0]
    return values


def cheapest(costs: np.ndarray, matrices: np.ndarray) -> list[float]:
    """The coefficients of least cost at which the `pencil` of these matrices is definite."""
    if (found := minimize(costs, matrices)) is None:
        raise OutOfReach(NO_ENERGY)
    return found.tolist()


def least_energy(
    step: Step,
    rate: float,
    margin: float,
    cost: Callable[[Energy], Any],
    conditions: Callable[[Energy], list[Any]],
) -> list[float]:
    """The coefficients of the energy of least `cost`, among those that fall at the `rate` δ and
    make all the `conditions` positive. The cost must be linear in them, and the conditions affine.

    The share `margin` of each inequality is left spare, for the checker's balls.
    """
    costs = np.array([cost(Energy.of(axis)) for axis in np.eye(SIZE).tolist()], dtype=float)
    others = pencil(lambda x: positive(conditions(Energy.of(x))), SIZE)
    return cheapest(costs, np.hstack([_sampled(step, rate, margin), others]))


@lru_cache(maxsize=16)
def _sampled(step: Step, rate: float, margin: float) -> np.ndarray:
    """The `pencil` of the inequalities at all samples. With y′ = Gθ, each one asks that a matrix in
    (e, s, y, θ) be definite, and that one number be positive."""
    parts = _parts(step, 0)
    if rate:  # the inequalities are affine in it
        parts = parts + rate * (_parts(step, 1) - parts)
    constant, slope, cap, unit, extra, G = np.moveaxis(parts[..., 16:], -1, 0)
    spare = constant - slope * G - margin * (unit * (0.1 + G + G * G / 4) + extra)
    scales = np.stack([*np.ones((3, *G.shape)), G], axis=-1)
    forms = parts[..., :16].reshape(*G.shape, 4, 4) * scales[..., None] * scales[..., None, :]
    room = np.stack([0 * G, -margin * unit / 10, -margin * unit / 10, spare], axis=-1)
    forms = (forms + forms.mT) / 2 + room[..., None] * np.eye(4)

    def matrices(x: list[float]) -> list[np.ndarray]:
        V = Energy.of(x)
        memory = symmetric(quadratic(V.P, s, y)) + np.diag([1, 0, 0, 1])
        scalars = [*(x @ (spare + cap * G * G)), *V.signs(step)]
        return [*np.tensordot(x, forms, 1), memory, *positive(scalars)]

    return pencil(matrices, SIZE)


@lru_cache(maxsize=16)
def _parts(step: Step, rate: int) -> np.ndarray:
    """For each coefficient of the energy set to 1 in turn, and each sample: the 16 entries of the
    inequality's form, its constant, slope and cap, the two terms of its margin, and G."""
    samples, numbers = list(_samples(step)), []
    for V in map(Energy.of, np.eye(SIZE).tolist()):
        tick()
        b, C, weight, K = map(float, (V.b, V.C, V.weight, V.K))
        for rho, sizes in samples:
            jump = max(0, 1 - float(rho))
            for part in inequalities(step, V, rate, rho):
                entries, by_n = [*map(float, (*part.form.entries(), *part[1:]))], part.slope is V.b
                for G in sizes:
                    margin = (b, jump * weight * G * G / 8) if by_n else (C, K * jump * jump)
                    numbers.append([*entries, *margin, G])
    return np.reshape(numbers, (SIZE, -1, len(numbers[0])))


def _samples(step: Step) -> Iterator[tuple[arb, list[float]]]:
    """Values of ρ, dense near 1, each with values of G that it allows."""
    if not 1e-8 < float(step.beta.low) <= float(step.beta.high) < 1 - 1e-8:
        raise OutOfReach("the memory's decay is too near 0 or 1 for a search in floats")
    ratios = [0, float(LEAST_RATIO), *np.linspace(0.06, 0.85, 16)]
    for beta in map(float, {*step.beta}):
        squares = np.array([0, *np.geomspace(0.01 * (1 - beta), 1 - 0.75 * beta, 30)])
        ratios += list(np.sqrt((1 - squares) / beta))
    for rho in map(arb, ratios):
        sizes = list(map(float, step.sizes(rho)))
        yield rho, np.linspace(sizes[0], sizes[-1], 2 * len(sizes) - 1).tolist()


def least_diagonal(problem: Problem) -> list[float]:
    """A diagonal D of nearly the least trace with D − A definite, where A bounds every Hessian.

    That is dual to the greatest tr(VᵀAV) over V with rows of length 1, which V ← AV climbs to.
    """
    A = np.array(ceiling(problem).tolist(), dtype=float)
    V = np.random.default_rng(0).normal(size=(len(A), 2 + int((2 * len(A)) ** 0.5)))
    for _ in range(300):
        tick()
        V = A @ V
        V /= (D := np.linalg.norm(V, axis=1) + 1e-12 * (A.max() or 1))[:, None]
    excess = np.linalg.eigvalsh(A / np.sqrt(D) / np.sqrt(D)[:, None])[-1]
    return (D * max(excess, 1) * (1 + 1e-6)).tolist()


def offset_share(problem: Problem, diagonal: list[float]) -> float:
    """c over the mean of D, rounded so that similar problems share a search."""
    share = float(offsets(problem)[1]) / np.mean(diagonal)
    return 4.0 ** round(np.log2(np.clip(share, 1e-5, 1e3)) / 2)
