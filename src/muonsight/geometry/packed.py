"""Where a straight line meets the solids.

A ray is a point and a direction, and distances along it are in units of that direction. A line is a
falling ray: a point and two slopes, its gain in x and y per mm of *depth* below that point.
Solids are packed, one a row, into an array that kernels can read, and their forms beside it.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from muonsight.geometry.forms.form import Form
from muonsight.geometry.forms.probe import next_face
from muonsight.geometry.shapes import FORM, SHAPES, span
from muonsight.geometry.spans import GRAZE, Span, Vector, face_of, per_unit, shared
from muonsight.runtime.compiled import inline, kernel

Line = tuple[float, float, float, float, float]  # x, y, z, slope in x, slope in y
Ray = tuple[Vector, Vector]

SHAPE, CENTER, HALF, AXES, LOW, HIGH = 0, 1, 4, 7, 16, 19  # where each field starts in a row
AIR = -1  # the owner of a point that lies in no solid
_DOWN = (0.0, 0.0, -1.0)


class Solid(Protocol):
    @property
    def shape(self) -> str: ...
    @property
    def form(self) -> Form | None: ...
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


class Forms(NamedTuple):
    tables: np.ndarray  # one after another, and each only once
    starts: np.ndarray  # of each solid's


def pack(solids: Sequence[Solid]) -> np.ndarray:
    rows = np.empty((len(solids), HIGH + 3))
    for row, solid in zip(rows, solids, strict=True):
        row[SHAPE] = FORM if solid.form else list(SHAPES).index(solid.shape)
        row[CENTER:HALF], row[HALF:AXES] = solid.center, solid.half_size
        row[AXES:LOW], row[LOW:] = solid.axes.flat, solid.bounds.flat
    return rows


def pack_forms(solids: Sequence[Solid]) -> Forms | None:
    """None if there are none. Kernels are then compiled without the code for them."""
    forms = [solid.form for solid in solids]
    tables = {form: form.table for form in forms if form}
    if not tables:
        return None
    starts = dict(zip(tables, np.cumsum([0, *map(len, tables.values())]), strict=False))
    return Forms(
        np.concatenate(list(tables.values())),
        np.array([starts[form] if form else 0 for form in forms], np.int64),
    )


@inline
def ray_of(line: Line) -> Ray:
    return (line[0], line[1], line[2]), (line[3], line[4], -1.0)


Real = float | np.float32


@inline
def along_axes(solid: np.ndarray, x: Real, y: Real, z: Real) -> Vector:
    return (
        solid[AXES] * x + solid[AXES + 1] * y + solid[AXES + 2] * z,
        solid[AXES + 3] * x + solid[AXES + 4] * y + solid[AXES + 5] * z,
        solid[AXES + 6] * x + solid[AXES + 7] * y + solid[AXES + 8] * z,
    )


@inline
def seen_from(solid: np.ndarray, ray: Ray) -> Ray:
    """The same ray in a solid's own frame."""
    (x, y, z), (dx, dy, dz) = ray
    start = along_axes(solid, x - solid[CENTER], y - solid[CENTER + 1], z - solid[CENTER + 2])
    return start, along_axes(solid, dx, dy, dz)


@inline
def ray_span(solid: np.ndarray, ray: Ray) -> Span:
    """Where a ray is inside a convex solid, or inside the box around a form."""
    start, rate = seen_from(solid, ray)
    return span(solid[SHAPE], start, rate, (solid[HALF], solid[HALF + 1], solid[HALF + 2]))


@inline
def chord(solid: np.ndarray, line: Line) -> Span:
    """The same for a line, as depths."""
    return ray_span(solid, ray_of(line))


@inline
def _slab(solids: np.ndarray, i: int, axis: int, start: float, per: float, margin: float) -> Span:
    low = (solids[i, LOW + axis] - margin - start) * per
    high = (solids[i, HIGH + axis] + margin - start) * per
    return min(low, high), max(low, high)


@inline
def shortlist(solids: np.ndarray, ray: Ray, margin: float, near: np.ndarray) -> int:
    """List in `near` the solids whose bounding box the ray passes within `margin`; count them."""
    (x, y, z), (dx, dy, dz) = ray
    per_x, per_y, per_z = per_unit(dx), per_unit(dy), per_unit(dz)
    # Two loops, so that the first vectorises if the solids are stored field by field.
    for i in range(len(solids)):
        across = shared(
            _slab(solids, i, 0, x, per_x, margin), _slab(solids, i, 1, y, per_y, margin)
        )
        enter, leave = shared(across, _slab(solids, i, 2, z, per_z, margin))
        near[i] = leave > max(enter, 0.0)
    count = np.uint64(0)
    for i in range(len(solids)):
        is_near, near[count] = np.uint64(near[i]), i
        count += is_near
    return np.int64(count)  # type: ignore[return-value]


@inline
def locate(
    solids: np.ndarray, forms: Forms | None, near: np.ndarray, count: int, ray: Ray
) -> tuple[int, float]:
    """The solid that owns the ray's point, and the distance at which that may next change."""
    ahead = math.inf
    for slot in range(count - 1, -1, -1):  # a later solid replaces an earlier one
        solid = near[slot]
        inside, distance = face_of(ray_span(solids[solid], ray))
        if forms is not None:  # noqa: SIM102  Numba drops the branch only if this stands alone
            if solids[solid, SHAPE] == FORM and (inside or distance < ahead):
                start, rate = seen_from(solids[solid], ray)
                inside, distance = next_face(forms.tables[forms.starts[solid] :], start, rate)
        ahead = min(ahead, distance)
        if inside:
            return solid, ahead
    return AIR, ahead


@kernel
def _find_owners(
    solids: np.ndarray, forms: Forms | None, points: np.ndarray, near: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(points)):
        ray = (points[i, 0], points[i, 1], points[i, 2]), _DOWN
        out[i] = locate(solids, forms, near, shortlist(solids, ray, GRAZE, near), ray)[0]


def owners(solids: Sequence[Solid], points: np.ndarray) -> np.ndarray:
    """For points of shape (..., 3), the index of the solid that owns each, or `AIR`."""
    flat = np.ascontiguousarray(points, dtype=np.float64).reshape(-1, 3)
    out = np.empty(len(flat), np.int64)
    _find_owners(pack(solids), pack_forms(solids), flat, np.empty(len(solids), np.int64), out)
    return out.reshape(np.shape(points)[:-1])


@kernel
def _sum_columns(
    solids: np.ndarray,
    forms: Forms | None,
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
            count = shortlist(solids, ((x, y, corner[2] + voxel * level), _DOWN), GRAZE, near)
            while level > 0 and count:
                owner, depth = locate(
                    solids, forms, near, count, ((x, y, corner[2] + voxel * level), _DOWN)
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
            pack(solids),
            pack_forms(solids),
            values.astype(float),
            volume.bounds[0],
            volume.voxel,
            samples,
            near,
            out,
        )
    return out
