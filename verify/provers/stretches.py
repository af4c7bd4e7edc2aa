"""The witness of `branch`: a range of learning rates, cut into stretches that the checker accepts.

On each stretch one box holds the orbit's gradient q. See docs/claims/branch.md.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq

from verify.checker.adaptive.boxes import Decays, Line, halved
from verify.checker.adaptive.branches import Stretch
from verify.checker.adaptive.saturation import saturation
from verify.checker.claims.branch import MAX_FRAMED
from verify.core.arb_balls import ARB, column
from verify.core.stein import MARGINAL, Frame, unstable_count
from verify.core.values import about, at_least
from verify.model.errors import OutOfReach, Undecided
from verify.model.exact import Interval, rational, show, to_decimal
from verify.model.progress import task, tick
from verify.provers.refine import polish, stability_frame, text

DIGITS = 22
# Relative lengths of a stretch.
FIRST, SHORTEST, LONGEST = 1e-3, 1e-15, 0.5
GROWTH = 1.15
# Stretches times the squared size of the state: some tens of seconds of work.
WORK = 720_000
# The range of a decay β is not halved below this fraction of 1 − β.
NARROWEST = fmpq(1, 1000)

Written = dict[str, Any]  # a `Frame` or `Halves`, as JSON


class Cover:
    """Follows one orbit as lr rises. Each stretch is about as long as the checker's tests allow."""

    def __init__(self, line: Line, lr: fmpq, gradient: list[arb]) -> None:
        self.line, self.problem, self.lr, self.point = line, line.base, lr, _exact(gradient)
        self.origin, self.start = lr, list(map(show, self.point))
        self.frames: Written = {}
        self.halvings = 0
        self.pieces: list[dict[str, Any]] = []

    def run(self) -> dict[str, Any]:
        length, high = FIRST, self.line.high
        while self.lr < high or not self.pieces:
            if len(self.pieces) + self.halvings >= max(200, WORK // self.problem.size**2):
                raise self._stuck("steps became too short, as they do near a bifurcation")
            target = rational(to_decimal(self.lr * (1 + rational(length)), DIGITS))
            try:
                with task(f"At lr = {float(self.lr):.5g}, on the way to {float(high):.5g}"):
                    self._advance(min(target, high))
                length = min(length * GROWTH, LONGEST)
            except Undecided as reason:
                length /= 2
                if length < SHORTEST:
                    raise self._stuck(reason) from None
        return {"lr": show(self.origin), "point": self.start, "pieces": self.pieces}

    def _advance(self, lr: fmpq) -> None:
        end = Stretch(self.problem, lr, lr)
        point = _exact(polish(end.residual, end.jacobian, self.point))
        stretch = Stretch(self.problem, self.lr, lr)
        pad = self._pad(stretch, point, lr)
        stability = self._stability(stretch, stretch.isolate(self.point, point, pad))
        box = {"point": list(map(show, point)), "pad": list(map(show, pad))}
        self.pieces.append({"lr": show(lr), **box, **stability})
        self.lr, self.point = lr, point

    def _stability(self, stretch: Stretch, gradient: list[arb]) -> dict[str, Any]:
        """The shortest evidence that serves: a local maximum of the potential Φ, the last stretch's
        frame, or a new frame."""
        with suppress(Undecided):
            stretch.require_local_maximum(gradient)
            return {"summit": True}
        if self.problem.dimension > MAX_FRAMED:
            raise Undecided(f"stability needs a frame, which reaches dimension {MAX_FRAMED}")
        matrix_over = partial(stretch.monodromy_over, gradient)
        last, self.frames = self.frames, self._frames(matrix_over, self.line.decays, self.frames)
        return {} if self.frames == last else {"frame": self.frames}

    def _frames(
        self, matrix_over: Callable[[Decays], arb_mat], decays: Decays, last: Written
    ) -> Written:
        """One frame for these ranges of the decays β. If none serves, and the ranges cause most of
        the width of the matrix's balls, then frames for each half of them."""
        if "lower" not in last:
            matrix = matrix_over(decays)
            try:
                return _serving_frame(matrix, last)
            except Undecided:
                lows = {name: Interval(low, low) for name, (low, _) in decays.items()}
                narrow = all(high - low < NARROWEST * (1 - low) for low, high in decays.values())
                if narrow or _width(matrix) < 2 * _width(matrix_over(lows)):
                    raise
        self.halvings += 1
        halves = zip(("lower", "upper"), halved(decays))
        return {key: self._frames(matrix_over, half, last.get(key, {})) for key, half in halves}

    def _pad(self, stretch: Stretch, point: list[fmpq], lr: fmpq) -> list[fmpq]:
        """How far the box reaches beyond the orbits at the stretch's ends: room for a Newton step,
        and some for a coordinate that happens not to move."""
        centre = [arb((a + b) / 2) for a, b in zip(self.point, point)]
        inverse = ARB.approximate_inverse(stretch.jacobian(centre))
        steps = (inverse * column(stretch.residual(centre))).entries()
        moves = np.array([float(step.abs_upper()) for step in steps])
        sizes = np.abs([float(q) for q in centre])
        sizes += min(sizes.max(), float(saturation(self.problem.replace(lr=lr)).offset))
        pad = 2 * moves + sizes * (0.1 * (moves / sizes).max() + 10.0 ** (3 - DIGITS))
        if not np.isfinite(pad).all():
            raise Undecided("the equation has no finite enclosure")
        return [rational(f"{extra:.1e}") for extra in pad]

    def _stuck(self, reason: object) -> OutOfReach:
        if self.line.high != self.problem["lr"]:
            reason = f"{reason}. Here lr stands for the same h/h* with the greatest eps and beta1"
        return OutOfReach(
            f"the branch could be followed from lr = {about(arb(self.origin), 8)} only up to "
            f"{at_least(self.lr, 8)}, where {reason}. Try a range that ends below that; "
            "`fold` and `neimark-sacker` prove bifurcations"
        )


def _exact(point: list[arb]) -> list[fmpq]:
    return [rational(text(q, DIGITS)) for q in point]


def _width(matrix: arb_mat) -> float:
    return sum(float(entry.rad()) for entry in matrix.entries())


def _serving_frame(matrix: arb_mat, last: Written) -> Written:
    if last:
        with suppress(Undecided):
            unstable_count(matrix, Frame.model_validate(last))
            return last
    written = _balanced_frame(matrix)
    unstable_count(matrix, Frame.model_validate(written))
    return written


def _balanced_frame(matrix: arb_mat) -> dict[str, Any]:
    """Eigenvectors, scaled so that the radii of the matrix do least harm to Stein's test."""
    frame = stability_frame(matrix.mid())
    if frame is None:
        raise Undecided(MARGINAL)
    basis = arb_mat(Frame.model_validate(frame).rows)
    turned = basis * matrix * basis.inv()
    middle = ARB.floats(turned)
    harm = np.array([[float(entry.rad()) for entry in row] for row in turned.tolist()])
    # The two rows of a complex eigenvalue must keep a common scale.
    together = np.abs(middle + middle.T) < 1e-3 * np.abs(middle - middle.T)
    together |= np.eye(len(middle), dtype=bool)
    squares = (together * middle**2).sum(axis=1)
    margins = np.sqrt(np.abs(1 - squares) + 1e-30)
    harm = (harm + np.abs(middle)) * np.sqrt(np.maximum(squares, 1))[:, None]
    harm = np.where(together, 0, harm / np.outer(margins, margins)) ** 2
    scales = np.ones(len(middle))
    for _ in range(12):
        tick()
        scaled = harm * np.outer(scales, 1 / scales) ** 2 + 1e-12
        scales *= (together @ scaled.sum(axis=0) / (together @ scaled.sum(axis=1))) ** 0.15
    rows = [[_like(entry, scale) for entry in row] for row, scale in zip(frame["rows"], scales)]
    return {**frame, "rows": rows}


def _like(entry: float | str, scale: float) -> float | str:
    """The scaled entry, as precise as it was."""
    return text(arb(entry) * scale) if isinstance(entry, str) else float(entry * scale)
