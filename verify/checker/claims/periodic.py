"""`periodic`: an orbit of any least period, and the number of its unstable multipliers.

The argument is in docs/claims/periodic.md. Each step of the orbit is checked on its own.
"""

from dataclasses import dataclass, field
from operator import add

from flint import arb, arb_mat, fmpq

from verify.checker.dynamics.orbits import norm, require_least_period, symmetric_rows
from verify.checker.edge_coupling.minima import place
from verify.checker.isolation import Orbit
from verify.checker.networks.proofs import check_orbit
from verify.checker.sharpness import BALANCE
from verify.core.arb_balls import ball, largest
from verify.core.conclusions import KRAWCZYK, STEIN, Detail, Invariant, Theorem, describe
from verify.core.equations import Rest
from verify.core.inertia import inertia
from verify.core.maps import Map
from verify.core.stein import require_lowered
from verify.core.values import about
from verify.core.witness import Exact, Model
from verify.model.errors import OutOfReach
from verify.model.problem import Problem
from verify.model.progress import counted, tick

MAX_SIZE = 200
# period × size², the number of Jacobian entries along the orbit.
MAX_ENTRIES = 2_000_000
MAX_PERIOD = 100_000
# period × the cost of the loss, which for a formula is its dimension times its length.
MAX_COST = 20_000_000
PRECISIONS = (192, 512)
NOT_HYPERBOLIC = "no hyperbolic orbit could be shown to lie near these states"

SHADOWING = Theorem(
    "forms that fall along a cycle of states hold an orbit", "docs/claims/periodic.md"
)


class Witness(Model):
    """States near those of the orbit, and at each the lower triangle of a quadratic form. Or, for
    the point at which a decoupled decay lets the optimizer `rest`, a box around its position. Or,
    on a network, a `two_cycle` as the claim `period-two` takes it."""

    points: list[list[Exact]] = []
    forms: list[list[Exact]] = []
    rest: Orbit | None = None
    two_cycle: Orbit | None = None


@dataclass(frozen=True)
class Periodic(Invariant):
    """`loss` is the mean over the orbit. A fixed point also has its `weights`."""

    period: int
    state: list[arb]
    loss: arb
    cycle: Detail[list[list[arb]]]
    assumed: Detail[list[Theorem]]
    weights: list[arb] | None = field(default=None, kw_only=True)

    @property
    def theorems(self) -> list[Theorem]:
        return self.assumed

    @property
    def points(self) -> list[list[arb]]:
        return self.cycle

    @property
    def statement(self) -> str:
        orbit = "a fixed point" if self.period == 1 else f"an orbit of least period {self.period}"
        return f"There is {orbit}. {describe(self.unstable)}"

    @property
    def plain(self) -> str:
        loss = about(self.loss) + " above its least value" * bool(self.problem.loss.stand_in)
        if self.weights is None:
            orbit = f"An orbit of period {self.period} {self.fate}"
            return f"{orbit}, and on it the loss averages {loss}."
        fates = {
            None: "Whether it attracts is undecided.",
            0: "Every state near enough converges to it.",
        }
        fate = fates.get(self.unstable, "It is unstable: some states near it do not stay near it.")
        G = Map(self.problem)
        where = place(self.problem.loss, G.weights(self.state), digits=8)
        return f"The optimizer has a point of rest at about {where}, with the loss {loss}. {fate}"

    @property
    def minor(self) -> bool:
        return self.weights is None and not self.attracts


def check(problem: Problem, witness: Witness) -> Invariant:
    if problem.loss.network and (box := witness.rest or witness.two_cycle):
        return check_orbit(problem, box.point, box.radius, period=1 if witness.rest else 2)
    if witness.rest:
        equation = Rest(Map(problem))
        X = witness.rest.zero(equation)
        cycle, unstable = [equation.state(X)], witness.rest.unstable(equation, X)
        assumed = [BALANCE, KRAWCZYK, STEIN]
    else:
        (cycle, unstable), assumed = _shadowed(problem, witness), [SHADOWING, STEIN]
    G, period = Map(problem), len(cycle)
    loss = sum(map(G.value, cycle)) / period
    weights = list(map(add, G.weights(cycle[0]), problem.loss.origin)) if period == 1 else None
    return Periodic(problem, unstable, period, cycle[0], loss, cycle, assumed, weights=weights)


def _shadowed(problem: Problem, witness: Witness) -> tuple[list[list[arb]], int]:
    """Enclose the orbit near the witness's states, and count its unstable multipliers."""
    size, period = problem.size, len(witness.points)
    require_affordable(problem, period)
    shapes = {(len(z), len(form)) for z, form in zip(witness.points, witness.forms)}
    if len(witness.forms) != period or shapes != {(size, size * (size + 1) // 2)}:
        raise OutOfReach("the witness does not fit the state")
    G = Map(problem)
    points = [[arb(x) for x in point] for point in witness.points]
    forms = [arb_mat(symmetric_rows(form, size)) for form in witness.forms]

    steps = zip(counted(points, "Along the orbit", "steps"), points[1:] + points[:1])
    defect = norm(a - b for point, after in steps for a, b in zip(G.step(point), after))
    # The theorem's r: the test below is made within 3r of the states, and the orbit lies within r.
    distance = (4 * largest(map(norm, forms)) + 1) * defect
    for point, form, after in zip(points, forms, forms[1:] + forms[:1]):
        tick()
        J = G.jacobian([ball(x, 3 * distance) for x in point])
        require_lowered(form - fmpq(1, 2), J, after, NOT_HYPERBOLIC)
    cycle = [[ball(x, distance) for x in point] for point in points]
    require_least_period(cycle)
    return cycle, inertia(forms[0])[1]


def require_affordable(problem: Problem, period: int) -> None:
    if problem.size > MAX_SIZE or period > MAX_PERIOD or period * problem.size**2 > MAX_ENTRIES:
        raise OutOfReach(
            f"orbits are checked for states of up to {MAX_SIZE} numbers and periods of up to "
            f"{MAX_PERIOD}, while period × size² is at most {MAX_ENTRIES}"
        )
    if period * problem.loss.cost > MAX_COST:
        raise OutOfReach(f"period × dimension × the formula's length exceeds {MAX_COST}")
