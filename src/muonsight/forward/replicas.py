"""The recorded incoming tracks, scattered afresh as the likelihood says that they should be."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from muonsight.forward.acceptance import margins_of
from muonsight.forward.expectation import (
    ELECTRON_NODES,
    ELECTRON_OCTAVES,
    EXPECTATION,
    Rig,
    electron_node,
    expect,
    noise_of,
)
from muonsight.forward.mixture import STRAY_ANGLE, STRAY_OFFSET
from muonsight.physics.electrons import ENERGIES
from muonsight.physics.moments import Matrix, carried, plus
from muonsight.physics.scale_mixture import NODES, WEIGHTS
from muonsight.runtime.compiled import inline, kernel
from muonsight.runtime.fastmath import exp2
from muonsight.simulation import streams
from muonsight.tracking.curves import LANES, Block
from muonsight.tracking.deflection import on_the_level

_TRIES = 12  # for a muon to stay within the last plane. If it never does, it goes straight


class _Dice(NamedTuple):
    key: np.uint64
    stream: np.ndarray
    normals: np.ndarray


@inline
def _covariance(muons: Block, rig: Rig, work: Block, i: int, dice: _Dice) -> Matrix:
    """That of a node, drawn by its weight."""
    soft = f32(0)
    for node in range(ELECTRON_NODES if rig.electrons else 0):
        soft += electron_node(work, node, ENERGIES[node], rig.fading, i)[0]
    lot = streams.uniform(dice.stream) * (1 + soft + rig.strays)
    matter, noise = (work.m0[i], work.m1[i], work.m2[i]), noise_of(muons, rig, i)
    for node in range(NODES):
        if (lot := lot - WEIGHTS[node]) < 0:
            sunk = carried(matter, -work.sunk[i] * rig.mixture.deeper[node])
            return plus(noise, exp2(work.octaves[node, i]), sunk)
    for node in range(ELECTRON_NODES if rig.electrons else 0):
        if (lot := lot - electron_node(work, node, ENERGIES[node], rig.fading, i)[0]) < 0:
            return plus(noise, exp2(ELECTRON_OCTAVES[node]), matter)
    scale = f32(0.5 / streams.exponential(dice.stream))
    return scale * f32(STRAY_ANGLE**2), f32(0), scale * f32(STRAY_OFFSET**2)


@inline
def _scatter(muons: Block, rig: Rig, work: Block, i: int, dice: _Dice, out: Block) -> bool:
    angle2, shared, offset2 = _covariance(muons, rig, work, i, dice)
    width = math.sqrt(angle2)
    slope, own = shared / width, math.sqrt(max(offset2 - shared * shared / angle2, 0.0))
    u1, u2 = streams.normal_pair(dice.stream, dice.normals)
    v1, v2 = streams.normal_pair(dice.stream, dice.normals)
    angle_u, offset_u = width * u1, slope * u1 + own * u2
    angle_v, offset_v = width * v1, slope * v1 + own * v2
    out.seen_0[i] = angle_u * angle_u + angle_v * angle_v
    out.seen_1[i] = angle_u * offset_u + angle_v * offset_v
    out.seen_2[i] = offset_u * offset_u + offset_v * offset_v
    slope_x, slope_y, secant = muons.slope_x[i], muons.slope_y[i], work.secant[i]
    kink_x, kink_y = on_the_level(slope_x, slope_y, angle_u * secant, angle_v * secant)
    gap_x, gap_y = on_the_level(slope_x, slope_y, offset_u, offset_v)
    out.kink_x[i], out.kink_y[i], out.gap_x[i], out.gap_y[i] = kink_x, kink_y, gap_x, gap_y
    x, y = gap_x - kink_x * rig.last_plane[0], gap_y - kink_y * rig.last_plane[0]
    # A muon that was aimed outside came in through the planes' errors, or a spectrometer.
    (west, east, south, north), none = margins_of(muons, rig, i), f32(0)
    within_x = min(-west, none) <= x <= max(east, none)
    return bool(within_x and min(-south, none) <= y <= max(north, none))


@kernel
def _redraw(
    blocks: np.ndarray,
    rig: Rig,
    lag: f32,
    sums: np.ndarray,
    dice: _Dice,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    work = scratch[0]
    streams.start(dice.stream, dice.key, 0)
    for block in range(len(blocks)):
        muons, own = blocks[block], out[block]
        expect(muons, sums[block], rig, lag, work)
        for i in range(LANES):
            for _ in range(_TRIES):
                if _scatter(muons, rig, work, i, dice, own):
                    break
            else:
                own.kink_x[i] = own.kink_y[i] = own.gap_x[i] = own.gap_y[i] = 0
                own.seen_0[i], own.seen_1[i], own.seen_2[i] = noise_of(muons, rig, i)


def redrawn(
    blocks: np.ndarray, rig: Rig, lag: float, sums: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """A copy of the blocks with new deflections, given a record of `SUMS` for each."""
    key = random.integers(2**63, dtype=np.uint64)
    dice, out = _Dice(key, np.empty(1, np.uint64), streams.normal_quantiles()), blocks.copy()
    _redraw(blocks, rig, f32(lag), sums, dice, np.empty(1, EXPECTATION), out)
    return out
