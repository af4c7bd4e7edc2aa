"""Pictures of attractors."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from verify.engine.coexistence import Attractor
from verify.engine.kernels.kernel import trajectory
from verify.engine.lengths import require_count, run_length
from verify.engine.starts import age_of_start, start
from verify.engine.system import System
from verify.model.errors import InputError
from verify.model.problem import Problem
from verify.model.progress import watched
from verify.report import style
from verify.surveys.grid import state_names

DRAWN, MAX_POINTS = 20_000, 10**7
MAX_COLUMNS = 5

Pairs = Sequence[tuple[str, str]]


def drawn_steps(problem: Problem, given: int | None) -> int:
    return min(DRAWN, run_length(problem), MAX_POINTS // problem.size) if given is None else given


@watched
def plot_attractor(
    problem: Problem,
    discard: int | None = None,
    steps: int | None = None,
    pairs: Pairs | None = None,
) -> Figure:
    """Projections of what the problem's start approaches, with even and odd steps told apart.

    `pairs` names the planes, as in [("X1", "X2"), ("X1", "W1")].
    """
    discard, steps = run_length(problem, discard), drawn_steps(problem, steps)
    require_count("discard", discard, 0)
    require_count("steps", steps, 2, MAX_POINTS // problem.size)
    system = System(problem)
    states = trajectory(system, start(system), steps + 1, discard, age_of_start(problem))
    if problem.size == 1:
        return _plot_clouds(problem, {"each step and the next": states}, pairs)
    clouds = {"even steps": states[(discard + 1) % 2 :: 2], "odd steps": states[discard % 2 :: 2]}
    return _plot_clouds(problem, clouds, pairs)


@watched
@style.styled
def plot_attractors(
    problem: Problem,
    found: Sequence[Attractor],
    steps: int | None = None,
    pairs: Pairs | None = None,
) -> Figure:
    """Coexisting attractors side by side: the first few of those that `attractors` found."""
    steps = drawn_steps(problem, steps)
    require_count("steps", steps, 2, MAX_POINTS // problem.size)
    if not found:
        raise InputError("there is no attractor to draw: no start reached one")
    system, shown, planes = System(problem), found[:MAX_COLUMNS], _planes(problem, pairs)
    picture = style.figure(0.8 + 1.9 * max(2, len(shown)), 0.6 + 1.9 * len(planes))
    panels = picture.subplots(len(planes), len(shown), sharex="row", sharey="row", squeeze=False)
    for column, attractor, colour in zip(panels.T, shown, style.PALETTE):
        states = trajectory(system, attractor.state, steps)
        for axes, plane in zip(column, planes):
            _project(axes, problem, states, plane, colour)
            axes.set_ylabel(axes.get_ylabel() if attractor is shown[0] else "")
        column[0].set_title(f"{attractor.motion.replace('-', ' ')}: {attractor.starts} starts")
    picture.suptitle(f"{len(shown)} of {len(found)} observed attractors", fontsize="medium")
    return picture


@style.styled
def _plot_clouds(
    problem: Problem, clouds: dict[str, np.ndarray], pairs: Pairs | None = None
) -> Figure:
    """Sets of states, each in its own colour, projected on some coordinate planes."""
    planes = _planes(problem, pairs)
    picture = style.figure(1.0 + 2.7 * len(planes), 3.3)
    for axes, plane in zip(picture.subplots(1, len(planes), squeeze=False)[0], planes):
        for states, colour in zip(clouds.values(), style.PALETTE):
            _project(axes, problem, states, plane, colour)
    handles = [axes.plot([], [], "o", color=colour)[0] for colour in style.PALETTE[: len(clouds)]]
    picture.legend(handles, list(clouds), loc="outside upper center", ncols=min(3, len(clouds)))
    return picture


def _planes(problem: Problem, pairs: Pairs | None) -> list[tuple[int, int]]:
    if pairs:
        return [(style.entry_index(problem, a), style.entry_index(problem, b)) for a, b in pairs]
    d, size = problem.dimension, problem.size
    if d == 1:
        return [(0, size - 1)]
    planes = [(0, i) for i in range(1, min(d, 3))]
    return [*planes, (size - d, size - d + 1)] if size > d else planes


def _project(
    axes: Axes, problem: Problem, states: np.ndarray, plane: tuple[int, int], colour: str
) -> None:
    """Dots, large enough to see when they are few. An entry against itself is a return map."""
    across, up = (states[:, i] for i in plane)
    xlabel, ylabel = (style.label(state_names(problem)[i]) for i in plane)
    if plane[0] == plane[1]:
        across, up, ylabel = across[:-1], up[1:], f"next {ylabel}"
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.locator_params(nbins=5)
    if np.isnan(style.bounded(np.array([across, up]))).any():
        axes.text(0.5, 0.5, "diverged or overflowed", transform=axes.transAxes, ha="center")
        return
    points = len(np.unique(np.round(across + 1j * up, 6)))
    size = 5.0 if points <= 32 else 1.5 if points <= 1000 else 0.6
    axes.plot(across, up, "o", color=colour, markersize=size, markeredgewidth=0, rasterized=True)
