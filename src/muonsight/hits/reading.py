"""Reading hits in batches, from files or from a table in memory."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from muonsight.hits.formats.files import NOT_HITS
from muonsight.hits.formats.source import DAMAGED
from muonsight.hits.layouts.contents import examine
from muonsight.hits.layouts.events import Events, place_hits, starts
from muonsight.hits.layouts.layout import Layout, find_layout
from muonsight.hits.remarks import listed
from muonsight.hits.table import Hits, Tally
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import report_progress
from muonsight.runtime.outputs import PathLike
from muonsight.runtime.table_files import Columns
from muonsight.scene.files import SceneLike, load_scene
from muonsight.scene.model import Scene

if TYPE_CHECKING:
    import polars as pl

HitsLike: TypeAlias = (
    "PathLike | Sequence[PathLike] | pl.DataFrame | Mapping[str, Any] | np.ndarray"
)
_WRONG_WIDTH = "with the wrong number of cells"


def input_files(hits: HitsLike) -> list[Path]:
    """The files that `hits` names; none if it is a table in memory."""
    if isinstance(hits, str | os.PathLike):
        return [Path(hits)]
    if not isinstance(hits, Sequence):
        return []
    if not hits or not all(isinstance(file, str | os.PathLike) for file in hits):
        raise InputError(NOT_HITS)
    return [Path(file) for file in hits]


def tables_of(hits: HitsLike) -> list[Any]:
    """A run's files, or its one table in memory."""
    return [*input_files(hits)] or [hits]


def label_of(hits: HitsLike) -> str:
    """What to call a run in a message."""
    return listed([str(file) for file in input_files(hits)], 4) or "the hit table"


def read_hits(hits: HitsLike, scene: SceneLike) -> Iterator[Hits]:
    """Yield the hits of one or more files, or of a table in memory, in batches."""
    scene = load_scene(scene)
    return read_layouts(find_layouts(hits, scene), scene)


def find_layouts(hits: HitsLike, scene: Scene) -> list[Layout]:
    """The layout of each table of a run. Every file is checked before any is read in full."""
    layouts = [
        find_layout(*examine(table, scene.hits, len(scene.detector.planes)), scene)
        for table in tables_of(hits)
    ]
    kinds = {
        layout.momentum and layout.momentum.kind: layout.contents.source.label for layout in layouts
    }
    if len(kinds) > 1:
        found = ", and ".join(f"{label} has {kind or 'none'}" for kind, label in kinds.items())
        raise InputError(
            f"the files of one run must all give momentum in one way, but {found}. "
            'Analyse them apart, or put `momentum = "-"` under [hits].'
        )
    return layouts


def row_count(layouts: Sequence[Layout]) -> int | None:
    """The rows of all the tables, if that is known without reading them."""
    sizes = [layout.contents.source.rows for layout in layouts]
    return None if None in sizes else sum(filter(None, sizes))


def read_layouts(layouts: Sequence[Layout], scene: Scene) -> Iterator[Hits]:
    total, first_row, lines = row_count(layouts), 0, 0
    for layout in layouts:
        source, events = layout.contents.source, layout.contents.events
        naming = layout.contents.naming
        names = naming.lengths if layout.has_heights else [*naming.x, *naming.y]
        names += [layout.momentum.name] if layout.momentum else []
        for batch in events.batches(source, names) if events else source.batches(names):
            if not len(batch[names[0]]):
                continue
            with np.errstate(over="ignore"):  # a huge sentinel becomes infinite in float32
                hits = (
                    _long(batch, layout, events, scene) if events else _wide(batch, layout, scene)
                )
            hits = replace(hits, rows=hits.rows + first_row)
            first_row += len(hits) + hits.unread.rows
            lines += len(batch[names[0]])
            report_progress("Reading", lines, total)
            yield hits
    report_progress("Reading", lines, lines)


