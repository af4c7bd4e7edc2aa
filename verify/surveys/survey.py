"""A finished survey, in memory and on disk."""

import io
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5netcdf
import numpy as np
import xarray
from xarray.backends import H5NetCDFStore

from verify.certificates.atomic import replacing, require_writable
from verify.model.errors import InputError
from verify.model.motion import Motion
from verify.model.progress import watch
from verify.surveys.audit import audit_survey
from verify.surveys.format import (
    CLASSES,
    FORMAT,
    FORMATS,
    definition,
    require_variable,
    restore_grid,
)
from verify.surveys.grid import MAX_CELLS, Grid, state_names
from verify.surveys.netcdf import Variable, format_of, read_netcdf
from verify.surveys.stretches import Stretch, listed, stretches

if TYPE_CHECKING:
    from verify.engine.sweep import Arrays, Protocol

# name: (its dimension beyond the grid's, what it is)
VARIABLES = {
    "motion": (None, "observed class"),
    "exponent": (None, "observed leading Lyapunov exponent for each step"),
    "exponent_error": (None, "its standard error; 0 where it comes from the multipliers"),
    "spectrum": ("rank", "observed Lyapunov exponents for each step, largest first"),
    "spectrum_error": ("rank", "their standard errors"),
    "recurrence": ("lag", "normalized recurrence error"),
    "period": (None, "observed least period; 0 if none was found"),
    "steps": (None, "steps taken"),
    "final": ("entry", "last state"),
    "attractor": (None, "observed attractor, numbered by the size of its basin; -1 for none"),
    "proved": (None, "whether an attracting fixed point or orbit of the cell's class is proved"),
    "witness": (None, "the checker's witness, in JSON; empty if the last state serves"),
}


@dataclass(frozen=True, repr=False, eq=False)
class Survey:
    """`data` is the labelled dataset, and `survey["exponent"]` is one of its variables."""

    grid: Grid
    data: xarray.Dataset

    def __getitem__(self, name: str) -> xarray.DataArray:
        return self.data[name]

    @property
    def counts(self) -> dict[str, int]:
        """The cells observed in each class. "diverged" is there only if some cell did."""
        counts = self._count(self["motion"].values)
        return {name: n for name, n in counts.items() if n or name != Motion.DIVERGED.label}

    @property
    def certified(self) -> int:
        """The number of proved cells."""
        return int(self["proved"].sum())

    @property
    def stretches(self) -> list[Stretch]:
        """Along a lone axis, the neighbouring values of one class, proved or not."""
        return stretches(self.grid, self["motion"].values, self["proved"].values)

    def to_dict(self) -> dict[str, Any]:
        found: dict[str, Any] = {"counts": self.counts, "certified": self.certified}
        if self.grid.problem.loss.network:
            found["stretches"] = [stretch._asdict() for stretch in self.stretches]
        if "attractor" in self.data:
            labels = self["attractor"].values
            found["basins"] = np.bincount(labels[labels >= 0]).tolist()
        return found

    def to_json(self) -> str:
        return json.dumps(self.to_dict())

    def save(self, path: str | Path) -> None:
        require_replaceable(path)
        contents = io.BytesIO()  # HDF5 crashes the process if a write of its own fails
        with h5netcdf.File(contents, "w") as file:  # `to_netcdf` would ask Dask to lock it
            self.data.dump_to_store(H5NetCDFStore(file))
        with replacing(path) as draft:
            draft.write_bytes(contents.getbuffer())

    def __repr__(self) -> str:
        axes = " × ".join(f"{len(v):,} values of {name}" for name, v in self.grid.axes.items())
        proved = self._count(self["motion"].values[self["proved"].values])
        lines = [
            f"A survey of {len(self.grid):,} cells: {axes}.",
            f"{'observed':>26}{'proved':>12}",
        ]
        for name, count in self.counts.items():
            lines.append(
                f"  {name:12}{count:12,}" + (f"{proved[name]:12,}" if proved[name] else "")
            )
        for stretch in (shown := listed(self.stretches)):
            lines.append(
                f"{stretch.motion}, {'proved' if stretch.proved else 'observed'}: {stretch}"
            )
        if more := len(self.stretches) - len(shown):
            lines.append(f"Shorter stretches left out: {more:,}.")
        if self.certified:
            lines.append(f"A proved cell has an attractor of its class, {self.grid.problem.scope}.")
        if basins := self.to_dict().get("basins"):
            sizes = ", ".join(f"{size:,}" for size in basins[:8]) + (", …" if basins[8:] else "")
            lines.append(f"Attractors observed: {len(basins)}. Cells in each basin: {sizes}.")
        return "\n".join(lines)

    @staticmethod
    def _count(motion: np.ndarray) -> dict[str, int]:
        counts = np.bincount(motion.ravel(), minlength=len(Motion))
        return {kind.label: int(counts[kind]) for kind in Motion}


