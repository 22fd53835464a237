"""Arrays as tables, in memory or in a file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from muonsight.hits.formats.source import BATCH, Source, as_numbers, numbered
from muonsight.runtime.errors import InputError
from muonsight.runtime.table_files import Columns

Places = Mapping[str, tuple[str, tuple[int, ...]]]  # each column's array, and index within a row


def spread_out(name: str, shape: Sequence[int]) -> dict[str, tuple[int, ...]]:
    """A column's name and index for each number in one row's array: `x[0]`, or `hits_x0`."""
    if len(shape) == 2 and shape[1] in (2, 3):
        return {f"{name}_{'xyz'[a]}{p}".lstrip("_"): (p, a) for p, a in np.ndindex(*shape)}
    return {name + "".join(f"[{i}]" for i in index): index for index in np.ndindex(*shape)}


@dataclass(frozen=True)
class StoredArray:
    """An array whose file is opened anew for each slice: a run may have thousands of files."""

    shape: tuple[int, ...]
    dtype: np.dtype
    fetch: Callable[[slice], np.ndarray]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.fetch(rows)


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


def picked(arrays: Any, places: Places, names: Sequence[str]) -> Columns:
    return {name: as_numbers(arrays[places[name][0]][:, *places[name][1]]) for name in names}


def array_tables(label: str, folder: str, arrays: dict[str, Any]) -> list[Source]:
    """Arrays side by side may be the columns of one table, or each a table of its own."""
    columns = {
        name: array
        for name, array in arrays.items()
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
