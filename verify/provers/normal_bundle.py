"""The linear dynamics around a cycle of invariant curves, in floats, on a grid of angles.

The symbols are those of docs/claims/circle.md. One step H takes curve j at the angle θ to curve
j + 1 at θ + ω, and a subscript + means "there". Arrays run over (curve, angle, rows, columns). Sums
over millions of steps are taken by doubling, so a weak attraction costs little more.
"""

import math
from functools import partial

import numpy as np

from verify.engine.iterate import Iterate
from verify.engine.tori import fourier
from verify.model.errors import Undecided
from verify.model.progress import tick

MAX_DOUBLINGS = 32
NOT_ATTRACTING = (
    "a circle was observed, but perturbations along it grow too much before they decay, "
    "as they do between bursts, or they decay too slowly, if at all"
)

modes_of, values_of, _orders = (
    partial(along, axis=1) for along in (fourier.modes_of, fourier.values_of, fourier.orders)
)


def truncated(modes: np.ndarray, tolerance: float) -> np.ndarray:
    """Without the last modes, if together they are below `tolerance`."""
    tails = np.cumsum(np.abs(modes).max(axis=(0, 2, 3))[::-1])[::-1]
    return modes[:, : max(2, min(int((tails > tolerance).sum()), modes.shape[1] - 1))]


def above_noise(modes: np.ndarray, noise: np.ndarray) -> int:
    """How many modes stand out from the top ones of `noise`, which hold only rounding errors.

    The others must go: repeated products and corrections would amplify them.
    """
    level = np.abs(noise[:, 2 * noise.shape[1] // 3 :]).max()
    return int(np.flatnonzero(np.abs(modes).max(axis=(0, 2, 3)) > 4 * level).max(initial=1)) + 1


def _cleaned(values: np.ndarray) -> np.ndarray:
    modes = modes_of(values)
    return values_of(modes[:, : above_noise(modes, modes)], values.shape[1])


class NormalBundle:
    """On the curves K: the tangent K′, a covector ℓ with ℓ·K′ = 1, and J = DH(K).

    Λ = (I − K′₊ℓ₊ᵀ)·J is what a step does to a small displacement across the curve.
    """

    @np.errstate(all="ignore")
    def __init__(self, step: Iterate, modes: np.ndarray, rotation: float, angles: int) -> None:
        self.rotation, self.angles = rotation, angles
        self.J = step.jacobian(values_of(modes, angles)[..., 0])
        self.tangent = values_of(1j * _orders(modes) * modes, angles)
        covector = self._invariant_covector()
        self.covector = truncated(modes_of(covector), 1e-9 * np.abs(covector).max())
        self.phase = self.ahead(values_of(self.covector, angles)).mT  # ℓ₊ᵀ
        self.projection = np.eye(step.system.size) - self.ahead(self.tangent) @ self.phase
        # For k = 1, 2, 4, …: the product of k steps of Λ, and the same from k steps ahead.
        self.products: list[tuple[int, np.ndarray, np.ndarray]] = []
        product = self.projection @ self.J
        while not np.abs(product).max() < 1e-13:
            tick()
            if len(self.products) == MAX_DOUBLINGS:
                raise Undecided(NOT_ATTRACTING)
            k = 2 ** len(self.products)
            self.products.append((k, product, self.ahead(product, k)))
            product = _cleaned(self.products[-1][2] @ product)

    def ahead(self, values: np.ndarray, steps: int = 1) -> np.ndarray:
        """At each curve and angle, the value at the place that so many steps lead to."""
        by_angle = np.roll(values, -steps, axis=0).swapaxes(0, 1)
        turns = math.remainder(steps * self.rotation / math.tau, 1)
        return fourier.resample(by_angle, [self.angles], [turns]).swapaxes(0, 1)

    def _invariant_covector(self) -> np.ndarray:
        """The ℓ for which a long product of Jacobians tends to K′ℓᵀ. It gives the smoothest Q."""
        product, best, misfit = self.J, None, 0.1
        for doubling in range(MAX_DOUBLINGS):
            tick()
            tangent = self.ahead(self.tangent, 2**doubling)
            covector = product.mT @ tangent / (tangent.mT @ tangent)
            error = np.abs(product - tangent @ covector.mT).max() / np.abs(product).max()
            if error < misfit:
                best, misfit = covector / (covector.mT @ self.tangent), error
            elif misfit < 1e-3:  # from here on the curve's own error grows
                break
            product = _cleaned(self.ahead(product, 2**doubling) @ product)
        if best is None:
            raise Undecided(NOT_ATTRACTING)
        return best

    def form(self) -> np.ndarray:
        """Q with Q − ΛᵀQ₊Λ = 2I, by iterative refinement."""
        form, normal = np.zeros_like(self.J), self.projection @ self.J
        for _ in range(5):
            total = 2 * np.eye(form.shape[-1]) - form + normal.mT @ self.ahead(form) @ normal
            if np.abs(total).max() < 1e-2:
                return form
            for k, product, _ in self.products:
                tick()
                total = total + product.mT @ self.ahead(total, k) @ product
                total = _cleaned(total)
            form = form + total
        raise Undecided(NOT_ATTRACTING)

    def correction(self, defect: np.ndarray) -> tuple[np.ndarray, float]:
        """Newton's step: the modes of a change Δ in K, and a change δω in the rotation, with
        JΔ − Δ₊ − K′₊δω = −defect. Δ has a part v across the curve, and a part ξK′ along it."""
        total, steps = self.projection @ defect, 1
        for k, _, later in self.products:
            tick()
            total, steps = later @ total + self.ahead(total, k), 2 * k
        v = self.ahead(total, -steps)
        # ξ₊ − ξ + δω = ℓ₊·(defect + Jv), which is diagonal in Fourier space.
        drift = np.fft.fft(modes_of(self.phase @ (defect + self.J @ v)), axis=0, norm="forward")
        laps = 2 * np.pi * np.arange(len(v)).reshape(-1, 1, 1, 1) / len(v)
        divisors = np.exp(1j * (laps + self.rotation * _orders(drift))) - 1
        divisors[0, 0] = np.inf
        xi = np.fft.ifft(drift / divisors, axis=0, norm="forward")[:, : self.angles // 3]
        change = v + values_of(xi, self.angles) * self.tangent
        return modes_of(change), float(drift[0, 0, 0, 0].real)
