"""A problem with the checker's results about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from verify.certificates import display
from verify.certificates.answer import Sentence, answer
from verify.certificates.atomic import replacing
from verify.certificates.format import header, serialize
from verify.core.results import Result, Verdict, distinct
from verify.model.problem import Problem

MORE = "For every statement and enclosure, use `--full`, or `.text(full=True)` in Python."


@dataclass(frozen=True, repr=False, eq=False)
class Certificate:
    """Iterate over it for its results; `certificate["period-two"]` is the first of that claim.

    Results of one claim that each locate an object, such as an orbit, locate different ones.
    """

    problem: Problem
    results: Sequence[Result]
    observed: Sequence[str] = ()
    suggestions: Sequence[str] = ()

    def __post_init__(self) -> None:
        if any(result.problem != self.problem for result in self.results):
            raise ValueError("a result is about another problem")
        if not all(distinct(a, b) for a, b in combinations(self.results, 2)):
            raise ValueError("two results may be about the same object")

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __contains__(self, key: object) -> bool:
        return any(key in (result.claim, result) for result in self.results)

    def __getitem__(self, key: int | str) -> Result:
        if isinstance(key, int):
            return self.results[key]
        return {result.claim: result for result in reversed(self.results)}[key]

    @property
    def verdict(self) -> Verdict:
        """Proved if any result is; otherwise refuted if any is; otherwise undecided."""
        verdicts = {result.verdict for result in self.results}
        return next((verdict for verdict in Verdict if verdict in verdicts), Verdict.UNDECIDED)

    @property
    def proved(self) -> bool:
        return self.verdict == Verdict.PROVED

    @property
    def summary(self) -> list[str]:
        """A few plain sentences, each marked as proved, undecided or observed, and true alone."""
        return list(map(str, self.answer))

    @property
    def answer(self) -> list[Sentence]:
        return answer(self.problem, self.results, self.observed, self.suggestions)

    def text(self, full: bool = False) -> str:
        """The answer on one screen. With `full`, every statement and enclosure follows it."""
        # A lone result was asked for by name, and it fits too.
        if full or (len(self) == 1 and not (self.observed or self.suggestions)):
            decided = [result for result in self if result.verdict != Verdict.UNDECIDED]
            return display.text(self.problem, self.answer, decided)
        return f"{display.text(self.problem, self.answer, ())}\n{MORE}"

    def to_dict(self) -> dict[str, Any]:
        results = [
            {
                "claim": result.claim,
                "verdict": str(result.verdict),
                "statement": result.statement,
                "values": result.values,
                "witness": result.witness,
            }
            for result in self.results
        ]
        return {**header(self.problem), "results": results, "summary": self.summary}

    def to_json(self) -> str:
        return serialize(self.to_dict())

    def save(self, path: str | Path) -> None:
        with replacing(path) as draft:
            draft.write_text(self.to_json() + "\n", encoding="ascii")

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return display.html(self.problem, self.answer, self.results)
