"""Circles and tori as text and as JSON files."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from verify.certificates.atomic import replacing
from verify.certificates.format import StoredProblem, restore_problem, store_problem
from verify.core.witness import first_fault
from verify.engine.iterate import Iterate
from verify.engine.system import System
from verify.engine.tori.frequencies import MAX_COMPONENTS
from verify.engine.tori.torus import Circle, Torus
from verify.files.checking import contents
from verify.model.errors import InputError

# A normal exponent smaller than this cannot be told from zero.
NEUTRAL = 1e-8


class StoredTorus(BaseModel):
    """What loading reads. The measurements beside it in the file are for readers."""

    format: Literal["torus-1"]
    problem: StoredProblem
    steps: int = Field(ge=1, le=MAX_COMPONENTS)
    flipped: bool
    rotation: list[FiniteFloat] = Field(min_length=1, max_length=2)
    grid: list[int] = Field(min_length=1, max_length=2)
    values: list[FiniteFloat]


class Summary:
    """A circle or torus with its measurements, as `verify circle` prints and saves it."""

    def __init__(self, found: Torus) -> None:
        self.found, self.exponents = found, found.normal_exponents().tolist()

    def to_json(self) -> str:
        found, step = self.found, self.found.step
        measured: dict[str, Any] = {"rotation_numbers": found.rotation_numbers.tolist()}
        if isinstance(found, Circle):
            measured = {"rotation_number": found.rotation_number, "fold": found.fold}
        document = {
            "format": "torus-1",
            **measured,
            "period": found.period,
            "normal_exponents": self.exponents,
            **asdict(found.checks),
            "problem": store_problem(found.problem),
            "steps": step.steps,
            "flipped": step.mirrored,
            "rotation": found.rotation.tolist(),
            "grid": found.grid,
            "values": found.values.ravel().tolist(),
        }
        return json.dumps(document)

    def save(self, path: str | Path) -> None:
        with replacing(path) as draft:
            draft.write_text(self.to_json())

    def __repr__(self) -> str:
        found, checks = self.found, self.found.checks
        rows = {
            "rotation number": ", ".join(f"{number:.15g}" for number in found.rotation_numbers),
            "normal exponents": ", ".join(f"{exponent:.5g}" for exponent in self.exponents),
            "invariance error": f"{checks.invariance_error:.1e}",
            "Fourier tail": f"{checks.tail:.1e}",
            "least tangent": f"{checks.least_tangent:.3g}",
        }
        if checks.least_memory is not None:
            rows["least memory"] = f"{checks.least_memory:.3g}"
        behaviour = "attracts" if self.exponents[0] < 0 else "is unstable"
        if abs(self.exponents[0]) < NEUTRAL:
            behaviour = "is too close to neutral to tell whether it attracts"
        lines = [f"  {name:<18}{value}" for name, value in rows.items()]
        note = f"Observed, not proved. Rotation and exponents are for {found.period} steps."
        return "\n".join([f"{found!r}. It {behaviour}.", *lines, note])


def save_torus(found: Torus, path: str | Path) -> None:
    """Write a circle or a two-torus, with its problem and its measurements."""
    Summary(found).save(path)


def load_torus(path: str | Path) -> Any:
    """The `Circle` or `Torus` in a file. Its checks are measured again when asked for."""
    try:
        return _restore(StoredTorus.model_validate_json(contents(Path(path))))
    except ValidationError as error:
        raise InputError(f"{path}: this is not a circle or torus ({first_fault(error)})") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _restore(stored: StoredTorus) -> Torus:
    system, grid = System(restore_problem(stored.problem)), stored.grid
    if len(grid) != len(stored.rotation) or any(size < 9 or size % 2 == 0 for size in grid):
        raise InputError("the grid needs an odd size of at least 9 for each rotation number")
    if len(stored.values) != math.prod(grid) * system.size:
        raise InputError("the number of values does not fit the grid")
    kind = Circle if len(grid) == 1 else Torus
    step = Iterate(system, stored.steps, stored.flipped)
    return kind(step, np.array(stored.rotation), np.reshape(stored.values, (*grid, system.size)))
