"""The tables inside each kind of file. A format's library is imported only when it is met."""

import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from muonsight.hits.root_files import root_tables
from muonsight.hits.source import (
    BATCH,
    Source,
    StoredArray,
    as_numbers,
    explained,
    from_array,
    from_arrays,
)
from muonsight.hits.text import text_table
from muonsight.runtime.errors import InputError
from muonsight.runtime.table_files import Columns

NOT_HITS = "give the hits as paths, a polars or pandas frame, a dict of arrays, or an array."


def tables_in_file(path: Path) -> list[Source]:
    """Every table in a file, whose first bytes tell its format."""
    with explained(str(path)):
        with path.open("rb") as file:
            start = file.read(8)
        if not start:
            raise InputError(f"{path} is empty: it has no rows of hits.")
        for magic, tables in _FORMATS.items():
            if start.startswith(magic):
                return tables(path)
        return [text_table(str(path), lambda: path.open("rb"))]


def table_in_memory(hits: Any) -> Source:
    """A NumPy array, a dict of arrays, or a polars or pandas frame."""
    label = "the hit table"
    if isinstance(hits, np.ndarray):
        return from_array(label, hits)
    if isinstance(hits, Mapping) or hasattr(hits, "to_numpy"):
        names = list(hits if isinstance(hits, Mapping) else hits.columns)
        arrays = {str(name): np.asanyarray(hits[name]) for name in names}
        if columns := {name: array for name, array in arrays.items() if array.ndim}:
            has_header = not all(isinstance(name, int) for name in names)
            return replace(from_arrays(label, columns), has_header=has_header)
    raise InputError(NOT_HITS)


def _gzip(path: Path) -> list[Source]:
    from isal import igzip  # thrice as fast as the standard library's

    return [text_table(str(path), partial(igzip.open, path))]


def _zip(path: Path) -> list[Source]:
    """Text files in an archive, or the arrays of an .npz file."""

    def member(name: str) -> IO[bytes]:
        with zipfile.ZipFile(path) as archive:
            return archive.open(name)  # it keeps the file open until it is closed itself

    with zipfile.ZipFile(path) as archive:
        members = [
            n
            for n in archive.namelist()
            if not n.endswith("/") and not n.startswith(("__MACOSX", "."))
        ]
    if "[Content_Types].xml" in members or "mimetype" in members:
        raise InputError(f"{path} is a spreadsheet or a document. Export the hits as CSV.")
    if not members:
        return []
    if all(name.endswith(".npy") for name in members):
        with np.load(path, allow_pickle=False) as arrays:
            return _array_tables(str(path), "", dict(arrays))
    tables, complaints = [], []
    for name in members:
        try:
            tables.append(text_table(f"{path} ({name})", partial(member, name), name))
        except InputError as error:
            complaints.append(error)
    if not tables:
        raise complaints[0]
    return tables


def _npy(path: Path) -> list[Source]:
    mapped = partial(np.load, path, mmap_mode="r", allow_pickle=False)
    array = mapped()
    return [
        from_array(
            str(path),
            StoredArray(array.shape, array.dtype, lambda rows: np.asarray(mapped()[rows])),
        )
    ]


def _parquet(path: Path) -> list[Source]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def values(column: pa.Array) -> np.ndarray:
        numeric = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        if numeric and not column.null_count:
            return np.from_dlpack(column)  # to_numpy would import pandas, which is slow to load
        return as_numbers(column.to_numpy(zero_copy_only=False))

    def read(names: Sequence[str]) -> Iterator[Columns]:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(BATCH, columns=names, use_threads=False):
                yield {name: values(batch[name]) for name in names}

    with pq.ParquetFile(path) as file:
        return [Source(str(path), tuple(file.schema_arrow.names), read, file.metadata.num_rows)]


def _hdf5(path: Path) -> list[Source]:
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
        for table in (_pandas_frame if "block0_items" in arrays else _array_tables)(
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


def _array_tables(label: str, folder: str, arrays: dict[str, Any]) -> list[Source]:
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


_FORMATS: dict[bytes, Callable[[Path], list[Source]]] = {
    b"PAR1": _parquet,
    b"root\0": root_tables,
    b"\x89HDF": _hdf5,
    b"\x93NUMPY": _npy,
    b"\x1f\x8b": _gzip,
    b"PK\x03\x04": _zip,
}
