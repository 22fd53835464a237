"""The data sets of an HDF5 file as tables, also in the ways of Geant4 and of pandas."""

import pickletools
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from muonsight.hits.formats.arrays import StoredArray, array_tables, from_array, from_arrays
from muonsight.hits.formats.lists import Fields, Lists, entry_tables
from muonsight.hits.formats.source import BATCH, Source

Arrays = dict[str, StoredArray]


def hdf5_tables(path: Path) -> list[Source]:
    import h5py
    import hdf5plugin  # noqa: F401  (registers Blosc, LZ4 and Zstandard)

    def fetch(name: str, rows: Any) -> np.ndarray:
        with h5py.File(path, "r") as file:
            return file[name][rows]

    groups: dict[str, Arrays] = defaultdict(dict)
    tables: list[Source] = []

    def note(name: str, item: Any) -> None:
        if not isinstance(item, h5py.Dataset) or not item.shape or "/_i_table/" in name:
            return
        array = StoredArray(item.shape, item.dtype, partial(fetch, name))
        folder, _, own = f"/{name}".rpartition("/")
        if own == "pages" and "entries" in item.parent:  # Geant4 gives each column a folder
            folder, _, own = folder.rpartition("/")
        if own == "table" and "pandas_type" in item.parent.attrs:
            tables.append(_pandas_table(str(path), f"/{name}", array, item.attrs))
        else:
            groups[folder + "/"][own] = array

    with h5py.File(path, "r") as file:
        file.visititems(note)
    for folder, arrays in groups.items():
        lists = [
            n for n, a in arrays.items() if isinstance(h5py.check_vlen_dtype(a.dtype), np.dtype)
        ]
        if "block0_items" in arrays:
            tables.append(_pandas_frame(str(path), folder, arrays))
        else:
            flat = {name: array for name, array in arrays.items() if name not in lists}
            tables += array_tables(str(path), folder, flat)
            tables += _with_lists(str(path), folder, arrays, lists)[1:] if lists else []
    return tables


def _with_lists(label: str, folder: str, arrays: Arrays, lists: list[str]) -> list[Source]:
    """Columns side by side, of which some hold a list in each row."""
    entries = len(arrays[lists[0]])

    def field(name: str, start: int) -> np.ndarray | Lists:
        rows = arrays[name][start : start + BATCH]
        return Lists(np.concatenate(rows), np.array([*map(len, rows)])) if name in lists else rows

    def steps(names: Collection[str]) -> Iterator[Fields]:
        return ({name: field(name, start) for name in names} for start in range(0, entries, BATCH))

    columns = {n: a.shape[1:] for n, a in arrays.items() if len(a) == entries and not a.dtype.names}
    return entry_tables(label, folder, {**columns, **dict.fromkeys(lists)}, steps, entries)


def _pandas_frame(label: str, folder: str, arrays: Arrays) -> Source:
    """In its fixed format, pandas keeps the columns of each type in a block, beside their names."""
    blocks = {name: array for name, array in arrays.items() if name.endswith("_values")}
    places = {
        name.decode() if isinstance(name, bytes) else str(name): (block, (index,))
        for block in blocks
        for index, name in enumerate(arrays[block.replace("values", "items")][:])
    }
    source = from_arrays(f"{label} ({folder})", blocks, folder, places)
    return replace(source, has_header=arrays["block0_items"].dtype.kind == "S")


def _pandas_table(label: str, name: str, records: StoredArray, attributes: Any) -> Source:
    """In its table format, the blocks are a record's fields, and their names are pickled.

    Those are read off the pickle's text, which is never run.
    """
    source = from_array(f"{label} ({name})", records, name.removesuffix("/table"))
    names = {
        f"{block}[{index}]": column
        for block in records.dtype.names or ()
        if block.startswith("values_block_")
        for index, column in enumerate(_strings_in(bytes(attributes[f"{block}_kind"])))
    }
    return source.renamed([names.get(column, column) for column in source.names])


def _strings_in(pickled: bytes) -> list[str]:
    literals = ("UNICODE", "STRING", "INT", "INT1", "INT2")
    return [
        str(text) for code, text, _ in pickletools.genops(pickled) if code.name.endswith(literals)
    ]
