"""Asking any form where a ray, or a point, is inside it."""

from functools import lru_cache

import numpy as np

from muonsight.geometry.forms import repeat, single
from muonsight.geometry.forms.form import KIND, REPEAT, Form
from muonsight.geometry.spans import Vector
from muonsight.runtime.compiled import kernel

_POINTS, _MOST_TRIED = 1500, 2_000_000


@kernel
def next_face(table: np.ndarray, start: Vector, rate: Vector) -> tuple[bool, float]:
    if table[KIND] == REPEAT:
        return repeat.next_face(table, start, rate)
    return single.next_face(table, start, rate)


@kernel
def _cast(table: np.ndarray, points: np.ndarray, rates: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(points)):
        start = points[i, 0], points[i, 1], points[i, 2]
        out[0, i], out[1, i] = next_face(table, start, (rates[i, 0], rates[i, 1], rates[i, 2]))


def cast(form: Form, points: np.ndarray, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`next_face` for rays as (ray, 3)."""
    out, rates = np.empty((2, len(points))), np.broadcast_to(rates, points.shape)
    _cast(form.table, np.array(points, float, order="C"), np.array(rates, float, order="C"), out)
    return out[0] > 0, out[1]


def way_in(form: Form, points: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """How far each ray goes until it is first inside."""
    inside, distances = cast(form, points, rates)
    return np.where(inside, 0, distances)


def contains(form: Form, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """With a margin, faces first move out by that much, as seen along the form's own axes."""
    found = np.zeros(len(points), bool)
    near = (abs(points) <= form.half + max(margin, 0)).all(axis=1)
    rates = np.r_[np.eye(3), -np.eye(3)] if margin else np.eye(3)[2:]
    insides, distances = zip(*(cast(form, points[near], rate) for rate in rates), strict=True)
    by_a_face = np.min(distances, axis=0) < abs(margin)
    found[near] = insides[0] | by_a_face if margin > 0 else insides[0] & ~by_a_face
    return found


def even_points(count: int) -> np.ndarray:
    """From −1 to 1: Roberts's low-discrepancy sequence, in which no two share a coordinate."""
    return (np.arange(1, count + 1)[:, None] * 1.2207440846 ** -np.arange(1.0, 4) + 0.5) % 1 * 2 - 1


@lru_cache(64)
def points_within(form: Form) -> np.ndarray:
    """Spread evenly through its matter."""
    tried = min(_POINTS * 8 * form.half.prod() / form.volume, _MOST_TRIED)
    points = even_points(int(tried)) * form.half
    return points[contains(form, points)]


@lru_cache(64)
def long_chord(form: Form, direction: tuple[float, ...]) -> float:
    """The length of matter, along a direction, that only a tenth of its points lie on more of."""
    ways = [cast(form, points_within(form), sign * np.array(direction))[1] for sign in (1, -1)]
    return float(np.quantile(np.add(*ways), 0.9))


@lru_cache(64)
def points_on(form: Form) -> np.ndarray:
    """Where rays from within, in all directions, leave it."""
    points = points_within(form)
    rates = np.random.default_rng(0).normal(size=points.shape)
    return points + rates * cast(form, points, rates)[1][:, None]
