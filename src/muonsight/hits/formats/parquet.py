"""A Parquet file, as a table."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from muonsight.hits.formats.source import BATCH, Source, as_numbers
from muonsight.runtime.table_files import Columns


def parquet_tables(path: Path) -> list[Source]:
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
