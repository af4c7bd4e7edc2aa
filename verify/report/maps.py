"""Pictures of surveys: maps of classes, of exponents and of basins."""

from typing import Any

import numpy as np
import xarray
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize, SymLogNorm, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from verify.engine.classify import NEUTRAL
from verify.model.errors import InputError
from verify.model.exact import excerpt
from verify.model.motion import Motion
from verify.report import style
from verify.report.thresholds import THRESHOLD_LINE, thresholds
from verify.surveys.survey import Survey

COLOURS = {
    Motion.FIXED_POINT: style.GREEN,
    Motion.PERIOD_TWO: style.BLUE,
    Motion.TORUS: style.YELLOW,
    Motion.CHAOTIC: style.VERMILION,
    Motion.UNCLASSIFIED: style.PURPLE,
    Motion.DIVERGED: style.BLACK,
}
MAX_PANELS, COLUMNS = 7, 4
BASINS = 7  # so many get a colour each, and the smaller ones share one

Legend = dict[str, Any]  # the colour of each label, in the order of their codes


@style.styled
def plot_survey(survey: Survey, show: str | None = None) -> Figure:
    """A map of "motion", "exponent" or "attractor"; by default basins if there are any.

    The two longest axes span the map. A third gives up to seven panels, and any others are held
    at their first values. Cells that could be proved but are only observed are pale.
    """
    show = show or ("attractor" if "attractor" in survey.data else "motion")
    if show not in ("motion", "exponent", "attractor") or show not in survey.data:
        raise InputError(f"this survey has no map of {excerpt(show)}; try motion or exponent")
    codes, legend = {"motion": _classes, "attractor": _basins}.get(show, _exponents)(survey)
    field = survey["motion"].copy(data=codes)
    plane, slices = _layout(field)
    columns = min(len(slices), COLUMNS)
    rows = -(-len(slices) // columns)
    size = (
        (6.4, 4.4 if plane[1:] else 1.8) if len(slices) == 1 else (2.3 * columns, 2.3 * rows + 0.5)
    )
    picture = style.figure(*size)
    panels = [picture.add_subplot(rows, columns, k + 1) for k in range(len(slices))]
    colouring = _colouring(codes, legend)
    for axes, held in zip(panels, slices):
        mesh = _draw(axes, field.isel(held), plane, colouring)
        _draw_threshold(axes, survey, plane, held)
        named = (f"{style.label(n)} = {float(field[n][k]):.4g}" for n, k in held.items())
        axes.set_title(", ".join(named))
    if not legend:
        picture.colorbar(mesh, ax=panels, label="leading exponent, for each step")
        return picture
    entries = list(legend.items())
    handles = [Patch(color=entries[k][1], label=entries[k][0]) for k in np.unique(codes)]
    picture.legend(handles=[*handles, *panels[0].lines], loc="outside upper center", ncols=3)
    return picture


def _classes(survey: Survey) -> tuple[np.ndarray, Legend]:
    legend: Legend = {}
    for motion, colour in COLOURS.items():
        name = motion.label.replace("-", " ")
        pale = motion in (Motion.FIXED_POINT, Motion.PERIOD_TWO)
        legend[f"{name} (proved)"] = colour
        legend[f"{name} (observed)"] = 0.6 + 0.4 * np.array(to_rgb(colour)) if pale else colour
    return 2 * survey["motion"].values + ~survey["proved"].values, legend


def _basins(survey: Survey) -> tuple[np.ndarray, Legend]:
    labels, motion = survey["attractor"].values, survey["motion"].values
    legend: Legend = {}
    for k, colour in enumerate(style.PALETTE[:BASINS]):
        kinds = [Motion(kind).label.replace("-", " ") for kind in motion[labels == k][:1]]
        legend[f"{k + 1}: {''.join(kinds)} (observed)"] = colour
    legend |= {"others": style.GREY, "diverged": style.BLACK}
    codes = np.where((labels < 0) | (labels > BASINS), BASINS, labels)
    return np.where(motion == Motion.DIVERGED, BASINS + 1, codes), legend


def _exponents(survey: Survey) -> tuple[np.ndarray, Legend]:
    return survey["exponent"].values, {}


def _colouring(values: np.ndarray, legend: Legend) -> dict[str, Any]:
    if legend:
        colours = ListedColormap([to_rgb(colour) for colour in legend.values()])
        return {"cmap": colours, "norm": Normalize(-0.5, len(legend) - 0.5)}
    reach = np.abs(values[np.isfinite(values)]).max(initial=10 * NEUTRAL)
    return {"cmap": "RdBu_r", "norm": SymLogNorm(5 * NEUTRAL, vmin=-reach, vmax=reach)}


def _layout(field: xarray.DataArray) -> tuple[list[str], list[dict[str, int]]]:
    """The axes of the map, and the indices at which each panel holds the others."""
    names = sorted(map(str, field.dims), key=lambda name: -field.sizes[name])
    plane = [str(name) for name in field.dims if name in names[:2]]
    if len(names) <= 2:
        return plane, [{}]
    count = field.sizes[names[2]]
    picks = np.linspace(0, count - 1, min(count, MAX_PANELS)).round()
    return plane, [{names[2]: int(k), **dict.fromkeys(names[3:], 0)} for k in picks]


def _draw(axes: Axes, field: xarray.DataArray, plane: list[str], colouring: dict[str, Any]) -> Any:
    field = field.sortby(plane)
    edges = [np.array([0.0, 1.0])] * 2
    for k, (name, side) in enumerate(zip(plane, "xy")):
        values = field[name].values
        scale = style.scale_of(values)
        edges[k] = np.exp(_edges(np.log(values))) if scale == "log" else _edges(values)
        axes.set(**{f"{side}label": style.label(name), f"{side}scale": scale})
    if len(plane) == 1:
        axes.set_yticks([])
    axes.set(xlim=edges[0][[0, -1]], ylim=edges[1][[0, -1]])
    return axes.pcolormesh(*edges, np.atleast_2d(field.values.T), rasterized=True, **colouring)


def _edges(centres: np.ndarray) -> np.ndarray:
    if centres[0] == centres[-1]:
        return centres[0] + (abs(centres[0]) or 1) * np.linspace(-0.1, 0.1, len(centres) + 1)
    padded = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    return (padded[1:] + padded[:-1]) / 2


def _draw_threshold(axes: Axes, survey: Survey, plane: list[str], held: dict[str, int]) -> None:
    if "lr" not in plane:
        return
    other = next((name for name in plane if name != "lr"), None)
    along, critical = thresholds(survey.grid, other, held)
    if not len(critical):
        return
    if other is None:
        axes.axvline(critical[0], **THRESHOLD_LINE)
    else:
        axes.plot(*((critical, along) if plane[0] == "lr" else (along, critical)), **THRESHOLD_LINE)
