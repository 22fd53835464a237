"""The one point to which PoCA or MuTEA assigns a muon's scattering."""

import math

import numpy as np
from numpy import float32 as f32

from muonsight.forward.lattice import Lattice, cell_number, in_cells, layer_number
from muonsight.runtime.compiled import inline, kernel
from muonsight.tracking.curves import (
    LANES,
    THINNEST,
    Block,
    block_type,
    closest_approach,
    departure,
    gap_at,
    position,
    scattering_angle,
)

# `length` is the path within the vertex's voxel, and `voxel` indexes the flattened lattice.
VERTICES = np.dtype(
    block_type(["x", "y", "z", "angle", "length"]).descr + block_type(["voxel"], np.uint32).descr
)
_SCAN_POINTS, _HALVINGS = 9, 7
_CHORDS = 2  # on each side of a vertex, that stand for the path within its layer
_INSET = 1e-3  # voxels: more than rounding can move a height
_SHORTEST_LENGTH = 0.1  # voxels: θ²/h has no finite variance if a clipped corner counts in full


@inline
def _record(curves: Block, i: int, lattice: Lattice, x: f32, y: f32, z: f32, out: Block) -> None:
    out.x[i], out.y[i], out.z[i], out.angle[i] = x, y, z, scattering_angle(curves, i)
    cell = cell_number(lattice, *in_cells(lattice, x, y))
    out.voxel[i] = layer_number(lattice, z) * np.uint32(lattice.columns * lattice.rows) + cell


@inline
def _bend_at_closest_approach(curves: Block, i: int, height: f32) -> None:
    """Turn a path into PoCA's two segments."""
    curves.middle[i], curves.width[i] = height if abs(height) < f32(1e8) else f32(0), f32(THINNEST)


@kernel
def _poca(blocks: np.ndarray, lattice: Lattice, vertices: np.ndarray) -> None:
    for block in range(len(blocks)):
        curves, out = blocks[block], vertices[block]
        for i in range(LANES):
            x, y, z = closest_approach(curves, i)
            _record(curves, i, lattice, x, y, z, out)
            out.length[i] = f32(1) / lattice.per_mm
            _bend_at_closest_approach(curves, i, z)


def poca_vertices(blocks: np.ndarray, lattice: Lattice) -> np.ndarray:
    """The points of closest approach. The paths in `blocks` become two segments that meet there."""
    vertices = np.empty(len(blocks), VERTICES)
    _poca(blocks, lattice, vertices)
    return vertices


@inline
def _distance(dx: f32, dy: f32, slope_x: f32, slope_y: f32) -> f32:
    """From a track, of a point that lies (dx, dy) beside it at the same height."""
    twist = dx * slope_y - dy * slope_x
    secant2 = f32(1) + slope_x * slope_x + slope_y * slope_y
    return f32(math.sqrt((dx * dx + dy * dy + twist * twist) / secant2))


@inline
def _try_height(curves: Block, i: int, height: f32, out: Block) -> None:
    """Keep a height if the path there is the nearest yet to both tracks (MuTEA's eq. 10)."""
    dx, dy = departure(curves, i, height)
    gap_x, gap_y = gap_at(curves, i, height)
    sx, sy = curves.slope_x[i], curves.slope_y[i]
    to_outgoing = _distance(dx - gap_x, dy - gap_y, sx + curves.kink_x[i], sy + curves.kink_y[i])
    total = _distance(dx, dy, sx, sy) + to_outgoing
    better = total < out.length[i]  # which holds the best distance during the search
    out.z[i], out.length[i] = height if better else out.z[i], min(total, out.length[i])


@inline
def _shares_within(start: f32, end: f32) -> tuple[f32, f32]:
    """Between which shares of its way a coordinate lies from 0 to 1."""
    per_way = f32(1) / (end - start if end != start else f32(1e-9))
    at_low, at_high = -start * per_way, (f32(1) - start) * per_way
    return min(at_low, at_high), max(at_low, at_high)


@inline
def _length_in_column(curves: Block, i: int, lattice: Lattice, z: f32, face: f32) -> f32:
    """MuTEA's eq. 12, ∫√(1 + x′² + y′²) dz, from a vertex to a face, within the vertex's column."""
    u0, v0 = in_cells(lattice, *position(curves, i, z))
    column, row = np.floor(u0), np.floor(v0)
    step, length = (face - z) / f32(_CHORDS), f32(0)
    for chord in range(_CHORDS):
        u1, v1 = in_cells(lattice, *position(curves, i, z + step * f32(chord + 1)))
        enters_x, leaves_x = _shares_within(u0 - column, u1 - column)
        enters_y, leaves_y = _shares_within(v0 - row, v1 - row)
        inside = min(leaves_x, leaves_y, f32(1)) - max(enters_x, enters_y, f32(0))
        du, dv, dw = u1 - u0, v1 - v0, step * lattice.per_mm
        length += max(inside, f32(0)) * f32(math.sqrt(du * du + dv * dv + dw * dw))
        u0, v0 = u1, v1
    return length / lattice.per_mm


@kernel
def _mutea(blocks: np.ndarray, lattice: Lattice, vertices: np.ndarray) -> None:
    voxel = f32(1) / lattice.per_mm
    # The path's ends count, and belong to the layers inside them.
    bottom, top = lattice.faces[1] + voxel * f32(_INSET), lattice.faces[-2] - voxel * f32(_INSET)
    for block in range(len(blocks)):
        curves, out = blocks[block], vertices[block]
        out.length[:], out.z[:] = np.inf, bottom
        stride = (top - bottom) / f32(_SCAN_POINTS - 1)
        for point in range(_SCAN_POINTS):
            for i in range(LANES):
                _try_height(curves, i, bottom + stride * f32(point), out)
        for _ in range(_HALVINGS):
            stride *= f32(0.5)
            for i in range(LANES):
                best = out.z[i]
                _try_height(curves, i, max(best - stride, bottom), out)
                _try_height(curves, i, min(best + stride, top), out)
        for i in range(LANES):
            z = out.z[i]
            x, y = position(curves, i, z)
            _record(curves, i, lattice, x, y, z, out)
            floor = lattice.faces[0] + f32(layer_number(lattice, z)) * voxel
            below = _length_in_column(curves, i, lattice, z, floor)
            above = _length_in_column(curves, i, lattice, z, floor + voxel)
            out.length[i] = max(below + above, voxel * f32(_SHORTEST_LENGTH))


def mutea_vertices(blocks: np.ndarray, lattice: Lattice) -> np.ndarray:
    """The point on each most probable path whose distances to the two tracks sum least."""
    vertices = np.empty(len(blocks), VERTICES)
    _mutea(blocks, lattice, vertices)
    return vertices


def vertex_columns(vertices: np.ndarray, muons: int) -> dict[str, np.ndarray]:
    """Each field of `VERTICES` as a plain array, without the spare lanes."""
    return {name: vertices[name].ravel()[:muons] for name in VERTICES.names or ()}
