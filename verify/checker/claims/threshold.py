"""`threshold`: the critical learning rate h* of a minimum, and which side of it h is on.

The argument is in docs/claims/threshold.md and, for formulas and momentum methods, in
docs/claims/two-cycles.md. For singular Hessians it is in docs/claims/singular.md.
"""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from flint import arb, fmpq

from verify.checker.adaptive.safe_rate import SAFE_RATE, safe_rate
from verify.checker.edge_coupling.minima import frictionless, minimum, place
from verify.checker.networks import proofs as networks
from verify.checker.sharpness import (
    DESCENT,
    NULL_SPACE,
    THRESHOLD,
    Side,
    common_side,
    critical_lrs,
    critical_sharpness,
    require_argued,
    side,
)
from verify.core.conclusions import KRAWCZYK, Conclusion, Detail, Theorem
from verify.core.maps import Map
from verify.core.values import about, at_least, enclose
from verify.core.witness import Exact, Model
from verify.losses.singular import Singular
from verify.model.errors import OutOfReach
from verify.model.exact import Interval
from verify.model.problem import Problem
from verify.model.rules import Argument

OVER_A_BOX = True

_MARGINAL = "The minimum is marginal: a multiplier lies on the unit circle, and none outside it."


class Fate(Enum):
    """What becomes of runs: the value `converges`, and a sentence."""

    CONVERGES = "everywhere", "Every start converges to the minimum."
    ATTRACTS = "locally", "Every start near enough to the minimum converges to it."
    UNSETTLED = None, f"{_MARGINAL} The multipliers do not decide whether nearby starts converge."
    UNSTABLE = "no", "The minimum is unstable: some starts arbitrarily near it do not stay near it."
    DIVERGES = "no", "The minimum is unstable, and almost every start diverges."
    DRIFTS = "no", f"{_MARGINAL} It has a Jordan block, so almost every start diverges, linearly."
    CIRCLES = "no", f"{_MARGINAL} No start diverges, but almost none converges."


_ACROSS = "Each minimum is marginal, with the multiplier −1 and none outside the unit circle."
# The same fates, of states taken modulo the null space of a singular Hessian.
_AMONG_MINIMA = {
    Fate.CONVERGES: "Every start converges to a minimum; which one depends on the start.",
    Fate.ATTRACTS: "Every start near enough to a minimum converges to a minimum near it.",
    Fate.UNSETTLED: f"{_ACROSS} The multipliers do not decide whether nearby starts converge.",
    Fate.UNSTABLE: "Each minimum is unstable: some starts arbitrarily near it do not stay near it.",
    Fate.DIVERGES: "Each minimum is unstable, and almost every start diverges.",
    Fate.CIRCLES: f"{_ACROSS} No start diverges, but almost none converges.",
}


class Witness(Model):
    """A box point ± radius around a minimum, in weights. A quadratic needs none.

    `safe` asks for a safe rate of Adam or a variant of RMSProp, and holds any energy that it needs.
    """

    point: list[Exact] = []
    radius: Exact | None = None
    safe: list[Exact] | None = None


@dataclass(frozen=True)
class Threshold(Conclusion):
    """Every start converges at each learning rate below `lr_safe`; None if none is proved.

    Over a box, a value that depends on the settings is an interval that holds it throughout.
    """

    lr_critical: arb | Interval
    side: Side
    sharpness: arb
    lr_safe: arb | Interval | None
    fate: Detail[Fate]
    minimum: list[Any] | None = field(default=None, kw_only=True)

    subject = "the minimum"

    @property
    def theorems(self) -> list[Theorem]:
        descends = self.lr_safe is not None and Argument.DESCENT in self.problem.rule.arguments
        return [THRESHOLD, *[DESCENT] * descends]

    def listed(self) -> dict[str, Any]:
        return super().listed() | {"converges": self.fate.value[0]}

    @property
    def attracts(self) -> bool:
        return self.fate in (Fate.CONVERGES, Fate.ATTRACTS)

    @property
    def outcome(self) -> str:
        return self.fate.value[1]

    @property
    def statement(self) -> str:
        return (
            f"The learning rate is {self.side} the threshold h* ∈ {enclose(self.lr_critical, 12)}, "
            f"at which {self.subject} has the multiplier −1. {self.outcome}"
        )

    @property
    def plain(self) -> str:
        if isinstance(self.lr_critical, Interval):
            where = f"The learning rate is {self.side} its threshold{self.problem.throughout}."
            return f"{self.outcome} {where}"
        ratio, threshold = about(self.problem["lr"] / self.lr_critical), about(self.lr_critical, 6)
        where = "exactly" if self.side == "at" else f"about {ratio} times"
        words = f"{self.outcome} This learning rate is {where} its threshold ({threshold})."
        if self.lr_safe is None:
            return words
        return f"{words} Any rate below {at_least(self.lr_safe)} is safe: every start converges."


