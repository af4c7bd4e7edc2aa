"""The answer in plain sentences. Each is true alone, and a list of them can share their scope."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from verify.core.results import Result, Verdict
from verify.model.problem import Problem

SENTENCES_PER_KIND = 2
RUN, ATTRACTOR, OTHER, UNPROVED = range(4)
OBSERVED = "Observed, not proved"
# An observation ends with its conditions, in brackets that may hold others.
_CONDITIONS = re.compile(r"(.*) \(((?:[^()]|\([^()]*\))*)\)\.", re.S)
_BETWEEN_CLAUSES = re.compile(r"[,;] (?![^()]*\))")


class Sentence(NamedTuple):
    """`text` is true under the clauses of `scope`."""

    lead: str
    text: str
    scope: tuple[str, ...] = ()
    remark: str = ""

    @property
    def body(self) -> str:
        if not self.scope:
            return self.text + self.remark
        if self.lead == OBSERVED:
            return f"{self.text.removesuffix('.')} ({'; '.join(self.scope)})."
        return f"{self.text} This holds {', '.join(self.scope)}.{self.remark}"

    def __str__(self) -> str:
        return f"{self.lead}: {self.body}"


def clauses(scope: str) -> tuple[str, ...]:
    return tuple(_BETWEEN_CLAUSES.split(scope))


def answer(
    problem: Problem,
    results: Sequence[Result],
    observed: Sequence[str] = (),
    suggestions: Sequence[str] = (),
) -> list[Sentence]:
    """First what the user's own run does, then what attracts, and then the rest."""
    ranked = sorted(results, key=_rank)
    decided, seen = list(dict.fromkeys(_verdicts(ranked))), list(map(_observation, observed))
    best = _rank(ranked[0]) if ranked else None
    own_start = problem.x0 is not None or problem.start_given
    # The first observation is of the run. It leads unless a proof tells as much.
    told = best == RUN or (best == ATTRACTOR and not own_start)
    sentences = decided + seen if told else seen[:1] + decided + seen[1:]
    notes = (Sentence("Note", note) for note in (*problem.notes, *problem.loss.notes))
    return [*sentences, *notes, *(Sentence("Next", text) for text in suggestions)]


def sharing_scope(sentences: Sequence[Sentence]) -> tuple[list[Sentence], list[str]]:
    """The sentences without the clauses that all of their kind have, and lines that say those."""
    shorter, lines = list(sentences), []
    for observed in (False, True):
        kind = [k for k, s in enumerate(sentences) if s.scope and (s.lead == OBSERVED) == observed]
        scopes = [sentences[k].scope for k in kind]
        if len(scopes) < 2 or not (shared := [c for c in scopes[0] if all(c in s for s in scopes)]):
            continue
        for k, scope in zip(kind, scopes):
            shorter[k] = sentences[k]._replace(scope=tuple(c for c in scope if c not in shared))
        if observed:
            lines.append(f"Every observation assumes: {'; '.join(shared)}.")
        else:
            lines.append(f"What is proved holds {', '.join(shared)}.")
    return shorter, lines


def _rank(result: Result) -> int:
    if result.proved:
        return RUN if result.claim == "run" else ATTRACTOR if result.conclusion.attracts else OTHER
    return UNPROVED


def _verdicts(results: Sequence[Result]) -> Iterator[Sentence]:
    """A few for each claim and outcome, so that what is rare is not lost among what is common."""
    several = len({result.claim for result in results}) > 1 and any(r.proved for r in results)
    spoken = Counter[tuple[str, bool]]()
    totals = Counter((r.claim, r.conclusion.attracts) for r in results if r.proved)
    for result in results:
        kind = result.claim, result.conclusion.attracts
        if result.verdict == Verdict.UNDECIDED:
            yield Sentence(f"Undecided ({result.claim})", f"{result.statement}.")
        elif several and result.conclusion.minor:
            continue
        elif not result.proved:
            lead = f"Refuted ({result.claim})"
            yield Sentence(lead, result.conclusion.statement, clauses(result.scope))
        elif spoken[kind] < SENTENCES_PER_KIND:
            spoken[kind] += 1
            more = totals[kind] - SENTENCES_PER_KIND if spoken[kind] == SENTENCES_PER_KIND else 0
            others = f" The results list {more} more like it." if more else ""
            yield Sentence("Proved", result.plain, clauses(result.scope), others)


def _observation(text: str) -> Sentence:
    parts = _CONDITIONS.fullmatch(text)
    if not parts:
        return Sentence(OBSERVED, text)
    return Sentence(OBSERVED, f"{parts[1]}.", clauses(parts[2]))
