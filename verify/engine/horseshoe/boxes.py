"""Boxes along an orbit, shaped so that each should cover the next."""

import numpy as np

from verify.engine.horseshoe.shadowing import splitting

# A box is to overshoot the next by this part, which leaves room for the map's curvature.
# The last few are the largest, and need more.
OVERSHOOT, EXTRA = 0.2, 0.2
# With a neutral direction boxes are so small that they need only this part of the room.
NEUTRAL_ROOM = 0.2
LEAST = 1e-3  # radius of an exit, against the hub's


def hub_frame(matrices: np.ndarray, groups: list[int], index: int) -> np.ndarray:
    """A frame before `matrices[index]`, scaled so that the boxes that follow stay small."""
    frames, exits = splitting(matrices, groups, None)[index:], groups[0]
    links = np.linalg.solve(frames[1:], matrices[index:] @ frames[:-1])[: len(frames) // 2]
    scales = np.ones(len(frames[0]))
    scales[groups[-1] :] /= _radii(links, groups, scales)[:, groups[-1] :].max(initial=1)
    scales[:exits] = 2 * _radii(links, groups, scales)[0, :exits]
    return frames[0] * scales / scales.max()


def loop_frames(matrices: np.ndarray, groups: list[int], hub: np.ndarray) -> np.ndarray:
    """The frames between `matrices`, which lead from the frame `hub` back to it."""
    frames, exits = splitting(matrices, groups, hub), groups[0]
    frames[0] = frames[-1] = hub
    links = np.linalg.solve(frames[1:], matrices @ frames[:-1])
    frames[..., :exits] *= _radii(links, groups, np.ones(len(hub)))[:, None, :exits]
    return frames[1:-1]


def entrance_frames(
    matrices: np.ndarray, groups: list[int], direction: np.ndarray, hub: np.ndarray
) -> np.ndarray:
    """The frames before `matrices`, which lead from a segment in this direction to the hub."""
    first = np.column_stack([direction, hub[:, 1:]])
    frames = splitting(matrices, groups, hub, first)
    frames[0], frames[-1] = first * np.eye(len(hub))[0], hub
    links = np.linalg.solve(frames[1:], matrices @ frames[:-1])
    # A segment has no phase to size its exits by, and too narrow ones would drown in rounding.
    least = 0.05 if len(groups) > 1 else LEAST
    frames[..., :1] *= _radii(links, groups, np.ones(len(hub)), least)[:, None, :1]
    return frames[:-1]


def _radii(
    links: np.ndarray, groups: list[int], ends: np.ndarray, least: float = LEAST
) -> np.ndarray:
    """Radii with which each box covers the next, to first order. The first group expands,
    and is sized backwards from the last box; the others forwards from the first."""
    k, room = groups[0], NEUTRAL_ROOM if len(groups) > 1 else 1
    radii = np.tile(ends, (len(links) + 1, 1))
    for j, link in enumerate(links):
        radii[j + 1, k:] = np.abs(link[k:, k:]) @ radii[j, k:]
    # Entries leak into exits at second order, so the exits cannot be much the narrower.
    floors = room * np.maximum(radii[:, k:].max(axis=1, initial=0) / 8, least)
    for j in reversed(range(len(links))):
        inverse = np.linalg.inv(links[j, :k, :k])
        leak = np.abs(inverse @ links[j, :k, k:]) @ radii[j, k:]
        overshoot = 1 + room * (OVERSHOOT + EXTRA * 0.5 ** (len(links) - 1 - j))
        radii[j, :k] = np.maximum(
            overshoot * (np.abs(inverse) @ radii[j + 1, :k] + leak), floors[j]
        )
    return radii
