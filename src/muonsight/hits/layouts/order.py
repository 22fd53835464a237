"""Whether the rows of one event lie together, and bringing them together if they do not.

A number that comes back is either the same muon, in a table that is ordered some other way, or
another muon, from a job that began to count anew. The same muon's rows complete each other, while
another's fall on the same planes.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from muonsight.hits.formats.source import BATCH, Source
from muonsight.runtime.errors import InputError
from muonsight.runtime.table_files import Columns

MAX_UNSORTED_ROWS = 6_000_000
FEWEST_TRACKS = 10
_NOTABLE = 0.01  # split events for each whole one: fewer are not worth a sort
_APART = 0.05  # of the hits' spread: two hits so far apart are not steps of one particle
_MOST_PLANES = 0.8


def starts(batch: Columns, keys: Sequence[str]) -> np.ndarray:
    """Which rows begin an event. Rows with no number stay with the event before them."""
    first = np.zeros(len(batch[keys[0]]), bool)
    for numbers in (batch[key] for key in keys):
        numbered = np.flatnonzero(numbers == numbers)
        first[numbered[1:]] |= numbers[numbered[1:]] != numbers[numbered[:-1]]
    first[:1] = True
    return first


def rows_are_together(
    source: Source, head: Columns, keys: Sequence[str], planes: np.ndarray, fewest: int
) -> bool:
    """Judge by the `head`, whose rows lie on `planes`. A track takes `fewest` rows."""
    first = starts(head, keys)
    piece = np.cumsum(first) - 1
    sizes = np.bincount(piece)
    number = np.zeros(len(sizes), int)
    for key in keys:
        own = np.unique(head[key][first], return_inverse=True)[1]
        number = np.unique(number * len(sizes) + own, return_inverse=True)[1]
    longest = np.zeros(number.max() + 1, int)  # of each number's pieces
    by_size = np.argsort(sizes)
    longest[number[by_size]] = by_size
    split = (np.bincount(number) > 1) & (np.bincount(number, sizes) >= fewest)
    slots = number[piece] * (planes.max() + 1) + planes
    in_longest = longest[number[piece]] == piece
    clashes = np.isin(slots[split[number[piece]] & ~in_longest], slots[in_longest])

    whole = int(np.count_nonzero(sizes >= fewest))
    if split.sum() > _NOTABLE * whole and clashes.mean() < 0.5:
        return False
    return whole >= min(FEWEST_TRACKS, len(sizes) / 2) or _never_falls(source, keys[-1])


def _never_falls(source: Source, name: str) -> bool:
    last = np.empty(0)
    for batch in source.batches([name]):
        numbers = np.r_[last, batch[name][batch[name] == batch[name]]]
        if (numbers[1:] < numbers[:-1]).any():
            return False
        last = numbers[-1:]
    return True


def sorted_batches(source: Source, keys: Sequence[str], names: Sequence[str]) -> Iterator[Columns]:
    """The whole table, in the order of its `keys`."""
    parts, count = [], 0
    for batch in source.batches(names):
        parts.append(batch)
        count += len(batch[names[0]])
        if max(count, source.rows or 0) > MAX_UNSORTED_ROWS:
            raise InputError(
                f"{source.label}: an event's rows are not together, and the table is past the "
                f"limit of {MAX_UNSORTED_ROWS:,} rows for that. Sort it by {' and '.join(keys)}."
            )
    table = {name: np.concatenate([part.pop(name) for part in parts]) for name in set(names)}
    order = np.lexsort([table[key] for key in keys[::-1]])
    for start in range(0, count, BATCH):
        yield {name: values[order[start : start + BATCH]] for name, values in table.items()}


def share_of_doubles(event: np.ndarray, planes: np.ndarray, hits: np.ndarray, fewest: int) -> float:
    """The share of events with tracks that have a second hit, far off, on nearly every plane."""
    count = planes.max() + 1
    slots, slot = np.unique(event * count + planes, return_inverse=True)
    doubled = np.zeros(len(slots), bool)
    for values in hits:
        if np.isfinite(values).any():
            another = np.empty(len(slots))
            another[slot] = values
            spread = np.ptp(np.quantile(values[np.isfinite(values)], [0.05, 0.95]))
            with np.errstate(invalid="ignore"):
                doubled[slot[abs(values - another[slot]) > _APART * spread]] = True
    needed = max(fewest, _MOST_PLANES * len(np.unique(planes)))
    doubles = np.count_nonzero(np.bincount(slots // count, doubled) >= needed)
    return int(doubles) / max(int(np.count_nonzero(np.bincount(event) >= fewest)), 1)
