"""Bifurcation diagrams: what the trajectory approaches, against one parameter."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from verify.engine.batch import Batch, batch_of, slices
from verify.engine.classify import observe
from verify.engine.kernels.kernel import Ensemble
from verify.engine.lengths import require_count, run_lengths
from verify.engine.starts import rescaled, starts_of
from verify.model.errors import InputError
from verify.model.problem import Problem
from verify.model.progress import task, watch
from verify.surveys.grid import MAX_NUMBERS, Grid, Vary, grid

# A carried position is disturbed by up to this much, to let it leave an orbit that has lost
# its stability.
NUDGE = 5e-9
ENTRIES_AT_ONCE = 2**15


@dataclass(frozen=True, repr=False, eq=False)
class Diagram:
    """Observed, not proved. Each array has one row for each value of the parameter."""

    grid: Grid
    values: np.ndarray
    states: np.ndarray  # (value, time, state)
    exponent: np.ndarray
    motion: np.ndarray
    carried: bool

    @property
    def name(self) -> str:
        return next(iter(self.grid.axes))

    def __repr__(self) -> str:
        ends = f"from {self.values[0]:g} to {self.values[-1]:g}"
        return f"<diagram: {len(self.values):,} values of {self.name}, {ends}>"

    @np.errstate(over="ignore", invalid="ignore")
    def radii(self) -> dict[str, np.ndarray]:
        """The farthest that a variable gets from its mean: the weights x and, for an adaptive
        optimizer, the memory v and their normalized forms X and W."""
        problem = self.grid.problem
        d = problem.dimension
        position, memory = self.states[..., :d], self.states[..., -d:]
        variables = {"x": position}
        if problem.rule.adaptive:
            h = np.reshape(self.values if self.name == "lr" else float(problem["lr"]), (-1, 1, 1))
            variables = {"x": h * position, "v": (h * memory) ** 2, "X": position, "W": memory}
        return {
            name: np.linalg.norm(y - y.mean(axis=1, keepdims=True), axis=-1).max(axis=1)
            for name, y in variables.items()
        }


def diagram(
    problem: Problem,
    vary: Vary,
    *,
    carry: bool = False,
    discard: int | None = None,
    measure: int | None = None,
    samples: int = 256,
    progress: bool = False,
    time_limit: float | None = None,
) -> Diagram:
    """A bifurcation diagram: `samples` late states, and the leading exponent, at each value.

    Each value starts afresh from the problem's start or, with `carry`, from where the value
    before it ended. To carry downward, give the range from high to low.
    """
    line = grid(problem, vary)
    if len(line.axes) != 1:
        raise InputError("a diagram varies exactly one quantity")
    discard, measure = run_lengths(problem, discard, measure)
    require_count("samples", samples, 1, MAX_NUMBERS // (len(line) * problem.size))
    cells = line.cells()
    batch = batch_of(cells)
    states = starts_of(cells, batch)
    pieces = []
    steps = len(line) * (discard + measure)
    with watch(time_limit, progress), task("Running", "steps", steps) as advance:
        if carry:
            (batch, states), discard = _carried(batch, states, discard, advance), 0
        for rows in slices(len(line), problem.size, ENTRIES_AT_ONCE):
            ensemble = Ensemble(batch.take(rows), states[rows], watch=advance)
            seen = observe(ensemble, discard, measure)
            pieces.append((ensemble.record(samples), seen.exponent, seen.motion))
    recorded, exponent, motion = map(np.concatenate, zip(*pieces))
    [column] = cells.columns.values()
    return Diagram(line, column.floats, recorded, exponent, motion, carry)


def _carried(
    batch: Batch, starts: np.ndarray, steps: int, advance: Callable[[int], None]
) -> tuple[Batch, np.ndarray]:
    """Run one optimizer through all the values in turn, for `steps` at each. Returns the batch with
    the age that each row then has, and the state in which each ended."""
    ages = batch.ages.astype(float)
    ends, random, rates = starts.copy(), np.random.default_rng(0), batch.settings["lr"][:, 0]
    for k in range(len(ends)):
        if k and np.isfinite(ends[k - 1]).all():
            # On a quadratic the normalized state hardly moves with h; elsewhere, the weights.
            ratio = 1.0 if batch.loss.scale_free else rates[k] / rates[k - 1]
            ends[k], ages[k] = rescaled(batch, ends[k - 1], ratio), ages[k - 1]
            ends[k, : batch.dimension] += random.uniform(-NUDGE, NUDGE, batch.dimension)
        ensemble = Ensemble(batch.take(slice(k, k + 1)), ends[k : k + 1], 0, ages[k], advance)
        ensemble.advance(steps)
        ends[k], ages[k] = ensemble.states[0], ages[k] + steps
    return Batch(batch, batch.count, ages=ages), ends
