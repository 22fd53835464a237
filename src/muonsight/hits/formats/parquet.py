"""A Parquet file, as a table."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from muonsight.hits.formats.lists import Fields, Lists, entry_tables
from muonsight.hits.formats.source import BATCH, Source, as_numbers


def parquet_tables(path: Path) -> list[Source]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def values(column: pa.Array) -> np.ndarray:
        numeric = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        if numeric and not column.null_count:
            return np.from_dlpack(column)  # to_numpy would import pandas, which is slow to load
        return as_numbers(column.to_numpy(zero_copy_only=False))

    def is_list(kind: pa.DataType) -> bool:
        return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)

    def field(column: pa.Array) -> np.ndarray | Lists:
        if not is_list(column.type):
            return values(column)
        return Lists(values(column.flatten()), values(column.value_lengths().fill_null(0)))

    def steps(names: Collection[str]) -> Iterator[Fields]:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(BATCH, columns=list(names), use_threads=False):
                yield {name: field(batch[name]) for name in names}

    with pq.ParquetFile(path) as file:
        shapes = {each.name: None if is_list(each.type) else () for each in file.schema_arrow}
        return entry_tables(str(path), None, shapes, steps, file.metadata.num_rows)
