"""Writing a long table, one batch of columns at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from muonsight.runtime.outputs import Output

if TYPE_CHECKING:
    import polars as pl

Columns = dict[str, np.ndarray]
SUFFIXES = (".parquet", ".csv", ".csv.gz")


def collect(batches: Iterable[Columns]) -> "pl.DataFrame":
    import polars as pl

    return pl.concat([pl.DataFrame(columns) for columns in batches], rechunk=True)


def write_table(batches: Iterable[Columns], output: Output) -> None:
    """Write one or more batches as Parquet, CSV or gzipped CSV, by the name's ending."""
    rest = iter(batches)
    first = next(rest)  # bad settings show here, before anything is created
    with output.writing_file() as scratch:
        if scratch.suffix.lower() == ".parquet":
            _write_parquet(first, rest, scratch)
        else:
            _write_csv(chain([first], rest), scratch)


def _write_parquet(first: Columns, rest: Iterator[Columns], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def as_table(columns: Columns) -> pa.Table:
        # pa.array would import pandas, which takes longer than a small job.
        arrays = [
            pa.Array.from_buffers(
                pa.from_numpy_dtype(values.dtype),
                len(values),
                [None, pa.py_buffer(np.ascontiguousarray(values))],
            )
            for values in columns.values()
        ]
        return pa.Table.from_arrays(arrays, list(columns))

    # Measured coordinates do not compress; columns that repeat one value shrink to nothing.
    repeated = {name for name, values in first.items() if (values == values[:1]).all()}
    compression = {name: "lz4" if name in repeated else "none" for name in first}
    schema = as_table(first).schema
    with pq.ParquetWriter(
        path, schema, use_dictionary=False, compression=compression, write_statistics=False
    ) as writer:
        for columns in chain([first], rest):
            writer.write_table(as_table(columns))


def _write_csv(batches: Iterable[Columns], path: Path) -> None:
    import polars as pl
    from isal import igzip

    zipped = path.suffix.lower() == ".gz"
    with igzip.open(path, "wb", compresslevel=1) if zipped else path.open("wb") as file:
        for number, columns in enumerate(batches):
            text = pl.DataFrame(columns, nan_to_null=True).write_csv(include_header=number == 0)
            file.write(text.encode())
