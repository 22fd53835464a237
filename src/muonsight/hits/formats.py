"""The tables inside each kind of file. A format's library is imported only when it is met."""

import gzip
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from muonsight.errors import InputError
from muonsight.hits.root_files import root_tables
from muonsight.hits.source import (
    BATCH,
    Source,
    as_numbers,
    explained,
    from_array,
    from_arrays,
)
from muonsight.hits.text import text_table
from muonsight.table_files import Columns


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
    names = list(hits.columns if hasattr(hits, "columns") else hits)
    table = from_arrays(label, {str(name): np.asanyarray(hits[name]) for name in names})
    return replace(table, has_header=not all(isinstance(name, int) for name in names))


def _gzip(path: Path) -> list[Source]:
    return [text_table(str(path), lambda: cast(IO[bytes], gzip.open(path)))]


def _zip(path: Path) -> list[Source]:
    """Text files in an archive, or the arrays of an .npz file."""
    archive = zipfile.ZipFile(path)
    members = [
        name
        for name in archive.namelist()
        if not name.endswith("/") and not name.startswith(("__MACOSX", "."))
    ]
    if "[Content_Types].xml" in members or "mimetype" in members:
        raise InputError(f"{path} is a spreadsheet or a document. Export the hits as CSV.")
    if all(name.endswith(".npy") for name in members):
        return _array_tables(str(path), "", dict(np.load(path, allow_pickle=False)))
    tables, complaints = [], []
    for name in members:
        try:
            tables.append(text_table(f"{path} ({name})", partial(archive.open, name), name))
        except InputError as error:
            complaints.append(error)
    if not tables:
        raise complaints[0]
    return tables


class _MappedArray:
    """An .npy file that is mapped anew for each slice, so that its pages do not pile up."""

    def __init__(self, path: Path) -> None:
        self.open = partial(np.load, path, mmap_mode="r", allow_pickle=False)
        array = self.open()
        self.dtype, self.shape = array.dtype, array.shape

    def __getitem__(self, rows: slice) -> np.ndarray:
        return np.asarray(self.open()[rows])


def _npy(path: Path) -> list[Source]:
    return [from_array(str(path), _MappedArray(path))]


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

    file = h5py.File(path, "r")
    groups = [file]
    file.visititems(lambda _, item: groups.append(item) if isinstance(item, h5py.Group) else None)
    tables = []
    for group in groups:
        arrays = {name: item for name, item in group.items() if isinstance(item, h5py.Dataset)}
        if "block0_items" in arrays:  # a frame that pandas saved
            blocks = [key for key in arrays if key.endswith("_values")]
            frame = {
                name.decode(): _Strided(arrays[block], index)
                for block in blocks
                for index, name in enumerate(arrays[block.replace("values", "items")])
            }
            tables.append(from_arrays(f"{path} ({group.name})", frame, group.name))
        else:
            tables += _array_tables(str(path), group.name.rstrip("/") + "/", arrays)
    return tables


class _Strided:
    """One column of a two-dimensional data set, read on demand."""

    def __init__(self, block: Any, index: int) -> None:
        self.block, self.index, self.shape = block, index, block.shape[:1]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.block[rows][:, self.index]


def _array_tables(label: str, folder: str, arrays: dict[str, Any]) -> list[Source]:
    """Arrays side by side may be the columns of one table, or each a table of its own."""
    columns = {
        name: array
        for name, array in arrays.items()
        if not array.dtype.names and 0 < array.ndim < 3 and np.prod(array.shape[1:]) < 100
    }
    tables = [from_arrays(label, columns, folder or "/")] if len(columns) > 1 else []
    for name, array in arrays.items():
        if array.ndim == 1 if array.dtype.names else array.ndim == 2 or _is_points(array.shape):
            tables.append(from_array(f"{label} ({folder}{name})", array, folder + name))
    return tables


def _is_points(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[2] in (2, 3)


_FORMATS: dict[bytes, Callable[[Path], list[Source]]] = {
    b"PAR1": _parquet,
    b"root\0": root_tables,
    b"\x89HDF": _hdf5,
    b"\x93NUMPY": _npy,
    b"\x1f\x8b": _gzip,
    b"PK\x03\x04": _zip,
}
