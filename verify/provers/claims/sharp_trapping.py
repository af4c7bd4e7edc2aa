"""Choosing the regions that trap every run: a box, and sublevel sets of two kinds of energy.

The symbols are those of docs/claims/sharp-trapping.md.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from math import log
from typing import Any

import numpy as np
from flint import arb, fmpq

from verify.checker.adaptive.energy import Energy, Step
from verify.checker.adaptive.regions import Bounds, Regions, definite, sublevel_set
from verify.checker.adaptive.saturation import applies
from verify.core.results import Result, decide
from verify.model.errors import Undecided
from verify.model.exact import precision, rational
from verify.model.problem import Problem
from verify.provers.claims.mean_gradient import MARGINS, tightest
from verify.provers.energies import (
    NO_ENERGY,
    QUICK_DIMENSION,
    least_diagonal,
    least_energy,
    may_settle,
    offset_share,
)
from verify.provers.suggestions import proving

# The closed-form energy has a parameter `share`, and any in (0, 1) is valid. The best is near 1 if
# A is well conditioned, and near 0 if not.
SHARES = [fmpq(2**k, 2**k + 2**10) for k in range(21)]
# The searches for an energy. Each has its rate δ, as a share of (1 − β)/2, and the factor by which
# its bound on the mean gradient may exceed the least one. An ill-conditioned A does best with the
# first. Over a range of β a search is slow, so only the second is made.
TRADES = [(0.1, 1.2), (0.4, 2), (0.7, 6)]

Offer = tuple[Bounds, dict[str, Any]]  # a region's bounds, and its part of the witness


def prove(problem: Problem) -> list[Result]:
    """The bounds on position, gradient and loss each come from the region that is best for it."""
    definite(problem)
    step = Step.of(problem)
    with precision(256):
        closed = list(_closed_forms(problem))
        # Without momentum no search improves much on a box that is far inside the energy's region.
        enough = not step.carry.high and closed[1:] and _loss(closed[1]) < _loss(closed[0]) / 4
        found = [] if enough else sorted(_searched(problem), key=_loss)
    for offers in (*([*closed, offer] for offer in found), closed):
        best = (min(offers, key=lambda offer: offer[0][k].mid()) for k in range(3) if offers)
        witness = {name: part for _, parts in best for name, part in parts.items()}
        if (result := decide("sharp-trapping", problem, witness)).proved:
            return [result]
    if closed:
        return [result]
    raise Undecided(NO_ENERGY)


def for_certify(problem: Problem, exploration: object) -> list[Result | str]:
    try:
        definite(problem)
        Step.of(problem)
        if may_settle(problem):
            return []
        if problem.dimension > QUICK_DIMENSION:
            return [f"{proving('sharp-trapping')} bounds the eventual loss from every start."]
        return [*prove(problem)]
    except Undecided:
        return []


def _loss(offer: Offer) -> arb:
    return offer[0].loss.mid()


def _closed_forms(problem: Problem) -> Iterator[Offer]:
    if problem.box or not applies(problem):
        return
    regions = Regions(problem)
    yield min(((regions.energy(share), {"share": str(share)}) for share in SHARES), key=_loss)
    if box := _least_box(regions):
        with suppress(Undecided):
            yield regions.box(list(map(rational, box))), {"box": box}


def _searched(problem: Problem) -> Iterator[Offer]:
    diagonal = least_diagonal(problem)
    for rate, energy in _energies(Step.of(problem), offset_share(problem, diagonal)):
        bounds = sublevel_set(problem, Energy.of(energy), list(map(arb, diagonal)), rational(rate))
        yield bounds, {"found": {"energy": energy, "diagonal": diagonal, "rate": rate}}


@lru_cache(maxsize=64)
def _energies(step: Step, share: float) -> list[tuple[float, list[float]]]:
    found = []
    for part, excess in TRADES if step.beta.low == step.beta.high else TRADES[1:2]:
        with suppress(Undecided):
            rate = part * float(1 - step.beta.high) / 2
            found.append((rate, _energy(step, share, rate, excess)))
    return found


def _energy(step: Step, share: float, rate: float, excess: float) -> list[float]:
    """The energy that minimizes the two terms of the bound on the loss that are linear in it, once
    it is scaled to λ = 1. Here `share` is the `offset_share`."""

    def gain(V: Energy) -> arb:
        return V.C + 2 * share * V.m

    def cost(V: Energy) -> arb:
        stored = V.K + 2 * share * V.m * (step.beta.high / (1 - step.beta.high))
        return gain(V) / rate + stored * log(3 + 30 / share)

    def conditions(V: Energy) -> list[arb]:
        return [V.weight - 1, V.b * most - gain(V), 30 * V.alpha - V.K * (1 - step.carry.high)]

    most = excess * gain(Energy.of(tightest(step, share, MARGINS[0])))
    return least_energy(step, rate, 0.04, cost, conditions)


def _least_box(regions: Regions) -> list[float] | None:
    """Solve the box's inequalities as equations, with a little room. The solution is positive
    exactly when some rescaling of the coordinates makes A diagonally dominant."""
    hessian = np.abs(regions.loss.floats)
    comparison = (2 - 1e-9) * np.eye(len(hessian)) - hessian / np.diag(hessian)[:, None]
    overshoots = np.array([float(overshoot) for overshoot in regions.overshoots()])
    try:
        radii = np.linalg.solve(comparison, overshoots + 1e-9 * (overshoots.max() or 1))
    except np.linalg.LinAlgError:
        return None
    return radii.tolist() if np.isfinite(radii).all() and (radii > 0).all() else None
