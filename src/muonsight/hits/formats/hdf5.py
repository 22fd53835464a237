"""The data sets of an HDF5 file, as tables."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from muonsight.hits.formats.arrays import StoredArray, array_tables, from_arrays
from muonsight.hits.formats.source import Source


def hdf5_tables(path: Path) -> list[Source]:
    import h5py
    import hdf5plugin  # noqa: F401  (registers Blosc, LZ4 and Zstandard)

    def fetch(name: str, rows: slice) -> np.ndarray:
        with h5py.File(path, "r") as file:
            return file[name][rows]

    groups: dict[str, dict[str, StoredArray]] = defaultdict(dict)

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape:
            folder, _, own = f"/{name}".rpartition("/")
            groups[folder + "/"][own] = StoredArray(item.shape, item.dtype, partial(fetch, name))

    with h5py.File(path, "r") as file:
        file.visititems(note)
    return [
        table
        for folder, arrays in groups.items()
        for table in (_pandas_frame if "block0_items" in arrays else array_tables)(
            str(path), folder, arrays
        )
    ]


def _pandas_frame(label: str, folder: str, arrays: dict[str, Any]) -> list[Source]:
    """Pandas keeps the columns of each type in one block, and their names beside it."""
    blocks = {name: array for name, array in arrays.items() if name.endswith("_values")}
    places = {
        name.decode(): (block, (index,))
        for block in blocks
        for index, name in enumerate(arrays[block.replace("values", "items")][:])
    }
    return [from_arrays(f"{label} ({folder})", blocks, folder, places)]
