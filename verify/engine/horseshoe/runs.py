"""The chaotic run in which a horseshoe is sought, and the scales at which to look at it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from verify.engine.horseshoe.shadowing import shadow, strides
from verify.engine.iterate import Iterate
from verify.engine.kernels.kernel import Ensemble, trajectory
from verify.engine.starts import AUTONOMOUS, scattered
from verify.engine.system import System
from verify.model.errors import Undecided
from verify.model.progress import tick

RUN = 2**17
# Without a chaotic run: so many starts, each followed for so many steps.
TRANSIENTS, TRANSIENT = 2**12, 32
LEAST_EXPONENT = 0.05
ZOOMS = (1, 6, 36)
LEAPS = 4  # of Newton's method in a stride of a flow


@dataclass
class Budget:
    """The work left to a search, counted in the entries of the orbits that it refines."""

    left: int

    def spend(self, work: int) -> None:
        tick()
        if self.left <= 0:
            raise Undecided("the search reached its limit")
        self.left -= work


@dataclass(frozen=True)
class Run:
    """A long orbit of `step`, its leading exponent, and how the search is to look at it."""

    step: Iterate
    states: np.ndarray
    exponent: float
    units: np.ndarray  # of distance, in each coordinate
    flows: bool  # whether to interpolate between steps
    budget: Budget

    def shadow(
        self, states: np.ndarray, free: np.ndarray | None = None, age: float = AUTONOMOUS
    ) -> np.ndarray:
        self.budget.spend(states.size)
        leap = max(1, self.stride(self.exponent) // LEAPS) if self.flows else 1
        return shadow(self.step, states, self.units_at, leap, free, age)

    def stride(self, rate: float) -> int:
        """A power of two, about the time in which errors grow by e at this rate."""
        power = 0 if rate > 0.25 else int(min(0.5 - np.log2(rate), 6 if self.flows else 4))
        return max(1, 2**power // self.step.steps)

    def shrinking(self, states: np.ndarray) -> np.ndarray:
        """The factor by which each coordinate's unit is smaller at each state.

        Between bursts the weights may fall by many orders of magnitude. Their map is linear there,
        so only relative distances mean anything.
        """
        swinging = (self.step.signs < 0) & self.flows
        size = np.abs(states[..., swinging] / self.units[swinging]).max(axis=-1, initial=1e-300)
        return np.where(swinging, np.minimum(1, size)[..., None], 1)

    def units_at(self, states: np.ndarray) -> np.ndarray:
        return self.units * self.shrinking(states)

    def derivatives(
        self, states: np.ndarray, stride: int, age: float = AUTONOMOUS
    ) -> tuple[np.ndarray, np.ndarray]:
        """Those over each stride, in coordinates that shrink with the units; and by how much they
        have shrunk at each end of a stride, as a column."""
        sizes = self.shrinking(np.vstack([states[:-1:stride], states[-1]]))[..., None]
        return strides(self.step, states, stride, age) * sizes[:-1].mT / sizes[1:], sizes


def long_run(system: System, state: np.ndarray) -> np.ndarray:
    states = trajectory(system, state, RUN)
    if not np.isfinite(states).all():
        raise Undecided("the run diverged")
    return states


@np.errstate(all="ignore")
def transients(system: System) -> tuple[np.ndarray, float]:
    """The beginnings of the runs that stretch most, end to end, and their exponent.

    They linger near a horseshoe that repels, before they settle or diverge.
    """
    states = Ensemble(system, scattered(system, TRANSIENTS), vectors=0).record(TRANSIENT + 8)
    moving = (states != states[:, :1]).any(axis=(1, 2))  # a start may sit on an unstable point
    states = states[moving & (np.abs(states) < 1e50).all(axis=(1, 2)), :TRANSIENT]
    if len(states):
        late = states[:, TRANSIENT // 2 :].reshape(-1, system.size)
        growth = strides(Iterate(system), np.vstack([late, late[-1]]), TRANSIENT // 2)
        radii = np.abs(np.linalg.eigvals(np.nan_to_num(growth, posinf=0, neginf=0))).max(axis=1)
        exponents = np.log(radii) / (TRANSIENT // 2)
        if (chosen := exponents > max(LEAST_EXPONENT, exponents.max() / 2)).any():
            return states[chosen].reshape(-1, system.size), float(np.median(exponents[chosen]))
    raise Undecided("no run stretches, even for a while; try another start or lr")


def views(system: System, states: np.ndarray, exponent: float, budget: Budget) -> Iterator[Run]:
    """Ways to search one run: at ever finer scales, since chaos may be confined to narrow bands.

    The map is T∘G if the problem is `mirrored`, or else G² if that is like a flow, or else G.
    """
    step = Iterate(system, mirrored=system.problem.mirrored)
    states[1::2] *= step.signs
    if not system.problem.mirrored and _smooth(states[::2]):
        step, states, exponent = Iterate(system, 2), states[::2], 2 * exponent
    deviations = states.std(axis=0)
    units = np.maximum(deviations, deviations.max() / 100)
    for zoom in ZOOMS:
        if _smooth(states):
            yield Run(step, states, exponent, units / zoom, flows=True, budget=budget)
        yield Run(step, states, exponent, units / zoom, flows=False, budget=budget)


def _smooth(states: np.ndarray) -> bool:
    """Whether a run moves like a flow, so that it can be interpolated between steps."""
    first, fourth = (np.median(np.abs(np.diff(states[:9999], n, axis=0))) for n in (1, 4))
    return bool(fourth < first / 3)