@dataclass(frozen=True)
class SafeThreshold(Threshold):
    """The same, with a safe rate that may be short of h*. Bias correction does not change it."""

    lr_safe: arb

    theorems = [THRESHOLD, SAFE_RATE]

    @property
    def statement(self) -> str:
        return f"{super().statement} Below the rate {at_least(self.lr_safe)} every start converges."

    def scope(self, given: Problem) -> str:
        limit = f"in {given.rule.title}'s limit without bias correction"
        both = f"{limit} (convergence from every start holds with bias correction too)"
        return given.scope_with(*[both] * bool(given.rule.corrected))


@dataclass(frozen=True)
class LocalThreshold(Threshold):
    """The same, at one strict minimum of a loss that may have others."""

    radius: Detail[fmpq]

    theorems = [KRAWCZYK, THRESHOLD]

    @property
    def points(self) -> list[Any]:
        return [self.minimum]

    @property
    def statement(self) -> str:
        return (
            f"{self._exists}, with a positive definite Hessian. {super().statement} {self.grounds}"
        )

    @property
    def grounds(self) -> str:
        return (
            f"No other critical point is within {at_least(self.radius, 3)} of the witness's point "
            "in every coordinate (Krawczyk's test)."
        )

    @property
    def plain(self) -> str:
        return f"{self._exists}. {super().plain}"

    @property
    def _exists(self) -> str:
        return (
            f"The loss has a strict local minimum at about {place(self.problem.loss, *self.points)}"
        )


@dataclass(frozen=True)
class NetworkThreshold(Threshold):
    """The same, at one strict minimum of a network's loss."""

    loss: arb
    found: Detail[networks.Minimum]
    critical_sharpness: arb | None = field(default=None, kw_only=True)
    idle: int | None = field(default=None, kw_only=True)
    free: int | None = field(default=None, kw_only=True)

    @property
    def theorems(self) -> list[Theorem]:
        return [*self.found.assumed, THRESHOLD]

    @property
    def points(self) -> list[Any]:
        return [self.found.unshifted]

    @property
    def statement(self) -> str:
        return f"{self._exists} {super().statement}"

    @property
    def plain(self) -> str:
        return f"{self._exists} {super().plain}"

    @property
    def _exists(self) -> str:
        return (
            f"{networks.set_aside(self.problem, self.idle)}The {networks.loss_name(self.problem)} "
            f"has a strict local minimum of {about(self.loss, 6)}, with sharpness "
            f"{about(self.sharpness, 6)}."
        )


@dataclass(frozen=True)
class SingularThreshold(Threshold):
    """The same, where the minima fill a subspace. `minimum` is one of them."""

    rank: int

    subject = "each minimum"

    @property
    def theorems(self) -> list[Theorem]:
        return [*super().theorems, NULL_SPACE]

    @property
    def outcome(self) -> str:
        return _AMONG_MINIMA[self.fate]

    @property
    def statement(self) -> str:
        return f"{self._flat}, along which each has the multiplier 1. {super().statement}"

    @property
    def plain(self) -> str:
        return f"{self._flat}. {super().plain}"

    @property
    def _flat(self) -> str:
        return (
            f"The Hessian has rank {self.rank}, so the minima fill a space of dimension "
            f"{self.problem.dimension - self.rank}"
        )


