"""The search for each claim's witnesses.

A claim has a module here with `prove`, and `for_certify` if `certify` should include it. Those that
share a search are listed in `SHARED` instead.
"""

from collections.abc import Callable, Iterable
from functools import partial

from verify.core.results import Result, claim_module, decide
from verify.model.problem import Problem


def _without_witness(claim: str, problem: Problem) -> list[Result]:
    return [decide(claim, problem)]


def _bifurcations(claim: str, problem: Problem, period: int | None = None) -> list[Result]:
    """One result for each found, on the cycles whose period divides `period`."""
    from verify.provers.bifurcations import prove_each

    return prove_each(claim, problem, period)


SHARED: dict[str, Callable[..., list[Result]]] = {
    **dict.fromkeys(["collision", "genericity"], _without_witness),
    **dict.fromkeys(["fold", "flip", "neimark-sacker"], _bifurcations),
}
# These claims need an isolated orbit, and with a singular Hessian every orbit can slide.
ISOLATED = ("periodic", "circle", "chaos", "fold", "flip", "neimark-sacker")


def hopeless(claim: str, problem: Problem) -> str | None:
    """Why no search is worth making, if none is."""
    if not (problem.singular and claim in ISOLATED):
        return None
    return (
        f"{claim} needs an isolated orbit, and a singular Hessian has none; give the weight decay "
        "that you train with"
    )


def search_for(claim: str) -> Callable[..., Iterable[Result]]:
    return partial(SHARED[claim], claim) if claim in SHARED else claim_module(claim, __name__).prove


def quick_search_for(claim: str) -> Callable[..., list[Result | str]] | None:
    return None if claim in SHARED else getattr(claim_module(claim, __name__), "for_certify", None)
