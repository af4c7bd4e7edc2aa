"""`prove` and `certify`: from a problem to a certificate."""

from inspect import signature
from typing import TYPE_CHECKING, Any

from verify.certificates.certificate import Certificate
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
from verify.model.problem import Problem, require_problem
from verify.model.progress import OutOfTime, task, watch
from verify.provers.claims import hopeless, quick_search_for, search_for

if TYPE_CHECKING:
    from verify.engine.exploration import Exploration

# `certify` reports these first, in this order.
LEADING = (
    "run", "threshold", "trapping", "mean-gradient", "sharp-trapping", "period-two", "census",
)  # fmt: skip
CUT_SHORT = "The time limit left other claims untried; a longer one may prove more."


def prove(
    claim: str,
    problem: Problem,
    *,
    time_limit: float | None = None,
    progress: bool = True,
    **options: Any,
) -> Certificate:
    """Search for witnesses of one kind of claim, and have the checker decide each.

    A search that reaches `time_limit`, in seconds, ends as undecided, and keeps what it has proved.
    """
    require_problem(problem)
    if mismatch := range_mismatch(claim, problem):
        raise InputError(mismatch)
    search = search_for(claim)
    for name in options.keys() - list(signature(search).parameters)[1:]:
        raise InputError(f"{claim} has no option {name!r}")
    if why := hopeless(claim, problem):
        return Certificate(problem, [undecided(claim, problem, why)])
    with watch(time_limit, progress):
        try:
            with task(f"Proving {claim}"):
                found = search(subject(claim, problem), **options)
        except Undecided as reason:
            found = [undecided(claim, problem, reason)]
        except OutOfTime as stop:
            found = [*stop.kept, undecided(claim, problem, stop)]
    results = [_about(problem, result) for result in found]
    return Certificate(problem, results or [undecided(claim, problem, "the search found none")])


def _about(problem: Problem, result: Result) -> Result:
    """A search may have worked on the quadratic that a formula spells. Its witness carries over."""
    if result.problem == problem:
        return result
    if result.verdict == Verdict.UNDECIDED:
        return undecided(result.claim, problem, result.statement)
    return decide(result.claim, problem, result.witness)


def certify(
    problem: Problem, progress: bool = True, time_limit: float | None = None
) -> Certificate:
    """Explore in floats, prove what is cheap to prove, and sum it up in plain words.

    Each prover's `for_certify` gives results, or a sentence that suggests a longer proof.
    On a network the subject is the user's own run. At `time_limit`, in seconds, the search under
    way ends as undecided, and what is proved is kept.
    """
    require_problem(problem)
    with watch(time_limit, progress):
        if problem.loss.network:
            from verify.provers.training import certify_training

            return certify_training(problem)
        return _certify(problem)


def _certify(problem: Problem) -> Certificate:
    from verify.engine.exploration import explore
    from verify.provers.claims.run import ended_elsewhere
    from verify.provers.observed import observations
    from verify.provers.reached import beside_bounds

    offers: list[Result | str] = []
    seen: list[str] = []
    claim = "threshold"  # what stays undecided if even the exploration is cut short
    try:
        with task("Exploring in floats"):
            exploration = explore(problem)
            seen += observations(exploration)
        for claim in sorted(claim_names(), key=lambda name: (*LEADING, name).index(name)):
            offers += _offers(claim, problem, exploration)
        claim, results = "run", [offer for offer in offers if isinstance(offer, Result)]
        seen += beside_bounds(exploration, results) + ended_elsewhere(results, exploration)
    except OutOfTime as stop:
        offers += [*stop.kept, undecided(claim, problem, stop), CUT_SHORT]
    results = [offer for offer in offers if isinstance(offer, Result)]
    return Certificate(problem, results, seen, [text for text in offers if isinstance(text, str)])


def _offers(claim: str, problem: Problem, exploration: "Exploration") -> list[Result | str]:
    if hopeless(claim, problem) or not (search := quick_search_for(claim)):
        return []
    try:
        with task(f"Proving {claim}"):
            return list(search(problem, exploration))
    except Undecided as reason:
        return [undecided(claim, problem, reason)]
