"""`prove` and `certify`: from a problem to a certificate."""

from contextlib import suppress
from inspect import signature
from typing import TYPE_CHECKING, Any

from verify.certificates.certificate import Certificate
from verify.checker.adaptive import saturation
from verify.core.results import (
    Result,
    Verdict,
    claim_names,
    decide,
    range_mismatch,
    subject,
    undecided,
)
from verify.model.errors import InputError, Undecided
from verify.model.exact import show
from verify.model.problem import Problem, require_problem
from verify.model.progress import OutOfTime, keeping, task, watch
from verify.provers.catalogue import with_claims
from verify.provers.claims import hopeless, quick_search_for, search_for
from verify.provers.suggestions import proving, surveying

if TYPE_CHECKING:
    from verify.engine.exploration import Exploration

# `certify` reports these first, in this order.
LEADING = (
    "run", "threshold", "trapping", "mean-gradient", "sharp-trapping", "period-two", "census",
)  # fmt: skip
# With ranges it tries `threshold`, and then on a quadratic these.
THROUGHOUT = ("mean-gradient", "sharp-trapping")
SURVEYED = 24  # cells in the survey that it suggests for the ranges
CUT_SHORT = "The time limit left other claims untried; a longer one may prove more."


def prove(
    claim: str,
    problem: Problem,
    *,
    time_limit: float | None = None,
    progress: bool = True,
    **options: Any,
) -> Certificate:
    """Prove one kind of claim: search in floats, and have the checker decide what is found.

    A search that reaches `time_limit`, in seconds, ends as undecided, and keeps what it has proved.
    """
    require_problem(problem)
    if mismatch := range_mismatch(claim, problem):
        raise InputError(mismatch)
    for name in options.keys() - list(signature(search_for(claim)).parameters)[1:]:
        raise InputError(f"{claim} has no option {name!r}")
    if why := hopeless(claim, problem):
        return Certificate(problem, [undecided(claim, problem, why)])
    with watch(time_limit, progress):
        try:
            results = _search(claim, problem, **options)
        except OutOfTime as stop:
            results = _cut_short(claim, problem, stop)
    return Certificate(problem, results or [undecided(claim, problem, "the search found none")])


prove.__doc__ = with_claims(prove.__doc__)


def _search(claim: str, problem: Problem, /, **options: Any) -> list[Result]:
    try:
        with task(f"Proving {claim}"), keeping(list[Result]()) as results:
            for result in search_for(claim)(subject(claim, problem), **options):
                results.append(_about(problem, result))
    except Undecided as reason:
        return [undecided(claim, problem, reason)]
    return results


def _cut_short(claim: str, problem: Problem, stop: OutOfTime) -> list[Result]:
    """What was decided in time about this very problem, and then the claim left undecided."""
    kept = [result for result in stop.kept if result.problem == problem]
    return [*kept, undecided(claim, problem, stop)]


def _about(problem: Problem, result: Result) -> Result:
    """The result's witness, checked for `problem`. A search may have worked on a simpler one: a
    corner of its box, or its quadratic with the minimum moved to 0."""
    if result.problem == problem:
        return result
    if result.verdict == Verdict.UNDECIDED:
        return undecided(result.claim, problem, result.statement)
    return decide(result.claim, problem, result.witness)


def certify(
    problem: Problem, progress: bool = True, time_limit: float | None = None
) -> Certificate:
    """Explore in floats, prove what is cheap to prove, and sum it up in plain words.

    On a network the subject is the user's own run. At `time_limit`, in seconds, the search under
    way ends as undecided, and what is proved is kept. If settings are ranges, it tries the claims
    that hold throughout.
    """
    require_problem(problem)
    with watch(time_limit, progress):
        if problem.box:
            return _certify_ranges(problem)
        if problem.loss.network:
            from verify.provers.training import certify_training

            return certify_training(problem)
        return _certify(problem)


def _certify(problem: Problem) -> Certificate:
    from verify.engine.exploration import explore
    from verify.provers.claims.run import ended_elsewhere
    from verify.provers.observed import observations
    from verify.provers.reached import beside_bounds

    offers: list[Result | str] = []  # results, and sentences that suggest longer proofs
    seen: list[str] = []
    claim = "threshold"  # what stays undecided if even the exploration is cut short
    try:
        with task("Exploring in floats"):
            exploration = explore(problem)
            seen += observations(exploration)
        for claim in sorted(claim_names(), key=lambda name: (*LEADING, name).index(name)):
            offers += _offers(claim, problem, exploration)
        results = [offer for offer in offers if isinstance(offer, Result)]
        with suppress(OutOfTime):  # no claim is left to be undecided
            seen += beside_bounds(exploration, results) + ended_elsewhere(results, exploration)
    except OutOfTime as stop:
        offers += [*_cut_short(claim, problem, stop), CUT_SHORT]
    results = [offer for offer in offers if isinstance(offer, Result)]
    return Certificate(problem, results, seen, [text for text in offers if isinstance(text, str)])


def _certify_ranges(problem: Problem) -> Certificate:
    """No one run stands for a range, so nothing is explored."""
    offers: list[Result] = []
    claim, suggestions = "threshold", list[str]()
    try:
        suggestions += _suggest_for_ranges(problem)
        offers += _search(claim, problem)
        if not offers[0].proved and problem.box.keys() == {"lr"}:
            suggestions[:0] = _suggest_splitting(problem)
        settles = offers[0].values.get("side") == "below"
        for claim in THROUGHOUT if problem.quadratic and not settles else ():
            offers += [result for result in _search(claim, problem) if result.proved]
    except OutOfTime as stop:
        offers += _cut_short(claim, problem, stop)
        suggestions.append(CUT_SHORT)
    return Certificate(problem, offers, (), suggestions)


def _suggest_splitting(problem: Problem) -> list[str]:
    """A sentence, if the range of learning rates holds the threshold."""
    low, high = map(float, problem.ends("lr"))
    critical = float(_search("threshold", problem.corners[0])[0].values.get("lr_critical", 0))
    advice = f"The threshold is near lr = {critical:.6g}: certify a range on either side of it."
    return [advice] * (low <= critical <= high)


def _suggest_for_ranges(problem: Problem) -> list[str]:
    count = max(2, round(SURVEYED ** (1 / len(problem.box))))
    axes = (
        f"{name}={show(low)}:{show(high)}:{count}" + ":log" * (high > 10 * low > 0)
        for name, (low, high) in problem.box.items()
    )
    lines = [f"{surveying(*axes)} shows what runs do at each value."]
    if saturation.applies(problem):
        lines.append(f"{proving('branch')} tries to prove one period-two orbit throughout.")
    if len(problem.box) == 1:
        lines.append(
            f"{proving('flip')} locates period doublings in the range; the claims `fold` and "
            "`neimark-sacker` locate other bifurcations."
        )
    return lines


def _offers(claim: str, problem: Problem, exploration: "Exploration") -> list[Result | str]:
    if hopeless(claim, problem) or not (search := quick_search_for(claim)):
        return []
    try:
        with task(f"Proving {claim}"):
            return list(search(problem, exploration))
    except Undecided as reason:
        return [undecided(claim, problem, reason)]
