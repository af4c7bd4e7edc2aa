"""The certificate file, and its JSON Schema."""

import json
from dataclasses import replace
from typing import Any, Literal

from pydantic import ConfigDict, Field
from pydantic.json_schema import models_json_schema

from verify.certificates.networks import StoredNetwork, restore_vector, store_vector
from verify.core.results import claim_module, claim_names
from verify.core.witness import Model
from verify.losses.formula import formula
from verify.losses.quadratic import placed
from verify.losses.singular import factored, stored_hessian
from verify.model.errors import InputError
from verify.model.exact import Interval, excerpt, rational, store
from verify.model.loss import Loss
from verify.model.problem import History, Problem, setting
from verify.model.rules import rule

# The second holds networks. A problem is written in the first that can hold it.
VERSIONS = (1, 2)
# Checking reads no more than this, and so no more is written.
MAX_BYTES, MAX_RESULTS = 256 * 2**20, 2000


class StoredHistory(Model):
    steps: int
    buffers: list[str] | str


class StoredProblem(Model):
    """Every further key is a setting (a number or `LOW:HIGH`) or a switch (true or false)."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, str | bool] = Field(init=False)

    optimizer: str
    hessian: list[list[str]] | None = None
    factor: list[list[str]] | None = Field(None, description="F, for the singular Hessian FᵀF.")
    rounded: bool = Field(False, description="The Hessian stands in for one that rounding spoilt.")
    minimum: list[str] | None = None
    loss: str | None = None
    network: StoredNetwork | None = None
    start: list[str] | None = None
    x0: list[str] | str | None = Field(None, description="Text is packed, as a network's data are.")
    history: StoredHistory | None = None


class StoredResult(Model):
    claim: str
    verdict: Literal["proved", "refuted", "undecided"]
    statement: str = Field("", description="For readers of the file. Checking ignores it.")
    values: dict[str, Any] = {}
    witness: dict[str, Any] = {}


class StoredCertificate(Model):
    format: Literal[1, 2]
    problem: StoredProblem
    results: list[StoredResult]
    summary: list[str] = Field([], description="For readers of the file. Checking ignores it.")


def serialize(document: dict[str, Any]) -> str:
    """A certificate as JSON, unless checking would refuse it for its size."""
    if len(document["results"]) > MAX_RESULTS:
        raise InputError(f"a certificate cannot hold more than {MAX_RESULTS} results")
    text = json.dumps(document, allow_nan=False)
    if len(text) >= MAX_BYTES:  # a file has a newline too
        raise InputError(
            f"the certificate would take {len(text) >> 20} MB, and the limit is "
            f"{MAX_BYTES >> 20} MB. It holds every number exactly, and a tiny double has hundreds "
            "of digits: set such entries to zero, or give them as decimal text"
        )
    return text


def require_storable(problem: Problem) -> None:
    """Refuse before long work a problem that no certificate can hold."""
    serialize({"problem": store_problem(problem), "results": []})


def header(problem: Problem) -> dict[str, Any]:
    stored = store_problem(problem)
    return {"format": 2 if "network" in stored else 1, "problem": stored}


def store_problem(problem: Problem) -> dict[str, Any]:
    stored: dict[str, Any] = {"optimizer": problem.rule.name}
    for name, value in problem.settings.items():
        stored[name] = ":".join(map(store, value)) if isinstance(value, Interval) else store(value)
    stored |= dict.fromkeys(problem.rule.options, True)
    stored |= problem.loss.stored()
    packed = "network" in stored
    for name, values in (("start", problem.start), ("x0", problem.x0)):
        if values is not None:
            stored[name] = store_vector(values, packed and name == "x0")
    if problem.history:
        steps, buffers = problem.history
        stored["history"] = {"steps": steps, "buffers": store_vector(buffers, packed)}
    return stored


def restore_problem(stored: StoredProblem) -> Problem:
    extra = stored.model_extra or {}
    options = sorted(name for name, value in extra.items() if value is True)
    settings = {name: setting(name, v) for name, v in extra.items() if isinstance(v, str)}
    chosen = rule(stored.optimizer, *options)
    loss, past = _restore_loss(stored, chosen.translates), stored.history
    d, buffers = loss.dimension, loss.dimension * (len(chosen.state) - 1)
    start, x0 = (None if v is None else restore_vector(v, d) for v in (stored.start, stored.x0))
    history = History(past.steps, restore_vector(past.buffers, buffers)) if past else None
    return Problem(chosen, loss, settings, start, x0, history=history)


def _restore_loss(stored: StoredProblem, translates: bool) -> Loss:
    """A Hessian with no `minimum` has it at the origin."""
    bowls, others = (stored.hessian, stored.factor), (stored.loss, stored.network)
    given = sum(part is not None for part in (*bowls, *others))
    if given != 1 or (others != (None, None) and stored.minimum is not None):
        raise InputError("the problem needs either a Hessian or a loss")
    if stored.network:
        return stored.network.restored()
    if stored.loss is not None:
        return formula(stored.loss)
    loss = factored(stored.factor) if stored.factor else stored_hessian(stored.hessian or [])
    if stored.rounded:
        loss = replace(loss, rounded=True)  # type: ignore[type-var]
    return placed(loss, list(map(rational, stored.minimum or loss.origin)), translates)


def require_version(document: Any) -> None:
    if not isinstance(document, dict) or "format" not in document:
        raise InputError("this is not a certificate")
    if document["format"] == "torus-1":
        raise InputError("this is a circle or torus in floats, and not a certificate")
    if document["format"] not in VERSIONS:
        raise InputError(f"format {excerpt(document['format'])} is unknown to this release")


def schema() -> dict[str, Any]:
    """The JSON Schema of a certificate, with the witness of each proved claim."""
    witnesses = {name: claim_module(name).Witness for name in claim_names()}
    models = [(model, "validation") for model in (StoredCertificate, *witnesses.values())]
    references, document = models_json_schema(models)  # type: ignore[arg-type]
    result = document["$defs"]["StoredResult"]
    result["properties"]["claim"]["enum"] = list(witnesses)
    result["allOf"] = [
        {
            "if": {"properties": {"claim": {"const": name}, "verdict": {"const": "proved"}}},
            "then": {"properties": {"witness": references[model, "validation"]}},
        }
        for name, model in witnesses.items()
    ]
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {**dialect, **references[StoredCertificate, "validation"], **document}
