"""Where a falling straight line meets the solids.

A line is a point (x, y, z) and two slopes: its gain in x and y per mm of *depth* below that point.
Solids are packed, one a row, into an array that kernels can read.
"""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from muonsight.geometry.shapes import SHAPES, span
from muonsight.runtime.compiled import inline, kernel

Line = tuple[float, float, float, float, float]  # x, y, z, slope in x, slope in y

SHAPE, CENTER, HALF, AXES, LOW, HIGH = 0, 1, 4, 7, 16, 19  # where each field starts in a row
AIR = -1  # the owner of a point that lies in no solid
GRAZE = 1e-6  # mm: a boundary this near counts as crossed


class Solid(Protocol):
    @property
    def shape(self) -> str: ...
    @property
    def center(self) -> Any: ...
    @property
    def half_size(self) -> np.ndarray: ...
    @property
    def axes(self) -> np.ndarray: ...
    @property
    def bounds(self) -> np.ndarray: ...


class Volume(Protocol):
    @property
    def shape(self) -> tuple[int, int, int]: ...
    @property
    def bounds(self) -> np.ndarray: ...
    @property
    def voxel(self) -> float: ...


def pack(solids: Sequence[Solid]) -> np.ndarray:
    codes = {name: code for code, name in enumerate(SHAPES)}
    rows = [(codes[s.shape], *s.center, *s.half_size, *s.axes.flat, *s.bounds.flat) for s in solids]
    return np.array(rows, dtype=np.float64).reshape(len(solids), HIGH + 3)


@inline
def _along_axis(solid: np.ndarray, axis: int, line: Line) -> tuple[float, float]:
    """The line's start and rate along one of the solid's own axes."""
    x, y, z, slope_x, slope_y = line
    row = AXES + 3 * axis
    ax, ay, az = solid[row], solid[row + 1], solid[row + 2]
    start = ax * (x - solid[CENTER]) + ay * (y - solid[CENTER + 1]) + az * (z - solid[CENTER + 2])
    return start, ax * slope_x + ay * slope_y - az


@inline
def chord(solid: np.ndarray, line: Line) -> tuple[float, float]:
    """The depths at which the line enters and leaves a solid. On a miss the first is the larger."""
    u, du = _along_axis(solid, 0, line)
    v, dv = _along_axis(solid, 1, line)
    w, dw = _along_axis(solid, 2, line)
    half = solid[HALF], solid[HALF + 1], solid[HALF + 2]
    return span(solid[SHAPE], (u, v, w), (du, dv, dw), half)


@inline
def shortlist(solids: np.ndarray, line: Line, margin: float, near: np.ndarray) -> int:
    """List in `near` the solids whose bounding box the line passes within `margin`; count them."""
    x, y, z, slope_x, slope_y = line
    # Two loops, so that the first vectorises if the solids are stored field by field.
    for i in range(len(solids)):
        upper, lower = z - solids[i, HIGH + 2], z - solids[i, LOW + 2]
        x1, x2 = x + slope_x * upper, x + slope_x * lower
        y1, y2 = y + slope_y * upper, y + slope_y * lower
        near[i] = (
            (lower > 0)
            & (min(x1, x2) < solids[i, HIGH] + margin)
            & (max(x1, x2) > solids[i, LOW] - margin)
            & (min(y1, y2) < solids[i, HIGH + 1] + margin)
            & (max(y1, y2) > solids[i, LOW + 1] - margin)
        )
    count = np.uint64(0)
    for i in range(len(solids)):
        is_near, near[count] = np.uint64(near[i]), i
        count += is_near
    return np.int64(count)  # type: ignore[return-value]


@inline
def locate(solids: np.ndarray, near: np.ndarray, count: int, line: Line) -> tuple[int, float]:
    """The solid that owns the line's point, and the depth at which that may next change."""
    ahead = math.inf
    for slot in range(count - 1, -1, -1):  # a later solid replaces an earlier one
        enter, leave = chord(solids[near[slot]], line)
        if leave > max(enter, GRAZE):
            if enter <= GRAZE:
                return near[slot], min(ahead, leave)
            ahead = min(ahead, enter)
    return AIR, ahead


@kernel
def _find_owners(solids: np.ndarray, points: np.ndarray, near: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(points)):
        line = (points[i, 0], points[i, 1], points[i, 2], 0.0, 0.0)
        out[i] = locate(solids, near, shortlist(solids, line, GRAZE, near), line)[0]


def owners(solids: Sequence[Solid], points: np.ndarray) -> np.ndarray:
    """For points of shape (..., 3), the index of the solid that owns each, or `AIR`."""
    flat = np.ascontiguousarray(points, dtype=np.float64).reshape(-1, 3)
    out = np.empty(len(flat), np.int64)
    _find_owners(pack(solids), flat, np.empty(len(solids), np.int64), out)
    return out.reshape(np.shape(points)[:-1])


@kernel
def _sum_columns(
    solids: np.ndarray,
    values: np.ndarray,
    corner: np.ndarray,
    voxel: float,
    samples: int,
    near: np.ndarray,
    out: np.ndarray,
) -> None:
    layers = out.shape[2]
    for u in range(out.shape[0] * samples):
        for v in range(out.shape[1] * samples):
            x, y = corner[0] + voxel * (u + 0.5) / samples, corner[1] + voxel * (v + 0.5) / samples
            column, level = out[u // samples, v // samples], float(layers)
            count = shortlist(solids, (x, y, corner[2] + voxel * level, 0.0, 0.0), 0.0, near)
            while level > 0 and count:
                owner, depth = locate(
                    solids, near, count, (x, y, corner[2] + voxel * level, 0.0, 0.0)
                )
                below = max(level - depth / voxel, 0.0)
                if owner != AIR:
                    for layer in range(int(below), math.ceil(level)):
                        share = min(level, layer + 1) - max(below, layer)
                        column[layer] += values[owner] * share / samples**2
                level = below


def voxel_means(
    solids: Sequence[Solid], values: np.ndarray, volume: Volume, samples: int
) -> np.ndarray:
    """The mean over each voxel of a value that each solid has, and air lacks.

    It is exact in z, so a thin plate counts in full, and uses samples × samples points in x and y.
    """
    out, near = np.zeros(volume.shape), np.empty(len(solids), np.int64)
    if solids:
        _sum_columns(
            pack(solids), values.astype(float), volume.bounds[0], volume.voxel, samples, near, out
        )
    return out
