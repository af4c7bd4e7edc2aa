"""The witness of an invariant circle: a curve far beyond double precision, and its form.

The checker's bounds are crude, which keeps it short, so the curve must be very nearly invariant.
Its *defect* is how far it is from that. The symbols are those of docs/claims/circle.md.
"""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from flint import acb, arb, fmpq

from verify.checker.claims.circle import PRECISIONS, graph_transform
from verify.checker.dynamics.circles import MAX_ARCS, MAX_MODES, MAX_TERMS, Bounds, Curves, Witness
from verify.core.maps import Map
from verify.core.results import Result, decide
from verify.engine.tori.fourier import resample
from verify.engine.tori.torus import Circle
from verify.model.errors import OutOfReach, Undecided
from verify.model.exact import precision
from verify.model.problem import Problem
from verify.model.progress import tick
from verify.provers.normal_bundle import NormalBundle, above_noise, modes_of, truncated
from verify.provers.refine import text

# The radii tried for the tube around the curve are powers of ten, from 1e-6 down.
EXPONENTS = range(6, 61)
PROBED_ARCS = 16
# In all the Jacobians on the grid of angles.
MAX_ENTRIES = 2 * 10**6
UNRESOLVED = (
    "a circle was observed, but could not be resolved as finely as a proof needs: "
    "it may be nearly resonant, or close to breaking up"
)


