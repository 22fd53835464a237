"""The sums of solids along each route, and their adjoint. A later solid replaces an earlier one.

Each sum is an integral of a step function, and so a sum over its steps. Where a route enters or
leaves a solid that no later one covers, the step is from the matter beneath to the solid's own.
That needs no sorting, and so vectorises. A form is taken as several solids, one for each span.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from muonsight.forward.routes import leg, leg_at, place_at
from muonsight.forward.shifts import CENTRAL
from muonsight.forward.spans import BOTTOM, TOP, spans_of
from muonsight.forward.sums import SUMS, Powers, add_matter, matter_slopes
from muonsight.geometry import packed, shapes
from muonsight.geometry.forms.form import Form
from muonsight.geometry.packed import AIR, CENTER, HALF, HIGH, LOW, SHAPE, along_axes
from muonsight.geometry.spans import FAR, Vector, dot
from muonsight.runtime.compiled import inline, kernel
from muonsight.tracking.curves import LANES, Block, block_type, incoming_at

# What `back` gives for each solid: slopes in a move along, a turn about and ln(size) along each of
# its own axes, and in its power and its energy loss. Of a form it gives only those last two.
MOVE, TURN, STRETCH, POWER, LOSS, SLOPES = 0, 3, 6, 9, 10, 11
ROW = HIGH + 3
MISSES, GRAZES = 0, 2
_STEADY = f32(0.8)  # the shortest chord over the longest
_AT_ONCE = 64  # blocks whose spans through forms are held together
_SCRATCH = np.dtype(block_type(["sign", "power", "loss", "beneath", "pull"]).descr)
_SLOPES = np.dtype([("values", f32, (SLOPES, LANES))])


class _Layers(NamedTuple):
    """What the kernels need of `Solids`."""

    rows: np.ndarray
    matter: np.ndarray
    starts: np.ndarray
    neighbours: np.ndarray
    ceiling: f32
    floor: f32
    firsts: np.ndarray  # of each solid's stretch of the spans


class Solids(NamedTuple):
    """Lengths are from the origin of the routes."""

    rows: np.ndarray  # float32, as `packed` has them
    matter: np.ndarray  # float32 (solid, power or loss)
    starts: np.ndarray  # of each solid's stretch of `neighbours`
    neighbours: np.ndarray  # the solids that a route could be in at the same time, in rising order
    ceiling: f32  # routes begin and end at these heights
    floor: f32
    forms: dict[int, Form]  # of the solids that have one


def solids_of(
    solids: Sequence[packed.Solid],
    matter: np.ndarray | Sequence[tuple[float, float]],
    origin: Sequence[float],
    gap: tuple[float, float],
) -> Solids:
    """`matter` has each solid's power and loss. `gap` is the top and bottom of the routes."""
    rows = packed.pack(solids)
    for field in (CENTER, LOW, HIGH):
        rows[:, field : field + 3] -= origin
    return solids_from_rows(
        rows,
        np.reshape(matter, (-1, 2)),
        (gap[0] - origin[2], gap[1] - origin[2]),
        [solid.form for solid in solids],
    )


def solids_from_rows(
    rows: np.ndarray,
    matter: np.ndarray,
    gap: tuple[float, float],
    forms: Sequence[Form | None] = (),
) -> Solids:
    """`forms` has an entry for each row, unless all are convex."""
    own = {solid: form for solid, form in enumerate(forms) if form}
    assert len(own) == np.count_nonzero(rows[:, SHAPE] == shapes.FORM)
    # A bent route can leave a solid's side and come back, and counts as inside all the while.
    stray = (rows[:, HIGH + 2] - rows[:, LOW + 2])[:, None] * [0.5, 0.5, 0] + 1e-2
    apart = ((rows[:, LOW:HIGH] - stray)[:, None] > rows[:, HIGH:] + stray).any(axis=2)
    owner, neighbours = np.nonzero(~(apart | apart.T | np.eye(len(rows), dtype=bool)))
    starts = np.searchsorted(owner, np.arange(len(rows) + 1))
    return Solids(
        rows.astype(f32),
        matter.astype(f32),
        starts,
        neighbours.copy(),
        f32(gap[0]),
        f32(gap[1]),
        own,
    )


