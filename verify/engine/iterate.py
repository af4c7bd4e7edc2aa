"""A few steps of the optimizer, seen as one map."""

from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from verify.engine.system import LEAST_MEMORY, System


@dataclass(frozen=True)
class Iterate:
    """G^steps, or (T∘G)^steps if `mirrored`. States lie along the last axis."""

    system: System
    steps: int = 1
    mirrored: bool = False

    def at(self, **settings: float) -> "Iterate":
        return replace(self, system=self.system.replace(**settings))

    @property
    def signs(self) -> np.ndarray:
        return self.system.signs if self.mirrored else np.ones(self.system.size)

    def __call__(self, state: np.ndarray) -> np.ndarray:
        for _ in range(self.steps):
            state = self._step(state)
        return state

    def orbit(self, state: np.ndarray, count: int) -> list[np.ndarray]:
        """`count` successive states, beginning with this one."""
        return list(accumulate(range(count - 1), lambda last, _: self(last), initial=state))

    def jacobian(self, state: np.ndarray) -> np.ndarray:
        product = self._jacobian(state)
        for _ in range(self.steps - 1):
            state = self._step(state)
            product = self._jacobian(state) @ product
        return product

    def derivative(self, state: np.ndarray, name: str) -> np.ndarray:
        """The derivative by one setting."""
        total = self.signs * self.system.derivative(self._smooth(state), name)
        for _ in range(self.steps - 1):
            state = self._step(state)
            direct = self.signs * self.system.derivative(self._smooth(state), name)
            total = direct + transform(self._jacobian(state), total)
        return total

    def _step(self, state: np.ndarray) -> np.ndarray:
        return self.signs * self.system.step(state)

    def _jacobian(self, state: np.ndarray) -> np.ndarray:
        return self.signs[:, None] * self.system.jacobian(self._smooth(state))

    def _smooth(self, state: np.ndarray) -> np.ndarray:
        """The state with each memory lifted off zero, where the step has no derivative."""
        if not self.system.rule.adaptive:
            return state
        state = state.copy()
        memory = state[..., -self.system.dimension :]
        memory[np.abs(memory) < LEAST_MEMORY] = LEAST_MEMORY
        return state


def transform(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...j->...i", matrices, vectors)
