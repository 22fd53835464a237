"""First guesses at the solid that a cloud of points fills."""

from dataclasses import replace
from functools import cache

import numpy as np

from muonsight.geometry.poses import axes_of, turned
from muonsight.objects.parts import Part

_MOST_POINTS = 500
_LYING = [1, 2, 0]  # the order of axes that lays a cylinder along the first


def outlines(points: np.ndarray, pad: float, density: float) -> list[Part]:
    """The tightest of each kind of solid around the points and `pad` mm more, smallest first."""
    points = points[np.random.default_rng(0).permutation(len(points))[:_MOST_POINTS]]
    principal = np.linalg.eigh(np.cov(points.T, bias=True) + 1e-9 * np.eye(3))[1].T
    principal *= np.linalg.det(principal)
    level, own = _level_turns(), np.array([np.roll(principal, k, axis=0) for k in range(3)])
    kinds = [
        ("box", True, level[: len(level) // 2]),
        ("box", False, np.r_[own[:1], _any_turns()]),
        ("cylinder", True, level[:1]),
        ("cylinder", True, level[:, _LYING]),
        ("cylinder", False, np.r_[own, _any_turns()]),
        ("sphere", True, level[:1]),
    ]
    parts = [_smallest(shape, flat, turns, points, pad, density) for shape, flat, turns in kinds]
    return sorted(parts, key=lambda part: part.volume)


def _smallest(
    shape: str, level: bool, turns: np.ndarray, points: np.ndarray, pad: float, density: float
) -> Part:
    local = turns @ points.T
    low, high = local.min(axis=2), local.max(axis=2)
    middle, half = (low + high) / 2, (high - low) / 2
    if rounded := {"box": 0, "cylinder": 2, "sphere": 3}[shape]:
        squares = np.square(local[:, :rounded] - middle[:, :rounded, None]).sum(axis=1)
        half[:, :rounded] = np.sqrt(squares.max(axis=1, keepdims=True))
    best = (half + pad).prod(axis=1).argmin()
    return Part(shape, middle[best] @ turns[best], turns[best], half[best] + pad, density, level)


def with_volume(part: Part, volume: float) -> Part:
    return replace(part, half_size=part.half_size * np.cbrt(volume / part.volume))


def hollowed(part: Part, share: float) -> Part:
    """With an empty inside, and a wall that holds about this share of its volume."""
    wall = min(share / (1 / part.half_size).sum(), 0.6 * part.half_size.min())
    return replace(part, walls=(float(wall),), fill=0.0)


@cache
def _level_turns() -> np.ndarray:
    return np.array([axes_of((0, 0, angle)) for angle in range(0, 180, 5)])


@cache
def _any_turns() -> np.ndarray:
    return turned(np.eye(3), np.random.default_rng(0).normal(0, 1.2, (200, 3)))
