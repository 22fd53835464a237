"""Delimited text, read a block at a time. Polars parses tidy blocks; others are tidied first."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from typing import IO

import numpy as np

from muonsight.errors import InputError
from muonsight.feedback import log
from muonsight.hits.dialect import NO_NUMBER, Dialect, cells_of, find_dialect
from muonsight.hits.source import DAMAGED, Source
from muonsight.table_files import Columns

_HEAD_BYTES, _BLOCK_BYTES = 2**17, 2**22
_MOST_UNREADABLE = 0.01  # of a block's rows; more is a way of writing numbers, not damage
_SPACE, _NEWLINE = b" \n"

Opener = Callable[[], IO[bytes]]


def text_table(label: str, opener: Opener, table: str | None = None) -> Source:
    head = next(_blocks(opener, _HEAD_BYTES), b"")
    dialect = find_dialect(label, head.decode(errors="replace").split("\n")[:-1])
    warned = False

    def read(names: Sequence[str]) -> Iterator[Columns]:
        nonlocal warned
        if repeated := [name for name in names if dialect.names.count(name) > 1]:
            raise InputError(
                f"{label} has two columns named {repeated[0]!r}. Name each column in the scene, "
                "with `columns = [...]` under [hits]."
            )
        wanted = {name: dialect.names.index(name) for name in names}
        batch: Columns = {}
        for number, block in enumerate(_blocks(opener, _BLOCK_BYTES)):
            block = block if number else block.split(b"\n", dialect.first_row)[-1]
            batch = _parse_tidy(block, dialect, wanted) or _parse(label, block, dialect, wanted)
            yield batch
        if DAMAGED in batch and batch[DAMAGED][-1:].any() and not warned:
            log.warning(f"{label} ends in an incomplete row, and may be truncated.")
            warned = True

    return Source(label, dialect.names, read, None, table, dialect.header is not None)


def _blocks(opener: Opener, size: int) -> Iterator[bytes]:
    """Runs of whole lines, each ended by a line feed."""
    with opener() as file:
        while block := file.read(size):
            block = (block + file.readline(size)).removeprefix(codecs.BOM_UTF8)
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            yield block if block.endswith(b"\n") else block + b"\n"


def _parse_tidy(block: bytes, dialect: Dialect, wanted: dict[str, int]) -> Columns | None:
    """The block's columns, if each of its lines is a full row of numbers."""
    import polars as pl

    if dialect.separator == " ":
        block = _single_spaced(block)
    marks = np.count_nonzero(np.frombuffer(block, np.uint8) == ord(dialect.separator))
    types = {str(index): pl.String for index in range(len(dialect.names))}
    try:
        frame = pl.read_csv(
            block,
            has_header=False,
            separator=dialect.separator,
            decimal_comma=dialect.decimal_comma,
            schema=types | {str(index): pl.Float64 for index in wanted.values()},
            columns=sorted(set(wanted.values())),
            null_values=list(NO_NUMBER) if b"A" in block or b"l" in block else None,
            encoding="utf8-lossy",
        )
    except pl.exceptions.PolarsError:
        return None
    # Polars pads a short row with nulls, and takes a line of bare separators for a row.
    if marks != len(frame) * (len(types) - 1):
        return None
    if (
        all(frame.null_count().row(0))
        and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
    ):
        return None
    return {name: frame[str(index)].to_numpy() for name, index in wanted.items()}


def _single_spaced(block: bytes) -> bytes:
    """One space between cells, and none at either end of a line."""
    codes = np.frombuffer(b"\n" + block.replace(b"\t", b" "), np.uint8)
    padding = (codes[1:] == _SPACE) & (codes[:-1] <= _SPACE)
    return (codes[1:][~padding] if padding.any() else codes[1:]).tobytes().replace(b" \n", b"\n")


def _parse(label: str, block: bytes, dialect: Dialect, wanted: dict[str, int]) -> Columns:
    """Parse line by line. Blank lines, comments and repeated headers are not rows."""
    import polars as pl

    width, rows, damaged = len(dialect.names), [], []
    for line in block.decode(errors="replace").replace("−", "-").split("\n"):
        cells = cells_of(line, dialect.separator)
        if not any(cells) or cells[0].startswith("#") or line == dialect.header:
            continue
        damaged.append(len(cells) < width or any(cells[width:]))
        rows.append([""] * len(wanted) if damaged[-1] else [cells[i] for i in wanted.values()])
    texts = pl.DataFrame(rows, dict.fromkeys(wanted, pl.String), orient="row")
    columns = {DAMAGED: np.array(damaged, bool)}
    for text in texts:
        numbers = text.str.replace(",", ".") if dialect.decimal_comma else text
        numbers = numbers.cast(pl.Float64, strict=False)
        unreadable = text.filter(numbers.is_null() & text.str.contains(r"\d"))
        if len(unreadable) > max(_MOST_UNREADABLE * len(text), 2):
            raise InputError(
                f"{label}: column {text.name!r} holds {unreadable[0][:40]!r}, which is not a plain "
                "number. Save numbers without units, brackets or thousands separators."
            )
        columns[text.name] = numbers.to_numpy()
    return columns
