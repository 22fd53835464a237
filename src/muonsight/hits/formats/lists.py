"""Tables in which an entry may hold lists, as a tree holds the list of each event's hits."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from muonsight.hits.formats.source import Source, as_numbers, picked, spread_out
from muonsight.runtime.table_files import Columns

_ENTRY = "entry"


class Lists(NamedTuple):
    items: np.ndarray  # those of all the entries, end to end
    counts: np.ndarray

    def only_items(self) -> np.ndarray:
        """Each list's item if it has just one, and otherwise NaN."""
        values = np.full(len(self.counts), np.nan)
        values[self.counts == 1] = self.items[np.repeat(self.counts == 1, self.counts)]
        return values


Shapes = Mapping[str, tuple[int, ...] | None]  # of each field in one entry; None for a list
Fields = Mapping[str, np.ndarray | Lists]
Steps = Callable[[Collection[str]], Iterator[Fields]]


def entry_tables(
    label: str, table: str | None, shapes: Shapes, steps: Steps, entries: int | None
) -> list[Source]:
    """One table with a row for each entry and, if there are lists, one with a row for each item."""
    places = {
        column: (field, index)
        for field, shape in shapes.items()
        for column, index in spread_out(field, shape or ()).items()
    }
    # A list for each plane has a number in its name; lists of all an event's hits have none.
    lists = [f for f, shape in shapes.items() if shape is None and not any(map(str.isdigit, f))]
    scalars = [field for field, shape in shapes.items() if shape == () and field != _ENTRY]

    def read_entries(names: Sequence[str]) -> Iterator[Columns]:
        for fields in steps({places[name][0] for name in names}):
            flat = {f: v.only_items() if isinstance(v, Lists) else v for f, v in fields.items()}
            yield picked(flat, places, names)

    def read_items(names: Sequence[str]) -> Iterator[Columns]:
        wanted, start = [name for name in names if name != _ENTRY], 0
        for fields in steps(wanted if set(wanted) & set(lists) else [*wanted, lists[0]]):
            counts = _commonest_counts(fields)
            entry = np.repeat(start + np.arange(len(counts)), counts)
            start += len(counts)
            yield {_ENTRY: entry} | {name: _items(fields[name], counts) for name in wanted}

    tables = [Source(label, tuple(places), read_entries, entries, table)]
    if lists:
        repeated = frozenset([_ENTRY, *scalars])
        names = (_ENTRY, *scalars, *lists)
        tables.append(Source(label, names, read_items, None, table, repeated=repeated))
    return tables


def _commonest_counts(fields: Fields) -> np.ndarray:
    """The lengths that most lists share: x and y have them, while a list of primaries has not."""
    options = [values.counts for values in fields.values() if isinstance(values, Lists)]
    return max(options, key=lambda own: (sum((own == each).sum() for each in options), own.sum()))


def _items(values: np.ndarray | Lists, counts: np.ndarray) -> np.ndarray:
    """A value for each item of lists of `counts`. Whatever an entry has once is repeated."""
    if not isinstance(values, Lists):
        return np.repeat(as_numbers(values), counts)
    same = values.counts == counts
    if same.all():
        return values.items
    if values.counts.max() <= 1:
        return np.repeat(values.only_items(), counts)
    items = np.full(counts.sum(), np.nan)
    items[np.repeat(same, counts)] = values.items[np.repeat(same, values.counts)]
    return items
