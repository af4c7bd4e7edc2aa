"""Norms in which each step of a cycle of matrices contracts. See docs/claims/basin.md."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from operator import truediv

import numpy as np
from flint import arb

from verify.checker.dynamics.orbits import norm
from verify.checker.runs.matrices import Box, Matrices
from verify.checker.runs.steps import root
from verify.core import hints
from verify.core.arb_balls import largest
from verify.core.arithmetic import Matrix, require
from verify.core.inertia import require_definite
from verify.model.errors import Undecided
from verify.model.progress import tick

NOT_CONTRACTING = "the steps could not be shown to contract"
REPELS = "a multiplier there lies outside the unit circle, or too near it"
DOUBLINGS = 50


class Norm:
    """‖e‖ = max(‖axes⁻¹·e₁‖₂, ‖e₂‖∞/memory), where e₂ is the part of e in the `resting` entries,
    and e₁ the rest."""

    def __init__(self, balls: Matrices, axes: Matrix, resting: list[bool]) -> None:
        self.balls, self.axes, self.resting, self.memory = balls, axes, resting, arb(1)
        self.inverse = balls.inverse(axes)
        self.moving = self.cleared(self.row_lengths(axes))

    @property
    def box(self) -> Box:
        """Bounds each entry of a vector whose norm is 1."""
        return [self.memory if rests else x for x, rests in zip(self.moving, self.resting)]

    def row_lengths(self, matrix: Matrix) -> Box:
        squares = self.balls.product(matrix, self.balls.transposed(matrix))
        return [root(x).upper() for x in self.balls.main_diagonal(squares)]

    def cleared(self, vector: Box) -> Box:
        return [arb(0) if rests else x for x, rests in zip(vector, self.resting)]

    def at_rest(self, vector: Box) -> Box:
        return [x if rests else arb(0) for x, rests in zip(vector, self.resting)]

    def __call__(self, vector: Box) -> arb:
        """An upper bound."""
        length = norm(self.balls.times(self.inverse, self.cleared(vector)))
        return length.max(largest(map(abs, self.at_rest(vector))) / self.memory).upper()


class Link:
    """A step from one norm to the next. `gain` bounds the norm of K, which is exact, and is zero
    in the resting rows and columns."""

    def __init__(self, before: Norm, K: Matrix, after: Norm) -> None:
        tick()
        balls, self.before, self.K, self.after = before.balls, before, K, after
        turned = balls.product(after.inverse, K, before.axes)
        square = balls.product(balls.transposed(turned), turned)
        guess = np.linalg.eigvalsh(np.nan_to_num(balls.floats(square)))[-1]
        self.gain = arb(float(guess + (1 - guess) / 64)).sqrt().upper()
        ceiling = balls.identity(len(before.resting)) * balls.number(self.gain * self.gain)
        require_definite(ceiling - square, NOT_CONTRACTING, balls)

    def rate(self, J: Matrix) -> arb:
        """Bounds the norm of every matrix in J, and requires that to be below 1."""
        before, after, balls = self.before, self.after, self.before.balls
        change = balls.without_rows(J, before.resting) - self.K
        chain = [balls.without_rows(before.axes, before.resting), change, after.inverse]
        leak = _through(balls, chain[1:], before.at_rest(before.box))
        moving = self.gain + _chain_norm(balls, chain) + norm(leak)
        rate = moving.max(largest(after.at_rest(balls.reach(J, before.box))) / after.memory)
        require(rate < 1, NOT_CONTRACTING)
        return rate.upper()


def _through(balls: Matrices, chain: Sequence[Matrix], sizes: Box) -> Box:
    return reduce(lambda v, matrix: balls.reach(matrix, v), chain, sizes)


def _chain_norm(balls: Matrices, chain: list[Matrix]) -> arb:
    """For N the product of their absolute values, ‖N‖² ≤ max (NᵀNv)ᵢ/vᵢ with any v > 0."""
    there_and_back = chain + list(map(balls.transposed, reversed(chain)))
    image = [arb(1)] * balls.size(chain[0])
    for _ in range(3):
        least = largest(image) / 2**20 + arb(2) ** -4000
        v = [(x + least).mid() for x in image]
        image = _through(balls, there_and_back, v)
    return root(largest(map(truediv, image, v)))


def links(balls: Matrices, jacobians: Sequence[Matrix], resting: list[bool]) -> list[Link]:
    """Any axes and any weight of the memories give a valid proof, so both are only guessed."""
    moving = np.logical_not(resting)
    middles = [np.where(np.outer(moving, moving), balls.floats(J), 0) for J in jacobians]
    norms = [Norm(balls, balls.of_floats(axes), resting) for axes in contracting_axes(middles)]
    if any(resting):
        memory = largest(_memory_weight(n, J) for n, J in zip(norms, jacobians)).mid()
        for each in norms:
            each.memory = memory if memory > 0 else arb(1)
    cycle = zip(norms, middles, norms[1:] + norms[:1])
    return [Link(before, balls.of_floats(K), after) for before, K, after in cycle]


def _memory_weight(before: Norm, J: Matrix) -> arb:
    """ω: twice the size that a resting memory can keep while the other entries have norm 1."""
    fed = before.balls.reach(J, before.moving)
    kept = before.balls.reach(J, before.at_rest([arb(1)] * len(fed)))
    return 2 * largest(before.at_rest(fed)) / (1 - largest(before.at_rest(kept)))


def contracting_axes(cycle: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Aₖ for which each Aₖ₊₁⁻¹·Jₖ·Aₖ has a norm about halfway between the orbit's rate and 1.

    The balls are long where the orbit attracts slowly, since that is how runs arrive.
    """
    unit, period = np.eye(len(cycle[0])), len(cycle)
    power = reduce(lambda product, J: J @ product, cycle)
    require(bool(np.isfinite(power).all()), REPELS)
    rate = (1 + np.abs(np.linalg.eigvals(power)).max() ** (1 / period)) / 2
    require(rate < 1 - 1e-12, REPELS)
    if period == 1 and np.linalg.norm(power, 2) < rate:
        return [unit]

    def lap(shape: np.ndarray) -> list[np.ndarray]:
        return list(accumulate(cycle, lambda P, J: unit + J @ P @ J.T / rate**2, initial=shape))

    shape, power = lap(0 * unit)[-1], power / rate**period
    for _ in range(DOUBLINGS):
        tick()
        shape, power = shape + power @ shape @ power.T, power @ power
        if np.linalg.norm(power) < 1e-4:
            axes = list(map(hints.approximate_cholesky, lap(shape)[:-1]))
            require(bool(np.isfinite(axes).all()), NOT_CONTRACTING)
            return axes
    raise Undecided(REPELS)
