"""Running some cells of a survey, in floats."""

from dataclasses import dataclass, field

import numpy as np

from verify.engine.batch import Batch
from verify.engine.classify import WINDOW, classify, observe
from verify.engine.doubts import Doubt
from verify.engine.kernels.kernel import Ensemble
from verify.engine.lengths import STEPS, require_count
from verify.engine.settling import settle
from verify.model.motion import Motion

# Exponents between these are too weak to tell chaos from a torus or from a long transient.
WEAK = (1e-5, 1e-3)
MAX_PERIOD = 4096
SAME_STATE = 1e-7

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Protocol:
    """How each cell is run: `discard` steps, and then `measure` more for so many `exponents`.

    A doubtful cell is run again, with `longer` steps for each. With `retire` a cell may stop early,
    once it has reached an attracting point or two-cycle.
    """

    discard: int = STEPS
    measure: int = STEPS
    exponents: int = 1
    longer: int = 0
    retire: bool = True
    # Raised whenever cells come out differently, so that no stopped survey resumes with a mixture.
    revision: int = field(default=4, init=False)

    def __post_init__(self) -> None:
        for name, least in (("discard", 0), ("measure", 1), ("exponents", 1), ("longer", 0)):
            require_count(name, getattr(self, name), least)
            object.__setattr__(self, name, int(getattr(self, name)))

    @property
    def steps(self) -> int:
        return self.discard + self.measure + WINDOW


def _blank(count: int, size: int, protocol: Protocol) -> Arrays:
    """Room for what is observed of `count` cells."""
    return {
        "motion": np.zeros(count, np.int8),
        "doubt": np.zeros(count, np.int8),
        "period": np.zeros(count, np.int32),
        "steps": np.zeros(count, np.int64),
        "spectrum": np.zeros((count, protocol.exponents)),
        "spectrum_error": np.zeros((count, protocol.exponents)),
        "recurrence": np.zeros((count, 2)),
        "final": np.zeros((count, size)),
    }


def run_protocol(batch: Batch, states: np.ndarray, protocol: Protocol) -> Arrays:
    """Classify the trajectory from each state. No row's result depends on the other rows."""
    found = _blank(len(states), batch.size, protocol)
    ensemble = Ensemble(batch, states, vectors=protocol.exponents)
    running = np.ones(len(states), dtype=bool)
    for settled in settle(ensemble, protocol.discard, protocol.retire):
        rows = settled.numbers
        running[rows] = False
        found["motion"][rows] = classify(settled.recurrence, settled.exponents[:, 0])
        found["steps"][rows] = settled.steps
        found["spectrum"][rows] = settled.exponents[:, : protocol.exponents]
        found["recurrence"][rows] = settled.recurrence
        found["final"][rows] = settled.orbit[:, 2 - protocol.steps % 2]
    if running.any():
        seen = observe(ensemble, 0, protocol.measure)
        found["motion"][running], found["steps"][running] = seen.motion, protocol.steps
        found["spectrum"][running], found["spectrum_error"][running] = seen.exponents, seen.errors
        found["recurrence"][running], found["final"][running] = seen.recurrence, seen.final
        found["doubt"][running] = seen.doubt
    found["period"][found["motion"] == Motion.FIXED_POINT] = 1
    found["period"][found["motion"] == Motion.PERIOD_TWO] = 2
    if protocol.longer:
        _run_longer(batch, found, protocol)
    return found


def _run_longer(batch: Batch, found: Arrays, protocol: Protocol) -> None:
    motion, exponent = found["motion"], found["spectrum"][:, 0]
    weak = (WEAK[0] < np.abs(exponent)) & (exponent <= WEAK[1])
    moving = np.isin(motion, (Motion.TORUS, Motion.CHAOTIC))
    ended = np.isin(found["doubt"], (Doubt.HELD, Doubt.OVERFLOW))
    unclassified = (motion == Motion.UNCLASSIFIED) & ~ended
    rows = np.flatnonzero(unclassified | (moving & weak))
    if not len(rows):
        return
    doubtful = batch.aged(found["steps"]).take(rows)
    again = Protocol(protocol.longer, protocol.longer, protocol.exponents, 0, protocol.retire)
    later = run_protocol(doubtful, found["final"][rows], again)
    unknown = (
        (later["period"] == 0) & (later["spectrum"][:, 0] < 0) & (later["doubt"] == Doubt.NONE)
    )
    cycling = doubtful.aged(later["steps"]).take(unknown)
    later["period"][unknown] = least_periods(cycling, later["final"][unknown])
    later["steps"] += found["steps"][rows]
    for name, values in later.items():
        found[name][rows] = values


@np.errstate(all="ignore")
def least_periods(batch: Batch, states: np.ndarray) -> np.ndarray:
    """The first step at which each trajectory returns to its state, or 0 if none does."""
    ensemble, periods = Ensemble(batch, states, vectors=0), np.zeros(len(states), np.int32)
    for done in range(0, MAX_PERIOD if len(states) else 0, WINDOW):
        window = batch.comparable(np.concatenate([ensemble.record(WINDOW), states[:, None]], 1))
        size = np.maximum(1, np.linalg.norm(window[:, -1:], axis=-1))
        back = np.linalg.norm(window[:, :-1] - window[:, -1:], axis=-1) <= SAME_STATE * size
        first = (periods == 0) & back.any(axis=1)
        periods[first] = done + 1 + back[first].argmax(axis=1)
    return periods
