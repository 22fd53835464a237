"""What a muon's incoming track, carried straight on, would cross.

Only the incoming track is used. A path drawn with the outgoing one would depend on the scattering
that it is meant to predict, and would bias the answer.
"""

from collections.abc import Sequence

import numpy as np

from muonsight.geometry import packed
from muonsight.physics.moments import even_moments
from muonsight.runtime.compiled import kernel
from muonsight.scene.solids import Solid
from muonsight.tracking.tracks import IN, SLOPE, Tracks


def incoming_lines(tracks: Tracks) -> np.ndarray:
    """x, y, z and the two slopes of each muon at the inner plane above: (5, muon)."""
    heights = np.full((1, len(tracks)), tracks.top, np.float32)
    return np.concatenate([tracks.at(IN, tracks.top), heights, tracks.lines[IN, :, SLOPE]])


def secants(lines: np.ndarray) -> np.ndarray:
    return np.sqrt(1 + lines[3] ** 2 + lines[4] ** 2)


@kernel
def _spans(solid: np.ndarray, lines: np.ndarray, floor: float, out: np.ndarray) -> None:
    for i in range(lines.shape[1]):
        line = (lines[0, i], lines[1, i], lines[2, i], lines[3, i], lines[4, i])
        enter, leave = packed.chord(solid, line)
        enter, leave = max(enter, 0.0), min(leave, line[2] - floor)
        out[0, i], out[1, i] = (line[2] - enter, line[2] - leave) if leave > enter else (0.0, 0.0)


def spans(solid: Solid, lines: np.ndarray, floor: float, growth: float = 0.0) -> np.ndarray:
    """The heights at which lines enter and leave a solid whose faces have moved out by `growth`.

    Both are 0 for a miss. Lines end at the height `floor`.
    """
    row = packed.pack([solid])[0]
    row[packed.HALF : packed.HALF + 3] = np.maximum(solid.half_size + growth, 0)
    out = np.empty((2, lines.shape[1]), np.float32)
    _spans(row, lines, float(floor), out)
    return out


def stretch(moments: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Turn moments over height into moments along each slanting path."""
    secant = secants(lines)
    return moments * np.array([secant, secant**2, secant**2 * secant])


@kernel
def _trace(
    solids: np.ndarray,
    matters: np.ndarray,
    named: int,
    lines: np.ndarray,
    floor: float,
    reference: float,
    near: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(lines.shape[1]):
        x, y, z = np.float64(lines[0, i]), np.float64(lines[1, i]), np.float64(lines[2, i])
        slope_x, slope_y = np.float64(lines[3, i]), np.float64(lines[4, i])
        count = packed.shortlist(solids, (x, y, z, slope_x, slope_y), 0.0, near)
        while z > floor + packed.GRAZE:
            owner, depth = packed.locate(solids, near, count, (x, y, z, slope_x, slope_y))
            depth = min(depth, z - floor)
            if owner != packed.AIR:
                first, top = 0 if owner == named else 3, z - reference
                for power, moment in enumerate(even_moments(matters[owner, 0], top, top - depth)):
                    out[first + power, i] += moment
                out[6, i] += matters[owner, 1] * depth
            x, y, z = x + slope_x * depth, y + slope_y * depth, z - depth


def trace(
    solids: Sequence[Solid], matters: np.ndarray, named: int, lines: np.ndarray, floor: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """∫λ, ∫λt and ∫λt² in solid number `named`; the same in all the others; and the energy lost.

    `matters` holds each solid's λ and stopping power. t is measured from the named solid's centre.
    """
    out = np.zeros((7, lines.shape[1]), np.float32)
    near, reference = np.empty(len(solids), np.int64), float(solids[named].center[2])
    _trace(packed.pack(solids), matters, named, lines, float(floor), reference, near, out)
    return stretch(out[:3], lines), stretch(out[3:6], lines), out[6] * secants(lines)
