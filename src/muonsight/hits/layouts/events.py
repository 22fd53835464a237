"""Tables with one row a hit: which rows make an event, and which plane each is on."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from muonsight.hits.formats.source import BATCH, DAMAGED, Source, tame
from muonsight.hits.layouts.frame import levels_among
from muonsight.hits.layouts.names import Naming
from muonsight.hits.layouts.order import (
    FEWEST_TRACKS,
    rows_are_together,
    share_of_doubles,
    sorted_batches,
    starts,
)
from muonsight.hits.layouts.spelling import matching
from muonsight.runtime.errors import InputError
from muonsight.runtime.table_files import Columns
from muonsight.scene.detector import MAX_PLANES, MIN_PLANES

_HEAD_ROWS = 2**16
_RUN = re.compile(r"(i|f)?(run|job|thread)(id|no|nr|nb|num|number|index)?")
_MOST_DOUBLES = 0.05  # of the events: showers and chance make fewer look like two muons


@dataclass(frozen=True)
class Planes:
    """The planes that a table's first rows show."""

    columns: tuple[str, ...]  # that number them; none if only z tells them apart
    numbers: np.ndarray  # (plane, column): the combinations that occur, in rising order
    fewest: int  # the hits that make a track on both sides

    def of(self, batch: Columns) -> np.ndarray:
        """Each row's plane by its numbers, counted from 0; −1 for numbers that are no plane's."""
        planes = np.full(len(batch[self.columns[0]]), -1)
        for plane, numbers in enumerate(self.numbers):
            same = [batch[name] == n for name, n in zip(self.columns, numbers, strict=True)]
            planes[np.logical_and.reduce(same)] = plane
        return planes


@dataclass(frozen=True)
class Events:
    keys: tuple[str, ...]  # the columns that number runs, and last the one that numbers events
    in_order: bool  # whether each event's rows are together
    planes: Planes
    doubts: tuple[str, ...]

    def batches(self, source: Source, names: Sequence[str]) -> Iterator[Columns]:
        """Batches that hold only whole events."""
        keys, names = self.keys, [*self.keys, *self.planes.columns, *names]
        rest: Columns = {}
        for batch in (
            source.batches(names) if self.in_order else sorted_batches(source, keys, names)
        ):
            batch = _joined([rest, batch], names)
            last = np.flatnonzero(starts(batch, keys))[-1:].sum()
            if len(batch[DAMAGED]) - last > BATCH:
                raise InputError(
                    f"{source.label}: over {BATCH:,} rows in a row share one {keys[-1]}. Name "
                    "the column that numbers the muons, with `event` under [hits]."
                )
            rest = {name: values[last:] for name, values in batch.items()}
            if last:
                yield {name: values[:last] for name, values in batch.items()}
        if rest and len(rest[DAMAGED]):
            yield rest


def _joined(batches: Sequence[Columns], names: Sequence[str]) -> Columns:
    batches = [batch for batch in batches if batch]
    marks = [batch.get(DAMAGED, np.zeros(len(batch[names[0]]), bool)) for batch in batches]
    joined = {name: np.concatenate([batch[name] for batch in batches]) for name in names}
    return joined | {DAMAGED: np.concatenate(marks)}


def study_events(
    source: Source, naming: Naming, expected: int | None
) -> tuple[Events, list[np.ndarray]]:
    """How the table's rows are arranged, and x, y and z of its first hits as (plane, hit).

    `expected` is how many planes the scene has, if known.
    """
    event, runs = str(naming.event), [n for n in matching(source, _RUN) if n != naming.event]
    head = source.head([*runs, event, *naming.plane, *naming.lengths], _HEAD_ROWS)
    if np.isnan(head[event]).all():
        raise InputError(f"{source.label}: column {event} holds no numbers. Number the events.")
    keys = (*(name for name in runs if np.isfinite(head[name]).any()), event)
    planes = _find_planes(head, naming, expected)
    in_order = rows_are_together(source, head, keys, _layers(head, naming, planes), planes.fewest)
    if not in_order:
        head = {n: tame(v) for n, v in next(sorted_batches(source, keys, list(head))).items()}
        planes = _find_planes(head, naming, expected)
    muon = np.cumsum(starts(head, keys)) - 1
    _check_tracks(source.label, np.bincount(muon), planes.fewest)

    across = np.array([head[naming.x[0]], head[naming.y[0]]], float)
    doubles = share_of_doubles(muon, _layers(head, naming, planes), across, planes.fewest)
    doubts = []
    if doubles > _MOST_DOUBLES:
        found = (
            f"{source.label}: {doubles:.0%} of its events seem to hold several muons. If {event} "
            "starts again with each job, give each job's own file, or add a column `run`."
        )
        if not in_order:
            raise InputError(f"{found} If the other hits are noise, sort the table by {event}.")
        doubts.append(f"{found} Only one muon of each event is used.")
    return Events(keys, in_order, planes, tuple(doubts)), _by_plane(head, naming, planes)


def _find_planes(head: Columns, naming: Naming, expected: int | None) -> Planes:
    columns = tuple(name for name in naming.plane if np.isfinite(head[name]).any())
    numbers = np.empty((0, 0))
    if columns:
        rows = np.column_stack([head[name] for name in columns]).astype(float)
        numbers, counts = np.unique(rows[np.isfinite(rows).all(axis=1)], axis=0, return_counts=True)
        numbers = numbers[counts > 0.01 * counts.max(initial=0)]
    if expected is None and naming.directions:
        expected = max(len(_levels(head, naming)), len(numbers) * (len(numbers) <= MAX_PLANES))
    fewest, most = (2, 2) if expected == 2 else (MIN_PLANES, MAX_PLANES)
    if fewest <= len(numbers) <= most:
        return Planes(columns, numbers, fewest)
    return Planes((), np.empty((0, 0)), fewest)


def _levels(head: Columns, naming: Naming) -> np.ndarray:
    return levels_among(head[naming.z_of_x[0]]) if naming.z_of_x[0] else np.empty(0)


def _layers(head: Columns, naming: Naming, planes: Planes) -> np.ndarray:
    """A number for each row that tells its plane, and a plane's x strips from its y strips."""
    plane = np.zeros(len(head[naming.x[0]]), int)
    if planes.columns:
        plane = planes.of(head) + 1
    elif len(levels := _levels(head, naming)):
        plane = np.digitize(head[str(naming.z_of_x[0])], (levels[1:] + levels[:-1]) / 2)
    return 2 * plane + np.isnan(head[naming.x[0]])


def _by_plane(head: Columns, naming: Naming, planes: Planes) -> list[np.ndarray]:
    of_row = planes.of(head) if planes.columns else np.zeros(len(head[naming.x[0]]), int)
    values = [np.full((of_row.max() + 1, np.bincount(of_row + 1).max()), np.nan) for _ in "xyz"]
    for padded, name in zip(values, (*naming.x, *naming.y, *naming.z_of_x), strict=True):
        for plane, row in enumerate(padded if name else ()):
            own = head[str(name)][of_row == plane]
            row[: len(own)] = own
    return values


def _check_tracks(label: str, sizes: np.ndarray, fewest: int) -> None:
    full = np.count_nonzero(sizes >= fewest)
    if full < min(FEWEST_TRACKS, len(sizes) / 2):
        raise InputError(
            f"{label} has one row a hit, but of {len(sizes):,} events {np.sum(sizes == 1):,} have "
            f"a single hit, and only {full:,} the {fewest} or more that make a track on both "
            "sides. No image can be made. Record muons that cross all the planes or, with two "
            "planes, each muon's direction on both."
        )
