"""The invariant circle or torus that a run approaches."""

import numpy as np

from verify.engine.branches import MAX_SIZE
from verify.engine.classify import observe
from verify.engine.doubts import REASONS
from verify.engine.iterate import Iterate
from verify.engine.kernels.kernel import Ensemble
from verify.engine.lengths import require_count
from verify.engine.periodic import LONGEST, SAME, closest_return
from verify.engine.starts import AUTONOMOUS, age_of_start, start
from verify.engine.system import System
from verify.engine.tori import frequencies
from verify.engine.tori.newton import natural_units
from verify.engine.tori.torus import Circle, Torus, checked_tolerance
from verify.model.errors import InputError, Undecided
from verify.model.problem import Problem
from verify.model.progress import task, watched

PATIENCE = 2**26
FIRST_WAIT = 2**15
LONGEST_WINDOW = 2**21
# Chaotic transients are long, so a positive exponent counts only after this many steps.
CHAOTIC_WAIT, CHAOTIC_RATE = 2**21, 1e-4
NAMES = {1: "an invariant circle", 2: "a two-torus"}


@watched
def circle(problem: Problem, tolerance: float | None = None, patience: int | None = None) -> Circle:
    """The invariant circle that the problem's start approaches, in floats.

    `tolerance` is the invariance error to aim for, relative to the size of the state. The run
    takes at most about `patience` steps. If it does something else, `Undecided` says what.
    """
    system = System(problem)
    return find_circle(system, start(system), tolerance, patience, age_of_start(problem))


@watched
def torus(problem: Problem, tolerance: float | None = None, patience: int | None = None) -> Torus:
    """The invariant two-torus that the problem's start approaches. See `circle`."""
    system = System(problem)
    tolerance = checked_tolerance(tolerance, 2)
    found = _approached(system, start(system), age_of_start(problem), 2, patience)
    return Torus(*found).refined(tolerance)


def find_circle(
    system: System,
    state: np.ndarray,
    tolerance: float | None = None,
    patience: int | None = None,
    age: float = AUTONOMOUS,
) -> Circle:
    tolerance = checked_tolerance(tolerance, 1)
    return Circle(*_approached(system, state, age, 1, patience)).refined(tolerance)


def _approached(
    system: System, state: np.ndarray, age: float, rank: int, patience: int | None
) -> tuple[Iterate, np.ndarray, np.ndarray]:
    if system.size > MAX_SIZE:
        raise InputError(f"circles and tori take states of up to {MAX_SIZE} numbers")
    if patience is None:
        patience = PATIENCE // max(1, system.dimension**2 // 25)
    require_count("patience", patience, 1)
    run = Ensemble(system, state[None], ages=age)
    try:
        with task("Waiting for the run to settle"):
            return _wait(run, system, rank, patience)
    except Undecided:  # what looked like rest, chaos or divergence may be something else
        if doubt := observe(run, discard=0).doubt[0]:
            raise Undecided(f"the run {REASONS[doubt]}") from None
        raise


def _wait(
    run: Ensemble, system: System, rank: int, patience: int
) -> tuple[Iterate, np.ndarray, np.ndarray]:
    """Wait four times as long, and look four times as closely, until the run is quasi-periodic."""
    wait = min(FIRST_WAIT, patience)
    while True:
        run.advance(wait)
        window = int(np.clip(wait // 2, 2**14, min(LONGEST_WINDOW, 2**24 // system.size)))
        step, rotation, values = _analyse(run, Iterate(system, 1, system.problem.mirrored), window)
        if values is not None and len(rotation) == rank:
            return step, rotation, values
        if values is not None and wait >= CHAOTIC_WAIT:
            other = "verify.circle, or no --torus" if rank == 2 else "verify.torus, or --torus"
            raise Undecided(f"the start approaches {NAMES[len(rotation)]}: use {other}")
        if wait >= CHAOTIC_WAIT or 4 * wait > patience:
            exponent = run.measure(2**18)[0, 0] / 2**18
            if exponent > CHAOTIC_RATE:
                raise Undecided(f"the run looks chaotic: its leading exponent is {exponent:.2g}")
        if 4 * wait > patience:
            raise Undecided(
                f"the run has not settled on {NAMES[rank]} after {wait:,} steps; "
                "try more patience, or another start"
            )
        wait *= 4


def _analyse(
    run: Ensemble, step: Iterate, window: int
) -> tuple[Iterate, np.ndarray, np.ndarray | None]:
    """From `window` more states: the iterate that maps one component of the attractor to itself,
    its rotation numbers, and a first guess at its values; None if that does not fit the run."""
    states = _record(run, step, window)
    _require_motion(states, step)
    units = natural_units(states[:4096], step.system.dimension)
    found = frequencies.lines(states / units)
    pieces = frequencies.components(found)
    if pieces > 1 and pieces * step.steps <= frequencies.MAX_COMPONENTS:
        return _analyse(run, Iterate(step.system, pieces * step.steps, step.mirrored), window)
    rotation = frequencies.rotation_numbers(found)
    if len(rotation) not in NAMES:
        return step, rotation, None
    # Either way round is a parameterization: take the one whose rotation numbers are positive.
    rotation = rotation * np.sign(np.sin(2 * np.pi * rotation * (1 + step.steps % 2)))
    rotation, values = frequencies.first_guess(found, rotation)
    fits = frequencies.misfit(values, rotation, states / units) < 1e-3
    # Of two mirror-image components, always take the same one.
    centre = found.mean[: step.system.dimension]
    if step.steps % 2 and centre[np.abs(centre).argmax()] < 0:
        values *= step.signs
    return step, rotation, values * units if fits else None


def _record(run: Ensemble, step: Iterate, window: int) -> np.ndarray:
    """About `window` successive states of `step`: one more than a length that suits the FFT."""
    states = run.record_alone(window - window % 4096 + 1, step.steps)
    states[1::2] *= step.signs**step.steps
    return states


def _require_motion(states: np.ndarray, step: Iterate) -> None:
    if not np.isfinite(states).all():
        raise Undecided("the run diverged")
    if step.steps == 1:
        unmirrored = states[-LONGEST - 1 :].copy()
        unmirrored[1::2] *= step.signs
        period, gap = closest_return(unmirrored)
        if gap < SAME:
            what = "comes to rest" if period == 1 else f"approaches an orbit of period {period}"
            raise Undecided(f"the start {what}, not a circle or torus")