def check(problem: Problem, witness: Witness) -> Threshold:
    require_argued(problem, Argument.THRESHOLD)
    if "momentum" in problem.box and problem.ends("momentum").high == 1:
        raise OutOfReach("runs with momentum 1 have another fate: end its range below 1")
    if problem.singular:
        return _singular(problem, problem.singular)
    if model := problem.quadratic:
        sharpness, where = model.extremes.greatest.ball(), side(problem)
        threshold, fate = critical_lrs(problem, sharpness), _globally(problem, where)
        safe = threshold if _globally(problem, "below") == Fate.CONVERGES else None
        centre = None if model is problem.loss and not model.minimum else list(model.origin)
        if witness.safe is not None:
            rate = safe_rate(problem, witness.safe)
            fate = Fate.CONVERGES if problem.ends("lr").high < rate else fate
            return SafeThreshold(problem, threshold, where, sharpness, rate, fate, minimum=centre)
        return Threshold(problem, threshold, where, sharpness, safe, fate, minimum=centre)
    if not problem.rule.translates:
        raise OutOfReach(
            "with a decoupled decay a threshold is proved only for a definite quadratic with its "
            "minimum at 0; `periodic` with period 1 proves where runs rest, and whether that "
            "attracts"
        )
    if witness.radius is None or len(witness.point) != problem.dimension:
        raise OutOfReach("the witness gives no box of the right dimension")
    if problem.loss.network:
        return _network(problem, witness.point, witness.radius)
    found = [minimum(corner, witness.point, witness.radius) for corner in problem.corners]
    (weights, sharpness, _), where = found[0], common_side(each.side for each in found)
    threshold, fate = critical_lrs(problem, sharpness), _locally(problem, where)
    return LocalThreshold(
        problem, threshold, where, sharpness, None, fate, witness.radius, minimum=weights
    )


def _network(problem: Problem, point: list[fmpq], radius: fmpq) -> NetworkThreshold:
    found = networks.check_minimum(problem.corners[0], point, radius)
    levels = [critical_sharpness(Map(corner)) for corner in problem.corners]
    if not all(found.sharpness < level or found.sharpness > level for level in levels):
        raise OutOfReach("the learning rate is too near the threshold to tell on which side it is")
    where = common_side("below" if found.sharpness < level else "above" for level in levels)
    known = critical_lrs(problem, found.sharpness), where, found.sharpness, None
    return NetworkThreshold(
        problem,
        *known,
        _locally(problem, where),
        found.loss,
        found,
        minimum=found.weights,
        critical_sharpness=None if problem.box else levels[0],
        idle=found.idle,
        free=found.free,
    )


def _singular(problem: Problem, model: Singular) -> SingularThreshold:
    if problem.settings.get("momentum") == 1:
        raise OutOfReach("with momentum 1 nothing damps a drift along the Hessian's null space")
    sharpness, where = model.greatest.ball(), side(problem, model)
    threshold = critical_lrs(problem, sharpness)
    safe = threshold if _globally(problem, "below") == Fate.CONVERGES else None
    # At h* RMSProp's loss falls too slowly to show that its steps have a finite sum.
    fate = (_locally if where == "at" and problem.rule.adaptive else _globally)(problem, where)
    centre = list(model.minimum) or None
    return SingularThreshold(
        problem, threshold, where, sharpness, safe, fate, model.rank, minimum=centre
    )


def _locally(problem: Problem, where: Side) -> Fate:
    if where == "above":
        return Fate.UNSTABLE
    return Fate.UNSETTLED if where == "at" or frictionless(problem) else Fate.ATTRACTS


def _globally(problem: Problem, where: Side) -> Fate:
    """On a quadratic, where gradient descent and the momentum methods are linear maps."""
    if Argument.DESCENT in problem.rule.arguments and where != "above":
        return Fate.CONVERGES
    if Argument.LINEAR not in problem.rule.arguments:
        return _locally(problem, where)
    if where == "above":
        return Fate.DIVERGES
    if frictionless(problem):
        return Fate.DRIFTS if where == "at" else Fate.CIRCLES
    return Fate.CIRCLES if where == "at" else Fate.CONVERGES
