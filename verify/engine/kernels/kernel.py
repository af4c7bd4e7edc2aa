"""Ensembles of trajectories, which compiled kernels advance together."""

import copy
from collections.abc import Callable
from functools import cache

import numpy as np

from verify.engine.batch import Batch, slices
from verify.engine.floats import aligned
from verify.engine.kernels.cache import compiled
from verify.engine.kernels.network import network_kernel
from verify.engine.kernels.source import Layout, kernel_source
from verify.engine.kernels.tables import OPERATION, operations, table_of
from verify.engine.kernels.tracing import traced_gradient
from verify.engine.starts import AUTONOMOUS
from verify.engine.system import System
from verify.model.loss import Loss
from verify.model.problem import Problem

# Steps between two renormalizations: of several tangents, which draw together, and of a lone one.
EVERY, EVERY_ALONE = 16, 64
# Tangents whose lengths part by more than e to this power in those steps lose too many digits.
MAX_SPREAD = 18
# Python regains control after about this many multiplications, so that Ctrl-C is prompt.
WORK_PER_CALL = 10**9
# After every so many steps, trajectories whose bias correction is over leave its slower kernel.
CORRECTED_PER_CALL = 256
RECORDED_PER_CALL = 4096

_layout = cache(Layout)


def layout_of(problem: Problem) -> Layout:
    rule, loss = problem.rule, problem.loss
    if loss.network or table_of(loss):
        return _layout(rule, loss.dimension, (), network=True)
    gradient = () if loss.stand_in and loss.semidefinite else traced_gradient(rule, loss)
    offset = not (gradient or loss.scale_free)
    return _layout(rule, loss.dimension, gradient, offset, bool(problem.singular))


@cache
def _kernel(layout: Layout, vectors: int, corrected: bool) -> Callable[..., None]:
    return compiled(kernel_source(layout, vectors, corrected))


