"""Growth rates of a product of matrices, and the weighted averages that measure them."""

import numpy as np

from verify.engine.kernels.cache import jit


def birkhoff_weights(count: int) -> np.ndarray:
    """exp(−1/(s(1−s))) at midpoints, with sum 1. On quasi-periodic motion, averages with these
    weights converge faster than any power of `count`."""
    s = (np.arange(count) + 0.5) / count
    weights = np.exp(-1 / (s * (1 - s)))
    return weights / weights.sum()


def generic_frame(size: int) -> np.ndarray:
    """A seeded random orthonormal basis."""
    return np.linalg.qr(np.random.default_rng(0).normal(size=(size, size))).Q


@jit
def qr_iteration(matrices: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """The QR iteration on the rows of `frame`, in place. Returns each one's growth at each step.

    A direction that the map forgets outright, as Adam does at β₁ = 0, grows by a tiny number.
    """
    count, size = frame.shape
    growth, image = np.empty((len(matrices), count)), np.empty(size)
    for step in range(len(matrices)):
        for k in range(count):
            for i in range(size):
                image[i] = 0.0
                for j in range(size):
                    image[i] += matrices[step, i, j] * frame[k, j]
            for earlier in range(k):
                overlap = 0.0
                for i in range(size):
                    overlap += frame[earlier, i] * image[i]
                for i in range(size):
                    image[i] -= overlap * frame[earlier, i]
            square = 1e-300
            for i in range(size):
                square += image[i] ** 2
            growth[step, k] = square**0.5
            for i in range(size):
                frame[k, i] = image[i] / growth[step, k]
    return growth
