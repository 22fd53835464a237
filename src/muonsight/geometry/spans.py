"""The stretch of a line that meets a condition, as the depths at which it begins and ends.

On a miss the first is the larger. Nothing here branches or widens a float, so loops vectorise.
"""

import math
from typing import Any, TypeAlias

from numpy import float32 as f32

from muonsight.runtime.compiled import inline

Vector: TypeAlias = tuple[Any, Any, Any]
Span: TypeAlias = tuple[Any, Any]
FAR = f32(1e30)
GRAZE = 1e-6  # mm: a boundary this near counts as crossed
_TINY = f32(1e-20)  # stands for a rate of 0


@inline
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def per_unit(rate: Any) -> Any:
    return f32(1) / (rate if abs(rate) > _TINY else _TINY)


@inline
def moved(start: Vector, rate: Vector, depth: Any) -> Vector:
    return start[0] + depth * rate[0], start[1] + depth * rate[1], start[2] + depth * rate[2]


@inline
def between(start: Any, rate: Any, half: Any) -> Span:
    """Where −half ≤ start + rate × depth < half."""
    per_mm = per_unit(rate)
    low, high = (-half - start) * per_mm, (half - start) * per_mm
    return min(low, high), max(low, high)


@inline
def within(start: Vector, rate: Vector, radius: Any) -> Span:
    """Where |start + rate × depth| < radius."""
    per_mm2 = f32(1) / (dot(rate, rate) + _TINY)
    middle = -dot(start, rate) * per_mm2
    # From the nearest point, since the usual discriminant loses a small, far solid to rounding.
    near = moved(start, rate, middle)
    inside = radius * radius - dot(near, near)
    reach = math.sqrt(abs(inside) * per_mm2) if inside > 0 else -FAR
    return middle - reach, middle + reach


@inline
def shared(a: Span, b: Span) -> Span:
    return max(a[0], b[0]), min(a[1], b[1])


@inline
def face_of(span: Span) -> tuple[bool, float]:
    """Whether a ray starts within a span, and how far it is to the end that comes next."""
    enter, leave = span
    if not leave > max(enter, GRAZE):
        return False, math.inf
    return (True, leave) if enter <= GRAZE else (False, enter)
