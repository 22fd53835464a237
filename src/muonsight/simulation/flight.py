"""Following muons in any direction, among planes at any place.

Matter that lies before a muon's first hit slows it, but does not turn it. Such matter turns about
as many muons into the rig as out of it, and only those that are aimed at the rig are drawn.
"""

import math

import numpy as np

from muonsight.geometry import packed
from muonsight.geometry.packed import AIR, GRAZE, Ray
from muonsight.geometry.spans import dot, moved
from muonsight.physics.energy_loss import STOPPED
from muonsight.physics.kinematics import kinetic_energy, momentum_of
from muonsight.runtime.compiled import inline, kernel
from muonsight.simulation import streams
from muonsight.simulation.arrivals import Arrivals, draw
from muonsight.simulation.faces import Faces, aim, next_face, note_hit, side_of
from muonsight.simulation.readout import UNMET, Readout, Rows, forget, read_out
from muonsight.simulation.sky import draw_electron
from muonsight.simulation.steps import Debt, Scratch, cross, no_debt, settle, step_limit
from muonsight.simulation.world import AIR_MEDIUM, STRAY, World, list_solids


@inline
def _pay(ray: Ray, debt: Debt, scratch: Scratch) -> Ray:
    """Deflect and displace the muon by its debt."""
    angle_u, offset_u, angle_v, offset_v = settle(debt, scratch)
    point, (x, y, z) = ray
    # Two unit vectors across any direction (Duff et al. 2017).
    sign = math.copysign(1.0, z)
    a = -1 / (sign + z)
    u, v = (1 + sign * x * x * a, sign * x * y * a, -sign * x), (x * y * a, sign + y * y * a, -y)
    turned = moved(moved(ray[1], u, angle_u), v, angle_v)
    heading = moved((0.0, 0.0, 0.0), turned, 1 / math.sqrt(dot(turned, turned)))
    return moved(moved(point, u, offset_u), v, offset_v), heading


@inline
def _strays(ray: Ray, listed: Ray, faces: Faces) -> bool:
    """Whether the muon may leave the margin around the ray for which solids were listed."""
    gone = moved(ray[0], listed[0], -1.0)
    aside, turn = moved(gone, listed[1], -dot(gone, listed[1])), moved(ray[1], listed[1], -1.0)
    to_go = faces.radius - dot(moved(ray[0], faces.middle, -1.0), ray[1])
    return math.sqrt(dot(aside, aside)) + math.sqrt(dot(turn, turn)) * to_go > STRAY


@inline
def _follow(
    world: World,
    faces: Faces,
    ray: Ray,
    kinetic: float,
    electron: bool,
    scratch: Scratch,
    seen: np.ndarray,
) -> tuple[float, float]:
    """Carry one muon until nothing lies ahead. Gives its energy at its first and its last hit."""
    debt, free, heading = no_debt(), streams.exponential(scratch.stream), ray[1]
    listed, (near_count, drift) = ray, list_solids(world, ray, scratch.near)
    first = last = 0.0
    while kinetic >= STOPPED:
        if _strays(ray, listed, faces):
            listed, (near_count, drift) = ray, list_solids(world, ray, scratch.near)
        owner, length = packed.locate(world.solids, world.forms, scratch.near, near_count, ray)
        face, way = next_face(faces, ray, scratch.sides, STRAY)
        length = min(length, way)
        if length == math.inf:
            break
        medium = AIR_MEDIUM if owner == AIR else world.solid_media[owner]
        dense = not world.is_gas[medium]
        if length > GRAZE and (first > 0 or owner != AIR):  # the spectrum allows for open air
            if dense:
                length = step_limit(world.media, medium, kinetic, electron, length, drift)
            kinetic, debt, free = cross(
                world.media, medium, length, kinetic, electron, debt, free, scratch
            )
        ray, arrives = (moved(ray[0], ray[1], length), ray[1]), length > way - GRAZE
        if dense or arrives:
            if first > 0:
                ray = _pay(ray, debt, scratch)
            debt = no_debt()
        if arrives and kinetic >= STOPPED:
            slide, outside = aim(faces, face, ray)
            if outside <= 0:
                note_hit(faces, face, ray, seen)
                ray = moved(ray[0], ray[1], slide), ray[1]
                if face < faces.planes:
                    first, last = max(first, kinetic), kinetic
            scratch.sides[face] = side_of(faces, ray[0], heading)
    return first, last


@kernel
def fly(
    source: Arrivals,
    world: World,
    faces: Faces,
    readout: Readout,
    key: np.uint64,
    first: int,
    scratch: Scratch,
    seen: np.ndarray,
    out: Rows,
) -> int:
    """Make as many draws as `out` has room for, numbered from `first`. Count those recorded."""
    rows = 0
    for number in range(first, first + len(out.draws)):
        streams.start(scratch.stream, key, number)
        ray, momentum = draw(source, faces, readout, scratch.stream)
        if momentum == 0:
            continue
        energy = draw_electron(source.sky, scratch.stream)
        forget(seen)
        for face in range(len(faces.rows)):
            scratch.sides[face] = UNMET
        kinetic = energy or kinetic_energy(momentum)
        entering, leaving = _follow(world, faces, ray, kinetic, energy > 0, scratch, seen)
        momenta = (entering, leaving) if energy else (momentum_of(entering), momentum_of(leaving))
        out.draws[rows] = number
        rows += read_out(readout, seen, scratch.sides, momenta, scratch, out, rows)
    return rows
