"""MuTEA's path through uniform matter, for many muons side by side.

Between two heights the most probable path is the cubic that joins the two tracks smoothly; outside
them it is the tracks themselves. With no distance between the heights it is PoCA's two segments.

Muons are stored in blocks, a record of short arrays each. The fields' places are then known when a
kernel is compiled, and its loops over a block's muons vectorise.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy import float32 as f32

from muonsight.runtime.compiled import inline, kernel
from muonsight.tracking.tracks import IN, OUT, SLOPE, Tracks

LANES = 256
Block: TypeAlias = Any  # one record of an array made by `to_blocks`
NOWHERE = 1e8  # mm: the x of the lanes that fill up a last block
THINNEST = 1e-3  # mm


def block_type(fields: Sequence[str], kind: type = np.float32) -> np.dtype:
    return np.dtype([(name, kind, (LANES,)) for name in fields])


def curve_columns(tracks: Tracks, origin: Sequence[float], width: float) -> dict[str, np.ndarray]:
    """Paths through matter `width` mm thick that is centred on the origin, measured from there."""
    incoming, slopes = tracks.at(IN, origin[2]), tracks.lines[IN, :, SLOPE]
    gap, kink = tracks.at(OUT, origin[2]) - incoming, tracks.lines[OUT, :, SLOPE] - slopes
    return {
        "x": incoming[0] - origin[0],
        "y": incoming[1] - origin[1],
        "slope_x": slopes[0],
        "slope_y": slopes[1],
        "gap_x": gap[0],
        "gap_y": gap[1],
        "kink_x": kink[0],
        "kink_y": kink[1],
        "middle": np.zeros(len(tracks), f32),
        "width": np.full(len(tracks), width, f32),
    }


def to_blocks(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """Blocks from columns. Spare lanes repeat the first muon, moved to `NOWHERE`."""
    whole, rest = divmod(len(columns["x"]), LANES)
    blocks = np.empty(whole + (rest > 0), block_type(list(columns)))
    for name, values in columns.items():
        blocks[name][:whole] = values[: whole * LANES].reshape(whole, LANES)
        if rest:
            blocks[name][whole, :rest] = values[-rest:]
            blocks[name][whole, rest:] = NOWHERE if name == "x" else values[0]
    return blocks


@kernel
def _gather(blocks: np.ndarray, numbers: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    fields, values = out.shape[1], blocks.flat
    for block in range(len(out)):
        for i in range(LANES):
            number = numbers[block * LANES + i if block * LANES + i < len(numbers) else 0]
            places[i] = number // LANES * fields * LANES + number % LANES
        for field in range(fields):
            for i in range(LANES):
                out[block, field, i] = values[places[i] + field * LANES]


def gathered(blocks: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Some muons, numbered by their lanes, in blocks of their own. Spare lanes are as above."""
    out = np.empty(-(-len(numbers) // LANES), blocks.dtype)
    shape = len(out), blocks.itemsize // (4 * LANES), LANES
    _gather(blocks.view(f32), numbers, np.empty(LANES, np.int64), out.view(f32).reshape(shape))
    if "x" in (blocks.dtype.names or ()) and len(numbers) % LANES:
        out["x"][-1, len(numbers) % LANES :] = NOWHERE
    return out


@inline
def _progress(curves: Block, i: int, height: f32) -> f32:
    """How far through the matter a height lies, from 0 at its top to 1 at its bottom."""
    return min(max(f32(0.5) + (curves.middle[i] - height) / curves.width[i], f32(0)), f32(1))


@inline
def gap_at(curves: Block, i: int, height: f32) -> tuple[f32, f32]:
    """The outgoing track minus the incoming one."""
    return curves.gap_x[i] - curves.kink_x[i] * height, curves.gap_y[i] - curves.kink_y[i] * height


@inline
def incoming_at(curves: Block, i: int, height: f32) -> tuple[f32, f32]:
    return curves.x[i] - curves.slope_x[i] * height, curves.y[i] - curves.slope_y[i] * height


@inline
def departure(curves: Block, i: int, height: f32) -> tuple[f32, f32]:
    """The path minus the incoming track: Hermite's cubic, in a form that also holds outside it."""
    u = _progress(curves, i, height)
    share = u * u * (f32(3) - f32(2) * u)
    bulge = f32(2) * curves.width[i] * (u - u * u) * (u - u * u)
    gap_x, gap_y = gap_at(curves, i, height)
    return share * gap_x + bulge * curves.kink_x[i], share * gap_y + bulge * curves.kink_y[i]


@inline
def position(curves: Block, i: int, height: f32) -> tuple[f32, f32]:
    x, y = incoming_at(curves, i, height)
    away_x, away_y = departure(curves, i, height)
    return x + away_x, y + away_y


@inline
def scattering_angle(curves: Block, i: int) -> f32:
    """The angle between the tracks. It is built from the kink, so small angles lose no digits."""
    sx, sy, kx, ky = curves.slope_x[i], curves.slope_y[i], curves.kink_x[i], curves.kink_y[i]
    twist = sx * ky - sy * kx
    cross = f32(math.sqrt(kx * kx + ky * ky + twist * twist))
    dot = f32(1) + sx * (sx + kx) + sy * (sy + ky)
    # arctan by its half angle and a Padé form, which vectorise; good to 0.1% up to 1 rad.
    half = cross / (dot + f32(math.sqrt(dot * dot + cross * cross)))
    return f32(2) * half * (f32(15) + f32(4) * half * half) / (f32(15) + f32(9) * half * half)


@inline
def closest_approach(curves: Block, i: int) -> tuple[f32, f32, f32]:
    """PoCA: the middle of the shortest line between the tracks. Parallel tracks give NaN."""
    sx, sy, kx, ky = curves.slope_x[i], curves.slope_y[i], curves.kink_x[i], curves.kink_y[i]
    gx, gy = curves.gap_x[i], curves.gap_y[i]
    twist = sx * ky - sy * kx
    normal2 = kx * kx + ky * ky + twist * twist
    # Each track's height where it is nearest the other, from (gap × direction) · normal / normal².
    level = (gx * kx + gy * ky) / normal2
    height_in = level + twist * (gy * (sx + kx) - gx * (sy + ky)) / normal2
    height_out = level + twist * (gy * sx - gx * sy) / normal2
    height = (height_in + height_out) * f32(0.5)
    x, y = incoming_at(curves, i, height)
    gap_x, gap_y = gap_at(curves, i, height_out)
    return x + gap_x * f32(0.5), y + gap_y * f32(0.5), height
