"""The parts from which each claim builds the model of its witness."""

from typing import Annotated, Any

from flint import fmpq
from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError, WithJsonSchema

from verify.model.exact import excerpt, rational
from verify.model.progress import tick


def _read(value: Any) -> fmpq:
    tick()  # a witness can have a million numbers
    return rational(value)


# Text is the decimal or fraction that it spells; a JSON number is the double nearest to it.
Exact = Annotated[fmpq, PlainValidator(_read), WithJsonSchema({"type": ["string", "number"]})]


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True
    )


def first_fault(error: ValidationError) -> str:
    fault = error.errors(include_input=False, include_url=False)[0]
    place = ".".join(map(str, fault["loc"]))
    return f"{excerpt(place)}: {fault['msg']}" if place else fault["msg"]