@inline
def _over(row: np.ndarray, top: tuple[f32, f32], bottom: tuple[f32, f32], margin: f32) -> bool:
    """Whether the level span between two points comes within `margin` of a bounding box's."""
    return (
        (min(top[0], bottom[0]) < row[HIGH] + margin)
        & (max(top[0], bottom[0]) > row[LOW] - margin)
        & (min(top[1], bottom[1]) < row[HIGH + 1] + margin)
        & (max(top[1], bottom[1]) > row[LOW + 1] - margin)
    )


@inline
def _is_near(routes: Block, i: int, row: np.ndarray) -> bool:
    """Whether a route, however it is shifted, may meet a solid."""
    top, bottom = row[HIGH + 2], row[LOW + 2]
    upper = abs(routes.upper_x[i]) + abs(routes.upper_y[i])
    lower = abs(routes.lower_x[i]) + abs(routes.lower_y[i])
    margin = f32(2.5) * routes.blur[i] + (upper + lower) * (top - bottom) * f32(0.25)
    return _over(row, place_at(routes, i, top), place_at(routes, i, bottom), margin)


@kernel
def _find_aimed(
    blocks: np.ndarray, chosen: np.ndarray, row: np.ndarray, margin: f32, out: np.ndarray
) -> None:
    top, bottom = row[HIGH + 2] + margin, row[LOW + 2] - margin
    for slot in range(len(chosen)):
        own, aimed = blocks[chosen[slot]], out[slot]
        for i in range(LANES):
            aimed[i] = _over(row, incoming_at(own, i, top), incoming_at(own, i, bottom), margin)


def aimed_near(
    blocks: np.ndarray, chosen: np.ndarray, row: np.ndarray, margin: float
) -> np.ndarray:
    """Whether each incoming track points within `margin` of a packed solid's bounding box.

    Muons may be picked by this. To pick them by their routes would favour those that scatter.
    """
    out = np.empty((len(chosen), LANES), bool)
    _find_aimed(blocks, chosen, row.astype(f32), f32(margin), out)
    return out


@inline
def _seen_from(
    row: np.ndarray, line: tuple[f32, f32, f32, f32], height: f32, dx: f32, dy: f32
) -> tuple[Vector, Vector]:
    """A leg's point at a height, and its rate per mm of depth, in the solid's own frame."""
    x, y, slope_x, slope_y = line
    x, y = x + dx - slope_x * height - row[CENTER], y + dy - slope_y * height - row[CENTER + 1]
    return along_axes(row, x, y, height - row[CENTER + 2]), along_axes(
        row, slope_x, slope_y, f32(-1)
    )


@inline
def _cut_leg(
    shape: int, routes: Block, row: np.ndarray, number: int, shift: np.ndarray, ends: np.ndarray
) -> None:
    half, middle = (row[HALF], row[HALF + 1], row[HALF + 2]), row[CENTER + 2]
    dx, dy = shift[0], shift[1]
    for i in range(LANES):
        line, blur = leg(routes, i, f32(number > 0), f32(number > 1)), routes.blur[i]
        start, rate = _seen_from(row, line, middle, dx * blur, dy * blur)
        enter, leave = shapes.span(shape, start, rate, half)
        upper, lower = routes.upper[i], routes.lower[i]
        top = min(middle - enter, FAR if number == 0 else upper if number == 1 else lower)
        bottom = max(middle - leave, upper if number == 0 else lower if number == 1 else -FAR)
        ends[TOP, i] = max(ends[TOP, i], top if top > bottom else -FAR)
        ends[BOTTOM, i] = min(ends[BOTTOM, i], bottom if top > bottom else FAR)


@inline
def _cut(
    routes: Block, solids: _Layers, row: np.ndarray, shift: np.ndarray, ends: np.ndarray
) -> bool:
    """Find where each route first enters and last leaves a convex solid, and say if any does."""
    for i in range(LANES):
        ends[TOP, i], ends[BOTTOM, i] = -FAR, FAR
    for number in range(3):
        # With the shape a constant, each loop is compiled without the others' branches.
        if row[SHAPE] == shapes.BOX:
            _cut_leg(shapes.BOX, routes, row, number, shift, ends)
        elif row[SHAPE] == shapes.CYLINDER:
            _cut_leg(shapes.CYLINDER, routes, row, number, shift, ends)
        else:
            _cut_leg(shapes.SPHERE, routes, row, number, shift, ends)
    crossing = np.int32(0)
    for i in range(LANES):
        ends[TOP, i] = min(ends[TOP, i], solids.ceiling)
        ends[BOTTOM, i] = max(ends[BOTTOM, i], solids.floor)
        crossing |= np.int32(ends[TOP, i] > ends[BOTTOM, i])
    return bool(crossing)


