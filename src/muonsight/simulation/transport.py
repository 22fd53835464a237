"""Following muons from the top plane to the bottom one.

A muon flies straight while the scattering that it owes builds up. The debt is paid, angle and
offset together, after each step inside an object and wherever the muon's position is recorded.
Electrons go the same way, but also radiate. What they radiate is not followed.
"""

import math
from typing import NamedTuple

import numpy as np

from muonsight.geometry import packed
from muonsight.geometry.packed import AIR, Line
from muonsight.physics.energy_loss import STOPPED
from muonsight.physics.kinematics import beta_squared, kinetic_energy, momentum_of, p_beta
from muonsight.physics.moments import Matrix, carried, even_moments, plus
from muonsight.runtime.compiled import inline, kernel
from muonsight.simulation import streams
from muonsight.simulation.media import Media, energy_loss_rate, real_share, split_for_step
from muonsight.simulation.primaries import Primaries, draw, draw_electron
from muonsight.simulation.world import AIR_MEDIUM, FIRST_SLOPES, NO_RECORD, World, is_plane

_LARGEST_LOSS = 0.25  # share of the kinetic energy, in one step
_SHORTEST_STEP = 0.05  # mm
_SHORTLIST_MARGIN = 10.0  # mm that a muon may stray before the solids near it are listed again
_ELECTRON_STEP = 0.15  # radiation lengths
_PLATEAU = 1000.0  # MeV: an electron ionises as a muon of this energy does
_FLATTEST_COS = 0.02  # a muon turned flatter than this is lost


class Debt(NamedTuple):
    """Scattering not yet applied, along two axes at right angles to the muon."""

    matrix: Matrix  # the covariance of the soft scatters
    angle_u: float  # these four are the sums of the hard scatters
    angle_v: float
    offset_u: float
    offset_v: float


class Scratch(NamedTuple):
    stream: np.ndarray
    normals: np.ndarray
    near: np.ndarray


@inline
def _no_debt() -> Debt:
    return Debt((0.0, 0.0, 0.0), 0.0, 0.0, 0.0, 0.0)


@inline
def _stiffness(kinetic: float, electron: bool) -> float:
    return kinetic if electron else p_beta(kinetic)


@inline
def _ionisation(media: Media, medium: int, kinetic: float, electron: bool) -> float:
    return energy_loss_rate(media, medium, _PLATEAU if electron else kinetic)


@inline
def _unradiated(lengths: float, stream: np.ndarray) -> float:
    """Bethe and Heitler: minus its logarithm has a gamma law, drawn here for a small shape."""
    shape = lengths / math.log(2)
    draw = (1 + shape) * streams.exponential(stream) * streams.uniform(stream) ** (1 / shape)
    return math.exp(-draw)


@inline
def _step_limit(
    media: Media, medium: int, kinetic: float, electron: bool, length: float, drift: float
) -> float:
    """Shorten a step until the muon neither slows nor drifts sideways much within it."""
    length = min(length, _LARGEST_LOSS * kinetic / _ionisation(media, medium, kinetic, electron))
    if electron:
        length = min(length, _ELECTRON_STEP * media.radiation_length[medium])
    gain = split_for_step(media, medium, length)[1] / _stiffness(kinetic, electron) ** 2
    while gain * length**3 > 3 * drift**2 and length > _SHORTEST_STEP:
        length /= 2
    return length


