"""What a check concludes: a typed fact, from which its values and sentences are made."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar

from flint import arb

from verify.model.problem import Problem

PAPER = "The Dynamics of RMSProp Beyond the Stability Threshold"


class Theorem(NamedTuple):
    """Mathematics that a conclusion assumes, once the checker has verified its hypotheses."""

    name: str
    source: str  # a publication, or the page of the manual that proves it

    def __str__(self) -> str:
        return f"{self.name} ({self.source})"


KRAWCZYK = Theorem("Krawczyk's test", "docs/trust.md")
FLOAT_BALLS = Theorem("IEEE arithmetic in NumPy and its BLAS, for float balls", "docs/trust.md")
STEIN = Theorem("Stein's test", "docs/trust.md")


T = TypeVar("T")
# The type of a field that sentences need, and that is not one of the values.
Detail = Annotated[T, "detail"]


@dataclass(frozen=True)
class Conclusion(ABC):
    """Its fields are its values: balls, exact numbers, counts, words, and lists of them.

    One whose default is None is left out while it is None.
    """

    problem: Detail[Problem]

    # The values that only bound what they are named after, each with its relation.
    bounds: ClassVar[dict[str, str]] = {}
    # Whether it gives the weights themselves, and not their distance from the loss's origin.
    in_weights: ClassVar[bool] = False

    @property
    @abstractmethod
    def theorems(self) -> Sequence[Theorem]: ...

    @property
    @abstractmethod
    def statement(self) -> str:
        """Apart from its `grounds` and `caveat`, a paper can print it as a theorem."""

    @property
    def grounds(self) -> str:
        """The sentences of the statement that speak of the proof, the witness or the values."""
        return ""

    @property
    def caveat(self) -> str:
        """A sentence of the statement that only warns of what is not claimed."""
        return ""

    @property
    def plain(self) -> str:
        """The point of it, in the user's words and units, for the summary."""
        return ""

    @property
    def minor(self) -> bool:
        """Whether a summary of several claims does without it."""
        return False

    def scope(self, given: Problem) -> str:
        """What follows "This holds" in each sentence, for the problem as the user gave it."""
        return given.scope

    @property
    def attracts(self) -> bool:
        """Whether it proves that some object attracts every state near it."""
        return False

    @property
    def points(self) -> Sequence[Sequence[arb]]:
        """All points of the object that it locates, to tell that from others."""
        return ()

    @cached_property
    def values(self) -> dict[str, Any]:
        """Kept, since `decide` asks for them at the precision of the check."""
        return self.listed()

    def listed(self) -> dict[str, Any]:
        stated = (f for f in fields(self) if not hasattr(f.type, "__metadata__"))
        pairs = ((f, getattr(self, f.name)) for f in stated)
        return {f.name: value for f, value in pairs if value is not None or f.default is not None}


@dataclass(frozen=True)
class Invariant(Conclusion):
    """An orbit, with `unstable` multipliers outside the unit circle; None if that is undecided."""

    unstable: int | None

    @property
    def attracts(self) -> bool:
        return self.unstable == 0

    @property
    def fate(self) -> str:
        """What follows "An orbit" in a plain sentence."""
        fates = {None: "exists, of undecided stability", 0: "attracts nearby states"}
        return fates.get(self.unstable, "exists but is unstable")


@dataclass(frozen=True)
class Remark(Conclusion):
    """Why a claim is refuted or undecided. It has no values."""

    text: Detail[str]
    assumed: Detail[Sequence[Theorem]]

    minor = True

    @property
    def theorems(self) -> Sequence[Theorem]:
        return self.assumed

    @property
    def statement(self) -> str:
        return self.text


class Refuted(Exception):
    """Raised by a claim's `check` once it has proved the claim false, by these theorems."""

    def __init__(self, why: str, *theorems: Theorem) -> None:
        super().__init__(why)
        self.theorems = theorems


def describe(unstable: int | None) -> str:
    """What a count of multipliers means for an orbit, as a sentence."""
    if unstable is None:
        return (
            "Its stability is undecided: a multiplier could not be separated from the unit circle."
        )
    if unstable == 0:
        return "All its multipliers lie inside the unit circle, so it attracts nearby states."
    lie = "multiplier lies" if unstable == 1 else "multipliers lie"
    return f"Exactly {unstable} {lie} outside the unit circle and none on it, so it is unstable."
