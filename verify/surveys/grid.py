"""A grid of exact problems: every combination of some settings, shapes and starts.

A *shape* is a parameter of the Hessian, such as an angle. Each combination is a *cell*.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
from flint import fmpq

from verify.core.arithmetic import Arithmetic, Matrix, Scalar
from verify.losses.families import Coupled, Turned
from verify.model.errors import InputError
from verify.model.exact import LARGEST, SMALLEST, excerpt, rational
from verify.model.problem import Problem, require_problem

MAX_CELLS = 10**7
MAX_VALUES = 10**6  # along one axis
MAX_NUMBERS = 10**8  # in all the cells' states together
MAX_AXES = 8
LOG_DIGITS = 12

Vary = str | Iterable[str] | Mapping[str, Any]


def state_names(problem: Problem) -> list[str]:
    """X1, X2, …, W1, W2, …: the entries of a state, in order."""
    return [f"{z}{i + 1}" for z in problem.rule.state for i in range(problem.dimension)]


def weight_names(problem: Problem) -> list[str]:
    """x1, x2, …: the starting weights, as the optimizer sees them."""
    return [f"x{i + 1}" for i in range(problem.dimension)]


class Column(NamedTuple):
    """One quantity over some cells: cell k has `values[choice[k]]`."""

    values: list[fmpq]
    choice: np.ndarray

    @property
    def floats(self) -> np.ndarray:
        return np.array([float(value) for value in self.values])[self.choice]

    def take(self, chosen: np.ndarray) -> "Column":
        return _column(self.values, self.choice[chosen])


def _column(values: Sequence[fmpq], index: np.ndarray) -> Column:
    """It keeps only the values that it uses."""
    used, choice = np.unique(index, return_inverse=True)
    return Column([values[i] for i in used], choice)


@dataclass(frozen=True)
class Cells:
    """Some cells of a grid: all that a worker needs to know of it."""

    problem: Problem
    columns: Mapping[str, Column]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).choice)

    def take(self, chosen: np.ndarray) -> "Cells":
        return Cells(self.problem, {name: c.take(chosen) for name, c in self.columns.items()})

    def settings(self, numbers: Arithmetic) -> dict[str, Scalar]:
        """Those that vary, in an arithmetic of arrays."""
        varied = ((name, c) for name, c in self.columns.items() if name in self.problem.settings)
        return {name: numbers.number(c.values)[c.choice, None] for name, c in varied}

    def hessians(self, numbers: Arithmetic) -> Matrix | None:
        """Each cell's, in an arithmetic of arrays; None if they do not vary."""
        model, shape = self.problem.loss.quadratic, self.problem.shape
        if not model or self.columns.keys().isdisjoint(shape):
            return None
        family, factors = cast(Turned | Coupled, model.family), {}
        for name, fixed in shape.items():
            values, choice = self.columns.get(name, Column([fixed], np.zeros(1, dtype=int)))
            table = numbers.number(list(map(family.factors, values)))
            factors[name] = numbers.entries(table[choice])
        return numbers.matrix(family.rows(numbers.number, factors))

    def problems(self, chosen: Iterable[int]) -> Iterator[Problem]:
        """The exact problem of each chosen cell. No proof of a cell needs its start."""
        known = {*self.problem.settings, *self.problem.shape}
        columns = [(name, column) for name, column in self.columns.items() if name in known]
        for k in chosen:
            yield self.problem.replace(**{name: c.values[c.choice[k]] for name, c in columns})


@dataclass(frozen=True)
class Grid:
    """Cells are numbered with the last axis running fastest."""

    problem: Problem
    axes: Mapping[str, tuple[fmpq, ...]]

    def __post_init__(self) -> None:
        require_size(self.shape, self.problem)
        for name, values in self.axes.items():
            _require_allowed(self.problem, name, values)
        # Some settings limit each other from above.
        settings = self.axes.keys() & self.problem.settings
        self.problem.replace(**{name: max(self.axes[name]) for name in settings})
        for name in self.problem.settings:
            self.problem[name]  # refuses a range

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(values) for values in self.axes.values())

    def __len__(self) -> int:
        return math.prod(self.shape)

    @property
    def only_starts(self) -> bool:
        """Whether every cell has the same map."""
        return self.axes.keys().isdisjoint([*self.problem.settings, *self.problem.shape])

    def cells(self, numbers: np.ndarray | None = None) -> Cells:
        numbers = np.arange(len(self)) if numbers is None else numbers
        columns = map(_column, self.axes.values(), np.unravel_index(numbers, self.shape))
        return Cells(self.problem, dict(zip(self.axes, columns)))


