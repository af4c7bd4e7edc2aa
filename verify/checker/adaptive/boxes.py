"""A box of settings as a range of the learning rate, since period-two orbits depend only on the
critical sharpness s. The argument is in docs/claims/branch.md."""

from typing import NamedTuple, TypeAlias

from flint import fmpq

from verify.checker.adaptive.saturation import saturation
from verify.model.errors import OutOfReach
from verify.model.exact import LARGEST, Interval
from verify.model.problem import Problem

Decays: TypeAlias = dict[str, Interval]


class Line(NamedTuple):
    """As the lr of `base` runs from `low` to `high`, s takes every value that it has in the box.

    In `base` each other setting is at its high end. `decays` are the ranges that change an orbit's
    stability at a given s.
    """

    base: Problem
    low: fmpq
    high: fmpq
    decays: Decays

    def at(self, lr: fmpq) -> Problem:
        return self.base.replace(lr=lr)


def line_through(problem: Problem) -> Line:
    if not problem.box:
        raise OutOfReach("a branch is proved over a range of some setting")
    base, (low, high) = problem.corners[-1], problem.ends("lr")
    ratio = saturation(base).squared_sharpness / saturation(farthest(problem)).squared_sharpness
    decays = {name: ends for name, ends in problem.box.items() if name.startswith("beta")}
    if (high := high * _root_or_more(ratio)) > LARGEST:
        raise OutOfReach("the ranges together are too wide")
    return Line(base, low, high, decays)


def farthest(problem: Problem) -> Problem:
    """The corner that is farthest above the threshold, where s = 2c/k is least."""
    return problem.corners[0].replace(lr=problem.ends("lr").high)


def halved(decays: Decays) -> tuple[Decays, Decays]:
    """Cut the first range in two, and put it last, so that the ranges take turns."""
    if not decays:
        raise OutOfReach("the witness halves the ranges of the decays, and there are none")
    (name, (low, high)), *others = decays.items()
    lower, upper = Interval(low, (low + high) / 2), Interval((low + high) / 2, high)
    return dict([*others, (name, lower)]), dict([*others, (name, upper)])


def _root_or_more(square: fmpq) -> fmpq:
    """A rational upper bound on the square root, which is exact if that is rational."""
    root, rest = (square.p * square.q * 10**40).sqrtrem()
    return fmpq(root + int(rest > 0), square.q * 10**20)
