"""A sphere. `half` is its radius, three times. See `box`."""

import numpy as np

from muonsight.geometry.spans import Span, Vector, within
from muonsight.runtime.compiled import inline


@inline
def span(start: Vector, rate: Vector, half: Vector) -> Span:
    return within(start, rate, half[0])


@inline
def normal(point: Vector, half: Vector) -> Vector:
    return point


def volume(half: np.ndarray) -> np.ndarray:
    return 4 / 3 * np.pi * half.prod(axis=-1)


def reach(half: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return half


def gauge(unit: np.ndarray) -> np.ndarray:
    return np.linalg.norm(unit, axis=-1)
