"""The loss and the sharpness of a run against the step, with what is proved drawn on them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from verify.certificates.certificate import Certificate
from verify.core.results import Result
from verify.core.values import Enclosure
from verify.engine.curves import Curve, follow, threshold
from verify.engine.starts import age_of_start
from verify.engine.system import System
from verify.model.errors import InputError
from verify.model.motion import Motion
from verify.model.progress import watched
from verify.provers.observed import conditions, whose_run
from verify.report import style
from verify.report.located import located

PANEL = 3.7, 2.9  # inches
WIDE = 30  # values that span this factor get a logarithmic axis
DECADES = 8  # which reaches at most so far below their late mean
LONG = 5000  # a run of more steps gets a logarithmic axis of steps
FIRST_STEPS = 10  # the sharpness of these may lie above its axis
ROUNDING = 1e-14  # the relative error of a loss

OBSERVED: dict[str, Any] = {"color": "#666666", "linewidth": 0.7, "label": "observed in floats"}
PROVED: dict[str, Any] = {"color": style.BLUE, "linewidth": 1.4}
ENDINGS = {
    Motion.FIXED_POINT: "had come to rest",
    Motion.PERIOD_TWO: "was alternating between two points",
    Motion.UNCLASSIFIED: "was still moving, and not just between two points",
    Motion.DIVERGED: "had diverged",
}


class Panel(NamedTuple):
    draw: Callable[[Axes], None]
    caption: str


class Found(NamedTuple):
    """A proved minimum, point of rest or orbit, with the weights at some of its points."""

    result: Result
    points: np.ndarray

    @property
    def period(self) -> int:
        return int(self.result.values.get("period", len(self.points)))

    @property
    def name(self) -> str:
        point = "point of rest" if "weights" in self.result.values else "minimum"
        kind = point if self.period == 1 else f"period-{self.period} orbit"
        return f"unstable {kind}" if self.result.values.get("unstable") else kind


@watched
def plot_run(certificate: Certificate) -> Figure:
    """The loss and the sharpness of the problem's run, in floats, beside what is proved."""
    if not isinstance(certificate, Certificate):
        raise InputError("expected a certificate: make one with verify.certify(problem)")
    return drawn(Story(certificate).panels)


@style.styled
def drawn(panels: Sequence[Panel]) -> Figure:
    rows = 1 + (len(panels) > 3)
    columns = len(panels) // rows
    picture = style.figure(PANEL[0] * columns, PANEL[1] * rows)
    for panel, axes in zip(panels, picture.subplots(rows, columns, squeeze=False).flat):
        panel.draw(axes)
        axes.spines[["right", "top"]].set_visible(False)
        axes.legend(loc="lower left", bbox_to_anchor=(-0.05, 1), fontsize=8, handlelength=1.5)
    return picture