@inline
def _cut_shifted(
    routes: Block,
    solids: _Layers,
    solid: int,
    shifts: np.ndarray,
    ends: np.ndarray,
    present: np.ndarray,
) -> bool:
    """The same under every shift. A form's spans have been found already."""
    row, near, is_crossed = solids.rows[solid], np.int32(0), False
    for i in range(LANES):
        near |= np.int32(_is_near(routes, i, row))
    for shift in range(len(shifts)):
        present[shift, solid] = near and (
            row[SHAPE] == shapes.FORM
            or _cut(routes, solids, row, shifts[shift], ends[shift, solids.firsts[solid]])
        )
        is_crossed |= present[shift, solid]
    return is_crossed


@inline
def _spans(solids: _Layers, present: np.ndarray, solid: int) -> tuple[int, int]:
    """The range of its places in `ends`, which is empty if no route of the block crosses it."""
    first = solids.firsts[solid]
    return first, solids.firsts[solid + 1] if present[solid] else first


@inline
def _find_steps(
    solids: _Layers,
    present: np.ndarray,
    ends: np.ndarray,
    solid: int,
    span: int,
    end: int,
    work: Block,
) -> None:
    """At one end of a solid's span: the sign of its step, or 0 if it has none, and its size.

    Where two ends coincide, the later solid counts as the longer.
    """
    own_power, own_loss = solids.matter[solid, 0], solids.matter[solid, 1]
    for i in range(LANES):
        crossed = ends[span, TOP, i] > ends[span, BOTTOM, i]
        work.sign[i] = f32(1 - 2 * end) if crossed else f32(0)
        work.power[i], work.loss[i], work.beneath[i] = own_power, own_loss, AIR
    heights = ends[span, end]
    for other in solids.neighbours[solids.starts[solid] : solids.starts[solid + 1]]:
        power, loss = own_power - solids.matter[other, 0], own_loss - solids.matter[other, 1]
        first, stop = _spans(solids, present, other)
        for theirs in range(first, stop):
            tops, bottoms = ends[theirs, TOP], ends[theirs, BOTTOM]
            if other > solid:
                for i in range(LANES):
                    covered = (bottoms[i] <= heights[i]) & (heights[i] <= tops[i])
                    work.sign[i] = f32(0) if covered else work.sign[i]
                continue
            for i in range(LANES):
                above_top, above_bottom = heights[i] - tops[i], heights[i] - bottoms[i]
                within = (
                    (above_top < 0) & (above_bottom >= 0)
                    if end == TOP
                    else (above_top <= 0) & (above_bottom > 0)
                )
                work.power[i] = power if within else work.power[i]
                work.loss[i] = loss if within else work.loss[i]
                work.beneath[i] = f32(other) if within else work.beneath[i]


@inline
def _integrals(height: f32, sign: f32) -> Powers:
    t = height if sign else f32(0)
    st = sign * t
    return st, st * t * f32(1 / 2), st * t * t * f32(1 / 3), st * t * t * t * f32(1 / 4)


