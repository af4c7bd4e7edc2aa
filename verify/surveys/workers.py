"""Running tasks on an executor; and executors of threads and of processes that stop promptly.

Arb needs processes, since its precision is global. Those of `multiprocessing` either fork a
program that has threads or run the user's script a second time, so these are plain
subprocesses, which also end by themselves when their parent is killed.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any

from verify.model.errors import InputError
from verify.model.exact import excerpt
from verify.model.problem import Problem
from verify.model.progress import Watch, tick

MAX_WORKERS = 1024
# Fewer cells than this, of a 3×3 Hessian, are proved in Arb before worker processes would start.
WORTH_PROCESSES = 4000
# For a network, the same bound in operations. A cell costs one Hessian, and this overhead.
WORTH_FOR_NETWORKS, NETWORK_OVERHEAD = 10**9, 3 * 10**7
# A batch proves about this many cells in the time of one in Arb.
BATCH_GAIN = 50
# Tasks are made only as they are needed, so that memory does not grow with the grid.
IN_FLIGHT = 2 * MAX_WORKERS
SECONDS_A_LOOK = 0.25  # between looks at the time limit, while waiting for workers


def worker_count(workers: int | None) -> int:
    """`workers`, or by default the number of cores that this process may use."""
    if workers is None:
        return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    if not (isinstance(workers, int) and 1 <= workers <= MAX_WORKERS):
        raise InputError(f"workers must be from 1 to {MAX_WORKERS}, not {excerpt(workers)}")
    return workers


def worth_processes(problem: Problem, batched: int, alone: int = 0) -> bool:
    """Whether to start processes, to prove so many cells in batches and so many in Arb."""
    if problem.loss.network:
        return (batched + alone) * (problem.loss.cost + NETWORK_OVERHEAD) >= WORTH_FOR_NETWORKS
    cost = max(1, problem.dimension**2 / 9) * (1 if problem.loss.scale_free else 10)
    return (batched / BATCH_GAIN + alone) * cost >= WORTH_PROCESSES


class Threads(ThreadPoolExecutor):
    """Shutting it down ends the tasks under way, at their next tick."""

    def __init__(self, workers: int) -> None:
        self._watch = Watch()
        super().__init__(workers, initializer=self._watch.adopt)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._watch.stop()
        super().shutdown(wait, cancel_futures=True)


class Processes(ThreadPoolExecutor):
    """Each thread hands its tasks to a Python process of its own."""

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self._children: dict[int, subprocess.Popen[bytes]] = {}

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future[Any]:  # type: ignore[override]
        return super().submit(self._call, function, arguments)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait=False, cancel_futures=True)
        for child in list(self._children.values()):
            child.kill()
        super().shutdown()
        for child in self._children.values():
            with contextlib.suppress(BrokenPipeError), child:  # closes its pipes, and waits
                child.kill()

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        thread = threading.get_ident()
        if thread not in self._children:
            self._children[thread] = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={
                    **os.environ,
                    "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
                    "OPENBLAS_NUM_THREADS": "1",
                },
                start_new_session=True,  # Ctrl-C is for the parent
            )
        child = self._children[thread]
        assert child.stdin and child.stdout
        try:
            pickle.dump((function, arguments), child.stdin)
            child.stdin.flush()
            value, error = pickle.load(child.stdout)  # noqa: S301 (from our own child)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise ChildProcessError("a worker process ended early") from None
        if error:
            raise error
        return value


class Cluster(Executor):
    """A Dask client as an executor."""

    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._deserted = False

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future[Any]:  # type: ignore[override]
        return self._executor.submit(function, *arguments)

    def watch(self) -> None:
        """Say when no worker is left. That is no error, since a queue may yet supply one."""
        before, self._deserted = self._deserted, not self._client.nthreads()
        if self._deserted and not before:
            print("The Dask cluster has no worker: waiting for one to join.", file=sys.stderr)


def as_executor(executor: Any) -> Executor:
    if hasattr(executor, "get_executor"):
        return Cluster(executor)
    if isinstance(executor, type) or not hasattr(executor, "submit"):
        raise InputError(f"expected an Executor or a Dask client, not {excerpt(executor)}")
    return executor


def _serve() -> None:
    requests, replies, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    while True:
        function, arguments = pickle.load(requests)  # noqa: S301 (from our own parent)
        try:
            reply: tuple[Any, Exception | None] = function(*arguments), None
        except Exception as error:
            reply = None, error
        pickle.dump(reply, replies)
        replies.flush()


def completed(
    executor: Executor | None, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]
) -> Generator[tuple[Any, Any], None, None]:
    """For each task (key, *arguments) the pair (key, function(*arguments)), as they finish.

    With no executor they run here, in order.
    """
    if executor is None:
        yield from ((key, function(*arguments)) for key, *arguments in tasks)
        return
    waiting, keys = iter(tasks), dict[Future[Any], Any]()
    try:
        while True:
            for key, *arguments in islice(waiting, IN_FLIGHT - len(keys)):
                keys[executor.submit(function, *arguments)] = key
            if not keys:
                return
            tick()
            done = wait(keys, SECONDS_A_LOOK, FIRST_COMPLETED).done
            if not done and isinstance(executor, Cluster):
                executor.watch()
            for future in done:
                yield keys.pop(future), future.result()
    finally:
        for future in keys:
            future.cancel()


if __name__ == "__main__":
    with contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        _serve()
    os._exit(0)  # with the parent gone, flushing its pipe would only print an error
