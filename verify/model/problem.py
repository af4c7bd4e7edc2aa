"""A problem: an optimizer, its exact settings and a loss."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from flint import fmpq

import verify
from verify.model.errors import InputError, OutOfReach
from verify.model.exact import LARGEST, SMALLEST, Interval, excerpt, rational, show, show_setting
from verify.model.loss import Loss
from verify.model.rules import Rule

if TYPE_CHECKING:
    from pathlib import Path

    from verify.losses.quadratic import Quadratic, Semidefinite
    from verify.losses.singular import Singular

Setting: TypeAlias = fmpq | Interval

_POSITIVE = ("positive, from 1e-40 to 1e40", lambda x: SMALLEST <= x <= LARGEST)
_DECAY = ("strictly between 0 and 1", lambda x: 0 < x < 1)
DOMAINS: dict[str, tuple[str, Callable[[fmpq], bool]]] = {
    "lr": _POSITIVE,
    "eps": _POSITIVE,
    "beta": _DECAY,
    "beta2": _DECAY,
    "beta1": ("at least 0 and below 1", lambda x: 0 <= x < 1),
    "momentum": ("from 0 to 1", lambda x: 0 <= x <= 1),
    "weight_decay": ("from 0 to 1e40", lambda x: 0 <= x <= LARGEST),
}


class History(NamedTuple):
    """What a live optimizer holds after some `steps`.

    `buffers` lists each variable of the state but the position, over all coordinates, and not
    normalized: the momentum, the mean gradient h·M, and the memory (h·W)².
    """

    steps: int
    buffers: tuple[fmpq, ...]


@dataclass(frozen=True, repr=False)
class Problem:
    """Make one with `verify.problem`.

    Settings that are ranges make a box. The run begins at `start` (a whole normalized state) or at
    `x0` (weights), where the optimizer is fresh unless it has a `history`.
    `notes` say how the user's input was read.
    `start_given` is whether the user chose `start`, and not an example. A file does not say.
    """

    rule: Rule
    loss: Loss
    settings: Mapping[str, Setting]
    start: tuple[fmpq, ...] | None = None
    x0: tuple[fmpq, ...] | None = None
    notes: tuple[str, ...] = field(default=(), compare=False)
    start_given: bool | None = field(default=None, compare=False)
    history: History | None = None

    def __post_init__(self) -> None:
        for name, value in self.settings.items():
            self._check_setting(name, value)
        if missing := self.rule.defaults.keys() - self.settings.keys():
            raise InputError(f"{self.rule.name} needs a value for {', '.join(sorted(missing))}")
        # A private copy in the rule's order, read-only so that results stay about this problem.
        ordered = {name: self.settings[name] for name in self.rule.defaults}
        object.__setattr__(self, "settings", MappingProxyType(ordered))
        self._check_start()
        if "decoupled" in self.rule.options:
            self._check_decoupled()
        if bool(self.rule.own) != bool(self.loss.shares):
            raise InputError("a decay is grouped exactly if a network's parameters differ in share")
        if not self.rule.translates and any(self.loss.origin):
            raise InputError(f"{self.rule.title} needs a loss in terms of the weights themselves")

    def __reduce__(self) -> tuple[Any, ...]:
        others = self.start, self.x0, self.notes, self.start_given, self.history
        return Problem, (self.rule, self.loss, dict(self.settings), *others)

    def _check_setting(self, name: str, value: Setting) -> None:
        if name not in self.rule.defaults:
            known = ", ".join(self.rule.defaults)
            raise InputError(f"{self.rule.name} has no setting {excerpt(name)}; it has {known}")
        wording, allowed = DOMAINS[name]
        for end in value if isinstance(value, Interval) else [value]:
            if not allowed(end):
                raise InputError(f"{name} must be {wording}, not {excerpt(show(end))}")
        if isinstance(value, Interval) and not value.low < value.high:
            raise InputError(f"the range of {name} must run from low to high")

    def _check_decoupled(self) -> None:
        """The decay must pull towards zero, and not past it."""
        top = {name: self.ends(name).high for name in self.settings}
        if not top["lr"] * top["weight_decay"] < 1 or top.get("momentum") == 1:
            raise InputError("decoupled weight decay needs lr·weight_decay and momentum below 1")

    def _check_start(self) -> None:
        if self.start is not None and self.x0 is not None:
            raise InputError("give either start or x0, not both")
        for name, size in (("start", self.size), ("x0", self.dimension)):
            values = getattr(self, name)
            if values is not None and len(values) != size:
                raise InputError(f"{name} needs {size} numbers, not {len(values)}")
            if any(abs(value) > LARGEST for value in values or ()):
                raise InputError(f"a number in {name} is beyond the limit of 1e40")
        if self.start and self.rule.adaptive and min(self.start[-self.dimension :]) < 0:
            raise InputError("the memory W of a start cannot be negative")
        if self.history:
            self._check_history(*self.history)

    def _check_history(self, steps: int, buffers: tuple[fmpq, ...]) -> None:
        if self.x0 is None or len(buffers) != self.size - self.dimension or not 0 <= steps < 2**53:
            raise InputError("an optimizer's history needs x0, a step count and all its buffers")
        negative = self.rule.adaptive and min(buffers[-self.dimension :]) < 0
        if negative or any(abs(value) > LARGEST for value in buffers):
            raise InputError("a buffer is beyond the limit of 1e40, or a memory is negative")

    @property
    def dimension(self) -> int:
        return self.loss.dimension

    @property
    def size(self) -> int:
        """The length of a state: each variable of the rule in turn, over all coordinates."""
        return self.dimension * len(self.rule.state)

    @property
    def scale(self) -> fmpq | int:
        """The weights are `scale` times the position."""
        return self["lr"] if self.rule.adaptive else 1

    @property
    def transverse_size(self) -> int:
        """`size`, less the directions in which a singular Hessian lets the weights wander."""
        return self.size - (self.dimension - self.singular.rank if self.singular else 0)

    @property
    def box(self) -> dict[str, Interval]:
        """The settings that are ranges."""
        return {k: v for k, v in self.settings.items() if isinstance(v, Interval)}

    @property
    def range(self) -> tuple[str, Interval] | None:
        """The setting that is a range, if one is, for work that can follow no more than one."""
        if len(self.box) > 1:
            raise InputError(f"this takes a range in one setting, not in {' and '.join(self.box)}")
        return next(iter(self.box.items()), None)

    def ends(self, name: str) -> Interval:
        """The least and greatest value of a setting, whether or not it is a range."""
        return self.box.get(name) or Interval(self[name], self[name])

    @property
    def corners(self) -> list["Problem"]:
        """The problem at each corner of the box, from all low ends to all high ends."""
        return [self.replace(**dict(zip(self.box, ends))) for ends in product(*self.box.values())]

    @property
    def throughout(self) -> str:
        """The box, as the end of a sentence that holds for all its values."""
        ranges = (f"every {_describe_setting(name, ends)}" for name, ends in self.box.items())
        return f", for {' and '.join(ranges)}" if self.box else ""

    @property
    def shape(self) -> dict[str, fmpq]:
        return self.loss.shape

    @property
    def even(self) -> bool:
        """Whether the mirror T is known to commute with the map."""
        return self.loss.even and self.rule.odd

    @property
    def mirrored(self) -> bool:
        """Whether searches and horseshoes follow each step by T, which halves the period of an
        alternating run. That serves a problem whose runs all swing about the origin."""
        return self.loss.scale_free and self.even

    @property
    def quadratic(self) -> "Quadratic | None":
        """The loss as a definite ½xᵀAx, with x measured from the minimum, if the optimizer acts the
        same on that. It does not if a decoupled decay pulls towards some other point."""
        return self.loss.quadratic if self.semidefinite else None

    @property
    def semidefinite(self) -> "Semidefinite | None":
        """As `quadratic`, but A may be singular."""
        model = self.loss.semidefinite
        return model if model and (self.rule.translates or not any(model.origin)) else None

    @property
    def singular(self) -> "Singular | None":
        """The loss, if it is singular and moving along its null space only moves the runs."""
        return self.loss.singular if self.rule.translates else None

    def centred(self) -> "Problem":
        """The same dynamics, with the loss given as its `quadratic`."""
        if (model := self.quadratic) is None:
            pulled = " whose minimum is where the decay pulls" * (not self.rule.translates)
            why = ", and this Hessian is singular" if self.loss.singular else pulled
            raise OutOfReach(f"this claim is about positive definite quadratic losses{why}")
        if model is self.loss:
            return self
        return replace(self, loss=model, start=None if any(model.origin) else self.start)

    @property
    def scope(self) -> str:
        """What a theorem about the autonomous map assumes, and the user's run may not meet."""
        limit = f"in {self.rule.title}'s limit without bias correction"
        return self.scope_with(*[limit] * bool(self.rule.corrected))

    def scope_with(self, *conditions: str) -> str:
        """What every theorem about this problem assumes, and these conditions."""
        parts = [f"for {self.loss.stand_in}"] if self.loss.stand_in else []
        if parts and not self.rule.translates and self.semidefinite:
            parts[0] += " with its minimum at the origin"
        caveats = *self.rule.caveats, *self.loss.caveats
        return ", ".join([*parts, "at a constant learning rate", *conditions, *caveats])

    def __getitem__(self, name: str) -> fmpq:
        value = self.settings[name]
        if isinstance(value, Interval):
            raise InputError(f"this needs one value of {name}, not a range")
        return value

    def replace(self, **changes: Any) -> "Problem":
        """The same problem with other settings or shape parameters."""
        shape = {name: rational(changes.pop(name)) for name in self.shape if name in changes}
        loss = self.loss.reshaped(**shape) if shape else self.loss
        settings = {name: setting(name, value) for name, value in changes.items()}
        return replace(self, loss=loss, settings={**self.settings, **settings})

    def save(self, path: "str | Path") -> None:
        """Write a file for `verify.load_problem` and `--problem`."""
        verify.save_problem(self, path)

    def __repr__(self) -> str:
        settings = [_describe_setting(name, value) for name, value in self.settings.items()]
        if "eps_inside" in self.rule.options:
            settings.append("eps inside")
        if "eps_uncorrected" in self.rule.options:
            settings.append("eps before the bias correction")
        if "decoupled" in self.rule.options:
            settings.append("decay decoupled")
        if self.rule.own:
            shares = self.loss.shares
            less = "less" if any(0 < share < 1 for share in shares) else "none"
            settings.append(f"{less} of it on {sum(share < 1 for share in shares):,} weights")
        return f"{self.rule.title} with {', '.join(settings)}, on {self.loss}"


def require_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        kind = type(problem).__name__
        raise InputError(f"expected a problem, not a {kind}: make one with verify.problem(...)")


def _describe_setting(name: str, value: Setting) -> str:
    return (
        f"{name} in {value}" if isinstance(value, Interval) else f"{name} = {show_setting(value)}"
    )


def setting(name: str, value: Any) -> Setting:
    """A number, or a range given as `LOW:HIGH` or as a pair."""
    ends = value.split(":") if isinstance(value, str) and ":" in value else value
    try:
        if not isinstance(ends, list | tuple):
            return rational(ends)
        if len(ends) != 2:
            raise InputError(f"{excerpt(value)} is not a range LOW:HIGH")
        return Interval(rational(ends[0]), rational(ends[1]))
    except InputError as error:
        raise InputError(f"{excerpt(name)[1:-1]}: {error}") from None