@inline
def _cross(
    media: Media,
    medium: int,
    length: float,
    kinetic: float,
    electron: bool,
    debt: Debt,
    free: float,
    scratch: Scratch,
) -> tuple[float, Debt, float]:
    """Cross a length of one medium. `free` counts mean free paths to the next hard scatter."""
    stream = scratch.stream
    loss = length * _ionisation(media, medium, kinetic, electron)
    if loss > 0.05 * kinetic:
        loss = length * _ionisation(media, medium, kinetic - loss / 2, electron)
    if electron:
        loss += kinetic * (1 - _unradiated(length / media.radiation_length[medium], stream))
    slowed = max(kinetic - loss, 1.0)
    cut, soft_variance, candidates = split_for_step(media, medium, length)
    per_kick2 = 1 / (_stiffness(kinetic, electron) * _stiffness(slowed, electron))
    variance_rate = soft_variance * per_kick2

    angle_u, angle_v = debt.angle_u, debt.angle_v
    offset_u, offset_v = debt.offset_u + length * angle_u, debt.offset_v + length * angle_v
    free -= candidates * length
    while free < 0:
        kick2 = cut / streams.uniform(stream)
        # A slow muon's momentum transfers are larger than its kicks, which the nucleus feels.
        transfer2 = kick2 if electron else kick2 / beta_squared(kinetic)
        if streams.uniform(stream) < real_share(media, medium, transfer2):
            u, v = streams.normal_pair(stream, scratch.normals)
            scale = math.sqrt(kick2 * per_kick2 / (u * u + v * v + 1e-30))
            lever = -free / candidates
            angle_u, offset_u = angle_u + scale * u, offset_u + scale * u * lever
            angle_v, offset_v = angle_v + scale * v, offset_v + scale * v * lever
        free += streams.exponential(stream)

    matrix = plus(carried(debt.matrix, length), 1.0, even_moments(variance_rate, length, 0.0))
    owed = Debt(matrix, angle_u, angle_v, offset_u, offset_v)
    return slowed, owed, free


@inline
def _pay(line: Line, secant: float, debt: Debt, scratch: Scratch) -> Line:
    """Deflect and displace the muon by its debt, and slide it back to the same height."""
    x, y, z, slope_x, slope_y = line
    width = math.sqrt(debt.matrix[0])
    shared = debt.matrix[1] / (width + 1e-150)
    own = math.sqrt(max(debt.matrix[2] - shared * shared, 0.0))
    u1, u2 = streams.normal_pair(scratch.stream, scratch.normals)
    v1, v2 = streams.normal_pair(scratch.stream, scratch.normals)
    angle_u, offset_u = debt.angle_u + width * u1, debt.offset_u + shared * u1 + own * u2
    angle_v, offset_v = debt.angle_v + width * v1, debt.offset_v + shared * v1 + own * v2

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
def _list_solids(world: World, line: Line, scratch: Scratch) -> int:
    return packed.shortlist(world.fields.T, line, _SHORTLIST_MARGIN, scratch.near)


@inline
def _strays(line: Line, listed: Line, lowest: float) -> bool:
    """Whether the muon leaves the margin around the line for which solids were listed."""
    fallen, to_fall = listed[2] - line[2], line[2] - lowest
    dx, dy = line[0] - listed[0] - listed[3] * fallen, line[1] - listed[1] - listed[4] * fallen
    end_x, end_y = dx + (line[3] - listed[3]) * to_fall, dy + (line[4] - listed[4]) * to_fall
    return max(abs(dx), abs(dy), abs(end_x), abs(end_y)) > _SHORTLIST_MARGIN


@inline
def _follow(
    world: World, line: Line, kinetic: float, electron: bool, scratch: Scratch, seen: np.ndarray
) -> float:
    """Carry one muon down, writing its true x and y into `seen`. Gives its energy, or 0 if lost."""
    debt, free, secant = _no_debt(), streams.exponential(scratch.stream), _secant(line)
    listed, near_count = line, _list_solids(world, line, scratch)
    for level in range(len(world.heights)):
        height = world.heights[level]
        while line[2] > height:
            owner, depth = AIR, line[2] - height
            if height < world.highest and line[2] > world.lowest:
                if _strays(line, listed, world.lowest):
                    listed, near_count = line, _list_solids(world, line, scratch)
                owner, ahead = packed.locate(world.solids, scratch.near, near_count, line)
                depth = min(depth, ahead)
            medium = world.ambient[level]
            if medium == AIR_MEDIUM and owner != AIR:
                medium = world.solid_media[owner]
            dense = not world.is_gas[medium]
            if dense:
                limit = _step_limit(
                    world.media, medium, kinetic, electron, depth * secant, world.drift
                )
                depth = depth if limit == depth * secant else limit / secant
            kinetic, debt, free = _cross(
                world.media, medium, depth * secant, kinetic, electron, debt, free, scratch
            )
            x, y, z, slope_x, slope_y = line
            z = height if z - depth < height + packed.GRAZE else z - depth
            line = (x + slope_x * depth, y + slope_y * depth, z, slope_x, slope_y)
            if dense or (z == height and world.records[level] != NO_RECORD):
                line, debt = _pay(line, secant, debt, scratch), _no_debt()
                secant = _secant(line)
            if kinetic < STOPPED or secant > 1 / _FLATTEST_COS:
                return 0.0
        if not pass_level(world, level, line, seen):
            return 0.0
    return kinetic


