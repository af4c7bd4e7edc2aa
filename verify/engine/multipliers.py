"""The rates at which a run contracts onto a fixed point or a period-two orbit."""

import numpy as np

from verify.engine.batch import Batch, slices
from verify.model.progress import tick

# Beyond this size of state, eigenvalues cost far more than a run.
MAX_SIZE = 600
# A memory has died away once it is this fraction of ε.
FADED = 1e-6
# An eigenvector moves a coordinate's gradient if it does so by this share of the Hessian's row.
SHARE = 1e-12


def quiet(batch: Batch, states: np.ndarray) -> np.ndarray:
    """For each run and coordinate, whether the memory W has faded to far below ε."""
    memory = states[:, -batch.dimension :]
    if not batch.rule.adaptive:
        return np.zeros(memory.shape, dtype=bool)
    return np.asarray(memory * batch.scale <= FADED * batch.least_divisor)


def two_step_moduli(batch: Batch, orbit: np.ndarray) -> np.ndarray:
    """The moduli of the multipliers of each row's first two steps, largest first; NaN if none."""
    found = np.empty((len(orbit), batch.size))
    for rows in slices(len(orbit), batch.size**2):
        tick()
        found[rows] = _two_step_moduli(batch.take(rows), orbit[rows])
    return found


@np.errstate(all="ignore")
def _two_step_moduli(batch: Batch, orbit: np.ndarray) -> np.ndarray:
    monodromy = batch.jacobian(orbit[:, 1]) @ batch.jacobian(orbit[:, 0])
    monodromy = batch.transverse(monodromy.mT).mT  # the multipliers 1 of a null space become 0
    faded = quiet(batch, orbit[:, 1])
    monodromy[:, -batch.dimension :][faded] = 0
    fading = faded.any(axis=1) & np.isfinite(monodromy).all(axis=(1, 2))
    found = np.empty((len(orbit), batch.size))
    found[~fading] = moduli(monodromy[~fading])
    if fading.any():
        found[fading] = _with_memory(batch.take(fading), orbit[fading, 1], monodromy[fading])
    return found


def _with_memory(batch: Batch, states: np.ndarray, monodromy: np.ndarray) -> np.ndarray:
    """The moduli, given the Jacobian of two steps with zeros in the rows of the `quiet` memories.

    In a step, a change in W is multiplied by βW/W′. W itself falls by the factor √β, or by its
    gradient's factor ρ if that is slower, so the multiplier is β/max(√β, ρ). A float Jacobian
    misses this, since the gradient stops falling at the kernel's floor or in rounding.
    """
    d, (values, modes) = batch.dimension, np.linalg.eig(monodromy)
    hessian, sizes = batch.hessian(states), np.abs(values)
    moved = np.abs(hessian @ modes[:, :d]) > SHARE * np.abs(hessian).sum(axis=-1, keepdims=True)
    moved &= (np.abs(hessian) @ np.abs(states[:, :d, None])) > 0  # an exact zero stays zero
    slowest = np.where(moved, sizes[:, None], 0).max(axis=-1)
    beta = batch.settings["beta2" if "beta2" in batch.settings else "beta"]
    memory = np.where(quiet(batch, states), beta**2 / np.maximum(beta, slowest), 0)
    return -np.sort(-np.hstack([sizes, memory]), axis=1)[:, : batch.size]


def moduli(matrices: np.ndarray) -> np.ndarray:
    """The moduli of each matrix's eigenvalues, largest first; NaN if it is not finite."""
    finite = np.isfinite(matrices).all(axis=(1, 2))
    found = np.full(matrices.shape[:2], np.nan)
    found[finite] = -np.sort(-np.abs(np.linalg.eigvals(matrices[finite])), axis=1)
    return found
