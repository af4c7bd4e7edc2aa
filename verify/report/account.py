"""What a report says of one certificate, in any format. All of it comes from checking again."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from verify.certificates import display
from verify.certificates.audit import Audit
from verify.certificates.format import store_problem
from verify.core.results import Result, Verdict
from verify.model.exact import show
from verify.model.problem import Problem

DIGITS = 15
SHOWN_ENTRIES = 24
MATRIX_CHARACTERS = 72  # a wider Hessian is named by the problem's digest instead

METHOD = (
    "Every statement and value was derived again from the exact problem and the witnesses, in "
    "ball arithmetic, when this report was written. Intervals are rounded outward. "
    "The statements concern the optimizer's map in exact arithmetic."
)
NORMALIZED = (
    " The state is normalized: X = x/h for the weights x, and W is the root of the memory divided "
    "by h."
)


@dataclass(frozen=True)
class Account:
    name: str
    audit: Audit

    @property
    def problem(self) -> Problem:
        return self.audit.certificate.problem

    @property
    def title(self) -> str:
        loss, d = self.problem.loss, self.problem.dimension
        kind = "network" if loss.network else "quadratic" if loss.semidefinite else "loss"
        return f"{self.problem.rule.title} on a {kind} of {d:,} weight{'s' * (d > 1)}"

    @property
    def decided(self) -> list[Result]:
        return [r for r in self.audit.certificate if r.verdict != Verdict.UNDECIDED]

    @property
    def cells(self) -> list[str]:
        """The sentences on what a survey proves of its cells. A certificate has none."""
        return getattr(self.audit, "sentences", [])

    @property
    def open_claims(self) -> str:
        """A sentence on the claims that the certificate leaves undecided, if there are any."""
        claims = {r.claim for r in self.audit.certificate if r.verdict == Verdict.UNDECIDED}
        return f"Left undecided: {', '.join(sorted(claims))}." if claims else ""

    @property
    def notation(self) -> str:
        return "Here h is the learning rate." + NORMALIZED * self.problem.rule.adaptive

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the exact problem, which ties a report to its certificate."""
        stored = json.dumps(store_problem(self.problem), sort_keys=True)
        return hashlib.sha256(stored.encode()).hexdigest()

    @property
    def matrix(self) -> list[list[str]]:
        """The exact Hessian, if it fits across a page."""
        loss = self.problem.loss.semidefinite if self.problem.loss.stand_in else None
        if not loss or loss.dimension > 10:
            return []
        rows = [[show(entry) for entry in row] for row in loss.rows]
        widths = [max(len(part) for x in row for part in x.split("/")) + 2 for row in rows]
        return rows if sum(widths) <= MATRIX_CHARACTERS else []


def value_rows(result: Result) -> Iterator[tuple[str, str, Any]]:
    return display.value_rows(result, DIGITS, SHOWN_ENTRIES)
