"""Walking a ray through a block of equal cells, whose middle is the origin."""

import math

from muonsight.geometry import box
from muonsight.geometry.spans import GRAZE, Vector, face_of, moved, per_unit
from muonsight.runtime.compiled import inline

Cell = tuple[int, int, int]


@inline
def _index(place: float, count: float, size: float) -> int:
    return int(min(max(place / size + count / 2, 0.0), count - 1))


@inline
def first_cell(counts: Vector, sizes: Vector, start: Vector, rate: Vector) -> tuple[Cell, float]:
    """The cell where a ray starts or comes in, and how far on that is: infinite for a miss."""
    half = counts[0] * sizes[0] / 2, counts[1] * sizes[1] / 2, counts[2] * sizes[2] / 2
    inside, distance = face_of(box.span(start, rate, half))
    if distance == math.inf:
        return (0, 0, 0), distance
    distance = 0.0 if inside else distance
    x, y, z = moved(start, rate, distance + GRAZE)
    i, j = _index(x, counts[0], sizes[0]), _index(y, counts[1], sizes[1])
    return (i, j, _index(z, counts[2], sizes[2])), distance


@inline
def _wall(index: int, count: float, size: float, start: float, rate: float) -> tuple[float, int]:
    per = per_unit(rate)
    return ((index + (per > 0) - count / 2) * size - start) * per, 1 if per > 0 else -1


@inline
def next_cell(
    cell: Cell, counts: Vector, sizes: Vector, start: Vector, rate: Vector
) -> tuple[Cell, float]:
    """The one after, and how far from the ray's start it begins."""
    i, j, k = cell
    to_x, step_x = _wall(i, counts[0], sizes[0], start[0], rate[0])
    to_y, step_y = _wall(j, counts[1], sizes[1], start[1], rate[1])
    to_z, step_z = _wall(k, counts[2], sizes[2], start[2], rate[2])
    if to_x <= min(to_y, to_z):
        return (i + step_x, j, k), to_x
    return ((i, j + step_y, k), to_y) if to_y <= to_z else ((i, j, k + step_z), to_z)


@inline
def is_among(cell: Cell, counts: Vector) -> bool:
    return 0 <= cell[0] < counts[0] and 0 <= cell[1] < counts[1] and 0 <= cell[2] < counts[2]