@inline
def _add_steps(
    solids: _Layers, present: np.ndarray, ends: np.ndarray, work: Block, sums: Block
) -> None:
    for solid in range(len(solids.rows)):
        first, stop = _spans(solids, present, solid)
        for face in range(2 * first, 2 * stop):
            _find_steps(solids, present, ends, solid, face // 2, face % 2, work)
            heights = ends[face // 2, face % 2]
            for i in range(LANES):
                add_matter(
                    sums, i, work.power[i], work.loss[i], _integrals(heights[i], work.sign[i])
                )


@kernel
def _forward(
    routes: np.ndarray,
    solids: _Layers,
    shifts: np.ndarray,
    present: np.ndarray,
    ends: np.ndarray,
    chosen: np.ndarray,
    order: np.ndarray,
    needed: int,
    scratch: np.ndarray,
    out: np.ndarray,
) -> int:
    """Cut the solids in some `order`, and pass over a block that misses all the first `needed`."""
    slot = 0
    for block in range(len(routes)):
        cuts, is_met = ends[block % len(ends)], needed == 0
        for rank in range(len(order)):
            if is_met or rank < needed:
                is_met |= _cut_shifted(
                    routes[block], solids, order[rank], shifts, cuts, present[block]
                )
        if is_met:
            for shift in range(len(shifts)):
                _add_steps(solids, present[block, shift], cuts[shift], scratch[0], out[slot, shift])
            chosen[slot], slot = block, slot + 1
    return slot


class Traced(NamedTuple):
    """What `back` needs of a `trace`."""

    routes: np.ndarray
    solids: _Layers
    shifts: np.ndarray
    present: np.ndarray  # (block, shift, solid)
    ends: np.ndarray  # (block, shift, span, top or bottom, lane)
    chosen: np.ndarray  # the blocks that have sums


def trace(
    routes: np.ndarray,
    solids: Solids,
    shifts: np.ndarray = CENTRAL.places,
    keep: bool = True,
    only: Sequence[int] = (),
) -> tuple[np.ndarray, Traced]:
    """`SUMS` as (block, shift). `shifts` move the routes in x and y, in units of their `blur`.

    If `only` lists some solids, blocks that meet none of them are left out.
    """
    gap, counts = (solids.ceiling, solids.floor), [1] * len(solids.rows)
    spans = {
        n: spans_of(routes, solids.rows[n], form, shifts, gap) for n, form in solids.forms.items()
    }
    for solid, own in spans.items():
        counts[solid] = own.shape[2]
    firsts = np.array([0, *accumulate(counts)])
    ends = np.empty((len(routes) if keep or spans else 1, len(shifts), firsts[-1], 2, LANES), f32)
    for solid, own in spans.items():
        ends[:, :, firsts[solid] : firsts[solid + 1]] = own
    sums, chosen = np.zeros((len(routes), len(shifts)), SUMS), np.empty(len(routes), int)
    present = np.zeros((*sums.shape, len(counts)), bool)
    traced = Traced(routes, _Layers(*solids[:-1], firsts), shifts, present, ends, chosen)
    order = np.array([*dict.fromkeys([*only, *range(len(counts))])], int)
    count = _forward(*traced, order, len(only), np.empty(1, _SCRATCH), sums)
    return sums[:count], traced._replace(chosen=chosen[:count])


@kernel
def _find_contacts(
    firsts: np.ndarray, present: np.ndarray, ends: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> None:
    chord, shortest, longest = scratch[0], scratch[1], scratch[2]
    for block in range(len(present)):
        for solid in range(len(out)):
            for i in range(LANES):
                shortest[i], longest[i] = FAR, 0
            for shift in range(present.shape[1]):
                for i in range(LANES):
                    chord[i] = 0
                for span in range(firsts[solid], firsts[solid + 1] * present[block, shift, solid]):
                    own = ends[block, shift, span]
                    for i in range(LANES):
                        chord[i] += max(own[TOP, i] - own[BOTTOM, i], f32(0))
                for i in range(LANES):
                    shortest[i], longest[i] = min(shortest[i], chord[i]), max(longest[i], chord[i])
            for i in range(LANES):
                out[solid, block, i] = (longest[i] > 0) + (shortest[i] < _STEADY * longest[i])


def contacts(routes: np.ndarray, solids: Solids, shifts: np.ndarray) -> np.ndarray:
    """As (solid, block, lane): `MISSES`, 1, or `GRAZES` if the chord hangs on the shift."""
    alone = solids._replace(starts=np.zeros_like(solids.starts))
    traced, out = (
        trace(routes, alone, shifts)[1],
        np.empty((len(solids.rows), len(routes), LANES), np.uint8),
    )
    _find_contacts(
        traced.solids.firsts, traced.present, traced.ends, np.empty((3, LANES), f32), out
    )
    return out


def forward(routes: np.ndarray, solids: Solids) -> np.ndarray:
    """The `SUMS` of each block of routes."""
    parts = np.array_split(routes, 1 + len(routes) // _AT_ONCE if solids.forms else 1)
    return np.concatenate([trace(part, solids, keep=False)[0][:, 0] for part in parts])


@inline
def _add_matter_slopes(
    heights: np.ndarray, slopes: Block, work: Block, owner: f32, out: np.ndarray
) -> None:
    """A step adds to the solid that has it (`owner` is NaN), and takes from the one beneath."""
    power, loss = out[POWER], out[LOSS]
    for i in range(LANES):
        sign = work.sign[i] * (f32(1) if owner != owner else -f32(work.beneath[i] == owner))
        by_power, by_loss = matter_slopes(slopes, i, _integrals(heights[i], sign))
        power[i] += by_power
        loss[i] += by_loss


@inline
def _add_face_slopes(
    shape: int,
    routes: Block,
    row: np.ndarray,
    shift: np.ndarray,
    heights: np.ndarray,
    work: Block,
    out: Block,
) -> None:
    """A face with normal n that moves by δ raises the step by −n·δ / n·rate."""
    half, dx, dy = (row[HALF], row[HALF + 1], row[HALF + 2]), shift[0], shift[1]
    for i in range(LANES):
        t, blur = heights[i] if work.sign[i] else f32(0), routes.blur[i]
        p, rate = _seen_from(row, leg_at(routes, i, t), t, dx * blur, dy * blur)
        n = shapes.normal(shape, p, half)
        steepness = dot(n, rate)
        pull = -work.pull[i] * steepness / (steepness * steepness + f32(1e-12))
        u, v, w = pull * n[0], pull * n[1], pull * n[2]
        out.values[MOVE, i] += u
        out.values[MOVE + 1, i] += v
        out.values[MOVE + 2, i] += w
        out.values[TURN, i] += p[1] * w - p[2] * v
        out.values[TURN + 1, i] += p[2] * u - p[0] * w
        out.values[TURN + 2, i] += p[0] * v - p[1] * u
        out.values[STRETCH, i] += p[0] * u
        out.values[STRETCH + 1, i] += p[1] * v
        out.values[STRETCH + 2, i] += p[2] * w


@inline
def _add_step_slopes(
    routes: Block,
    solids: _Layers,
    row: np.ndarray,
    shift: np.ndarray,
    heights: np.ndarray,
    slopes: Block,
    work: Block,
    out: Block,
) -> None:
    """For the solid that has the step."""
    _add_matter_slopes(heights, slopes, work, f32(np.nan), out.values)
    for i in range(LANES):
        on_face = (solids.floor < heights[i]) & (heights[i] < solids.ceiling)
        t = heights[i] if on_face else f32(0)
        by_power, by_loss = matter_slopes(slopes, i, (f32(1), t, t * t, t * t * t))
        pull = by_power * work.power[i] + by_loss * work.loss[i]
        work.pull[i] = pull * work.sign[i] if on_face else f32(0)
    if row[SHAPE] == shapes.BOX:
        _add_face_slopes(shapes.BOX, routes, row, shift, heights, work, out)
    elif row[SHAPE] == shapes.CYLINDER:
        _add_face_slopes(shapes.CYLINDER, routes, row, shift, heights, work, out)
    elif row[SHAPE] == shapes.SPHERE:
        _add_face_slopes(shapes.SPHERE, routes, row, shift, heights, work, out)


@kernel
def _back(
    routes: np.ndarray,
    solids: _Layers,
    shifts: np.ndarray,
    present: np.ndarray,
    ends: np.ndarray,
    chosen: np.ndarray,
    judged: np.ndarray,
    slots: np.ndarray,
    lowest: int,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """The steps of the solids before the `lowest` that is wanted have nothing to do with it."""
    work = scratch[0]
    for slot, block in enumerate(chosen):
        totals = out[slot % len(out)]
        for shift in range(len(shifts)):
            slopes, cuts, met = judged[slot, shift], ends[block, shift], present[block, shift]
            for solid in range(lowest, len(solids.rows)):
                first, stop = _spans(solids, met, solid)
                for face in range(2 * first, 2 * stop):
                    _find_steps(solids, met, cuts, solid, face // 2, face % 2, work)
                    heights, row = cuts[face // 2, face % 2], solids.rows[solid]
                    for other in solids.neighbours[solids.starts[solid] : solids.starts[solid + 1]]:
                        if other < solid and slots[other] >= 0 and met[other]:
                            beneath = totals[slots[other]].values
                            _add_matter_slopes(heights, slopes, work, f32(other), beneath)
                    if slots[solid] >= 0:
                        own = totals[slots[solid]]
                        _add_step_slopes(
                            routes[block], solids, row, shifts[shift], heights, slopes, work, own
                        )


def back(traced: Traced, slopes: np.ndarray, wanted: np.ndarray, apart: bool = True) -> np.ndarray:
    """Each muon's derivative of Σ slopes × sums in some solids: (block, wanted, `SLOPES`, lane).

    `slopes` has the fields of `SUMS`, as (block, shift). Unless `apart`, blocks are added into one.
    """
    slots = np.full(len(traced.solids.rows), -1)
    slots[wanted] = np.arange(len(wanted))
    out = np.zeros((len(slopes) if apart else 1, len(wanted)), _SLOPES)
    if len(wanted):
        _back(*traced, slopes, slots, int(min(wanted)), np.empty(1, _SCRATCH), out)
    return out["values"]