def _wide(batch: Columns, layout: Layout, scene: Scene) -> Hits:
    naming, planes = layout.contents.naming, scene.detector.planes
    rows, unread = np.arange(len(batch[naming.x[0]])), Tally()
    if DAMAGED in batch and batch[DAMAGED].any():
        unread.dropped[_WRONG_WIDTH] = int(batch[DAMAGED].sum())
        rows = rows[~batch[DAMAGED]]
        batch = {name: values[rows] for name, values in batch.items()}
    positions = np.empty((len(planes), 2, len(rows)), np.float32)
    levels, offsets, own = [], _y_offsets(scene), {}
    for plane, column in enumerate(layout.frame.order or range(len(planes))):
        for axis, names in enumerate((naming.x, naming.y)):
            _across(batch[names[column]], layout, axis, positions[plane, axis])
        for z, offset in ((naming.z_of_x[column], 0), (naming.z_of_y[column], offsets[plane])):
            if z and layout.has_heights and z not in own:
                shared = len(rows) and batch[z].min() == batch[z].max()
                own[z] = _height(batch[z][:1] if shared else batch[z], layout)
            level = own.get(z or "", np.array([planes[plane]], np.float32))
            levels.append(level + np.float32(offset) if offset else level)
    heights = np.array(np.broadcast_arrays(*levels), np.float32).reshape(len(planes), 2, -1)
    measured = batch[layout.momentum.name] if layout.momentum else None
    return _with_momentum(Hits(positions, heights, rows, unread=unread), measured, layout)


def _long(batch: Columns, layout: Layout, events: Events, scene: Scene) -> Hits:
    naming, planes = layout.contents.naming, np.array(scene.detector.planes)
    first = starts(batch[events.column])
    muon = np.cumsum(first) - 1
    points = np.empty((4, len(muon)), np.float32)
    for axis, (name,) in enumerate((naming.x, naming.y)):
        _across(batch[name], layout, axis, points[axis])
    if layout.has_heights:
        points[2] = _height(batch[str(naming.z_of_x[0])], layout)
    if layout.by_number:
        in_scene = np.argsort(layout.frame.order or range(len(planes)))
        plane = np.append(in_scene, -1)[events.planes_of(batch)]
    else:
        plane = scene.detector.plane_at(points[2])
    if not layout.has_heights:
        points[2] = planes[plane]
    points[3] = points[2] + _y_offsets(scene)[plane]
    plane[np.isnan(batch[events.column])] = -1
    count = int(muon[-1]) + 1
    positions, heights, crowd, ignored = place_hits(muon, plane, points, planes, count)
    if damaged := int(batch[DAMAGED].sum()):
        ignored.update({_WRONG_WIDTH: damaged, "on no plane": -damaged})
    hits = Hits(
        positions, heights, np.arange(count), crowd=crowd, unread=Tally(0, ignored_hits=+ignored)
    )
    # A muon only loses momentum, and its secondaries have less: the largest is that at the top.
    column = layout.momentum
    measured = np.fmax.reduceat(batch[column.name], np.flatnonzero(first)) if column else None
    return _with_momentum(hits, measured, layout)


def _across(values: np.ndarray, layout: Layout, axis: int, out: np.ndarray) -> None:
    """Write one column of x or y into `out`, in mm."""
    np.multiply(values, layout.frame.scale * layout.mirror[axis], out=out, casting="same_kind")
    for mark in layout.contents.sentinels:
        out[values == mark] = np.nan


def _height(values: np.ndarray, layout: Layout) -> np.ndarray:
    frame = layout.frame
    return (values * (frame.scale * frame.up) + frame.origin).astype(np.float32, copy=False)


def _y_offsets(scene: Scene) -> np.ndarray:
    return np.broadcast_to(scene.hits.y_offset or 0.0, len(scene.detector.planes))


def _with_momentum(hits: Hits, measured: np.ndarray | None, layout: Layout) -> Hits:
    if measured is None or layout.momentum is None:
        return hits
    values = layout.momentum.convert(measured)
    if layout.momentum.kind == "momentum bin":
        return replace(hits, momentum_bin=values)
    return replace(hits, momentum=values)
