"""What a loss offers. It has no property that it does not declare."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from flint import fmpq

if TYPE_CHECKING:
    from verify.core.arithmetic import Arithmetic, Matrix, Scalar, Vector
    from verify.losses.network.loss import Network
    from verify.losses.quadratic import Quadratic, Semidefinite
    from verify.losses.singular import Singular


class Squares(NamedTuple):
    """The loss Σ weightᵢ·residualᵢ², with positive weights. The Jacobian has a row for each."""

    weights: Sequence[fmpq]
    residuals: Callable[["Arithmetic", "Vector"], "Vector"]
    jacobian: Callable[["Arithmetic", "Vector"], "Matrix"]


class Loss(ABC):
    """A function of x, the weights less `origin`, written once for every arithmetic.

    Each evaluation must `require` whatever makes the loss analytic at x, or else give NaN there.
    """

    # Whether ∇L(hx) = h∇L(x), so that the normalized map does not see the size of the weights.
    scale_free: ClassVar[bool] = False
    # Its name in sentences, such as "the quadratic model", if it only approximates the user's loss.
    stand_in: ClassVar[str] = ""

    @property
    @abstractmethod
    def dimension(self) -> int: ...

    @abstractmethod
    def value(self, numbers: "Arithmetic", x: "Vector") -> "Scalar": ...

    @abstractmethod
    def gradient(self, numbers: "Arithmetic", x: "Vector") -> "Vector": ...

    @abstractmethod
    def curvature(self, numbers: "Arithmetic", x: "Vector", directions: "Matrix") -> "Matrix":
        """The Hessian times each column of `directions`."""

    def hessian(self, numbers: "Arithmetic", x: "Vector") -> "Matrix":
        return self.curvature(numbers, x, numbers.identity(self.dimension))

    @abstractmethod
    def stored(self) -> dict[str, Any]:
        """Its part of a problem's JSON."""

    @property
    def cost(self) -> int:
        """Roughly the number of operations in a Hessian, for the limits on work."""
        return self.dimension**2

    @property
    def even(self) -> bool:
        """Whether L(−x) = L(x), with the same domain."""
        return False

    @property
    def quadratic(self) -> "Quadratic | None":
        """The positive definite quadratic from which it differs by a constant, if there is one."""
        return None

    @property
    def semidefinite(self) -> "Semidefinite | None":
        """As `quadratic`, but the Hessian may be singular."""
        return self.quadratic

    @property
    def network(self) -> "Network | None":
        """Itself, if it is a network. Then it gets the proofs that reach thousands of weights."""
        return None

    @property
    def singular(self) -> "Singular | None":
        """Itself, if it is ½xᵀAx for a singular A. Then it is not `quadratic`."""
        return None

    def ceiling(self, numbers: "Arithmetic") -> "Matrix | None":
        """A matrix that no Hessian exceeds, if the loss is also convex and bounded below."""
        return numbers.constant(model.rows) if (model := self.semidefinite) else None

    def quadratic_at(self, x: Sequence[fmpq]) -> "Quadratic | None":
        """Its quadratic part, if x is exactly a minimum and the Hessian there is rational."""
        return None

    @property
    def sum_of_squares(self) -> Squares | None:
        """The loss as a sum of squares, if its form shows it to be one."""
        return None

    @property
    def origin(self) -> tuple[fmpq, ...]:
        """The weights at which x is zero."""
        return (fmpq(0),) * self.dimension

    @property
    def shares(self) -> Sequence[fmpq]:
        """How much of a decoupled decay each weight gets, from 0 to 1. Empty if all get all."""
        return ()

    @property
    def names(self) -> list[str]:
        """What sentences call the weights."""
        return ["w"]

    @property
    def trusts_floats(self) -> bool:
        """Whether float balls proved its properties. Then every result about it trusts them."""
        return False

    @property
    def notes(self) -> tuple[str, ...]:
        """How it differs from what the user gave."""
        return ()

    @property
    def caveats(self) -> list[str]:
        """Conditions that every sentence about it must state, such as "on the full batch"."""
        return []

    @property
    def shape(self) -> dict[str, fmpq]:
        """Its own parameters, which a survey can vary."""
        return {}

    def reshaped(self, **shape: fmpq) -> Self:
        return self
