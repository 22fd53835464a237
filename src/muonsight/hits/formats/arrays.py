"""Arrays as tables, in memory or in a file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from muonsight.hits.formats.source import (
    BATCH,
    MOST_UNNAMED,
    Places,
    Source,
    numbered,
    picked,
    spread_out,
)
from muonsight.runtime.errors import InputError
from muonsight.runtime.table_files import Columns
from muonsight.scene.detector import MAX_PLANES


@dataclass(frozen=True)
class StoredArray:
    """An array whose file is opened anew for each slice: a run may have thousands of files."""

    shape: tuple[int, ...]
    dtype: np.dtype
    fetch: Callable[[Any], np.ndarray]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self.fetch(rows)


def rows_first(array: Any) -> Any:
    """The array as (row, column) or (muon, plane, axis), whatever order its dimensions are in."""
    shape = array.shape
    rows = int(np.argmax(shape)) if shape else 0
    order = [rows, *(dimension for dimension in range(len(shape)) if dimension != rows)]
    if len(shape) == 3:
        if shape[2] in (2, 3) and shape[1] <= MAX_PLANES:
            order = [0, 1, 2]
        if shape[order[1]] in (2, 3) and shape[order[2]] > 3:
            order[1:] = order[:0:-1]
    elif len(shape) != 2 or shape[1] <= MOST_UNNAMED:
        return array
    if order == sorted(order):
        return array

    def fetch(chosen: slice) -> np.ndarray:
        return array[(*[slice(None)] * order[0], chosen)].transpose(order)

    return StoredArray(tuple(shape[dimension] for dimension in order), array.dtype, fetch)


def from_arrays(
    label: str, arrays: Mapping[str, Any], table: str | None = None, places: Places | None = None
) -> Source:
    """Arrays of one length, by name. Without `places`, columns are named after their arrays."""
    places = places or {
        column: (name, index)
        for name, array in arrays.items()
        for column, index in spread_out(name, array.shape[1:]).items()
    }

    def read(names: Sequence[str]) -> Iterator[Columns]:
        needed = {places[name][0] for name in names}
        lengths = {len(arrays[name]) for name in needed}
        if len(lengths) > 1:
            raise InputError(
                f"{label}: the columns differ in length. Give one value a row in each."
            )
        for start in range(0, lengths.pop(), BATCH):
            yield picked({n: arrays[n][start : start + BATCH] for n in needed}, places, names)

    return Source(label, tuple(places), read, max(map(len, arrays.values()), default=0), table)


def from_array(label: str, array: Any, table: str | None = None) -> Source:
    """One array: of records, of (row, column), or of (muon, plane, axis)."""
    array = rows_first(array)
    fields, shape = array.dtype.names, array.shape
    if fields and len(shape) == 1:
        places = {
            column: (field, index)
            for field in fields
            for column, index in spread_out(field, array.dtype[field].shape).items()
        }
    elif len(shape) == 2 and not fields:
        places = {name: ("", (index,)) for index, name in enumerate(numbered(shape[1]))}
    elif len(shape) == 3 and shape[2] in (2, 3) and not fields:
        places = {name: ("", index) for name, index in spread_out("", shape[1:]).items()}
    else:
        raise InputError(
            f"{label} holds an array of shape {shape}. Hits need named fields, or the shape "
            "(rows, columns) or (muons, planes, 3)."
        )

    def read(names: Sequence[str]) -> Iterator[Columns]:
        for start in range(0, shape[0], BATCH):
            rows = array[start : start + BATCH]
            yield picked(rows if fields else {"": rows}, places, names)

    return Source(label, tuple(places), read, shape[0], table, bool(fields) or len(shape) == 3)


def array_tables(label: str, folder: str, arrays: dict[str, Any]) -> list[Source]:
    """Arrays side by side may be the columns of one table, or each a table of its own."""
    columns = {
        name: array
        for name, array in zip(arrays, map(rows_first, arrays.values()), strict=True)
        if not array.dtype.names and 0 < len(array.shape) < 3 and np.prod(array.shape[1:]) < 100
    }
    tables = [from_arrays(label, columns, folder or "/")] if len(columns) > 1 else []
    for name, array in arrays.items():
        try:
            tables.append(from_array(f"{label} ({folder}{name})", array, folder + name))
        except InputError:
            continue  # not the shape of a table
    return tables


def npy_tables(path: Path) -> list[Source]:
    mapped = partial(np.load, path, mmap_mode="r", allow_pickle=False)
    array = mapped()
    return [
        from_array(
            str(path),
            StoredArray(array.shape, array.dtype, lambda rows: np.asarray(mapped()[rows])),
        )
    ]
