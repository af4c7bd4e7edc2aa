"""`circle`: an attracting invariant circle inside a thin tube around a Fourier curve.

The theorem, its proof and the symbols are in docs/claims/circle.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from flint import arb, fmpq

from verify.checker.dynamics.circles import Bounds, Curves, Witness
from verify.checker.dynamics.fourier import waves
from verify.checker.dynamics.jets import Series
from verify.core.arb_balls import apart, ball, require
from verify.core.conclusions import Conclusion, Detail, Theorem
from verify.core.inertia import require_definite
from verify.core.values import about, at_most
from verify.model.exact import Interval, endpoints
from verify.model.problem import Problem
from verify.model.progress import tick

PRECISIONS = (256,)


@dataclass(frozen=True)
class AttractingCircle(Conclusion):
    """G^steps maps it onto itself. `boxes` cover it, and no weight moves more than `swing`."""

    radius: fmpq
    steps: int
    rotation_number: arb
    state: list[arb]
    boxes: Detail[list[list[arb]]]
    swing: Detail[fmpq]

    theorems = (Theorem("the graph transform", "docs/claims/circle.md"),)
    attracts = True

    @property
    def points(self) -> list[list[arb]]:
        return self.boxes

    @property
    def statement(self) -> str:
        return (
            f"There is a Lipschitz simple closed curve that {self._iterate} maps homeomorphically "
            "onto itself. It attracts every state near it, exponentially. The motion on it need "
            f"not be quasi-periodic. {self.grounds}"
        )

    @property
    def grounds(self) -> str:
        return (
            f"The curve is within {at_most(self.radius)} of the witness's first curve "
            "(graph transform)."
        )

    @property
    def plain(self) -> str:
        visits = "step" if self.steps == 1 else f"{self.steps} steps"
        between = " (the steps between them may go farther)" * (self.steps > 1)
        return (
            f"An invariant circle, visited every {visits}, attracts nearby states. Over those "
            f"visits each weight moves at most {at_most(self.swing, 2)} either way{between}, and "
            f"the state turns by {about(self.rotation_number, 7)} of a lap each time, on average."
        )

    @property
    def _iterate(self) -> str:
        return "G" if self.steps == 1 else f"G^{self.steps}"


def check(problem: Problem, witness: Witness) -> AttractingCircle:
    curves = Curves(problem, witness)
    origin = waves(arb(0), curves.modes)
    [form] = curves.Q[0].on(origin, 1).middle
    require_definite(form, "the form is not positive definite")
    bounds, pieces = curves.measure()
    lipschitz, slip = graph_transform(bounds, witness.radius)
    for piece in pieces:
        tick()
        require_embedded(piece, witness.radius, lipschitz * curves.width)

    count = len(witness.components)
    steps = 2 * count if witness.mirrored and count % 2 else count
    turns = ball(witness.rotation, slip) * steps / (2 * arb.pi())
    rotation = turns - turns.mid().floor()
    hull = [_hull(pieces[0], i) for i in range(problem.dimension)]
    swing = (max(high - low for low, high in hull) / 2 + witness.radius) * problem.scale
    boxes = [curves.K[0].on(origin, 1).middle[0], *(box for box, _ in pieces[0])]
    points = [[ball(x, witness.radius) for x in box.entries()] for box in boxes]
    return AttractingCircle(problem, witness.radius, steps, rotation, points[0], points, swing)


def graph_transform(bounds: Bounds, radius: fmpq) -> tuple[arb, arb]:
    """Verify conditions 1 to 3. Returns L, the circle's Lipschitz constant, and φ, which bounds
    how far one step's turn on it differs from ω."""
    B = bounds
    kappa, gamma = B.q0.sqrt(), 1 / (2 * B.q0)
    oblique = 1 + B.k1 * B.l0
    u0, u1 = B.e0 + B.m * radius, B.e1 + B.b * B.k1 * radius
    phi, a, s = B.l0 * u0, B.l1 * u0 + B.l0 * u1, B.l0 * B.m
    L = 2 * kappa * (u1 + B.k2 * phi + B.k1 * a) / gamma
    M, change = oblique * B.m, oblique * B.b * radius + B.k2 * phi * s
    contraction = B.stein + 2 * B.q0 * M * change + M * M * B.q1 * phi
    require(kappa * oblique * B.e0 < gamma * radius, "the curve is not nearly enough invariant")
    require(contraction < 1, "the tube could not be shown to contract")
    require(a + s * L < gamma / 2, "the cone condition could not be shown")
    return L, phi


def require_embedded(piece: Sequence[Series], radius: fmpq, wobble: arb) -> None:
    """Condition 4: no curve within `radius` of K, and with slope within `wobble` of δ·K′, meets
    itself. One coordinate is monotone along any two adjacent arcs, and other arcs are apart."""
    reason = "the curve could not be shown not to cross itself"
    speeds = [velocity.entries() for _, velocity in piece]
    for before, after in zip(speeds, speeds[1:] + speeds[:1]):
        require(any(a.union(b).abs_lower() > wobble for a, b in zip(before, after)), reason)
    boxes = [[ball(x, radius) for x in box.entries()] for box, _ in piece]
    # A sweep along the widest coordinate compares only the boxes that overlap in it.
    axis = max(range(len(boxes[0])), key=lambda i: _hull(piece, i).high - _hull(piece, i).low)
    spans = [endpoints(box[axis]) for box in boxes]
    passed: list[int] = []
    for i in sorted(range(len(boxes)), key=lambda i: spans[i].low):
        tick()
        passed = [j for j in passed if spans[j].high >= spans[i].low]
        for j in passed:
            require(apart(boxes[i], boxes[j]) or abs(i - j) in (1, len(boxes) - 1), reason)
        passed.append(i)


def _hull(piece: Sequence[Series], coordinate: int) -> Interval:
    ends = [endpoints(box[coordinate, 0]) for box, _ in piece]
    return Interval(min(end.low for end in ends), max(end.high for end in ends))
