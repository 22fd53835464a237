"""A box about the origin of its own axes. `half` is half its size along each."""

import numpy as np
from numpy import float32 as f32

from muonsight.geometry.spans import Span, Vector, between, shared
from muonsight.runtime.compiled import inline


@inline
def span(start: Vector, rate: Vector, half: Vector) -> Span:
    """The depths between which start + rate × depth is inside."""
    across = shared(between(start[0], rate[0], half[0]), between(start[1], rate[1], half[1]))
    return shared(across, between(start[2], rate[2], half[2]))


@inline
def normal(point: Vector, half: Vector) -> Vector:
    """At right angles to the surface at a point on it. Its length and sign are arbitrary."""
    u, v, w = abs(point[0]) - half[0], abs(point[1]) - half[1], abs(point[2]) - half[2]
    on_w = w >= max(u, v)
    return f32((u >= v) & ~on_w), f32((u < v) & ~on_w), f32(on_w)


def volume(half: np.ndarray) -> np.ndarray:
    return 8 * half.prod(axis=-1)


def reach(half: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Half the size of its bounding box, when its own axes are the rows of `axes`."""
    return (half[..., None] * np.abs(axes)).sum(axis=-2)


def gauge(unit: np.ndarray) -> np.ndarray:
    """For points that are measured in `half`: under 1 inside, and growing in proportion."""
    return np.abs(unit).max(axis=-1)