@inline
def pass_level(world: World, level: int, line: Line, seen: np.ndarray) -> bool:
    """Note where a muon crosses a level that records. False if it misses a plane."""
    record = world.records[level]
    if record == NO_RECORD:
        return True
    x, y, _, slope_x, slope_y = line
    low, high = world.plane_bounds[0], world.plane_bounds[1]
    if is_plane(world, record):
        rise = world.tilts[record, 0] * (x - (low[0] + high[0]) / 2)
        rise += world.tilts[record, 1] * (y - (low[1] + high[1]) / 2)
        x, y = x - slope_x * rise, y - slope_y * rise
    seen[record, 0], seen[record, 1] = x, y
    if world.gives_directions and is_plane(world, record):
        seen[FIRST_SLOPES + record, 0], seen[FIRST_SLOPES + record, 1] = slope_x, slope_y
    return (low[0] <= x <= high[0] and low[1] <= y <= high[1]) or not is_plane(world, record)


@inline
def _blur(seen: np.ndarray, record: int, sigmas: np.ndarray, scratch: Scratch) -> None:
    if sigmas[0] + sigmas[1] > 0:
        noise_x, noise_y = streams.normal_pair(scratch.stream, scratch.normals)
        seen[record, 0] += sigmas[0] * noise_x
        seen[record, 1] += sigmas[1] * noise_y


@inline
def measure(world: World, seen: np.ndarray, scratch: Scratch) -> bool:
    """Blur and drop hits as the planes would. False if a side is left without a track."""
    above = below = 0
    for plane in range(len(world.efficiencies)):
        _blur(seen, plane, world.blurs, scratch)
        if world.gives_directions:
            _blur(seen, FIRST_SLOPES + plane, world.slope_sigmas, scratch)
        efficiency = world.efficiencies[plane]
        if efficiency < 1 and streams.uniform(scratch.stream) > efficiency:
            seen[plane, 0] = seen[plane, 1] = math.nan
        elif world.is_upper[plane]:
            above += 1
        else:
            below += 1
    return min(above, below) >= (1 if world.gives_directions else 2)


@inline
def read_momentum(world: World, momentum: float, scratch: Scratch) -> float:
    if not world.momentum_resolution:
        return momentum
    error = streams.normal_pair(scratch.stream, scratch.normals)[0]
    return momentum / abs(1 + world.momentum_resolution * error)


@kernel
def transport(
    source: Primaries,
    world: World,
    key: np.uint64,
    first: int,
    scratch: Scratch,
    seen: np.ndarray,
    positions: np.ndarray,
    momenta: np.ndarray,
    draws: np.ndarray,
) -> int:
    """Make `len(draws)` draws, numbered from `first`, and count the muons that were recorded.

    For each it fills `positions` (record, axis, muon), its momentum and the number of its draw.
    """
    rows = 0
    for number in range(first, first + len(draws)):
        streams.start(scratch.stream, key, number)
        line, momentum = draw(source, scratch.stream)
        if momentum == 0:
            continue
        energy = draw_electron(source, scratch.stream)
        left = _follow(world, line, energy or kinetic_energy(momentum), energy > 0, scratch, seen)
        if left and measure(world, seen, scratch):
            above, below = (energy, left) if energy else (momentum, momentum_of(left))
            momentum = read_momentum(world, below if world.measures_below else above, scratch)
            for record in range(len(seen)):
                positions[record, 0, rows] = seen[record, 0]
                positions[record, 1, rows] = seen[record, 1]
            momenta[rows], draws[rows] = momentum, number
            rows += 1
    return rows