def require_replaceable(path: str | Path) -> None:
    """A survey replaces an earlier survey, and no other data."""
    require_writable(path)
    if Path(path).exists() and Path(path).stat().st_size and format_of(path) not in FORMATS:
        raise InputError(f"{path} exists and is not a survey: delete it, or choose another name")


def dataset(grid: Grid, protocol: "Protocol", arrays: "Arrays") -> xarray.Dataset:
    """`arrays` have one row for each cell."""
    arrays = arrays | {
        "exponent": arrays["spectrum"][:, 0],
        "exponent_error": arrays["spectrum_error"][:, 0],
    }
    variables = {}
    for name, (further, meaning) in VARIABLES.items():
        if name in arrays and (further != "rank" or protocol.exponents > 1):
            values = arrays[name].reshape(grid.shape + arrays[name].shape[1:])
            dimensions = [*grid.axes, further] if further else list(grid.axes)
            variables[name] = xarray.Variable(dimensions, values, {"long_name": meaning})
    variables["motion"].attrs |= {
        "flag_values": np.arange(len(CLASSES), dtype=np.int8),
        "flag_meanings": " ".join(CLASSES),
    }
    coordinates: dict[str, Any] = {"entry": state_names(grid.problem), "lag": [1, 2]}
    for name, axis in grid.axes.items():
        coordinates[name] = [float(value) for value in axis]
        coordinates[f"{name}_exact"] = (name, np.array(list(map(str, axis)), dtype=object))
    described = {"definition": definition(grid), "protocol": json.dumps(asdict(protocol))}
    return xarray.Dataset(variables, coordinates, {"format": FORMAT, **described})


def load_survey(
    path: str | Path,
    check: bool = True,
    workers: int | None = None,
    progress: bool = False,
    time_limit: float | None = None,
) -> Survey:
    """Read a survey, and prove its marked cells again; a false mark is an error.

    With `check` off no time goes to proofs, and every cell counts as only observed.
    """
    try:
        stored = read_netcdf(path)
        grid, variables = restore_grid(stored), stored.variables
        for name, kinds in (("proved", "b"), ("exponent", "f"), ("attractor", "i")):
            if name != "attractor" or name in variables:
                require_variable(stored, name, kinds, variables["motion"])
        if "attractor" in variables and variables["attractor"].values.max() >= MAX_CELLS:
            raise InputError("the survey has more attractors than cells")
        if not check:
            dims, marks, attrs = variables["proved"]
            variables = {**variables, "proved": Variable(dims, np.zeros_like(marks), attrs)}
        else:
            with watch(time_limit, progress):
                if faults := audit_survey(stored, workers).faults:
                    raise InputError(f"the survey does not hold: {faults[0]}")
        data = xarray.Dataset(variables, attrs=stored.attrs)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    return Survey(grid, data.set_coords([f"{name}_exact" for name in grid.axes]))
