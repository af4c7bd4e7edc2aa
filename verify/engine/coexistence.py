"""Telling apart the attractors that different starts of one map approach."""

from dataclasses import dataclass

import numpy as np

from verify.engine.batch import Batch, slices
from verify.engine.cocycle import birkhoff_weights
from verify.engine.doubts import Doubt
from verify.engine.kernels.kernel import Ensemble
from verify.engine.lengths import require_count, run_length
from verify.engine.starts import ages_of_scattered, scattered
from verify.engine.sweep import Arrays, Protocol, run_protocol
from verify.engine.system import System
from verify.model.motion import Motion
from verify.model.problem import Problem
from verify.model.progress import tick, watched

# Averages are taken over several stretches, whose scatter is their error.
STRETCHES, SAMPLES = 4, 2**14
# Chaos is sampled at this stride. A torus is not, since the stride may resonate with it.
SPARSE = 31
PIECE = 64  # samples that are held at once
# Two signatures agree within this many errors, or this relative distance.
ERRORS, CLOSE = 4, 1e-5
MAX_ATTRACTORS = 1000
STARTS, NETWORK_STARTS, MAX_STARTS = 256, 8, 10**5


@np.errstate(all="ignore")
def signatures(batch: Batch, found: Arrays) -> np.ndarray:
    """Time averages that depend only on each trajectory's attractor, and then their error.

    `found` comes from `run_protocol`. Mirror images have the same signature on a Hessian. The
    averages are weighted by a smooth bump, which makes them converge very fast on circles and tori.
    """
    batch = batch.aged(found["steps"])
    rows = np.zeros((batch.count, _features(batch, found["final"][:, None]).shape[-1] + 1))
    nowhere = found["doubt"] != Doubt.NONE  # these have reached no attractor
    cycling = np.isin(found["period"], (1, 2))
    chaotic = found["motion"] == Motion.CHAOTIC
    regular = ~cycling & ~chaotic & (found["motion"] != Motion.DIVERGED) & ~nowhere
    rows[nowhere] = np.nan
    plans = ((cycling, 2, 1), (regular, SAMPLES, 1), (chaotic, SAMPLES // SPARSE, SPARSE))
    for chosen, samples, stride in plans:
        if chosen.any():
            ensemble = Ensemble(batch.take(chosen), found["final"][chosen], vectors=0)
            means = np.array([_mean(ensemble, samples, stride) for _ in range(STRETCHES)])
            error = np.linalg.norm(means.std(axis=0), axis=-1)
            rows[chosen] = np.column_stack([means.mean(axis=0), error])
    return rows


def _mean(ensemble: Ensemble, samples: int, stride: int) -> np.ndarray:
    weights, total = birkhoff_weights(samples), np.zeros(())
    for piece in slices(samples, 1, PIECE):
        share = weights[piece]
        features = _features(ensemble.batch, ensemble.record(len(share), stride))
        total = total + np.einsum("ntk,t->nk", features, share)
    return total


def _features(batch: Batch, states: np.ndarray) -> np.ndarray:
    position = batch.transverse(states[..., : batch.dimension])
    if not batch.problem.mirrored:
        weights = position * np.reshape(batch.scale, (-1, 1, 1))
        return np.concatenate([weights, weights**2], axis=-1)
    # Squares alone would confuse the corners of the cube; products of neighbours do not.
    products = position * np.roll(position, 1, axis=-1)
    return np.concatenate([batch.comparable(states) ** 2, products], axis=-1)


def label_attractors(signature: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """A number for each trajectory, 0 for the commonest attractor and −1 if it reached none.

    The best-measured trajectory that is left founds a group, and takes in those of its class
    whose signatures agree with its own.
    """
    values, errors = signature[:, :-1], signature[:, -1]
    labels = np.full(len(motion), -1, dtype=np.int32)
    left = np.flatnonzero((motion != Motion.DIVERGED) & np.isfinite(signature).all(axis=1))
    left = left[np.argsort(errors[left], kind="stable")]
    # A chaotic run may sit quietly for a while, so its own scatter can understate its error.
    if (chaotic := left[motion[left] == Motion.CHAOTIC]).size:
        errors = errors.copy()
        errors[chaotic] = np.maximum(errors[chaotic], np.median(errors[chaotic]))
    for label in range(MAX_ATTRACTORS):
        tick()
        if not len(left):
            break
        first = left[0]
        slack = ERRORS * (errors[left] + errors[first])
        slack += CLOSE * max(1e-3, float(np.linalg.norm(values[first])))
        same = np.linalg.norm(values[left] - values[first], axis=1) <= slack
        same &= motion[left] == motion[first]
        labels[left[same]], left = label, left[~same]
    known = labels >= 0
    by_size = np.argsort(-np.bincount(labels[known]), kind="stable")
    labels[known] = np.argsort(by_size)[labels[known]]
    return labels


@dataclass(frozen=True, repr=False, eq=False)
class Attractor:
    """Observed, not proved. `state` is on it, and can be given to a problem as its `start`."""

    motion: str
    starts: int
    exponent: float
    state: np.ndarray

    def __repr__(self) -> str:
        return f"<{self.motion}: exponent {self.exponent:.2g}, reached by {self.starts} starts>"


@watched
def attractors(
    problem: Problem,
    starts: int | None = None,
    discard: int | None = None,
    measure: int | None = None,
    seed: int = 0,
) -> list[Attractor]:
    """The attractors reached from the problem's start and from random ones, commonest first."""
    measure = run_length(problem, measure)
    discard = 4 * run_length(problem) if discard is None else discard
    if starts is None:
        starts = NETWORK_STARTS if problem.loss.network else STARTS
    require_count("starts", starts, 1, MAX_STARTS)
    require_count("seed", seed, 0)
    protocol, system = Protocol(discard, measure), System(problem)
    states, pieces = scattered(system, starts, seed), []
    whole = Batch(system, starts, ages=ages_of_scattered(problem, starts))
    for rows in slices(starts, system.size, 2**14):
        batch = whole.take(rows)
        piece = run_protocol(batch, states[rows], protocol)
        pieces.append(piece | {"signature": signatures(batch, piece)})
    found = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    labels, groups = label_attractors(found["signature"], found["motion"]), []
    for label in range(labels.max() + 1):
        members = np.flatnonzero(labels == label)
        best = members[found["signature"][members, -1].argmin()]
        exponent = float(np.median(found["spectrum"][members, 0]))
        motion = Motion(found["motion"][best]).label
        groups.append(Attractor(motion, len(members), exponent, found["final"][best]))
    return groups
