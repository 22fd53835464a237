"""Cutting runs into scans: a whole file, or so many consecutive rows of one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from muonsight.hits.formats.source import NoRowsError
from muonsight.hits.reading import HitsLike, input_files
from muonsight.rig.run import Run
from muonsight.rig.views import Views
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import log
from muonsight.scene.model import Scene
from muonsight.scene.poses import PoseLike
from muonsight.tracking.tracks import Tracks

# Some muons' rows in the input, and what a model makes of each, with the muon as the last axis.
Measured = tuple[np.ndarray, np.ndarray]
Opened = TypeVar("Opened")


@dataclass(frozen=True)
class Scan:
    source: str
    first_row: int
    parts: Iterable[Measured]  # may be read only once, and need not be read to the end


def check_size(size: int | None) -> None:
    if size is not None and not (isinstance(size, int | np.integer) and 0 < size < 2**62):
        raise InputError(f"--scan must be a whole number of rows, 1 or more, not {size}.")


def runs_of(hits: HitsLike, scene: Scene) -> list[Run]:
    """A run for each file, since no scan may span two."""
    return _for_each_file(hits, partial(Run, scene=scene))


def views_of(
    hits: HitsLike, scene: Scene, poses: Sequence[PoseLike] | None, size: int | None
) -> list[Views]:
    """The same on any rig. With `poses`, all the files make one scan."""
    if poses and size:
        raise InputError("with --pose, all the files make one scan. Leave out --scan.")
    if poses:
        return [Views(hits, scene, poses)]
    return _for_each_file(hits, partial(Views, scene=scene))


def _for_each_file(hits: HitsLike, opened: Callable[[HitsLike], Opened]) -> list[Opened]:
    found = []
    for file in input_files(hits):
        try:
            found.append(opened(file))
        except NoRowsError:
            log.info(f"{file} has no rows, and is skipped.")
    return found or [opened(hits)]


def view_scans(views: Views, size: int | None) -> Iterator[tuple[int, list[Tracks]]]:
    """Each scan's first row, and its tracks in each view."""
    if len(views.runs) == 1:
        yield from ((first, [tracks]) for first, tracks in track_scans(views.main, size))
    elif size is None:
        yield 0, [run.tracks() for run in views.runs]
    else:
        every = [run.tracks() for run in views.runs]
        for first in _first_rows(views.label, 0, views.tally.rows, size):
            cuts = (slice(*np.searchsorted(own.rows, [first, first + size])) for own in every)
            yield first, [own[cut] for own, cut in zip(every, cuts, strict=True)]
    views.tell_tally()


def track_scans(run: Run, size: int | None) -> Iterator[tuple[int, Tracks]]:
    """Each scan's first row, and its tracks."""
    batches: deque[Tracks] = deque()

    def numbered() -> Iterator[Measured]:
        for tracks in run:
            batches.append(tracks)
            yield tracks.rows, tracks.rows

    for scan in scans(run, numbered(), size):
        count = sum(len(rows) for rows, _ in scan.parts)
        waiting = Tracks.join(batches)
        batches.clear()
        batches.append(waiting[count:])
        yield scan.first_row, waiting[:count] if count < len(waiting) else waiting


def scans(run: Run, batches: Iterator[Measured], size: int | None) -> Iterator[Scan]:
    """Every scan in order, even one in which no muon is of use. Left-over rows make none."""
    if size is None:
        yield Scan(run.label, 0, batches)
        return
    start = 0
    parts: list[Measured] = []
    for rows, values in batches:
        while (cut := np.searchsorted(rows, start + size)) < len(rows):
            yield Scan(run.label, start, [*parts, (rows[:cut], values[..., :cut])])
            start, parts, rows, values = start + size, [], rows[cut:], values[..., cut:]
        parts.append((rows, values))
    for first_row in _first_rows(run.label, start, run.tally.rows, size):
        yield Scan(run.label, first_row, parts if first_row == start else [])


def _first_rows(label: str, start: int, total: int, size: int) -> Iterator[int]:
    """Of the whole scans from the row `start` on."""
    if total < size:
        raise NoRowsError(
            f"{label} has {total:,} rows, fewer than one scan of {size:,}. Lower --scan, or "
            "leave it out to judge the file whole."
        )
    yield from range(start, total - size + 1, size)
    if total % size:
        log.info(f"{label}: the last {total % size:,} rows do not fill a scan; left out.")


def in_pairs(singles: Iterable[Scan]) -> Iterator[tuple[Scan, Scan]]:
    remaining = iter(singles)
    for number, first in enumerate(remaining):
        if second := next(remaining, None):
            yield first, second
        elif number:
            log.info(f"{first.source}: the last scan has no partner to review it; left out.")
        else:
            raise InputError(
                f"--review judges scans in pairs, but {first.source} is one scan. Give a second "
                "file, or cut this one with --scan."
            )
