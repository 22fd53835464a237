"""Following muons from the top plane of a stack to the bottom one."""

import math

import numpy as np

from muonsight.geometry import packed
from muonsight.geometry.packed import AIR, Line, ray_of
from muonsight.physics.energy_loss import STOPPED
from muonsight.physics.kinematics import kinetic_energy, momentum_of
from muonsight.runtime.compiled import inline, kernel
from muonsight.simulation import streams
from muonsight.simulation.levels import NO_RECORD, Levels, may_trigger, pass_level
from muonsight.simulation.primaries import Primaries, draw
from muonsight.simulation.readout import Readout, Rows, forget, read_out
from muonsight.simulation.sky import draw_electron
from muonsight.simulation.steps import Debt, Scratch, cross, no_debt, settle, step_limit
from muonsight.simulation.world import AIR_MEDIUM, STRAY, World, list_solids

_FLATTEST_COS = 0.02  # a muon turned flatter than this is lost


@inline
def _pay(line: Line, secant: float, debt: Debt, scratch: Scratch) -> Line:
    """Deflect and displace the muon by its debt, and slide it back to the same height."""
    x, y, z, slope_x, slope_y = line
    angle_u, offset_u, angle_v, offset_v = settle(debt, scratch)

    # Unit vectors across the muon, with components in x, y and depth. u has none in y.
    cos = 1 / secant
    ux = 1 / math.sqrt(1 + slope_x * slope_x)
    ud = -slope_x * ux
    vx, vy, vd = ud * slope_y * cos, cos / ux, -ux * slope_y * cos
    per_depth = 1 / max(cos + angle_u * ud + angle_v * vd, _FLATTEST_COS**2)
    slope_x = (slope_x * cos + angle_u * ux + angle_v * vx) * per_depth
    slope_y = (slope_y * cos + angle_v * vy) * per_depth
    sunk = offset_u * ud + offset_v * vd
    x += offset_u * ux + offset_v * vx - slope_x * sunk
    y += offset_v * vy - slope_y * sunk
    return x, y, z, slope_x, slope_y


@inline
def _secant(line: Line) -> float:
    return math.sqrt(1 + line[3] ** 2 + line[4] ** 2)


@inline
def _strays(line: Line, listed: Line, lowest: float) -> bool:
    """Whether the muon leaves the margin around the line for which solids were listed."""
    fallen, to_fall = listed[2] - line[2], line[2] - lowest
    dx, dy = line[0] - listed[0] - listed[3] * fallen, line[1] - listed[1] - listed[4] * fallen
    end_x, end_y = dx + (line[3] - listed[3]) * to_fall, dy + (line[4] - listed[4]) * to_fall
    return max(abs(dx), abs(dy), abs(end_x), abs(end_y)) > STRAY


@inline
def _follow(
    world: World,
    levels: Levels,
    readout: Readout,
    line: Line,
    kinetic: float,
    electron: bool,
    scratch: Scratch,
    seen: np.ndarray,
) -> float:
    """Carry one muon down, writing its true x and y into `seen`. Gives its energy, or 0 if lost."""
    debt, free, secant = no_debt(), streams.exponential(scratch.stream), _secant(line)
    listed, (near_count, drift) = line, list_solids(world, ray_of(line), scratch.near)
    for level in range(len(levels.heights)):
        height = levels.heights[level]
        while line[2] > height:
            owner, depth = AIR, line[2] - height
            if height < levels.highest and line[2] > levels.lowest:
                if _strays(line, listed, levels.lowest):
                    listed, (near_count, drift) = (
                        line,
                        list_solids(world, ray_of(line), scratch.near),
                    )
                owner, ahead = packed.locate(
                    world.solids, world.forms, scratch.near, near_count, ray_of(line)
                )
                depth = min(depth, ahead)
            medium = AIR_MEDIUM if owner == AIR else world.solid_media[owner]
            if levels.in_plane[level] and world.plane_medium != AIR_MEDIUM:
                medium = world.plane_medium
            dense = not world.is_gas[medium]
            if dense:
                limit = step_limit(world.media, medium, kinetic, electron, depth * secant, drift)
                depth = depth if limit == depth * secant else limit / secant
            kinetic, debt, free = cross(
                world.media, medium, depth * secant, kinetic, electron, debt, free, scratch
            )
            x, y, z, slope_x, slope_y = line
            z = height if z - depth < height + packed.GRAZE else z - depth
            line = (x + slope_x * depth, y + slope_y * depth, z, slope_x, slope_y)
            if dense or (z == height and levels.records[level] != NO_RECORD):
                line, debt = _pay(line, secant, debt, scratch), no_debt()
            if dense or electron:  # gas hardly turns a muon, and the next step need not wait
                secant = _secant(line)
            if kinetic < STOPPED or secant > 1 / _FLATTEST_COS:
                return 0.0
        if not pass_level(levels, readout, level, line, seen):
            return 0.0
    return kinetic


@kernel
def transport(
    source: Primaries,
    world: World,
    levels: Levels,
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
        line, momentum = draw(source, scratch.stream)
        if momentum == 0:
            continue
        energy = draw_electron(source.sky, scratch.stream)
        if not readout.needs_exit:
            forget(seen)
        kinetic = energy or kinetic_energy(momentum)
        left = _follow(world, levels, readout, line, kinetic, energy > 0, scratch, seen)
        if may_trigger(levels, readout, left > 0, seen):
            momenta = (energy, left) if energy else (momentum, momentum_of(left))
            out.draws[rows] = number
            rows += read_out(readout, seen, levels.sides, momenta, scratch, out, rows)
    return rows
