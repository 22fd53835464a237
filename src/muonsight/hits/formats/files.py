"""Telling what kind of file, or of table in memory, holds the hits."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from muonsight.hits.formats.archives import gzip_tables, zip_tables
from muonsight.hits.formats.arrays import from_array, from_arrays, npy_tables, rows_first
from muonsight.hits.formats.growing import text_opener
from muonsight.hits.formats.hdf5 import hdf5_tables
from muonsight.hits.formats.parquet import parquet_tables
from muonsight.hits.formats.root import root_tables
from muonsight.hits.formats.source import NoRowsError, Source, explained
from muonsight.hits.formats.text import text_tables
from muonsight.runtime.errors import InputError

NOT_HITS = "give the hits as paths, a polars or pandas frame, a dict of arrays, or an array."


def tables_in_file(path: Path) -> list[Source]:
    """Every table in a file, whose first bytes tell its format."""
    with explained(str(path)):
        with path.open("rb") as file:
            start = file.read(8)
        if not start:
            raise NoRowsError(f"{path} is empty: it has no rows of hits.")
        for magic, tables in _FORMATS.items():
            if start.startswith(magic):
                return tables(path)
        return text_tables(str(path), text_opener(path))


def is_text(path: Path) -> bool:
    with path.open("rb") as file:
        return not file.read(8).startswith(tuple(_FORMATS))


def table_in_memory(hits: Any) -> Source:
    """A NumPy array, a dict of arrays, or a polars or pandas frame."""
    label = "the hit table"
    if isinstance(hits, np.ndarray):
        return from_array(label, hits)
    if isinstance(hits, Mapping) or hasattr(hits, "to_numpy"):
        names = list(hits if isinstance(hits, Mapping) else hits.columns)
        arrays = {str(name): rows_first(np.asanyarray(hits[name])) for name in names}
        if columns := {name: array for name, array in arrays.items() if array.ndim}:
            has_header = not all(isinstance(name, int) for name in names)
            return replace(from_arrays(label, columns), has_header=has_header)
    raise InputError(NOT_HITS)


_FORMATS: dict[bytes, Callable[[Path], list[Source]]] = {
    b"PAR1": parquet_tables,
    b"root\0": root_tables,
    b"\x89HDF": hdf5_tables,
    b"\x93NUMPY": npy_tables,
    b"\x1f\x8b": gzip_tables,
    b"PK\x03\x04": zip_tables,
}
