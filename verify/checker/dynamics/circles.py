"""Bounds on a cycle of nearly invariant closed curves, taken arc by arc.

The symbols are those of docs/claims/circle.md.
"""

from dataclasses import dataclass
from functools import partial

from flint import arb, arb_mat
from pydantic import Field

from verify.checker.dynamics import jets
from verify.checker.dynamics.fourier import Arc, Fourier, apply, slope, supremum, waves
from verify.checker.dynamics.jets import Series
from verify.checker.dynamics.orbits import norm, require_mirror, symmetric_rows
from verify.core.arb_balls import ball, column, largest
from verify.core.maps import Map
from verify.core.witness import Exact, Model
from verify.model.errors import OutOfReach
from verify.model.problem import Problem
from verify.model.progress import counted, tick

MAX_SIZE = 40
MAX_MODES = 2048
MAX_ARCS = 8192
MAX_TERMS = 48
# In the units of `work`: some minutes.
MAX_WORK = 2 * 10**10


class Component(Model):
    """Fourier coefficients of K, of ℓ, and of the lower triangle of Q. One row is one entry."""

    curve: list[list[Exact]] = Field(min_length=1)
    covector: list[list[Exact]] = Field(min_length=1)
    form: list[list[Exact]] = Field(min_length=1)


class Witness(Model):
    """H takes each component's K(θ) nearly to the next one's K(θ + rotation). H is one step,
    followed by T if `mirrored`. Series have `terms` terms, and half as many for the forms."""

    mirrored: bool
    rotation: Exact
    components: list[Component] = Field(min_length=1)
    radius: Exact
    arcs: int = Field(ge=4, le=MAX_ARCS)
    terms: int = Field(ge=6, le=MAX_TERMS)


def work(problem: Problem, witness: Witness, modes: int) -> int:
    """Roughly the number of multiplications in a check."""
    size, terms = problem.size, witness.terms
    each_term = size * size * (2 * modes + terms * size + 300) + 8000
    if not problem.loss.scale_free:  # a Hessian is counted above
        each_term += 20 * problem.dimension * problem.loss.cost
    return len(witness.components) * (witness.arcs + 50) * terms * each_term


@dataclass(frozen=True)
class Bounds:
    """Upper bounds on norms, over all components and angles."""

    e0: arb  # the defect E = H(K) − K₊
    e1: arb  # E′
    stein: arb  # Q − ΛᵀQ₊Λ − 2I
    m: arb  # DH on the tube
    b: arb  # D²H on the tube
    k1: arb  # K′
    k2: arb  # K″
    l0: arb  # ℓ
    l1: arb  # ℓ′
    q0: arb  # Q
    q1: arb  # Q′


class Curves:
    """The witness, once its shapes are validated, in balls."""

    def __init__(self, problem: Problem, witness: Witness) -> None:
        self.modes = _validate(problem, witness)
        self.problem, self.witness = problem, witness
        self.width, self.short = arb.pi() / witness.arcs, witness.terms // 2
        parts, size = witness.components, problem.size
        self.K = [Fourier(part.curve, self.width, witness.terms) for part in parts]
        self.ell = [Fourier(part.covector, self.width, self.short) for part in parts]
        self.Q = [
            Fourier(part.form, self.width, self.short, lambda x: arb_mat(symmetric_rows(x, size)))
            for part in parts
        ]

    def measure(self, every: int = 1) -> tuple[Bounds, list[list[Series]]]:
        """The bounds, and on each arc of each component, enclosures of K and of `width`·K′.

        A prover may skip arcs for an estimate, which proves nothing.
        """
        local: list[tuple[arb, ...]] = []
        pieces: list[list[Series]] = [[] for _ in self.K]
        with jets.expansion(self.witness.terms):
            G = Map(self.problem, jets.Taylor())
            for i in counted(range(0, self.witness.arcs, every), "Bounding", "arcs"):
                angle = 2 * i * self.width
                here, there = (waves(angle + x, self.modes) for x in (0, self.witness.rotation))
                for j, piece in enumerate(pieces):
                    tick()
                    K = self.K[j].on(here, self.witness.terms)
                    local.append(self._on_arc(G, j, K, here, there))
                    piece.append(K.whole[:2])
        orders = (self.K, (1, 2)), (self.ell, (0, 1)), (self.Q, (0, 1))
        overall = [largest(f.bound(k) for f in family) for family, ks in orders for k in ks]
        return Bounds(*(largest(values).upper() for values in zip(*local)), *overall), pieces

    def _on_arc(self, G: Map, j: int, K: Arc, here: list[arb], there: list[arb]) -> tuple[arb, ...]:
        after, short = (j + 1) % len(self.K), self.short
        turn = partial(jets.mirrored, G) if self.witness.mirrored else list
        K_next = self.K[after].on(there, self.witness.terms)
        E = apply(lambda z, goal: jets.difference(turn(jets.image(G, z)), goal), K, K_next)
        J = apply(lambda z: turn(jets.derivative(G, z[:short])), K)
        tangent = apply(lambda series: [term / self.width for term in series], slope(K_next))
        forms = self.Q[j].on(here, short), self.Q[after].on(there, short)
        residual = apply(_stein, J, tangent, self.ell[after].on(there, short), *forms)
        box = column([ball(x, self.witness.radius) for x in K.whole[0].entries()])
        m, b = map(norm, jets.derivative(G, [box, column([arb(0, 1)] * box.nrows())]))
        return supremum(E), supremum(slope(E)) / self.width, supremum(residual), m, b


def _stein(J: Series, tangent: Series, ell: Series, Q: Series, Q_next: Series) -> Series:
    normal = jets.difference(J, jets.product(tangent, jets.product(jets.transposed(ell), J)))
    pulled = jets.product(jets.transposed(normal), jets.product(Q_next, normal))
    first, *rest = jets.difference(Q, pulled)
    return [first - 2, *rest]


def _validate(problem: Problem, witness: Witness) -> int:
    """The largest number of modes, if the witness is well formed and within the limits."""
    size, modes = problem.size, 0
    for part in witness.components:
        counts = (size, size, size * (size + 1) // 2)
        for rows, count in zip((part.curve, part.covector, part.form), counts):
            if [len(row) for row in rows] != [len(rows[0]) | 1] * count:
                raise OutOfReach("the witness does not fit the state")
            modes = max(modes, len(rows[0]) // 2)
    if size > MAX_SIZE or modes > MAX_MODES or work(problem, witness, modes) > MAX_WORK:
        raise OutOfReach("the circle needs more modes and arcs than the checker's limit allows")
    if not (witness.radius > 0 and 0 < abs(witness.rotation) < 7):
        raise OutOfReach("the radius must be positive, and the rotation nonzero and below 7")
    if witness.mirrored:
        require_mirror(problem)
    return modes
