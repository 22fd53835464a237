"""Turning a batch of a table's rows into hits, by its layout."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from muonsight.hits.formats.source import DAMAGED
from muonsight.hits.layouts.events import Events
from muonsight.hits.layouts.layout import Layout
from muonsight.hits.layouts.order import starts
from muonsight.hits.table import OFF_TRACK, Crowd, Hits, Tally
from muonsight.runtime.table_files import Columns
from muonsight.scene.model import Scene

_WRONG_WIDTH = "with the wrong number of cells"
_MOST_PAIRED = 64  # hits of one event on one plane


def batches_of(layout: Layout) -> Iterator[Columns]:
    """The table in batches that hold whole muons, and at least one."""
    source, events, names = layout.contents.source, layout.contents.events, layout.columns
    batches = events.batches(source, names) if events else source.batches(names)
    return (batch for batch in batches if len(batch[names[0]]))


def assemble(batch: Columns, layout: Layout, scene: Scene) -> Hits:
    events = layout.contents.events
    with np.errstate(over="ignore"):  # a huge sentinel becomes infinite in float32
        return _long(batch, layout, events, scene) if events else _wide(batch, layout, scene)


def _wide(batch: Columns, layout: Layout, scene: Scene) -> Hits:
    naming, planes = layout.contents.naming, scene.detector.levels
    rows, unread = np.arange(len(batch[naming.x[0]])), Tally()
    if DAMAGED in batch and batch[DAMAGED].any():
        unread.dropped[_WRONG_WIDTH] = int(batch[DAMAGED].sum())
        rows = rows[~batch[DAMAGED]]
        batch = {name: values[rows] for name, values in batch.items()}
    positions = np.empty((len(planes), 2, len(rows)), np.float32)
    levels, offsets, own = [], _y_offsets(layout, scene), {}
    order = layout.frame.order or range(len(planes))
    for plane, column in enumerate(order):
        for axis, names in enumerate((naming.x, naming.y)):
            _across(batch[names[column]], layout, axis, positions[plane, axis])
        for z, offset in ((naming.z_of_x[column], 0), (naming.z_of_y[column], offsets[plane])):
            if z and layout.has_heights and z not in own:
                shared = len(rows) and batch[z].min() == batch[z].max()
                own[z] = _height(batch[z][:1] if shared else batch[z], layout)
            level = own.get(z or "", np.array([planes[plane]], np.float32))
            levels.append(level + np.float32(offset) if offset else level)
    heights = np.array(np.broadcast_arrays(*levels), np.float32).reshape(len(planes), 2, -1)
    slopes = np.array([_slopes(batch, layout, c) for c in order]) if layout.directions else None
    hits = Hits(positions, heights, rows, unread=unread, slopes=slopes)
    return _with_momentum(hits, layout.momentum.of(batch) if layout.momentum else None, layout)


def _long(batch: Columns, layout: Layout, events: Events, scene: Scene) -> Hits:
    naming, planes = layout.contents.naming, np.array(scene.detector.levels)
    first = starts(batch, events.keys)
    muon = np.cumsum(first) - 1
    points = np.empty((4, len(muon)), np.float32)
    for axis, (name,) in enumerate((naming.x, naming.y)):
        _across(batch[name], layout, axis, points[axis])
    if layout.has_heights:
        points[2] = _height(batch[str(naming.z_of_x[0])], layout)
    if layout.by_number:
        in_scene = np.argsort(layout.frame.order or range(len(planes)))
        plane = np.append(in_scene, -1)[events.planes.of(batch)]
    elif scene.detector.is_level:
        plane = scene.detector.plane_at(points[2])
    else:
        plane = scene.detector.plane_near(points[:3])
    if not layout.has_heights:
        points[2] = planes[plane]
    points[3] = points[2] + _y_offsets(layout, scene)[plane]
    plane[np.isnan(batch[events.keys[-1]])] = -1
    count = int(muon[-1]) + 1
    slopes, others = None, 0
    if layout.directions:
        own = _slopes(batch, layout, 0)
        unpaired = _unpaired(muon, plane, points, own)
        plane[unpaired], others = -1, int(unpaired.sum())
        slopes = np.full((2, 2, count), np.nan, np.float32)
        slopes[plane[plane >= 0], :, muon[plane >= 0]] = own[:, plane >= 0].T
    positions, heights, crowd, ignored = _place_hits(muon, plane, points, planes, count)
    ignored.update({OFF_TRACK: others, "on no plane": -others})
    if damaged := int(batch[DAMAGED].sum()):
        ignored.update({_WRONG_WIDTH: damaged, "on no plane": -damaged})
    unread = Tally(0, ignored_hits=+ignored)
    crowd = None if layout.directions else crowd  # what is left of it has nothing to pair with
    hits = Hits(positions, heights, np.arange(count), crowd=crowd, unread=unread, slopes=slopes)
    # A muon only loses momentum, and its secondaries have less: the largest is that at the top.
    column = layout.momentum
    measured = np.fmax.reduceat(column.of(batch), np.flatnonzero(first)) if column else None
    return _with_momentum(hits, measured, layout)


def _place_hits(
    muon: np.ndarray, plane: np.ndarray, points: np.ndarray, planes: np.ndarray, muons: int
) -> tuple[np.ndarray, np.ndarray, Crowd | None, Counter[str]]:
    """Positions and heights as in `Hits`, from hits whose `points` are (x, y, z of x, z of y).

    A plane with several hits is left empty, and they go in the crowd.
    """
    shape = (len(planes), 2, muons)
    positions = np.full(shape, np.nan, np.float32)
    heights = np.broadcast_to(planes.astype(np.float32)[:, None, None], shape).copy()
    measured = np.isfinite(points[:2]) & (plane >= 0)
    crowded = np.zeros(len(muon), bool)
    for axis in range(2):  # a strip's row has only one of x and y
        rows = np.flatnonzero(measured[axis])
        slots = (2 * plane[rows] + axis) * muons + muon[rows]
        alone = np.bincount(slots)[slots] == 1
        crowded[rows[~alone]] = True
        positions.ravel()[slots[alone]] = points[axis, rows[alone]]
        heights.ravel()[slots[alone]] = points[2 + axis, rows[alone]]
    paired = crowded & measured.all(axis=0)
    crowd = Crowd(muon[paired], plane[paired], points[:, paired]) if paired.any() else None
    ignored = Counter(
        {
            "on no plane": int(np.count_nonzero(plane < 0)),
            "sharing a plane with others": int(np.count_nonzero(crowded & ~paired)),
        }
    )
    return positions, heights, crowd, +ignored


def _unpaired(
    muon: np.ndarray, plane: np.ndarray, points: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """Of the rows on two planes, all but each muon's pair that point best at each other."""
    first, second = (np.flatnonzero(plane == own) for own in range(2))
    low, high = (np.searchsorted(muon[second], muon[first], side) for side in ("left", "right"))
    partners = np.minimum(high - low, _MOST_PAIRED)
    a = np.repeat(first, partners)
    b = second[np.arange(len(a)) + np.repeat(low - (np.cumsum(partners) - partners), partners)]
    with np.errstate(invalid="ignore", divide="ignore"):
        chord = (points[:2, b] - points[:2, a]) / (points[2:, a] - points[2:, b])
        misses = ((chord - slopes[:, a]) ** 2 + (chord - slopes[:, b]) ** 2).sum(axis=0)
    order = np.lexsort((misses, muon[a]))
    best = order[np.unique(muon[a[order]], return_index=True)[1]]
    unpaired = (plane >= 0) & np.isin(muon, muon[a])
    unpaired[a[best]] = unpaired[b[best]] = False
    return unpaired


