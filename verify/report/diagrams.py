"""Pictures along one parameter or along time: bifurcation diagrams, radii and schedules."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from verify.engine.diagrams import Diagram
from verify.engine.schedule import Schedule, moving_mean
from verify.report import style
from verify.report.thresholds import THRESHOLD_LINE, thresholds
from verify.surveys.grid import state_names

# Smaller normalized radii are the kernel's floors and rounding, not an oscillation.
AT_REST = 1e-12


@style.styled
def plot_diagram(diagram: Diagram, entry: str | None = None) -> Figure:
    """One entry of the state (by default the first) over the leading Lyapunov exponent."""
    problem, picture = diagram.grid.problem, style.figure(6.4, 4.6)
    entry = entry or state_names(problem)[0]
    upper, lower = picture.subplots(2, sharex=True, height_ratios=(2.6, 1))
    shown = style.bounded(diagram.states[..., style.entry_index(problem, entry)])
    across = np.broadcast_to(diagram.values[:, None], shown.shape)
    dots = {"markersize": 0.5, "markeredgewidth": 0, "alpha": 0.4, "rasterized": True}
    upper.plot(across.ravel(), shown.ravel(), "o", color=style.BLUE, **dots)
    origin = "carried from the value before" if diagram.carried else "restarted at each value"
    upper.set(ylabel=style.label(entry), title=f"observed; {origin}")
    lower.axhline(0, color=style.GREY, linewidth=0.6)
    lower.plot(diagram.values, diagram.exponent, color=style.VERMILION, linewidth=0.7)
    finite = diagram.exponent[np.isfinite(diagram.exponent)]
    if (top := finite.max(initial=0)) > 1e-3:  # strong contraction would flatten the rest
        lower.set_ylim(max(finite.min(), -2 * top) - top / 10, 1.2 * top)
    lower.set(ylabel="leading exponent")
    _finish([upper, lower], diagram)
    return picture


@style.styled
def plot_radii(diagram: Diagram) -> Figure:
    """The attractor's radius in the optimizer's own variables, and in normalized ones."""
    radii = diagram.radii()
    groups = [names for names in ("xv", "XW") if names[0] in radii]
    picture = style.figure(1 + 2.9 * len(groups), 3.0)
    panels = picture.subplots(1, len(groups), squeeze=False)[0]
    for axes, names, title in zip(panels, groups, ("original", "normalized")):
        for name in (name for name in names if name in radii):
            moving = radii[{"x": "X", "v": "W"}[name] if "X" in radii and name in "xv" else name]
            shown = np.where(moving > AT_REST, style.bounded(radii[name]), np.nan)
            axes.plot(diagram.values, shown, ".", markersize=3, label=f"$R_{name}$")
        axes.set(ylabel="observed radius", title=f"{title} variables")
        if any(np.isfinite(line.get_ydata()).any() for line in axes.lines):
            axes.set_yscale("log")
        _finish([axes], diagram)
        axes.legend()
    return picture


def _finish(panels: list[Axes], diagram: Diagram) -> None:
    """Label the axis of the parameter, and mark h* on it."""
    values = diagram.values
    panels[-1].set(xlabel=style.label(diagram.name), xscale=style.scale_of(values))
    for critical in thresholds(diagram.grid)[1] if diagram.name == "lr" else ():
        for axes in panels if values.min() <= critical <= values.max() else ():
            axes.axvline(critical, linewidth=0.7, **THRESHOLD_LINE)
            if axes is panels[0]:
                axes.text(critical, 0.97, " $h^*$", transform=axes.get_xaxis_transform(), va="top")


@style.styled
def plot_schedule(schedule: Schedule) -> Figure:
    """The learning rate and the loss, step by step, with the reductions marked."""
    picture = style.figure(6.4, 4.0)
    upper, lower = picture.subplots(2, sharex=True, height_ratios=(1, 2.2))
    upper.semilogy(schedule.lr)
    upper.set(ylabel=style.label("lr"))
    loss, window = style.bounded(schedule.loss), schedule.window
    means = moving_mean(loss, window)
    lower.plot(loss, color=style.SKY, linewidth=0.5, label="loss", rasterized=True)
    lower.plot(window - 1 + np.arange(len(means)), means, label=f"mean over {window} steps")
    positive = (loss > 0).any() and not (loss < 0).any()
    lower.set(xlabel="step", ylabel="loss", yscale="log" if positive else "linear")
    if positive and (means > 0).any():  # just after a reduction the loss dips for a moment
        lower.set_ylim(means[means > 0].min() / 10, 10 * np.nanmax(loss))
    lower.legend()
    for step in schedule.reductions:
        for axes in (upper, lower):
            axes.axvline(step, color=style.GREY, linestyle="--", linewidth=0.7)
    return picture
