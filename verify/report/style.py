"""The look of every picture. The palette is Okabe and Ito's, which colour-blind readers can tell
apart. Figures are made without pyplot, so that no window opens and no global state changes."""

import functools
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from verify.certificates.atomic import replacing
from verify.model.errors import InputError
from verify.model.exact import excerpt
from verify.model.problem import Problem
from verify.surveys.grid import state_names

BLUE, ORANGE, VERMILION, GREEN = "#0072b2", "#e69f00", "#d55e00", "#009e73"
SKY, PURPLE, YELLOW, GREY = "#56b4e9", "#cc79a7", "#f0e442", "#999999"
BLACK: str = "#222222"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, YELLOW, BLACK)
FORMATS = (".png", ".pdf", ".svg")
DPI = 150
DIVERGED = 1e100

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.linewidth": 0.6,
    "axes.titlesize": 9,
    "axes.formatter.limits": (-3, 4),
    "axes.formatter.use_mathtext": True,
    "font.size": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.0,
    "mathtext.fontset": "cm",
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
}
SYMBOLS = {
    "lr": "learning rate $h$",
    "eps": r"$\varepsilon$",
    "beta": r"memory decay $\beta$",
    "beta1": r"$\beta_1$",
    "beta2": r"$\beta_2$",
    "momentum": r"momentum $\mu$",
    "weight_decay": r"weight decay $\lambda$",
    "coupling": r"coupling $\eta$",
    **{f"angle_{axis}": rf"$\vartheta_{axis}$ (degrees)" for axis in "xyz"},
}

Arguments = ParamSpec("Arguments")


class Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with matplotlib.rc_context(STYLE):  # ticks are made only now
            super().savefig(*arguments, **keywords)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def figure(width: float = 6.4, height: float = 4.0) -> Figure:
    """An empty figure, in inches. Call it inside a `styled` function."""
    made = Picture(figsize=(width, height), dpi=DPI, layout="constrained")
    FigureCanvasAgg(made)
    return made


def styled(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Decorate a function that makes a figure, so that it draws in this style."""

    @functools.wraps(draw)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Figure:
        with matplotlib.rc_context(STYLE):
            return draw(*arguments, **keywords)

    return run


def label(name: str) -> str:
    """The axis label of a setting, or of an entry of the state such as X1."""
    return SYMBOLS.get(name) or f"${name[0]}_{{{name[1:]}}}$"


def entry_index(problem: Problem, name: str) -> int:
    names = state_names(problem)
    if name not in names:
        raise InputError(f"a state has no {excerpt(name)}; it has {names[0]} to {names[-1]}")
    return names.index(name)


def scale_of(values: np.ndarray) -> str:
    """The scale, linear or log, on which the values are the more evenly spread."""
    if len(values) < 3 or not 0 < values.min() < values.max():
        return "linear"
    gaps = [np.diff(np.sort(spread)) for spread in (values, np.log(values))]
    linear, logarithmic = (gap.max() / gap.mean() for gap in gaps)
    return "log" if logarithmic < linear else "linear"


def bounded(values: np.ndarray) -> np.ndarray:
    """With NaN for what has diverged, on which Matplotlib's arithmetic would overflow."""
    return np.where(np.abs(values) < DIVERGED, values, np.nan)


def require_format(path: str | Path) -> None:
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"cannot draw to {path}: its name must end in {', '.join(FORMATS)}")


def save(picture: Figure, path: str | Path) -> None:
    require_format(path)
    with replacing(path) as draft:
        picture.savefig(draft, dpi=DPI, metadata={"Creator": "Drawn by verify"})
