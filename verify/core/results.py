"""Results, and `decide`: the one function that can make a proved or a refuted one."""

import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import InitVar, dataclass, field
from enum import StrEnum
from functools import cache
from types import ModuleType
from typing import Any

from pydantic import ValidationError

from verify.core.arb_balls import apart
from verify.core.conclusions import FLOAT_BALLS, Conclusion, Refuted, Remark
from verify.core.values import require_finite, stated
from verify.core.witness import first_fault
from verify.model.errors import InputError, OutOfReach, Undecided
from verify.model.exact import excerpt, precision
from verify.model.problem import Problem
from verify.model.progress import task, tick

# One module for each claim, with a `Witness` model and a function `check`.
CLAIMS = "verify.checker.claims"
# A claim's module may set its own.
PRECISIONS = (128, 256, 512, 1024, 2048)

# During a check, whether it must do without floats, and whether it has used them.
ARB_ONLY = ContextVar("arb_only", default=False)
_USED_FLOATS = ContextVar("used_floats", default=False)

_SEAL = object()


class Verdict(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    UNDECIDED = "undecided"


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """A verdict on one claim. For an undecided one, `statement` is the reason."""

    problem: Problem
    claim: str
    verdict: Verdict
    conclusion: Conclusion
    statement: str
    plain: str = ""
    witness: Mapping[str, Any] = field(default_factory=dict)
    seal: InitVar[object] = None
    trusts_floats: bool = False

    def __post_init__(self, seal: object) -> None:
        if self.verdict != Verdict.UNDECIDED and seal is not _SEAL:
            raise TypeError("only the checker can prove or refute a claim")

    @property
    def proved(self) -> bool:
        return self.verdict == Verdict.PROVED

    @property
    def values(self) -> dict[str, Any]:
        return {name: stated(value) for name, value in self.conclusion.values.items()}

    @property
    def scope(self) -> str:
        return self.conclusion.scope(self.problem)

    @property
    def theorems(self) -> list[str]:
        """What the verdict assumes, each with its source."""
        assumed = [*self.conclusion.theorems, *[FLOAT_BALLS] * self.trusts_floats]
        return list(dict.fromkeys(map(str, assumed)))

    def __reduce__(self) -> tuple[Any, ...]:
        """Balls cannot be pickled, and a pickle could say anything: a copy is checked again."""
        if self.verdict == Verdict.UNDECIDED:
            return undecided, (self.claim, self.problem, self.statement)
        return decide, (self.claim, self.problem, self.witness)

    def __repr__(self) -> str:
        bounds = self.conclusion.bounds
        values = [
            f"  {name} {bounds[name]} {value[bounds[name] == '≤']}"
            if name in bounds
            else f"  {name} = {value}"
            for name, value in self.values.items()
        ]
        return "\n".join([f"{self.claim}: {self.verdict}. {self.statement}", *values])


@cache
def claim_names() -> list[str]:
    modules = pkgutil.iter_modules(importlib.import_module(CLAIMS).__path__)
    return [module.name.replace("_", "-") for module in modules]


def claim_module(claim: str, package: str = CLAIMS) -> ModuleType:
    if claim not in claim_names():
        raise InputError(f"unknown claim {excerpt(claim)}; choose from {', '.join(claim_names())}")
    return importlib.import_module(f"{package}.{claim.replace('-', '_')}")


def undecided(claim: str, problem: Problem, reason: object) -> Result:
    return Result(problem, claim, Verdict.UNDECIDED, Remark(problem, str(reason), ()), str(reason))


def range_mismatch(claim: str, problem: Problem) -> str | None:
    """Why the claim does not fit the problem's ranges, if it does not.

    A claim `OVER_A_RANGE` needs one. A claim `OVER_A_BOX` takes any number, and holds throughout.
    """
    module, names = claim_module(claim), " and ".join(problem.box)
    needed = int(getattr(module, "OVER_A_RANGE", False))
    if len(problem.box) < needed:
        return f"{claim} needs a range, such as lr = LOW:HIGH"
    if len(problem.box) == needed or getattr(module, "OVER_A_BOX", False):
        return None
    if needed:
        return f"{claim} needs a range in exactly one setting, not in {names}"
    return f"{claim} needs one value of {names}, not a range"


def decide(
    claim: str, problem: Problem, witness: Mapping[str, Any] | None = None, arb_only: bool = False
) -> Result:
    """Check a claim against a witness in JSON form, raising the precision while that may help."""
    with ruling_out_floats(arb_only), task("Checking"):
        return _decided(claim, problem, dict(witness or {}))


@contextmanager
def ruling_out_floats(arb_only: bool) -> Iterator[None]:
    """For a check, and for reading its problem."""
    before, used = ARB_ONLY.set(arb_only), _USED_FLOATS.set(False)
    try:
        yield
    finally:
        ARB_ONLY.reset(before)
        _USED_FLOATS.reset(used)


def trust_floats() -> None:
    """Float balls call this, so that no check can use them unless it may, and says so."""
    if ARB_ONLY.get():
        raise OutOfReach("this needs floats, which were ruled out")
    _USED_FLOATS.set(True)


def _decided(claim: str, problem: Problem, witness: Mapping[str, Any]) -> Result:
    module = claim_module(claim)
    if mismatch := range_mismatch(claim, problem):
        return undecided(claim, problem, mismatch)
    try:
        parsed = module.Witness.model_validate(witness)
    except ValidationError as error:
        return undecided(claim, problem, f"the witness is malformed: {first_fault(error)}")
    for bits in getattr(module, "PRECISIONS", PRECISIONS):
        tick()
        try:
            with precision(bits):
                return _sealed(claim, problem, witness, module, parsed)
        except OutOfReach as error:
            return undecided(claim, problem, error)
        except Undecided as error:
            reason = str(error)
        except ZeroDivisionError:
            reason = "a divisor or a matrix could not be shown to be invertible"
    return undecided(claim, problem, reason)


def subject(claim: str, problem: Problem) -> Problem:
    """What a claim's `check` is given: for a theorem about ½xᵀAx, the problem in that form."""
    return problem.centred() if getattr(claim_module(claim), "ON_QUADRATICS", False) else problem


def _sealed(
    claim: str, problem: Problem, witness: Mapping[str, Any], module: ModuleType, parsed: Any
) -> Result:
    """Sentences are made here, at the precision of the check, and each says its scope."""
    if problem.loss.trusts_floats:
        trust_floats()
    try:
        verdict, conclusion = Verdict.PROVED, module.check(subject(claim, problem), parsed)
    except Refuted as proof:
        verdict, conclusion = Verdict.REFUTED, Remark(problem, str(proof), proof.theorems)
    require_finite(list(conclusion.values.values()))
    box = problem.throughout if getattr(module, "OVER_A_BOX", False) else ""
    statement = f"{conclusion.statement} This holds {conclusion.scope(problem)}{box}."
    if any(conclusion.problem.loss.origin) and not conclusion.in_weights:
        statement += " Here x, X and the position in a state are measured from the minimum."
    words, floats = (statement, conclusion.plain), _USED_FLOATS.get()
    return Result(problem, claim, verdict, conclusion, *words, witness, _SEAL, floats)


def distinct(first: Result, second: Result) -> bool:
    """Whether two results provably concern different objects, or concern no object at all."""
    if first.claim != second.claim or not first.conclusion.points:
        return True
    point, others = first.conclusion.points[0], second.conclusion.points
    return all(len(point) == len(other) and apart(point, other) for other in others)
