"""Saving a problem, and loading it with other settings."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from verify.certificates.atomic import replacing
from verify.certificates.audit import read_json
from verify.certificates.format import (
    StoredProblem,
    header,
    require_version,
    restore_problem,
    serialize,
)
from verify.core.witness import first_fault
from verify.files.checking import contents
from verify.files.problems import overridden
from verify.model.errors import InputError
from verify.model.problem import Problem


def save_problem(problem: Problem, path: str | Path) -> None:
    """Write a problem for `load_problem` and `--problem`, as a certificate with no results."""
    with replacing(path) as draft:
        draft.write_text(serialize({**header(problem), "results": []}) + "\n", encoding="ascii")


def load_problem(path: str | Path, **changes: Any) -> Problem:
    """The problem of a saved file or of a certificate.

    Keywords change its optimizer, settings or start, and go by the names of `verify.problem`.
    """
    try:
        document = read_json(contents(Path(path)))
        require_version(document)
        problem = restore_problem(StoredProblem.model_validate(document.get("problem")))
    except ValidationError as error:
        raise InputError(f"{path}: the problem is malformed: {first_fault(error)}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return overridden(problem, **changes)
