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
def _reach(u: f32, rate: f32) -> tuple[f32, f32]:
    """How far down and up a point may move, in cells, before it leaves its column or row."""
    behind, ahead = u - np.floor(u), np.floor(u) + f32(1) - u
    per_cell = f32(1) / max(abs(rate), f32(1e-9))
    return (behind if rate > 0 else ahead) * per_cell, (ahead if rate > 0 else behind) * per_cell


@inline
def _length_in_voxel(curves: Block, i: int, lattice: Lattice, z: f32) -> f32:
    """MuTEA's eq. 12, ∫√(1 + x′² + y′²) dz, with the slopes taken at the vertex."""
    half = f32(0.5) / lattice.per_mm
    upper, lower = position(curves, i, z + half), position(curves, i, z - half)
    rate_x, rate_y = (upper[0] - lower[0]) * lattice.per_mm, (upper[1] - lower[1]) * lattice.per_mm
    u, v = in_cells(lattice, *position(curves, i, z))
    down_x, up_x = _reach(u, rate_x)
    down_y, up_y = _reach(v, rate_y)
    down_z, up_z = _reach((z - lattice.faces[0]) * lattice.per_mm, f32(1))
    rise = max(min(down_x, down_y, down_z) + min(up_x, up_y, up_z), f32(_SHORTEST_LENGTH))
    return rise / lattice.per_mm * f32(math.sqrt(f32(1) + rate_x * rate_x + rate_y * rate_y))


@kernel
def _mutea(blocks: np.ndarray, lattice: Lattice, vertices: np.ndarray) -> None:
    bottom, top = lattice.faces[1], lattice.faces[-2]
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
                _try_height(curves, i, best - stride, out)
                _try_height(curves, i, best + stride, out)
        for i in range(LANES):
            # A minimum at an end of the path means that the muon scattered outside the volume.
            within = abs(out.z[i] * f32(2) - top - bottom) < top - bottom - stride
            z = out.z[i] if within else lattice.faces[0]
            x, y = position(curves, i, z)
            _record(curves, i, lattice, x, y, z, out)
            out.length[i] = _length_in_voxel(curves, i, lattice, z)


def mutea_vertices(blocks: np.ndarray, lattice: Lattice) -> np.ndarray:
    """The point on each most probable path whose distances to the two tracks sum least."""
    vertices = np.empty(len(blocks), VERTICES)
    _mutea(blocks, lattice, vertices)
    return vertices


def vertex_columns(vertices: np.ndarray, muons: int) -> dict[str, np.ndarray]:
    """Each field of `VERTICES` as a plain array, without the spare lanes."""
    return {name: vertices[name].ravel()[:muons] for name in VERTICES.names or ()}
