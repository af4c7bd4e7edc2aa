"""A cycle with a simple multiplier on the unit circle, and the derivatives of its return map.

`fold`, `flip` and `neimark-sacker` start from this. See docs/claims/bifurcations.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from flint import acb, acb_mat, arb, arb_mat, arb_series
from pydantic import Field

from verify.checker.dynamics import jets
from verify.checker.dynamics.jets import Series
from verify.checker.dynamics.orbits import require_least_period, require_mirror
from verify.core.arb_balls import column, identity, nonzero, require
from verify.core.conclusions import KRAWCZYK, STEIN, Conclusion, Detail, Theorem
from verify.core.maps import Map
from verify.core.stein import Frame, unstable_count
from verify.core.values import about, enclose
from verify.core.witness import Exact, Model
from verify.core.zeros import unique_zero
from verify.model.errors import OutOfReach
from verify.model.problem import Problem
from verify.model.progress import tick

MAX_STEPS = 128
MAX_SIZE = 120
# steps × size², the number of Jacobian entries along the cycle.
MAX_ENTRIES = 60_000
MAX_COST = 4 * 10**7  # steps times the cost of the loss, which only a network can reach
PRECISIONS = (192, 512)
SOURCE = "Kuznetsov, Elements of Applied Bifurcation Theory"
REDUCTION = Theorem("the reduction to a centre manifold", "docs/claims/bifurcations.md")


class Witness(Model):
    """A fixed point of the return map H: `steps` steps, followed by T if `mirrored`.

    `point` lists the unknowns of `CriticalSystem`. `frame` separates the other multipliers.
    """

    steps: int = Field(ge=1, le=MAX_STEPS)
    mirrored: bool
    pivot: int = Field(ge=0)
    point: list[Exact]
    radius: Exact
    frame: Frame


class ReturnMap:
    """H(z, α), where α is the setting that the problem gives as a range."""

    def __init__(self, problem: Problem, steps: int, mirrored: bool) -> None:
        assert problem.range
        if problem.size > MAX_SIZE or steps * problem.size**2 > MAX_ENTRIES:
            raise OutOfReach(
                f"bifurcations are checked for states of up to {MAX_SIZE} numbers, "
                f"while steps × size² is at most {MAX_ENTRIES}"
            )
        if steps * problem.loss.cost > MAX_COST:
            raise OutOfReach("the loss is too costly for a bifurcation of this period")
        if mirrored:
            require_mirror(problem)
        self.problem, self.steps, self.mirrored = problem, steps, mirrored
        self.name, self.range = problem.range
        self.period = 2 * steps if mirrored else steps

    def along(
        self, z: arb_mat, at: arb, dz: arb_mat, d_at: int = 0, terms: int = 2
    ) -> tuple[Series, Series]:
        """H and its Jacobian by z, along the line (z + t·dz, at + t·d_at)."""
        with jets.expansion(terms):
            G = Map(self.problem, jets.Taylor(), **{self.name: arb_series([at, d_at], prec=terms)})
            curve = [z, dz, 0 * z][:terms]
            chain = jets.derivative(G, curve)
            for _ in range(self.steps - 1):
                tick()
                curve = jets.image(G, curve)
                chain = jets.product(jets.derivative(G, curve), chain)
            curve = jets.image(G, curve)
        if self.mirrored:
            return jets.mirrored(G, curve), jets.mirrored(G, chain)
        return curve, chain

    def cycle(self, z: arb_mat, at: arb) -> list[list[arb]]:
        """Every point of the orbit of G through a fixed point of H."""
        G, points = Map(self.problem, None, **{self.name: at}), [z.entries()]
        for _ in range(self.steps - 1):
            tick()
            points.append(G.step(points[-1]))
        return points + [G.mirror(point) for point in points] if self.mirrored else points


class CriticalSystem:
    """H(z, α) = z and DH·q = λq with q[pivot] = 1, as real equations.

    λ is `real`, which is ±1, with the unknowns (z, α, q). If `real` is None, λ = exp(iθ) and the
    unknowns are (z, α, Re q, Im q, θ).
    """

    def __init__(self, H: ReturnMap, real: int | None, pivot: int) -> None:
        self.H, self.real, self.pivot, self.size = H, real, pivot, H.problem.size
        self.unknowns = 2 * self.size + 1 if real else 3 * self.size + 2

    def split(self, x: Sequence[arb]) -> tuple[arb_mat, arb, list[arb_mat], acb]:
        """z, α, q as [q] or [Re q, Im q], and λ."""
        n = self.size
        parts = [column(x[k : k + n]) for k in range(n + 1, self.unknowns - 1 + bool(self.real), n)]
        return column(x[:n]), x[n], parts, acb(self.real) if self.real else acb(0, x[-1]).exp()

    def residual(self, x: Sequence[arb]) -> list[arb]:
        z, at, parts, value = self.split(x)
        [image], [A] = self.H.along(z, at, z, terms=1)
        equations = (image - z).entries()
        for part, scaled, unit in zip(parts, _times(value, parts), (1, 0)):
            equations += [*(A * part - scaled).entries(), part[self.pivot, 0] - unit]
        return equations

    def jacobian(self, x: Sequence[arb]) -> arb_mat:
        n, (z, at, parts, value) = self.size, self.split(x)
        (_, drift), (A, A_drift) = self.H.along(z, at, 0 * z, 1)
        matrix = arb_mat(self.unknowns, self.unknowns)
        _place(matrix, 0, 0, A - 1)
        _place(matrix, 0, n, drift)
        for k, part in enumerate(parts):
            row, own, other = n + k * (n + 1), n + 1 + k * n, n + 1 + (1 - k) * n
            # The second derivative is symmetric, so d(A·v)/dz is the slope of A along v.
            _place(matrix, row, 0, self.H.along(z, at, part)[1][1])
            _place(matrix, row, n, A_drift * part)
            _place(matrix, row, own, A - value.real)
            matrix[row + n, own + self.pivot] = 1
            if not self.real:
                _place(matrix, row, other, identity(n) * (-value.imag if k else value.imag))
                _place(matrix, row, self.unknowns - 1, -_times(acb(0, 1) * value, parts)[k])
        return matrix


def _times(value: acb, parts: list[arb_mat]) -> list[arb_mat]:
    """λq, where both it and q are a list of the real part and any imaginary part."""
    if len(parts) == 1:
        return [parts[0] * value.real]
    a, b = parts
    return [a * value.real - b * value.imag, a * value.imag + b * value.real]


def _place(matrix: arb_mat, top: int, left: int, block: arb_mat) -> None:
    for i, row in enumerate(block.tolist()):
        for j, entry in enumerate(row):
            matrix[top + i, left + j] = entry


class Critical:
    """A zero of a `CriticalSystem`: Aq = λq with ‖q‖ = 1, and the row p with pA = λp, pq = 1.

    B and C are the second and third derivatives of H there, as multilinear forms.
    """

    def __init__(self, system: CriticalSystem, zero: Sequence[arb]) -> None:
        self.H = system.H
        self.z, self.at, parts, self.value = system.split(zero)
        length = arb(sum(x * x for part in parts for x in part.entries())).sqrt()
        parts = [part / length for part in parts]
        self.q = _combine(parts)
        bends = [self.H.along(self.z, self.at, part, terms=3)[1] for part in parts]
        self.A = bends[0][0]
        self.B_q = _combine([bend[1] for bend in bends])  # v ↦ B(q, v)
        self.C_qq = 2 * sum(acb_mat(bend[2]) for bend in bends)  # v ↦ C(q, q̄, v)
        self.p = self._left_eigenvector()
        self.drift = self.H.along(self.z, self.at, 0 * self.z, 1)[0][1]  # ∂H/∂α

    def _left_eigenvector(self) -> acb_mat:
        """Solve (Aᵀ − λ)p + s·q̄ = 0 with qᵀp = 1. Multiplying by qᵀ shows that s = 0."""
        q, rows = self.q.entries(), (acb_mat(self.A.transpose()) - self.value).tolist()
        bordered = acb_mat([*([*row, x.conjugate()] for row, x in zip(rows, q)), [*q, 0]])
        solution = bordered.solve(acb_mat([[0]] * len(q) + [[1]]))
        return acb_mat([solution.entries()[:-1]])

    def project(self, vector: Any) -> acb:
        return (self.p * acb_mat(vector))[0, 0]

    def resolve(self, shift: Any, vector: Any) -> acb_mat:
        """(shift − A)⁻¹·vector."""
        return (shift - acb_mat(self.A)).solve(acb_mat(vector))

    def remainder(self) -> arb_mat:
        """A with one copy of λ, and of λ̄ if it is not real, replaced by zero (Brauer)."""
        copies = 1 if self.value.imag == 0 else 2
        return self.A - (self.q * self.p * self.value).real * copies

    def speed(self) -> arb:
        """d|λ|/dα along the branch of fixed points, which needs λ ≠ 1."""
        tangent = self.resolve(1, self.drift).real
        slope = self.H.along(self.z, self.at, tangent, 1)[1][1]
        return (self.project(acb_mat(slope) * self.q) / self.value).real

    def lyapunov_coefficient(self) -> arb:
        """ℓ in the normal form |u| ↦ |u|·(1 + ℓ|u|²), for the state z + uq (+ ūq̄ if λ ≠ −1)."""
        q, B_q, value = self.q, self.B_q, self.value
        total = self.C_qq * q + 2 * B_q * self.resolve(1, B_q * q.conjugate())
        total += B_q.conjugate() * self.resolve(value * value, B_q * q)
        return (self.project(total) / value).real / (6 if value.imag == 0 else 2)


def _combine(parts: Sequence[arb_mat]) -> acb_mat:
    return sum(acb_mat(part) * unit for part, unit in zip(parts, (acb(1), acb(0, 1))))


class Bifurcation(Critical):
    """A `Critical` point, proved from a witness, with no other multiplier on the unit circle."""

    def __init__(self, problem: Problem, witness: Witness, real: int | None) -> None:
        H = ReturnMap(problem, witness.steps, witness.mirrored)
        system = CriticalSystem(H, real, witness.pivot)
        if len(witness.point) != system.unknowns or witness.pivot >= problem.size:
            raise OutOfReach("the witness does not fit the state")
        radii = [witness.radius] * system.unknowns
        super().__init__(
            system, unique_zero(system.residual, system.jacobian, witness.point, radii)
        )
        require(H.range.low < self.at < H.range.high, f"the point is not inside {H.name}'s range")
        require(real is not None or nonzero(self.value.imag), "the multiplier may be real")
        cycle = H.cycle(self.z, self.at)
        require_least_period(cycle)
        self.unstable = unstable_count(self.remainder(), witness.frame)
        self.cycle = [[*point, self.at] for point in cycle]

    def located(self) -> dict[str, Any]:
        """The fields of `Bifurcates` that every kind shares."""
        return {
            "problem": self.H.problem,
            "at": self.at,
            "period": self.H.period,
            "unstable": self.unstable,
            "state": self.z.entries(),
            "cycle": self.cycle,
            "mirrored": self.H.mirrored,
        }

    def offspring(self) -> tuple[str, str, int]:
        """For λ ≠ 1: the kind of bifurcation, the side on which the new cycle or circle exists,
        and its number of unstable directions."""
        speed, coefficient = self.speed(), self.lyapunov_coefficient()
        require(nonzero(speed), "the multiplier may not cross the unit circle transversally")
        require(nonzero(coefficient), "the bifurcation is degenerate, or nearly so")
        side = towards(-speed * coefficient)
        if coefficient < 0:
            return "supercritical", side, self.unstable
        return "subcritical", side, self.unstable + 1


def towards(direction: arb) -> str:
    """The side of the parameter to which a nonzero `direction` points."""
    return "above" if direction > 0 else "below"


@dataclass(frozen=True)
class Bifurcates(Conclusion):
    """`unstable` counts the other multipliers. What is born exists on this `side` of `at`."""

    at: arb
    period: int
    unstable: int
    state: list[arb]
    cycle: Detail[list[list[arb]]]
    mirrored: Detail[bool]
    side: str

    theorems = (KRAWCZYK, STEIN, REDUCTION, Theorem("the normal forms", SOURCE))

    @property
    def points(self) -> list[list[arb]]:
        return self.cycle

    @property
    def near(self) -> str:
        """Such as `above lr = 0.5`."""
        return f"{self.side} {self._setting} = {about(self.at, 7)}"

    def undergoes(self, event: str, outcome: str) -> str:
        kind = "a symmetric orbit" if self.mirrored else "an orbit"
        orbit = "a fixed point" if self.period == 1 else f"{kind} of least period {self.period}"
        return (
            f"At one value of {self._setting} in {enclose(self.at, 17)}, {orbit} undergoes a "
            f"{event}. Just {self.side} that value {outcome}. Of the other multipliers, "
            f"none lies on the unit circle and {self.unstable} outside."
        )

    @property
    def _setting(self) -> str:
        assert self.problem.range
        return self.problem.range[0]