class Ensemble:
    """Trajectories that advance together, each with `vectors` tangents.

    If `system` is a `Batch`, each has its own settings, Hessian and age. What happens to a
    trajectory does not depend on its neighbours.
    """

    blocks: np.ndarray  # (block, row, lane)

    def __init__(
        self,
        system: System,
        states: np.ndarray,
        vectors: int = 1,
        ages: np.ndarray | float | None = None,
        watch: Callable[[int], None] = lambda steps: None,
    ) -> None:
        """`watch` is told now and then how many more steps all trajectories have made."""
        loss, d = system.problem.loss, system.dimension
        layout = self.layout = layout_of(system.problem)
        self.network = network_kernel(loss.network) if loss.network else table_of(loss)
        self.memory = self.network and self.network.memory()
        self.vectors, self.batch = vectors, Batch(system, len(states), ages=ages)
        self.first_states, self.steps, self.watch = states, 0, watch
        self.first_ages = self.batch.ages
        self.every = np.full(len(states), EVERY_ALONE if vectors == 1 else EVERY)
        rows = np.zeros((len(states), layout.tangent(vectors)))
        rows[:, : layout.size] = states
        for k, own in enumerate(system.own):
            rows[:, layout.own(k) : layout.own(k + 1)] = own
        values = [value[:, 0] for value in self.batch.settings.values()]
        for program in layout.programs:
            for name, constant in program.evaluate_constants(values).items():
                rows[:, layout.constant_rows[name]] = constant
        rows[:, layout.powers : layout.constants] = self.batch.powers
        if layout.matrix:
            rows[:, layout.hessian :][:, : d * d] = self.batch.hessian(states).reshape(-1, d * d)
        # Along a null space tangents never shrink, and would hide the others.
        if singular := system.problem.singular:
            rows[:, layout.tangents - d * d : layout.tangents] = singular.float_projection.ravel()
        if layout.offset:
            at_zero = self.batch.gradient(np.zeros_like(states))
            rows[:, layout.tangents - d : layout.tangents] = at_zero
        for k, tangent in enumerate(_generic_frame(layout.size, vectors)):
            rows[:, layout.tangent(k) : layout.tangent(k) + layout.size] = tangent
        self._pack(rows)

    def __len__(self) -> int:
        return self.count

    @property
    def states(self) -> np.ndarray:
        by_lane = self.blocks[:, : self.layout.size].transpose(0, 2, 1).copy()
        return by_lane.reshape(-1, self.layout.size)[: self.count]

    def keep(self, chosen: np.ndarray) -> None:
        """Go on with only the chosen trajectories (a mask, or indices)."""
        self.batch, self.every = self.batch.take(chosen), self.every[chosen]
        self.first_states, self.first_ages = self.first_states[chosen], self.first_ages[chosen]
        self._pack(self.blocks[self._places(chosen)])

    def restarted(self, chosen: np.ndarray) -> "Ensemble":
        """The chosen trajectories as they were at first, without tangents."""
        batch, states = self.batch.take(chosen), self.first_states[chosen]
        return Ensemble(batch, states, vectors=0, ages=self.first_ages[chosen])

    def advance(self, steps: int) -> None:
        self._run(0, steps, EVERY_ALONE)
        self._count(steps)

    def measure(self, steps: int) -> np.ndarray:
        """Advance with the tangents. Returns the logarithm of each one's growth.

        Tangents are orthonormalized at intervals. A trajectory whose tangents overflow or collapse
        within one runs again, and from then on, with half the interval.
        """
        growth, every = np.empty((self.count, self.vectors)), EVERY_ALONE
        while every:
            chosen = np.flatnonzero(self.every == every)
            if len(chosen):
                growth[chosen], good = self._attempt(chosen, steps, every)
                self.every[chosen[~good]] = max(1, every // 2)
            every = int(self.every.max(initial=0, where=self.every < every))
        self._count(steps)
        return growth

    @np.errstate(divide="ignore", invalid="ignore")
    def _attempt(self, chosen: np.ndarray, steps: int, every: int) -> tuple[np.ndarray, np.ndarray]:
        """Measure a copy of the chosen trajectories, and adopt those whose tangents survived."""
        whole = len(chosen) == self.count
        trial = self._copy() if whole else copy.copy(self)
        if not whole:
            trial.keep(chosen)
        rows = np.array([self.layout.tangent(k) + self.layout.size for k in range(self.vectors)])
        trial.blocks[:, rows], trial.blocks[:, rows + 1] = 1.0, 0.0
        trial._run(self.vectors, steps, every)
        by_block = np.log(trial.blocks[:, rows]) + trial.blocks[:, rows + 1]
        growth = by_block.transpose(0, 2, 1).reshape(-1, self.vectors)[: trial.count]
        most = growth.max(axis=1, initial=0 if self.layout.singular else -np.inf)
        good = (most - growth.min(axis=1)) * every <= MAX_SPREAD * steps
        good |= (every == 1) | ~np.isfinite(self.states[chosen]).all(axis=1)
        if whole and good.all():
            self.blocks = trial.blocks
        else:
            self.blocks[self._places(chosen[good])] = trial.blocks[trial._places(good)]
        return growth, good

    def record(self, count: int, stride: int = 1) -> np.ndarray:
        """Advance count·stride steps. Returns every stride-th state: (trajectory, time, state)."""
        lanes, size = self.layout.lanes, self.layout.size
        samples = np.empty((len(self.blocks), count, size * lanes))
        if count:
            self._call(0, stride, EVERY, samples)
        self._count(count * stride)
        by_lane = samples.reshape(len(self.blocks), count, size, lanes).transpose(0, 3, 1, 2)
        if len(self.blocks) == 1:  # do not copy the padding of a long single trajectory
            return np.ascontiguousarray(by_lane[0, : self.count])
        return by_lane.reshape(len(self.blocks) * lanes, count, size)[: self.count]

    def record_alone(self, count: int, stride: int = 1) -> np.ndarray:
        """`record` for a lone trajectory, in pieces, since the idle lanes are recorded too."""
        states = np.empty((count, self.layout.size))
        for piece in slices(count, 1, RECORDED_PER_CALL):
            states[piece] = self.record(len(states[piece]), stride)[0]
        return states

    def _count(self, steps: int) -> None:
        self.steps, self.batch = self.steps + steps, self.batch.aged(steps)

    def _correcting(self) -> np.ndarray:
        """Whether each lane needs the corrected kernel: (block, 1, lane)."""
        powers = self.blocks[:, self.layout.powers : self.layout.constants]
        return np.asarray(powers.any(axis=1, keepdims=True))

    def _pack(self, rows: np.ndarray) -> None:
        self.count, lanes = len(rows), self.layout.lanes
        padded = np.concatenate([rows, np.repeat(rows[-1:], -len(rows) % lanes, axis=0)])
        by_block = padded.reshape(-1, lanes, rows.shape[1]).transpose(0, 2, 1)
        self.blocks = aligned(by_block.shape)
        self.blocks[...] = by_block

    def _places(self, chosen: np.ndarray) -> tuple[np.ndarray, slice, np.ndarray]:
        """An index into `blocks` that gives one row of numbers for each chosen trajectory."""
        block, lane = np.divmod(np.arange(self.count)[chosen], self.layout.lanes)
        return block, slice(None), lane

    def _run(self, vectors: int, steps: int, every: int) -> None:
        lanes = len(self.blocks) * self.layout.lanes  # the idle ones work too
        work = max(self.blocks.size, lanes * (1 + vectors) * step_cost(self.batch.loss))
        stride = every * max(1, WORK_PER_CALL // (every * max(1, work)))
        while steps > 0:
            piece = min(steps, CORRECTED_PER_CALL if self._correcting().any() else stride)
            self._call(vectors, piece, every, np.empty((len(self.blocks), 0, 0)))
            self.watch(piece * self.count)
            steps -= piece

    def _call(self, vectors: int, steps: int, every: int, samples: np.ndarray) -> None:
        """Run the kernel with bias correction on the lanes that need it, and the plain one on the
        others. The two round differently, so a lane's neighbours must not decide which it gets."""
        if not self.count:
            return
        correcting = self._correcting()
        if correcting.all() or not correcting.any():
            self._launch(bool(correcting.any()), vectors, steps, every, samples)
            return
        young, its_samples = self._copy(), np.empty_like(samples)
        young._launch(True, vectors, steps, every, its_samples)
        self._launch(False, vectors, steps, every, samples)
        np.copyto(self.blocks, young.blocks, where=correcting)
        if samples.size:
            np.copyto(samples, its_samples, where=np.tile(correcting, self.layout.size))

    def _copy(self) -> "Ensemble":
        other = copy.copy(self)
        other.blocks = aligned(self.blocks.shape)
        other.blocks[...] = self.blocks
        return other

    def _launch(
        self, corrected: bool, vectors: int, steps: int, every: int, samples: np.ndarray
    ) -> None:
        run = _kernel(self.layout, vectors, corrected)
        passes = []
        if own := self.network:  # a run without tangents does not wait for the second to compile
            passes = [self.memory, own.gradient, own.curvature if vectors else own.gradient]
        run(self.blocks.reshape(len(self.blocks), -1), steps, every, samples, *passes)


def step_cost(loss: Loss) -> int:
    """Roughly the multiplications in a step."""
    if loss.network:
        return loss.cost // loss.dimension
    return max(loss.dimension**2, OPERATION * operations(loss))


@cache
def _generic_frame(size: int, vectors: int) -> np.ndarray:
    """Orthonormal tangents that lie in no invariant subspace of a symmetric problem."""
    return np.linalg.qr(np.random.default_rng(0).normal(size=(vectors, size)).T).Q.T


def trajectory(
    system: System, state: np.ndarray, steps: int, discard: int = 0, age: float = AUTONOMOUS
) -> np.ndarray:
    """The `steps` states that follow the first `discard` steps from `state`."""
    ensemble = Ensemble(system, state[None], vectors=0, ages=age)
    ensemble.advance(discard)
    return ensemble.record_alone(steps)
