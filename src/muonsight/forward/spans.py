"""Where routes are inside a form, which they may enter many times.

That costs far more than a convex solid does, and a fit asks the same of a known object at every
step. So the latest answers are kept.
"""

import threading
from collections import OrderedDict
from collections.abc import Hashable

import numpy as np
from numpy import float32 as f32

from muonsight.forward.routes import leg
from muonsight.geometry import box
from muonsight.geometry.forms.form import Form
from muonsight.geometry.forms.probe import next_face
from muonsight.geometry.packed import HALF, HIGH, LOW, seen_from
from muonsight.geometry.spans import FAR
from muonsight.runtime.compiled import inline, kernel
from muonsight.tracking.curves import LANES, Block

TOP, BOTTOM = 0, 1
_FIRST_GUESS = 8  # spans along one route
_MOST_KEPT, _KEPT_BYTES = 2048, 2**28

_kept: OrderedDict[Hashable, np.ndarray] = OrderedDict()
_keeping = threading.Lock()


@inline
def _walk(
    routes: Block,
    i: int,
    row: np.ndarray,
    table: np.ndarray,
    shift: np.ndarray,
    heights: tuple[float, float],
    ends: np.ndarray,
) -> int:
    """Down one route, between two heights. Counts its spans, and notes those that have room."""
    half = row[HALF], row[HALF + 1], row[HALF + 2]
    (z, floor), faces, was_inside = heights, 0, False
    for number in range(3):
        x, y, slope_x, slope_y = leg(routes, i, f32(number > 0), f32(number > 1))
        x, y = x + shift[0] * routes.blur[i], y + shift[1] * routes.blur[i]
        end = floor if number == 2 else max(routes.lower[i] if number else routes.upper[i], floor)
        while z > end:
            ray = (x - slope_x * z, y - slope_y * z, z), (float(slope_x), float(slope_y), -1.0)
            start, rate = seen_from(row, ray)
            enter, leave = box.span(start, rate, half)
            inside, depth = False, np.inf
            if max(enter, 0.0) < min(leave, z - end):
                inside, depth = next_face(table, start, rate)
            if inside != was_inside:
                if faces < 2 * len(ends):
                    ends[faces // 2, faces % 2, i] = z
                faces, was_inside = faces + 1, inside
            z = max(z - depth, end)
    if was_inside and faces < 2 * len(ends):
        ends[faces // 2, BOTTOM, i] = floor
    return (faces + 1) // 2


@kernel
def _find_spans(
    routes: np.ndarray,
    row: np.ndarray,
    table: np.ndarray,
    shifts: np.ndarray,
    heights: tuple[float, float],
    out: np.ndarray,
) -> int:
    most = 0
    for block in range(len(routes)):
        for shift in range(len(shifts)):
            ends = out[block, shift]
            for i in range(LANES):
                most = max(most, _walk(routes[block], i, row, table, shifts[shift], heights, ends))
    return most


def _traced(
    routes: np.ndarray, row: np.ndarray, form: Form, shifts: np.ndarray, gap: tuple[f32, f32]
) -> np.ndarray:
    heights = float(min(gap[0], row[HIGH + 2])), float(max(gap[1], row[LOW + 2]))
    room = _FIRST_GUESS
    while True:
        out = np.empty((len(routes), len(shifts), room, 2, LANES), f32)
        out[..., TOP, :], out[..., BOTTOM, :] = -FAR, FAR
        most = _find_spans(routes, row.astype(float), form.table, shifts, heights, out)
        if most <= room:
            return out[:, :, :most].copy()
        room = most


def spans_of(
    routes: np.ndarray, row: np.ndarray, form: Form, shifts: np.ndarray, gap: tuple[f32, f32]
) -> np.ndarray:
    """Their heights, as (block, shift, span, top or bottom, lane). Spare ones are upside down."""
    key = hash(routes.tobytes()), row.tobytes(), form, shifts.tobytes(), gap
    with _keeping:
        if key in _kept:
            _kept.move_to_end(key)
            return _kept[key]
    spans = _traced(routes, row, form, shifts, gap)
    with _keeping:
        _kept[key] = spans
        while len(_kept) > _MOST_KEPT or sum(each.nbytes for each in _kept.values()) > _KEPT_BYTES:
            _kept.popitem(last=False)
    return spans