class Story:
    """One run in floats, and the proved results that belong in its pictures."""

    def __init__(self, certificate: Certificate) -> None:
        self.problem, self.system = certificate.problem, System(certificate.problem)
        self.proved = [result for result in certificate if result.proved]
        self.run = follow(self.system)

    @property
    def observation(self) -> str:
        assumed = conditions(self.problem, age_of_start(self.problem))
        ending = f"{whose_run(self.problem)} {ENDINGS[self.run.motion]}"
        return f"By step {self.run.end.steps[-1]:,} {ending} ({assumed})."

    @property
    def panels(self) -> list[Panel]:
        whole, end, adaptive = self.run.whole, self.run.end, self.problem.rule.adaptive
        meaning = (
            "The greatest eigenvalue of the Hessian, preconditioned by the optimizer's divisors. "
            "If those stayed as they are, a minimum would be unstable above the threshold."
            if adaptive
            else "The Hessian's greatest eigenvalue. Above the threshold a minimum is unstable."
        )
        panels = [
            Panel(self._loss, f"The loss of {whose_run(self.problem)}."),
            Panel(lambda axes: self._sharpness(axes, whole), meaning),
        ]
        last = f"over the last {len(end.steps):,} steps."
        if self.run.motion == Motion.PERIOD_TWO:
            panels.append(Panel(self._weight, f"The weight that swings most, {last}"))
        elif self.run.motion == Motion.UNCLASSIFIED and (np.diff(end.losses) > 0).any():
            panels.append(Panel(self._late_loss, f"The loss {last}"))
            panels.append(Panel(lambda axes: self._sharpness(axes, end), f"The sharpness {last}"))
        return panels

    @cached_property
    def found(self) -> list[Found]:
        """The proved points and orbits, those nearest to the run's end first."""
        places = ((r, np.array(located(r.conclusion), dtype=float)) for r in self.proved)
        last = self.run.whole.weights[-1]
        found = (Found(result, points) for result, points in places if len(points))
        return sorted(found, key=lambda each: np.abs(each.points - last).max(axis=1).min())

    def _nearest(self, value: str) -> Iterator[Found]:
        """The nearest orbit and then the nearest point, among results that have this value."""
        for moves in (True, False):
            fit = (f for f in self.found if (f.period > 1) == moves and value in f.result.values)
            yield from filter(None, [next(fit, None)])

    def _loss(self, axes: Axes) -> None:
        losses = self.run.whole.losses
        _trace(axes, self.run.whole.steps, losses, self._loss_name, **self._look)
        levels = []
        for found, line in zip(self._nearest("loss"), ("-", ":")):
            level = float(found.result.values["loss"])
            if level and level - losses[-1] < abs(self.run.end.losses).max():  # it is nearby
                where = "at the" if found.period == 1 else "mean on"
                axes.axhline(level, ls=line, label=f"proved: {where} {found.name}", **PROVED)
                levels.append(level)
        _scale(axes, losses, [*levels, *self._bound(axes, 0)])

    def _late_loss(self, axes: Axes) -> None:
        """The last losses, less that at the nearest point of rest, so that small spikes show."""
        losses, least, name = self.run.end.losses, 0.0, self._loss_name
        if point := next((found for found in self.found if found.period == 1), None):
            system = self.system
            position = (point.points[0] - np.array(system.loss.origin, dtype=float)) / system.scale
            if 0 != (there := float(system.value(position))) < np.median(losses):
                least, name = there, "loss above its value at rest"
        _trace(axes, self.run.end.steps, losses - least, name)
        resolved = np.maximum(losses - least, ROUNDING * abs(least))
        _scale(axes, resolved, self._bound(axes, least))

    def _bound(self, axes: Axes, least: float) -> list[float]:
        """Draw the bound of `sharp-trapping`, less `least`. Returns its level, if there is one."""
        bounds = (r.values["loss"] for r in self.proved if r.claim == "sharp-trapping")
        levels = [float(bound.high) - least for bound in bounds][:1]
        for level in levels:
            label = "proved: every run ends up below this"
            axes.axhline(level, color=style.GREEN, linewidth=1.4, label=label)
        return levels

    def _sharpness(self, axes: Axes, curve: Curve) -> None:
        steps, values = curve.sharpness()
        adaptive = self.problem.rule.adaptive
        _trace(axes, steps, values, "preconditioned " * adaptive + "sharpness", **self._look)
        levels = []
        if critical := threshold(self.system):
            label = f"threshold, {critical * self.system.settings['lr']:.3g}/lr = {_tick(critical)}"
            axes.axhline(critical, color=style.VERMILION, ls="--", label=label, zorder=3)
            levels.append(critical)
        # A proved sharpness is the Hessian's own, which an adaptive run's axis does not show.
        if not adaptive and (found := next(self._nearest("sharpness"), None)):
            stated = found.result.values["sharpness"]
            proved = list(map(float, [stated] if isinstance(stated, Enclosure) else stated))
            label = f"proved: {'at' if found.period == 1 else 'on'} the {found.name}"
            for level in proved:
                axes.axhline(level, label=label, **PROVED)
                label = ""
            levels += proved
        # A weight whose first gradients vanish has a tiny divisor, and would dwarf the rest.
        _scale(axes, values, levels, WIDE * max([*values[steps > FIRST_STEPS], *levels, 0]))

    def _weight(self, axes: Axes) -> None:
        weights, names = self.run.end.weights, self.problem.loss.names
        swings = np.ptp(weights, axis=0)
        k = int(swings.argmax())
        name = names[k] if len(names) == len(swings) else f"weight {k + 1}"
        _trace(axes, self.run.end.steps, weights[:, k], name, marker="o", markersize=3)
        whole = (found for found in self.found if found.period == len(found.points) == 2)
        orbit = next(whole, None)
        if orbit and np.abs(orbit.points - weights[-1]).max(axis=1).min() < swings[k] / 50:
            for level, label in zip(orbit.points[:, k], (f"proved: the {orbit.name}", "")):
                axes.axhline(level, label=label, zorder=1, **PROVED)

    @property
    def _look(self) -> dict[str, Any]:
        """Dots on a pale line show the two sides of an alternation, where a line is one blot."""
        dots = {"color": "#cccccc", "marker": "o", "markersize": 1.3, "mfc": "#444444", "mew": 0}
        return dots if self.run.motion in (Motion.PERIOD_TWO, Motion.DIVERGED) else {}

    @property
    def _loss_name(self) -> str:
        network = self.problem.loss.network
        return "loss, with its decay" if network and network.has_decay else "loss"


def _trace(axes: Axes, steps: np.ndarray, values: np.ndarray, name: str, **look: Any) -> None:
    axes.plot(steps, style.bounded(values), **OBSERVED | look)
    axes.set_xlabel("step")
    axes.yaxis.set_major_formatter(lambda value, _: _tick(value, 12))
    axes.yaxis.get_major_locator().set_params(nbins=5)  # type: ignore[call-arg]
    axes.set_ylabel(name, parse_math=False)
    if len(steps) and steps[-1] > max(LONG, WIDE * steps[0]):
        axes.set_xscale("log")
        axes.set_xlim(1, None)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def _tick(value: float, digits: int = 4) -> str:
    """In full, since a reader overlooks a factor or an offset in the corner."""
    return f"{float(f'{value:.{digits}g}'):,.12g}".replace("e-0", "e-").replace("-", "−")


def _scale(axes: Axes, values: np.ndarray, levels: Sequence[float], top: float = 0) -> None:
    """Make the axis logarithmic if the values span much. It shows the `levels`, and values up to
    any `top`."""
    values = values[np.abs(values) < style.DIVERGED]
    if not len(values) or not values.max() > 0 or values.min() < 0:
        return
    late = values[len(values) // 2 :].mean()
    low = min([max(values[values > 0].min(), min(late, values[0]) * 0.1**DECADES), *levels])
    high = max([min(values.max(), top or np.inf), *levels])
    if high > WIDE * low > 0:
        axes.set_yscale("log")
        low = max(low, high * 1e-100)  # a loss can fall until it underflows
        margin = (high / low) ** 0.05
        axes.set_ylim(low / margin, high * margin)