class PreciseCurves:
    """The curves that the run visits in turn, which are called components.

    `modes` are their Fourier modes in Arb, as an array over (component, mode, coordinate, 1).
    """

    def __init__(self, circle: Circle) -> None:
        """Each single step of the circle's return map gives one component."""
        self.step, self.G = replace(circle.step, steps=1), Map(circle.system.problem)
        self.angles = max(64, 2 ** math.ceil(math.log2(2 * len(circle.values))))
        turns, values = float(circle.rotation[0]) / circle.step.steps, circle.values
        components = [resample(values, [self.angles])]
        for _ in range(circle.step.steps - 1):
            components.append(resample(self.step(components[-1]), [self.angles], [-turns]))
        self.modes = _balls(modes_of(np.array(components))[:, : self.angles // 3, :, None])
        self.rotation = arb(math.tau * turns)

    def polish(self, tolerance: float) -> tuple[NormalBundle, np.ndarray]:
        """Bring the defect within tolerance, on a finer grid if need be. Returns the normal bundle
        there, and its form Q."""
        reason = UNRESOLVED
        while self.angles <= 4 * MAX_MODES:
            tick()
            if len(self.modes) * self.angles * self.step.system.size**2 > MAX_ENTRIES:
                break
            try:
                floats = self.modes.astype(complex)
                bundle = NormalBundle(self.step, floats, float(self.rotation), self.angles)
                if self._converges(bundle, tolerance):
                    return bundle, bundle.form()
                reason = UNRESOLVED
            except Undecided as error:
                reason = str(error)
            self.angles *= 2
        raise Undecided(reason)

    def _converges(self, bundle: NormalBundle, tolerance: float) -> bool:
        """Newton's method with the defect in Arb, for as long as it gains."""
        previous = math.inf
        while tolerance <= (error := np.abs(defect := self._defect()).max()) < previous / 2:
            tick()
            self._add(*bundle.correction(defect))
            previous = error
        return bool(error < tolerance)

    def _add(self, change: np.ndarray, turn: float) -> None:
        modes = _balls(change[:, : self.angles // 3])
        modes[:, : self.modes.shape[1]] += self.modes
        self.modes = modes[:, : above_noise(modes.astype(complex), change)]
        self.rotation = (self.rotation + turn).mid()

    def _defect(self) -> np.ndarray:
        count = len(self.modes)
        signs, defect = self.step.signs.astype(int).tolist(), []
        for j in range(count):
            tick()
            here = self._values(self.modes[j], arb(0))
            there = self._values(self.modes[(j + 1) % count], self.rotation)
            for z, goal in zip(here, there):
                defect.append([float(s * a - b) for s, a, b in zip(signs, self.G.step(z), goal)])
        return np.reshape(defect, (count, self.angles, -1, 1))

    def _values(self, modes: np.ndarray, shift: arb) -> list[tuple[arb, ...]]:
        weights = [acb(0, k * shift).exp() * (2 if k else 1) for k in range(len(modes))]
        padding = [acb(0)] * (self.angles - len(modes))
        rows = ([(c * w).conjugate() for c, w in zip(row, weights)] for row in modes[..., 0].T)
        return list(zip(*([x.real for x in acb.dft(row + padding)] for row in rows)))


def _balls(modes: np.ndarray) -> np.ndarray:
    return np.frompyfunc(acb, 1, 1)(modes)


def prove_circle(problem: Problem, circle: Circle) -> Result:
    with precision(PRECISIONS[0]):
        witness = witness_for(problem, PreciseCurves(circle))
    result = decide("circle", problem, witness)
    if not result.proved and witness["arcs"] < MAX_ARCS:  # an arc that was not probed may be worse
        result = decide("circle", problem, {**witness, "arcs": 2 * witness["arcs"]})
    return result


def witness_for(problem: Problem, curves: PreciseCurves) -> dict[str, Any]:
    """Draft a witness to measure its bounds, and then polish the curve as far as those demand."""
    size = np.abs(curves.modes.astype(complex)).max()
    draft, bounds = _subdivide(problem, _draft(curves, 1e-18 * size, size, 64), math.inf)
    exponent, tolerance = _widest(bounds)
    draft = _draft(curves, tolerance / 1e4, size, draft["arcs"])
    return _subdivide(problem, {**draft, "radius": f"1e-{exponent}"}, tolerance / 30)[0]


def _draft(curves: PreciseCurves, tolerance: float, size: float, arcs: int) -> dict[str, Any]:
    bundle, form = curves.polish(tolerance)
    digits = math.ceil(math.log10(size / tolerance))
    kept = truncated(curves.modes.astype(complex), tolerance).shape[1]
    stretch = np.square(bundle.projection @ bundle.J).sum(axis=(2, 3)).max()
    triangles = form[..., *np.tril_indices(curves.step.system.size), None]
    forms = truncated(modes_of(triangles), 1e-3 / (1 + stretch))
    components = [
        {
            "curve": [[text(x, digits + 3) for x in _real(row)] for row in curve[..., 0].T],
            "covector": [_real(row) for row in covector[..., 0].T.tolist()],
            "form": [_real(row) for row in triangle[..., 0].T.tolist()],
        }
        for curve, covector, triangle in zip(curves.modes[:, :kept], bundle.covector, forms)
    ]
    return {
        "mirrored": curves.step.mirrored,
        "rotation": text(curves.rotation, digits + 3),
        "components": components,
        "radius": "1e-60",
        "arcs": arcs,
        "terms": min(MAX_TERMS, max(16, 2 * digits // 3)),
    }


def _real(modes: Any) -> list[Any]:
    """The coefficients of 1, sin θ, cos θ, sin 2θ, and so on."""
    return [modes[0].real, *(x for c in modes[1:] for x in (-2 * c.imag, 2 * c.real))]


def _subdivide(
    problem: Problem, draft: dict[str, Any], tolerance: float
) -> tuple[dict[str, Any], Bounds]:
    """Shorten the arcs until, on a sample of them, Taylor's remainders are small enough."""
    arcs, parsed = draft["arcs"], Witness.model_validate(draft)
    while arcs <= MAX_ARCS:
        curves = Curves(problem, parsed.model_copy(update={"arcs": arcs}))
        with suppress(Undecided):
            bounds, _ = curves.measure(every=arcs // PROBED_ARCS)
            if bounds.stein < 0.25 and bounds.e0 < tolerance:
                return {**draft, "arcs": arcs}, bounds
        arcs *= 2
    raise OutOfReach(f"the circle needs more than {MAX_ARCS} arcs")


def _widest(bounds: Bounds) -> tuple[int, float]:
    """The exponent of the widest radius that leaves room to spare, and the defect it allows."""
    for exponent in EXPONENTS:
        tick()
        radius = fmpq(1, 10**exponent)
        e0 = radius / (4 * bounds.q0**1.5 * (1 + bounds.k1 * bounds.l0))
        roomy = replace(bounds, e0=e0, e1=MAX_ARCS * e0, b=4 * bounds.b, m=2 * bounds.m)
        with suppress(Undecided):
            graph_transform(roomy, radius)
            return exponent, float(e0)
    raise Undecided("the circle attracts too weakly for any tube to be proved")
