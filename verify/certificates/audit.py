"""Checking a certificate again. Each result is derived anew from its problem, claim and witness;
nothing that the file states is believed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from verify.certificates.certificate import Certificate
from verify.certificates.format import (
    MAX_RESULTS,
    StoredCertificate,
    StoredResult,
    require_version,
    restore_problem,
)
from verify.core.results import (
    Result,
    Verdict,
    claim_module,
    decide,
    distinct,
    ruling_out_floats,
    undecided,
)
from verify.core.values import confirms
from verify.core.witness import first_fault
from verify.model.errors import InputError
from verify.model.exact import excerpt
from verify.model.progress import counted, task


@dataclass(frozen=True, repr=False)
class Audit:
    """The outcome of a check. `certificate` holds only what was derived again."""

    certificate: Certificate
    faults: Sequence[str]

    @property
    def proved(self) -> int:
        """The number of results that were marked proved, and hold."""
        return sum(result.proved for result in self.certificate)

    @property
    def holds(self) -> bool:
        return self.proved > 0 and not self.faults

    def __bool__(self) -> bool:
        return self.holds

    @property
    def conclusion(self) -> str:
        if self.faults:
            return "\n".join(["DOES NOT HOLD:", *(f"  {fault}" for fault in self.faults)])
        if not self.proved:
            return "Nothing in it is marked proved."
        words = f"Holds: {self.proved} proved, each checked again."
        if self.trusts_floats:
            words += " That trusted IEEE floats, which `--arb-only` does without."
        return f"{words} The data have SHA-256 {self.digest}." if self.digest else words

    @property
    def trusts_floats(self) -> bool:
        return any(result.trusts_floats for result in self.certificate)

    @property
    def digest(self) -> str | None:
        """Of a network's data."""
        network = self.certificate.problem.loss.network
        return network.digest if network else None

    @property
    def outline(self) -> dict[str, Any]:
        """What the JSON of every check has, whether of a certificate or of a survey."""
        data = {"data_sha256": self.digest} if self.digest else {}
        verdict = {"holds": self.holds, "faults": self.faults}
        return {**verdict, "trusts_floats": self.trusts_floats, **data}

    def to_dict(self) -> dict[str, Any]:
        results = self.certificate.to_dict()["results"]
        for entry, result in zip(results, self.certificate):
            del entry["witness"]
            entry["theorems"] = result.theorems
        return {**self.outline, "results": results}

    def text(self, full: bool = False) -> str:
        """Whether it holds, and then what was derived, as `Certificate.text` has it."""
        return f"{self.conclusion}\n\n{self.certificate.text(full)}"

    def __repr__(self) -> str:
        return self.text()


def audit_json(data: str | bytes, arb_only: bool = False) -> Audit:
    return audit(read_json(data), arb_only)


def read_json(data: str | bytes) -> Any:
    try:
        return json.loads(data, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not a certificate: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """With a key given twice, a reader might see one value while the checker confirms another."""
    if len(dict(pairs)) != len(pairs):
        raise ValueError("a key is given twice")
    return dict(pairs)


def audit(document: Any, arb_only: bool = False) -> Audit:
    require_version(document)
    try:
        stored = StoredCertificate.model_validate(document)
    except ValidationError as error:
        raise InputError(f"the certificate is malformed: {first_fault(error)}") from None
    if len(stored.results) > MAX_RESULTS:
        raise InputError(f"the certificate has more than the limit of {MAX_RESULTS} results")
    with ruling_out_floats(arb_only), task("Reading the problem"):
        problem = restore_problem(stored.problem)
    results: list[Result] = []
    faults = []
    for number, claimed in enumerate(counted(stored.results, "Done", "results"), 1):
        if claimed.verdict == Verdict.UNDECIDED:
            results.append(undecided(_known(claimed), problem, "the file claims nothing here"))
            continue
        derived = decide(claimed.claim, problem, claimed.witness, arb_only)
        if fault := _fault(claimed, derived, results):
            faults.append(f"result {number} ({claimed.claim}) {fault}")
        else:
            results.append(derived)
    return Audit(Certificate(problem, results), faults)


def _known(claimed: StoredResult) -> str:
    claim_module(claimed.claim)
    return claimed.claim


def _fault(claimed: StoredResult, derived: Result, earlier: list[Result]) -> str | None:
    if derived.verdict != claimed.verdict:
        return f"is marked {claimed.verdict}, but is {derived.verdict}: {derived.statement}"
    values = derived.conclusion.values
    for name, value in claimed.values.items():
        if name not in values or not confirms(values[name], value):
            return f"states a value of {excerpt(name)} that the checker does not confirm"
    if not all(distinct(other, derived) for other in earlier):
        return "may be about the same object as an earlier result"
    return None
