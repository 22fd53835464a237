"""A cylinder along its own z. `half` is its radius twice, and half its height. See `box`."""

import numpy as np
from numpy import float32 as f32

from muonsight.geometry.spans import Span, Vector, between, shared, within
from muonsight.runtime.compiled import inline


@inline
def span(start: Vector, rate: Vector, half: Vector) -> Span:
    barrel = within((start[0], start[1], f32(0)), (rate[0], rate[1], f32(0)), half[0])
    return shared(barrel, between(start[2], rate[2], half[2]))


@inline
def normal(point: Vector, half: Vector) -> Vector:
    radius = np.sqrt(point[0] * point[0] + point[1] * point[1])
    on_end = f32(abs(point[2]) - half[2] >= radius - half[0])
    return point[0] * (f32(1) - on_end), point[1] * (f32(1) - on_end), on_end


def volume(half: np.ndarray) -> np.ndarray:
    return 2 * np.pi * half.prod(axis=-1)


def reach(half: np.ndarray, axes: np.ndarray) -> np.ndarray:
    across = np.hypot(axes[..., 0, :], axes[..., 1, :])
    return half[..., :1] * across + half[..., 2:] * np.abs(axes[..., 2, :])


def gauge(unit: np.ndarray) -> np.ndarray:
    return np.maximum(np.hypot(unit[..., 0], unit[..., 1]), np.abs(unit[..., 2]))