def _slopes(batch: Columns, layout: Layout, column: int) -> np.ndarray:
    assert layout.directions
    slopes = layout.directions.slopes(batch, column) * np.sign(layout.gains)[:, None]
    return slopes.astype(np.float32)


def _across(values: np.ndarray, layout: Layout, axis: int, out: np.ndarray) -> None:
    """Write one column of x or y into `out`, in mm."""
    np.multiply(values, layout.gains[axis], out=out, casting="same_kind")
    if layout.offsets[axis]:
        out += layout.offsets[axis]
    for mark in layout.contents.sentinels:
        out[values == mark] = np.nan


def _height(values: np.ndarray, layout: Layout) -> np.ndarray:
    frame = layout.frame
    return (values * (frame.scale * frame.up) + frame.origin).astype(np.float32, copy=False)


def _y_offsets(layout: Layout, scene: Scene) -> np.ndarray:
    return np.broadcast_to(layout.contents.stated.y_offset or 0.0, scene.detector.count)


def _with_momentum(hits: Hits, measured: np.ndarray | None, layout: Layout) -> Hits:
    if measured is None or layout.momentum is None:
        return hits
    values = layout.momentum.convert(measured)
    if layout.momentum.kind == "momentum bin":
        return replace(hits, momentum_bin=values)
    return replace(hits, momentum=values)
