"""What a muon's incoming track, carried straight on, would cross.

Only the incoming track is used. A path drawn with the outgoing one would depend on the scattering
that it is meant to predict, and would bias the answer.
"""

from collections.abc import Sequence

import numpy as np

from muonsight.forward.routes import straight_routes
from muonsight.forward.solids import forward, solids_of
from muonsight.geometry import packed
from muonsight.geometry.forms import probe
from muonsight.geometry.forms.form import Form
from muonsight.runtime.compiled import kernel
from muonsight.scene.solids import Solid
from muonsight.tracking.curves import to_blocks
from muonsight.tracking.tracks import IN, SLOPE, Tracks

_SUMS = ("zeroth", "first", "second", "loss")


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
    if solid.form:
        return _outermost(solid, solid.form, lines, floor, growth)
    row = packed.pack([solid])[0]
    row[packed.HALF : packed.HALF + 3] = np.maximum(solid.half_size + growth, 0)
    out = np.empty((2, lines.shape[1]), np.float32)
    _spans(row, lines, float(floor), out)
    return out


def _outermost(
    solid: Solid, form: Form, lines: np.ndarray, floor: float, growth: float
) -> np.ndarray:
    """The first entry and the last exit. Lines that are moved aside stand for a grown form."""
    rates, ends = np.c_[lines[3], lines[4], -np.ones(lines.shape[1])], []
    axes, depths = solid.axes.T, (lines[2] - floor)[:, None]
    for aside in growth * np.array(
        [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)][: 4 if growth else 1]
    ):
        starts = lines[:3].T + aside - solid.center
        above = probe.way_in(form, starts @ axes, rates @ axes)
        below = probe.way_in(form, (starts + rates * depths) @ axes, -rates @ axes)
        ends.append((lines[2] - above + growth, -floor - below + growth))
    enter, sunk = np.max(ends, axis=0) if growth > 0 else np.min(ends, axis=0)
    return np.where(enter > -sunk, [enter, -sunk], 0).astype(np.float32)


def stretch(moments: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Turn moments over height into moments along each slanting path."""
    secant = secants(lines)
    return moments * np.array([secant, secant**2, secant**2 * secant])


def trace(
    solids: Sequence[Solid], matters: np.ndarray, named: int, lines: np.ndarray, floor: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """∫λ, ∫λt and ∫λt² in solid number `named`; the same in all the others; and the energy lost.

    `matters` holds each solid's λ and stopping power. t is measured from the named solid's centre.
    """
    curves = {"x": lines[0], "y": lines[1], "slope_x": lines[3], "slope_y": lines[4]}
    origin, depth = solids[named].center, lines[2] - solids[named].center[2]
    for axis, name in enumerate("xy"):
        curves[name] = curves[name] + curves[f"slope_{name}"] * depth - origin[axis]
    routes, gap = straight_routes(to_blocks(curves)), (lines[2].max(initial=floor), floor)

    def sums(weights: np.ndarray) -> np.ndarray:
        blocks = forward(routes, solids_of(solids, matters * weights[:, None], origin, gap))
        return np.array([blocks[name].ravel()[: len(depth)] for name in _SUMS])

    is_named = np.arange(len(solids)) == named
    own, around = sums(is_named), sums(~is_named)
    loss = (own[3] + around[3]) * secants(lines)
    return stretch(own[:3], lines), stretch(around[:3], lines), loss
