"""Tables with one row a hit: gathering the rows of each event, and sorting them into planes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from muonsight.hits.formats.source import BATCH, DAMAGED, Source
from muonsight.hits.layouts.names import Naming
from muonsight.hits.table import Crowd
from muonsight.runtime.errors import InputError
from muonsight.runtime.table_files import Columns
from muonsight.scene.detector import MAX_PLANES, MIN_PLANES

MAX_UNSORTED_ROWS = 6_000_000
_HEAD_ROWS = 2**16
_FEWEST_TRACKS = 10


@dataclass(frozen=True)
class Events:
    column: str
    in_order: bool  # whether each event's rows are together
    plane_columns: tuple[str, ...]
    plane_numbers: np.ndarray  # (plane, column): the combinations that occur, in rising order

    def planes_of(self, batch: Columns) -> np.ndarray:
        """Each row's plane, counted from 0; −1 for numbers that are not a plane's."""
        planes = np.full(len(batch[self.column]), -1)
        for plane, numbers in enumerate(self.plane_numbers):
            same = [batch[name] == n for name, n in zip(self.plane_columns, numbers, strict=True)]
            planes[np.logical_and.reduce(same)] = plane
        return planes

    def batches(self, source: Source, names: Sequence[str]) -> Iterator[Columns]:
        """Batches that hold only whole events."""
        names = [self.column, *self.plane_columns, *names]
        rest: Columns = {}
        for batch in source.batches(names) if self.in_order else _sorted(source, names):
            batch = _joined([rest, batch], names)
            last = np.flatnonzero(starts(batch[self.column]))[-1:].sum()
            if len(batch[self.column]) - last > BATCH:
                raise InputError(
                    f"{source.label}: over {BATCH:,} rows in a row share one {self.column}. Name "
                    "the column that numbers the muons, with `event` under [hits]."
                )
            rest = {name: values[last:] for name, values in batch.items()}
            if last:
                yield {name: values[:last] for name, values in batch.items()}
        if rest and len(rest[self.column]):
            yield rest


def starts(events: np.ndarray) -> np.ndarray:
    """Which rows begin an event. Rows with no event number stay with the event before them."""
    first = np.zeros(len(events), bool)
    numbered = np.flatnonzero(events == events)
    first[numbered[1:]] = np.diff(events[numbered]) != 0
    first[:1] = True
    return first


def _joined(batches: Sequence[Columns], names: Sequence[str]) -> Columns:
    batches = [batch for batch in batches if batch]
    marks = [batch.get(DAMAGED, np.zeros(len(batch[names[0]]), bool)) for batch in batches]
    joined = {name: np.concatenate([batch[name] for batch in batches]) for name in names}
    return joined | {DAMAGED: np.concatenate(marks)}


def _sorted(source: Source, names: Sequence[str]) -> Iterator[Columns]:
    """The whole table in the order of its first column."""
    parts, count = [], 0
    for batch in source.batches(names):
        parts.append(batch)
        count += len(batch[names[0]])
        if max(count, source.rows or 0) > MAX_UNSORTED_ROWS:
            raise InputError(
                f"{source.label}: an event's rows are not together, and the table is past the "
                f"limit of {MAX_UNSORTED_ROWS:,} rows for that. Sort it by {names[0]}."
            )
    table = {name: np.concatenate([part.pop(name) for part in parts]) for name in set(names)}
    order = np.argsort(table[names[0]], kind="stable")
    for start in range(0, count, BATCH):
        yield {name: values[order[start : start + BATCH]] for name, values in table.items()}


def study_events(source: Source, naming: Naming) -> tuple[Events, list[np.ndarray]]:
    """How the table's rows are arranged, and x, y and z of its first hits as (plane, hit)."""
    event = str(naming.event)
    names = [event, *naming.plane, *naming.lengths]
    head = source.head(names, _HEAD_ROWS)
    if np.isnan(head[event]).all():
        raise InputError(f"{source.label}: column {event} holds no numbers. Number the events.")
    in_order = _in_order(head[event])
    if not in_order:
        head = next(_sorted(source, names))
    _check_tracks(source.label, np.bincount(np.cumsum(starts(head[event])) - 1))

    columns = tuple(name for name in naming.plane if np.isfinite(head[name]).any())
    numbers = np.empty((0, 0))
    if columns:
        rows = np.column_stack([head[name] for name in columns]).astype(float)
        numbers, counts = np.unique(rows[np.isfinite(rows).all(axis=1)], axis=0, return_counts=True)
        numbers = numbers[counts > 0.01 * counts.max(initial=0)]
    if not MIN_PLANES <= len(numbers) <= MAX_PLANES:
        columns, numbers = (), np.empty((0, 0))
    events = Events(event, in_order, columns, numbers)

    planes = events.planes_of(head) if columns else np.zeros(len(head[event]), int)
    values = [np.full((planes.max() + 1, np.bincount(planes + 1).max()), np.nan) for _ in "xyz"]
    for padded, name in zip(values, (*naming.x, *naming.y, *naming.z_of_x), strict=True):
        for plane, row in enumerate(padded if name else ()):
            own = head[str(name)][planes == plane]
            row[: len(own)] = own
    return events, values


def _in_order(events: np.ndarray) -> bool:
    """Whether each event's rows are together. Numbers may start again, as in a second run."""
    first = starts(events)
    sizes = np.bincount(np.cumsum(first) - 1)
    _, which, repeats = np.unique(events[first], return_inverse=True, return_counts=True)
    pieces = sizes[repeats[which] > 1]
    too_short = [np.mean(group < MIN_PLANES) > 0.5 for group in (sizes, pieces) if len(group)]
    return not any(too_short)


def _check_tracks(label: str, sizes: np.ndarray) -> None:
    full = np.count_nonzero(sizes >= MIN_PLANES)
    if full < min(_FEWEST_TRACKS, len(sizes) / 2):
        raise InputError(
            f"{label} has one row a hit, but of {len(sizes):,} events {np.sum(sizes == 1):,} have "
            f"a single hit, and only {full:,} the four or more that make a track on both sides. "
            "No image can be made. Record muons that cross all the planes."
        )


def place_hits(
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