def require_size(shape: tuple[int, ...], problem: Problem) -> None:
    if not 0 < len(shape) <= MAX_AXES:
        raise InputError(f"vary from 1 to {MAX_AXES} quantities, as in lr=1e-7:3e-6:100")
    if not all(0 < count <= MAX_VALUES for count in shape):
        raise InputError(f"an axis needs from 1 to {MAX_VALUES:,} values")
    limit = min(MAX_CELLS, MAX_NUMBERS // problem.size)
    if math.prod(shape) > limit:
        raise InputError(f"the grid has {math.prod(shape):,} cells; the limit is {limit:,}")


def _require_allowed(problem: Problem, name: str, values: tuple[fmpq, ...]) -> None:
    """Every allowed set is an interval, so the extreme values decide."""
    low, high = min(values), max(values)
    states, weights = state_names(problem), weight_names(problem)
    if name in problem.settings or name in problem.shape:
        problem.replace(**{name: low})
        problem.replace(**{name: high})
    elif name not in states + weights:
        known = [known.replace("_", "-") for known in (*problem.settings, *problem.shape)]
        raise InputError(
            f"this problem has no {excerpt(name.replace('_', '-'))} to vary; it has "
            f"{', '.join(known)}, the start's entries {states[0]} to {states[-1]}, "
            f"and the starting weights {weights[0]} to {weights[-1]}"
        )
    elif name.startswith("W") and low < 0:
        raise InputError("the memory W of a start cannot be negative")
    if max(-low, high) > LARGEST:
        raise InputError(f"a value of {name} is beyond the limit of 1e40")


def grid(problem: Problem, vary: Vary) -> Grid:
    """`vary` is "NAME=LOW:HIGH:COUNT[:log]", several of those, or a mapping from names to
    "LOW:HIGH:COUNT[:log]" or to lists of values."""
    require_problem(problem)
    if isinstance(vary, Mapping):
        pairs = list(vary.items())
    else:
        texts = [vary] if isinstance(vary, str) else vary
        pairs = [str(text).partition("=")[::2] for text in texts]
    axes = {}
    for label, spec in pairs[: MAX_AXES + 1]:
        name = label.strip().replace("-", "_")
        if name in axes:
            raise InputError(f"{excerpt(label)} is varied twice")
        try:
            axes[name] = _spaced(spec) if isinstance(spec, str) else _listed(spec)
        except InputError as error:
            raise InputError(f"varying {excerpt(label)}: {error}") from None
        require_size(tuple(map(len, axes.values())), problem)
    first = {name: values[0] for name, values in axes.items() if name in problem.settings}
    return Grid(problem.replace(**first), axes)


def _listed(values: Any) -> tuple[fmpq, ...]:
    if not hasattr(values, "__len__") or len(values) > MAX_VALUES:
        raise InputError(f"give LOW:HIGH:COUNT, or a list of at most {MAX_VALUES:,} values")
    return tuple(map(rational, values))


def _spaced(spec: str) -> tuple[fmpq, ...]:
    """Both ends are exact. Between them a log axis is rounded to short decimals."""
    parts = spec.split(":")
    if len(parts) < 3 or parts[3:] not in ([], ["log"]):
        raise InputError("write NAME=LOW:HIGH:COUNT, or NAME=LOW:HIGH:COUNT:log")
    low, high, number = map(rational, parts[:3])
    if number.q != 1 or not 0 < number <= MAX_VALUES:
        raise InputError(f"the count must be a whole number from 1 to {MAX_VALUES:,}")
    count = int(number.p)
    if (count == 1) != (low == high):
        raise InputError("both ends are included, so they are equal exactly when the count is 1")
    if count == 1:
        return (low,)
    if not parts[3:]:
        step = (high - low) / (count - 1)
        return tuple(low + k * step for k in range(count))
    if not all(SMALLEST <= end <= LARGEST for end in (low, high)):
        raise InputError("the ends of a log axis must be positive, from 1e-40 to 1e40")
    inner = np.geomspace(float(low), float(high), count)[1:-1]
    return (low, *(rational(f"{value:.{LOG_DIGITS}g}") for value in inner), high)
