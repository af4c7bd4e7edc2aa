"""Checking a survey again. Only the cells marked proved claim anything."""

from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from verify.certificates.audit import Audit
from verify.certificates.certificate import Certificate
from verify.checker.cells import check_cells, rests_at_minima
from verify.core.results import ruling_out_floats
from verify.losses.network.shifts import free_parameters
from verify.model.exact import show
from verify.model.progress import task
from verify.surveys.format import CLASSES, final_states, require_variable, restore_grid
from verify.surveys.grid import Grid
from verify.surveys.netcdf import Contents
from verify.surveys.stretches import Stretch, listed, stretches
from verify.surveys.workers import Processes, completed, worker_count, worth_processes

CHUNK, ARB_CHUNK = 8192, 1024
LISTED_FAULTS = 10


@dataclass(frozen=True, repr=False)
class SurveyAudit(Audit):
    """`confirmed` counts, by class, the cells proved again. Their results are not kept."""

    grid: Grid
    confirmed: dict[str, int]
    stretches: list[Stretch]  # of those cells
    arb_only: bool

    @property
    def proved(self) -> int:
        return sum(self.confirmed.values())

    @property
    def trusts_floats(self) -> bool:
        """Cells keep no record of it, so this is whether they were free to."""
        return not self.arb_only

    def to_dict(self) -> dict[str, Any]:
        return {**self.outline, "certified": self.proved}

    @property
    def sentences(self) -> list[str]:
        axes = " and ".join(
            f"{len(values):,} values of {name} from {show(min(values))} to {show(max(values))}"
            for name, values in self.grid.axes.items()
        )
        problem = self.grid.problem
        point = "minimum" if rests_at_minima(problem) else "point of rest"
        orbit = "period-two orbit"
        if problem.singular:
            point, orbit = "subspace of minima", "family of period-two orbits"
        elif free_parameters(problem):
            point, orbit = "family of points of rest", "family of period-two orbits"
        return [
            f"A survey of {len(self.grid):,} cells varies this problem over {axes}.",
            f"Proved, {problem.scope}: a {point} attracts nearby states in "
            f"{self.confirmed['fixed-point']:,} of the cells, and a {orbit} in "
            f"{self.confirmed['period-two']:,}.",
            *(
                f"Proved, {problem.scope}: at {stretch} a "
                f"{orbit if stretch.motion == 'period-two' else point} attracts nearby states."
                for stretch in listed(self.stretches)
            ),
            "Whether a cell's own start reaches its attractor is only observed, as are the classes "
            "of the other cells.",
        ]

    def text(self, full: bool = False) -> str:
        return "\n".join([self.conclusion, "", f"{self.grid.problem}.", *self.sentences])


def audit_survey(data: Contents, workers: int | None = None, arb_only: bool = False) -> SurveyAudit:
    with ruling_out_floats(arb_only):
        grid, workers = restore_grid(data), worker_count(workers)
    observed = data.variables["motion"]
    motion = observed.values.ravel()
    marked = np.flatnonzero(require_variable(data, "proved", "b", observed).values)
    failures: dict[int, str] = {}
    if len(marked):
        witnesses = require_variable(data, "witness", "OU", observed).values.ravel()
        evidence = motion, final_states(data, grid), witnesses
        failures = failing_cells(grid, marked, *evidence, workers, arb_only)
    holds = np.zeros(len(motion), dtype=bool)
    holds[marked] = ~np.isin(marked, list(failures))
    counts = np.bincount(motion[holds], minlength=len(CLASSES))
    faults = [
        f"the cell {_place(grid, k)} is marked proved, but {failures[k]}"
        for k in sorted(failures)[:LISTED_FAULTS]
    ]
    if len(failures) > LISTED_FAULTS:
        faults.append(f"and {len(failures) - LISTED_FAULTS:,} more cells do not hold")
    confirmed = dict(zip(CLASSES, counts.tolist()))
    proved = [stretch for stretch in stretches(grid, motion, holds) if stretch.proved]
    return SurveyAudit(Certificate(grid.problem, []), faults, grid, confirmed, proved, arb_only)


def failing_cells(
    grid: Grid,
    marked: np.ndarray,
    motion: np.ndarray,
    states: np.ndarray | None,
    witnesses: np.ndarray,
    workers: int,
    arb_only: bool = False,
) -> dict[int, str]:
    """Those of the marked cells that their witnesses do not prove, each with the reason."""
    alone = len(marked) if arb_only else int(np.sum(witnesses[marked] != ""))
    many = workers > 1 and worth_processes(grid.problem, len(marked) - alone, alone)
    pieces = max(4 * workers * many, len(marked) // CHUNK, alone // ARB_CHUNK, 1)

    def tasks() -> Iterator[tuple[Any, ...]]:
        for numbers in np.array_split(marked, min(pieces, len(marked))):
            final = None if states is None else states[numbers]
            yield numbers, grid.cells(numbers), motion[numbers], final, witnesses[numbers], arb_only

    failures: dict[int, str] = {}
    with (
        Processes(workers) if many else nullcontext() as pool,
        task("Checking", "cells", len(marked)) as advance,
        closing(completed(pool, check_cells, tasks())) as results,
    ):
        for numbers, reasons in results:
            failures |= {int(numbers[k]): reason for k, reason in reasons.items()}
            advance(len(numbers))
    return failures


def _place(grid: Grid, number: int) -> str:
    columns = grid.cells(np.array([number])).columns
    return ", ".join(f"{name} = {show(column.values[0])}" for name, column in columns.items())
