"""Orbits found from admissible corners, as in section 6.4.2 of the RMSProp paper.

A vector s of signs is an admissible corner if each sᵢ(As)ᵢ > 0. At large h an orbit is near s/2.
"""

import math

import numpy as np

from verify.engine.antipodal import Reduced
from verify.engine.system import System
from verify.model.progress import tick

MAX_STEPS = 2000
LONGEST_STEP, SHORTEST_STEP = 0.5, 1e-7  # in log h
# A step that moves X by more than this share of its size may have jumped to another branch.
LARGEST_MOVE = 0.2


def climb(hessian: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Change single signs while that raises sᵀAs. The end is admissible (Theorem 5.10)."""
    signs = signs.copy()
    for _ in range(MAX_STEPS):
        tick()
        gains = np.diag(hessian) - signs * (hessian @ signs)
        if gains.max() <= 0:
            break
        signs[gains.argmax()] *= -1
    return signs


def from_corner(system: System, signs: np.ndarray, lr_from: float) -> np.ndarray | None:
    """The position of the corner's orbit, or None if its branch ends before it gets here.

    From `lr_from` on, iteration from the corner converges to the orbit. Below, the branch is
    followed down to the system's learning rate.
    """
    target = system.settings["lr"]
    lr, step = max(target, 2 * lr_from), LONGEST_STEP
    position = Reduced(system.replace(lr=lr)).ascend(signs / 2)
    for _ in range(MAX_STEPS):
        tick()
        if lr == target:
            return position
        lower = max(target, lr * math.exp(-step))
        if (found := _neighbour(Reduced(system.replace(lr=lower)), position)) is not None:
            lr, position, step = lower, found, min(2 * step, LONGEST_STEP)
        elif (step := step / 4) < SHORTEST_STEP:
            break
    return None


def _neighbour(equation: Reduced, position: np.ndarray) -> np.ndarray | None:
    """The nearby orbit on this side of any fold: the determinant is positive at a corner."""
    for found in equation.newton(position[None], steps=12):
        near = np.abs(found - position).max() <= LARGEST_MOVE * np.abs(position).max()
        if near and np.linalg.slogdet(equation.jacobian(found)).sign > 0:
            return found
    return None
