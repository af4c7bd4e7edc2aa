"""Many nearby problems at once, in floats: one for each row of an array of states."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from verify.core.aged import decays
from verify.engine.floats import Floats
from verify.engine.pointwise import Compiled
from verify.engine.starts import AUTONOMOUS, age_of_cells
from verify.engine.system import System
from verify.model.rules import M, W
from verify.surveys.grid import Cells

ENTRIES_AT_ONCE = 2**20
# Up to this, 1 − βᵗ rounds to 1.
NEGLIGIBLE = 2.0**-54
PROBES = 4  # random directions, from which the sizes in a network's Hessian are estimated


class Batch(System):
    """A system whose row k has its own settings, and its own Hessian if `hessians` is given.

    A row's age is the number of steps since its optimizer was fresh.
    """

    def __init__(
        self,
        system: System,
        count: int,
        settings: Mapping[str, Any] | None = None,
        hessians: np.ndarray | None = None,
        ages: np.ndarray | float | None = None,
    ) -> None:
        vars(self).update(vars(system))
        self.count = count
        if network := self.loss.network:
            self.loss = Compiled(network)
        self.hessians = getattr(system, "hessians", None) if hessians is None else hessians
        inherited = getattr(system, "ages", AUTONOMOUS)
        self.ages: np.ndarray = np.broadcast_to(inherited if ages is None else ages, count)
        self.settings: dict[str, Any] = {
            name: np.broadcast_to(np.reshape(value, (-1, 1)), (count, 1))
            for name, value in {**system.settings, **(settings or {})}.items()
        }

    def take(self, chosen: np.ndarray | slice) -> "Batch":
        settings = {name: value[chosen] for name, value in self.settings.items()}
        hessians = None if self.hessians is None else self.hessians[chosen]
        return Batch(self, len(settings["lr"]), settings, hessians, self.ages[chosen])

    def aged(self, steps: np.ndarray | int) -> "Batch":
        other = copy.copy(self)
        other.ages = self.ages + steps
        return other

    @property
    def powers(self) -> np.ndarray:
        """Each row's β₁ᵗ and β₂ᵗ at its age t, if the rule corrects its bias; 0 once negligible."""
        if not self.rule.corrected:
            return np.empty((self.count, 0))
        powers = np.hstack(decays(self)) ** self.ages[:, None]
        return np.where((powers > NEGLIGIBLE) & (self.ages[:, None] < AUTONOMOUS), powers, 0.0)

    @property
    def correcting(self) -> np.ndarray:
        """Whether bias correction still changes each row's steps."""
        return np.asarray(self.powers.any(axis=1))

    def hessian(self, state: np.ndarray) -> np.ndarray:
        return super().hessian(state) if self.hessians is None else self.hessians

    def gradient(self, state: np.ndarray) -> np.ndarray:
        if not self.loss.scale_free:
            return super().gradient(state)
        # One product a row, since a single large product may round a row by where it stands.
        return (self.hessian(state) @ state[..., : self.dimension, None])[..., 0]

    def reach(self, states: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """How far each entry of the gradient can move when the positions move by these sizes."""
        if self.loss.network:
            return self._probed(states, sizes)
        return (np.abs(self.hessian(states)) @ sizes[..., None])[..., 0]

    def _probed(self, states: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """`reach`, estimated from a few directions, which spares a network's whole Hessian."""
        directions = np.random.default_rng(0).normal(size=(self.dimension, PROBES))
        bends = self.loss.curvature(
            self.numbers, self.weights(states), sizes[..., None] * directions
        )
        return np.abs(bends).max(axis=-1)

    @np.errstate(all="ignore")
    def comparable(self, window: np.ndarray) -> np.ndarray:
        """States (row, time, state), in units in which an oscillation has a size of about 1.

        An adaptive optimizer's mean gradient and memory have the units of the Hessian, so each is
        divided by the power of ten nearest to the largest entry in its row of the Hessian.
        """
        window = self.transverse(window)
        if not self.rule.adaptive:
            return window
        d, last = self.dimension, window[:, -1]
        origin = np.zeros_like(last)
        if self.loss.network:
            curvature = self._probed(last, np.ones(d))
        else:
            curvature = np.abs(self.hessian(last)).max(axis=-1)
        if not self.loss.scale_free:
            # A formula may be flat, and its minimum may lie millions of steps from zero.
            curvature = np.fmax(curvature, self.settings["eps"] / self.settings["lr"])
            origin[:, :d] = last[:, :d]
        units = np.ones_like(last)
        for k, variable in enumerate(self.rule.state):
            if variable in (M, W):
                units[:, k * d : (k + 1) * d] = 10 ** np.round(np.log10(curvature))
        if (units == 1).all() and not origin.any():
            return window
        return (window - origin[:, None]) / units[:, None]


def slices(count: int, entries: int, at_once: int = ENTRIES_AT_ONCE) -> Iterator[slice]:
    """Cut `count` rows, each of this many `entries`, into pieces that are small enough to hold."""
    rows = max(1, at_once // entries)
    return (slice(k, k + rows) for k in range(0, count, rows))


def batch_of(cells: Cells) -> Batch:
    """A grid's cells as a batch. Its Hessians are formed in floats, since exact ones are slow."""
    settings, hessians = cells.settings(Floats()), cells.hessians(Floats())
    if hessians is not None:
        hessians = (hessians + hessians.mT) / 2
    return Batch(System(cells.problem), len(cells), settings, hessians, age_of_cells(cells))
