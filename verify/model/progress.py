"""Progress and time limits.

A function that users call opens a `watch`. Below it, long work names itself with `task` or
`counted`, and calls `tick` between pieces of well under a second. Outside a watch these do nothing.
"""

import functools
import inspect
import math
import shutil
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from numbers import Real
from time import monotonic
from typing import Any, TypeVar

from verify.model.errors import InputError, Undecided
from verify.model.exact import excerpt

T = TypeVar("T")

# Seconds: before the first line, between the lines of a log, and between redrawings of a terminal.
SILENCE, BETWEEN_LINES, BETWEEN_FRAMES = 2.0, 5.0, 0.2


class OutOfTime(BaseException):
    """The limit is reached. Like Ctrl-C it is no `Exception`, so no search takes it for a failed
    attempt, and no check for a verdict."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.kept: list[Any] = []  # see `keeping`


@dataclass(eq=False)
class _Task:
    title: str
    unit: str
    total: int | None
    done: int

    def advance(self, count: int = 1) -> None:
        self.done += count
        if self.done != self.total:  # finished work is not thrown away
            tick()

    def __str__(self) -> str:
        count = f"{min(self.done, self.total):,} of {self.total:,}" if self.total else None
        return f"{self.title}: {count or f'{self.done:,}'} {self.unit}" if self.unit else self.title


@dataclass
class Watch:
    seconds: float = math.inf
    deadline: float = math.inf
    tasks: list[_Task] = field(default_factory=list)
    display: "_Display | None" = None

    def adopt(self) -> None:
        """Put a worker thread under this watch."""
        _WATCH.set(self)

    def stop(self) -> None:
        """End the work under this watch at its next tick."""
        self.deadline = -math.inf


_WATCH: ContextVar[Watch | None] = ContextVar("watch", default=None)


def tick() -> None:
    """Raise `OutOfTime` if the limit is reached. It costs a tenth of a microsecond."""
    if (now := _WATCH.get()) and monotonic() > now.deadline:
        raise OutOfTime(f"the time limit of {now.seconds:g} s was reached; try a longer one")


@contextmanager
def task(
    title: str, unit: str = "", total: int | None = None, done: int = 0
) -> Iterator[Callable[..., None]]:
    """Name the work of a block. Gives `advance(count=1)`, which counts units, and ticks."""
    tick()
    tasks, own = (_WATCH.get() or Watch()).tasks, _Task(title, unit, total, done)
    tasks.append(own)
    try:
        yield own.advance
    finally:
        tasks.remove(own)


def counted(items: Iterable[T], title: str, unit: str, total: int | None = None) -> Iterator[T]:
    """The items, as a task that advances after each."""
    with task(title, unit, len(items) if isinstance(items, Sized) else total) as advance:
        for item in items:
            yield item
            advance()


@contextmanager
def keeping(results: list[T]) -> Iterator[list[T]]:
    """If the limit ends the block, what the list then holds still goes into the certificate."""
    try:
        yield results
    except OutOfTime as stop:
        stop.kept[:0] = results
        raise


@contextmanager
def watch(time_limit: float | None = None, progress: bool = True) -> Iterator[None]:
    """Limit a block to so many seconds, after which it raises `Undecided`.

    The earliest limit holds, and the outermost watch decides whether progress is shown.
    """
    own, outer = started(time_limit), _WATCH.get()
    if outer:
        own.tasks, own.display = outer.tasks, outer.display
    elif progress:
        own.display = _Display(own.tasks)
    binding = outer if outer and outer.deadline <= own.deadline else own
    before = _WATCH.set(binding)
    try:
        yield
    except OutOfTime as stop:
        if binding is outer:
            raise
        raise Undecided(str(stop)) from None
    finally:
        _WATCH.reset(before)
        if own.display:
            own.display.erase(for_good=not outer)


def watched(function: Callable[..., T]) -> Callable[..., T]:
    """Give a function the keywords of `watch`."""

    @functools.wraps(function)
    def run(*given: Any, time_limit: float | None = None, progress: bool = True, **named: Any) -> T:
        with watch(time_limit, progress):
            return function(*given, **named)

    own, added = inspect.signature(function), inspect.signature(watch).parameters.values()
    parameters = [*own.parameters.values(), *(p.replace(kind=p.KEYWORD_ONLY) for p in added)]
    parameters.sort(key=lambda parameter: parameter.kind)
    run.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    return run


def started(time_limit: Any) -> Watch:
    """A limit whose clock runs from now. It serves as the `time_limit` of several calls in turn."""
    if isinstance(time_limit, Watch):
        return Watch(time_limit.seconds, time_limit.deadline)
    if time_limit is None:
        return Watch()
    number = isinstance(time_limit, Real) and not isinstance(time_limit, bool)
    if not (number and time_limit > 0):
        raise InputError(f"the time limit must be positive, in seconds, not {excerpt(time_limit)}")
    seconds = float(min(time_limit, sys.float_info.max))
    return Watch(seconds, monotonic() + seconds)


class _Display:
    """A thread that writes the tasks on standard error, so that the work itself only counts."""

    def __init__(self, tasks: list[_Task]) -> None:
        self._tasks, self._begun, self._drawn = tasks, monotonic(), False
        self._over, self._lock = threading.Event(), threading.Lock()
        threading.Thread(target=self._run, daemon=True).start()

    def erase(self, for_good: bool) -> None:
        """Leave a terminal's line free for the result."""
        with self._lock, suppress(OSError):
            if for_good:
                self._over.set()
            if self._drawn:
                self._drawn = False
                print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def _run(self) -> None:
        pause = SILENCE
        while not self._over.wait(pause) and sys.stderr:
            with self._lock, suppress(OSError):
                pause = self._write() if self._tasks and not self._over.is_set() else BETWEEN_FRAMES

    def _write(self) -> float:
        """Returns the time until the next line."""
        line = f"[{monotonic() - self._begun:.0f} s] " + " > ".join(map(str, self._tasks[:]))
        if not sys.stderr.isatty():
            print(line, file=sys.stderr, flush=True)
            return BETWEEN_LINES
        self._drawn, room = True, shutil.get_terminal_size().columns - 1
        print(f"\r{line[:room]}\x1b[K", end="", file=sys.stderr, flush=True)
        return BETWEEN_FRAMES
