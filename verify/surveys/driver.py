"""`survey`: classify every cell of a grid, chunk by chunk, and prove the settled ones."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from verify.engine.batch import batch_of, slices
from verify.engine.coexistence import label_attractors, signatures
from verify.engine.kernels.kernel import layout_of, step_cost
from verify.engine.lengths import require_count, run_lengths
from verify.engine.starts import starts_of
from verify.engine.sweep import Arrays, Protocol, run_protocol
from verify.model.problem import Problem
from verify.model.progress import OutOfTime, task, watch
from verify.surveys.grid import MAX_CELLS, Cells, Grid, Vary, grid
from verify.surveys.workers import (
    Processes,
    Threads,
    as_executor,
    completed,
    worker_count,
    worth_processes,
)

if TYPE_CHECKING:
    from verify.surveys.survey import Survey

# A chunk is at most about a second of work, in multiplications, and at most this many cells.
CHUNK_WORK, CHUNK_CELLS = 4 * 10**9, 4096
# Ctrl-C can end a process, but must wait for a thread. Longer chunks than this get processes.
LONG_CHUNK = 4 * CHUNK_WORK
# The user's executor does not tell its size, and may grow. Chunks are cut for this many workers.
CLUSTER = 64


def survey(
    problem: Problem,
    vary: Vary,
    *,
    discard: int | None = None,
    measure: int | None = None,
    exponents: int = 1,
    longer: int = 0,
    retire: bool = True,
    certify: bool = False,
    output: str | Path | None = None,
    workers: int | None = None,
    executor: Any = None,
    chunk: int | None = None,
    progress: bool = False,
    time_limit: float | None = None,
) -> "Survey":
    """Classify the trajectory of every cell of a grid.

    `vary` is as on the command line, ["lr=1e-7:3e-6:100", "beta=0.5:0.99:50"], or a mapping from
    names to such ranges or to lists of values. With `output` the result is saved there, and a
    run that was stopped, by Ctrl-C or by `time_limit`, resumes. `executor` is a
    `concurrent.futures.Executor` or a Dask client. The result depends on none of `workers`,
    `executor` and `chunk`.
    """
    from verify.surveys.audit import failing_cells
    from verify.surveys.journal import Journal
    from verify.surveys.survey import Survey, dataset, require_replaceable

    whole, workers = grid(problem, vary), worker_count(workers)
    protocol = Protocol(*run_lengths(problem, discard, measure), exponents, longer, bool(retire))
    require_count("exponents", exponents, 1, problem.transverse_size)
    executor = None if executor is None else as_executor(executor)
    if chunk is None:
        chunk = _chunk_size(whole, protocol, max(workers, CLUSTER) if executor else workers)
    require_count("chunk", chunk, 1, MAX_CELLS)
    if output:
        require_replaceable(output)
    journal = Journal(output, whole, protocol, certify) if output else None
    table = _Table(len(whole))
    for numbers, arrays in journal or ():
        table.fill(numbers, arrays)
    with (
        watch(time_limit, progress),
        _saying_what_is_kept(table, journal.folder if journal else None),
    ):
        if len(marked := np.flatnonzero(table.proved)):  # the journal's marks are checked again
            evidence = table.arrays["motion"], table.arrays["final"], table.arrays["witness"]
            table.done[list(failing_cells(whole, marked, *evidence, workers))] = False
        left = np.flatnonzero(~table.done)
        tasks = (
            (left[rows], whole.cells(left[rows]), protocol, certify, whole.only_starts)
            for rows in slices(len(left), 1, chunk)
        )
        long = chunk * _cell_work(problem, protocol, 2 * longer) > LONG_CHUNK
        heavy = long or (certify and worth_processes(problem, len(left)))
        several = len(left) > chunk
        with (
            nullcontext(executor) if executor else _local(workers, several, heavy) as pool,
            task("Surveying", "cells", len(whole), len(whole) - len(left)) as advance,
            closing(completed(pool, run_chunk, tasks)) as results,
        ):
            for numbers, arrays in results:
                if journal:
                    journal.add(numbers, arrays)
                table.fill(numbers, arrays)
                advance(len(numbers))
    result = Survey(whole, dataset(whole, protocol, table.finished()))
    if output and journal:
        result.save(output)
        journal.remove()
    return result


def run_chunk(cells: Cells, protocol: Protocol, certify: bool, basins: bool) -> Arrays:
    """One worker's task. With `basins` it also takes the averages that tell attractors apart."""
    batch = batch_of(cells)
    found = run_protocol(batch, starts_of(cells, batch), protocol)
    if basins:
        found["signature"] = signatures(batch, found)
    if certify:
        from verify.surveys.proving import prove_cells

        found |= prove_cells(cells, found["motion"], found["final"])
    return found


class _Table:
    """The results of all cells, filled in as chunks finish."""

    def __init__(self, count: int) -> None:
        self.done = np.zeros(count, dtype=bool)
        self.arrays: Arrays = {}

    def fill(self, numbers: np.ndarray, arrays: Arrays) -> None:
        for name, values in arrays.items():
            if name not in self.arrays:
                self.arrays[name] = np.empty((len(self.done), *values.shape[1:]), values.dtype)
            self.arrays[name][numbers] = values
        self.done[numbers] = True

    @property
    def proved(self) -> np.ndarray:
        return self.done & self.arrays.get("proved", False)

    def finished(self) -> Arrays:
        arrays = self.arrays
        if "signature" in arrays:
            arrays["attractor"] = label_attractors(arrays.pop("signature"), arrays["motion"])
        arrays["proved"] = self.proved
        return arrays


@contextmanager
def _saying_what_is_kept(table: _Table, folder: Path | None) -> Iterator[None]:
    try:
        yield
    except OutOfTime as stop:
        done = f"{table.done.sum():,} of {len(table.done):,} cells"
        if folder:
            raise OutOfTime(f"{stop}, or run it again to resume: {folder} keeps {done}") from None
        raise OutOfTime(f"{stop}, or name an output, which would have kept {done}") from None


def _local(workers: int, several: bool, heavy: bool) -> AbstractContextManager[Executor | None]:
    """Threads for the kernel, which releases Python's lock; processes for many proofs."""
    if workers == 1 or not several:
        return nullcontext()
    return Processes(workers) if heavy else Threads(workers)


def _cell_work(problem: Problem, protocol: Protocol, further: int = 0) -> int:
    steps = protocol.discard + protocol.measure * protocol.exponents + further + 10**4
    return steps * step_cost(problem.loss)


def _chunk_size(whole: Grid, protocol: Protocol, workers: int) -> int:
    lanes = layout_of(whole.problem).lanes
    work = _cell_work(whole.problem, protocol)
    shared = -(-len(whole) // (4 * workers)) if workers > 1 else len(whole)
    return lanes * max(1, -(-min(CHUNK_CELLS, CHUNK_WORK // work, shared) // lanes))
