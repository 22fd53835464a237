"""Delimited text, read a block at a time. Polars parses tidy blocks; others are tidied first."""

import codecs
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import IO, TYPE_CHECKING

import numpy as np

from muonsight.hits.formats.dialect import COMMENT, HASH, NO_NUMBER, Dialect, cells_of, find_dialect
from muonsight.hits.formats.lists import Fields, Lists, entry_tables
from muonsight.hits.formats.source import DAMAGED, Source
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import log
from muonsight.runtime.table_files import Columns

if TYPE_CHECKING:
    import polars as pl

MAX_LINE_BYTES = 250_000
_HEAD_BYTES, _BLOCK_BYTES = 2**17, 2**22
_MOST_UNREADABLE = 0.01  # of a block's rows; more is a way of writing numbers, not damage
_SPACE, _NEWLINE = b" \n"
_BLANK_LINES = re.compile(rb"\n[\s,;|]*\n")
_COMMENTS = re.compile(rf"\n{HASH}.*".encode())
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(\{}\d{{3}})+$"  # as 1.000 or 1,000 may be

Opener = Callable[[], IO[bytes]]


def text_tables(label: str, opener: Opener, table: str | None = None) -> list[Source]:
    head = next(_blocks(label, opener), b"")
    dialect = find_dialect(label, head.decode(errors="replace").split("\n")[:-1])
    warned = False

    def bodies() -> Iterator[bytes]:
        for number, block in enumerate(_blocks(label, opener)):
            yield block if number else block.split(b"\n", dialect.first_row)[-1]

    def steps(names: Collection[str]) -> Iterator[Fields]:
        rows = (_only_rows(block) for block in bodies())
        return (_parse_lists(block, dialect, names) for block in rows if block)

    if dialect.lists:
        shapes = {name: None if name in dialect.lists else () for name in dialect.names}
        return entry_tables(label, table, shapes, steps, None)

    def read(names: Sequence[str]) -> Iterator[Columns]:
        nonlocal warned
        if repeated := [name for name in names if dialect.names.count(name) > 1]:
            raise InputError(
                f"{label} has two columns named {repeated[0]!r}. Name each column in the scene, "
                "with `columns = [...]` under [hits]."
            )
        wanted = {name: dialect.names.index(name) for name in names}
        batch: Columns = {}
        for block in bodies():
            if dialect.decimal_comma and b"." in block:
                _check_marks(label, _only_rows(block), dialect, wanted)
            if tidy := _parse_tidy(block, dialect, wanted):
                yield (batch := tidy)
            elif rows := _only_rows(block):
                batch = _parse_tidy(rows, dialect, wanted) or _parse(label, rows, dialect, wanted)
                yield batch
        if DAMAGED in batch and batch[DAMAGED][-1:].any() and not warned:
            log.warning(f"{label} ends in an incomplete row, and may be truncated.")
            warned = True

    return [Source(label, dialect.names, read, None, table, dialect.header is not None)]


def _blocks(label: str, opener: Opener) -> Iterator[bytes]:
    """Runs of whole lines, each ended by a line feed. They start small, for a quick first look."""
    size = _HEAD_BYTES
    with opener() as file:
        rest = file.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        while more := file.read(size):
            end = max(more.rfind(b"\n"), more.rfind(b"\r", -MAX_LINE_BYTES)) + 1
            if not end:
                block, rest = b"", rest + more
            else:
                block, rest = b"".join([rest, memoryview(more)[:end]]), more[end:]
            if len(rest) > MAX_LINE_BYTES:
                raise InputError(
                    f"{label} has a line past the limit of {MAX_LINE_BYTES:,} characters. Give "
                    "each muon, or each hit, a line of its own."
                )
            if rest and len(more) < size:  # the file ends without a line feed
                block, rest = block + rest + b"\n", b""
            if block:
                yield _with_line_feeds(block)
                size = min(2 * size, _BLOCK_BYTES)
        if rest:
            yield rest + b"\n"


def _with_line_feeds(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def _only_rows(block: bytes) -> bytes:
    """The block without its blank lines and comments, which would be slow to pass one by one."""
    return _BLANK_LINES.sub(b"\n", _COMMENTS.sub(b"", b"\n" + block))[1:]


def _texts(block: bytes, dialect: Dialect, names: Collection[str]) -> "pl.DataFrame":
    import polars as pl

    lines = pl.Series([block.decode(errors="replace")[:-1]]).str.split("\n").explode()
    cells = lines.str.split(dialect.separator)
    columns = {n: cells.list.get(dialect.names.index(n), null_on_oob=True) for n in names}
    return pl.DataFrame(columns).select(pl.all().str.strip_chars(' "'))


def _check_marks(label: str, block: bytes, dialect: Dialect, names: Collection[str]) -> None:
    """Among decimal commas, a point may part the thousands, or the commas may."""
    cells = _texts(block, dialect, names).unpivot()["value"]
    marked = {mark: cells.filter(cells.str.contains(mark, literal=True)) for mark in ".,"}
    for mark, own in marked.items():
        if all(map(len, marked.values())) and own.str.contains(_GROUPED.format(mark)).all():
            raise InputError(
                f"{label} has both points and commas in its numbers, so {own[0]!r} may or may not "
                "have thousands. Save numbers without thousands separators."
            )


def _parse_lists(block: bytes, dialect: Dialect, names: Collection[str]) -> Fields:
    fields: dict[str, np.ndarray | Lists] = {}
    for text in _texts(block, dialect, names):
        if text.name in dialect.lists:
            items = text.fill_null("").str.split(dialect.list_separator)
            numbers = items.explode().cast(float, strict=False).to_numpy()
            fields[text.name] = Lists(numbers, items.list.len().to_numpy().astype(int))
        else:
            fields[text.name] = text.cast(float, strict=False).to_numpy()
    return fields


def _parse_tidy(block: bytes, dialect: Dialect, wanted: dict[str, int]) -> Columns | None:
    """The block's columns, if each of its lines is a full row of numbers."""
    import polars as pl

    if dialect.separator == " " and not _adds_up(block, dialect):
        block = _single_spaced(block)
    if not block or b"#" in block or not _adds_up(block, dialect):
        return None
    types = {str(index): pl.String for index in range(len(dialect.names))}
    try:
        frame = pl.read_csv(
            block,
            has_header=False,
            separator=dialect.separator,
            decimal_comma=dialect.decimal_comma,
            schema=types | {str(index): pl.Float64 for index in wanted.values()},
            columns=sorted({*wanted.values(), len(types) - 1}),
            null_values=list(NO_NUMBER) if b"A" in block or b"l" in block else None,
            encoding="utf8-lossy",
        )
    except pl.exceptions.PolarsError:
        return None
    if frame[str(len(types) - 1)].has_nulls() and not _rows_are_even(block, dialect):
        return None
    if frame.null_count().to_numpy().all():  # perhaps a line of bare separators, which is no row
        blank = frame.select(pl.all_horizontal(pl.all().is_null())).to_series()
        if blank.any():
            return None
    return {name: frame[str(index)].to_numpy() for name, index in wanted.items()}


def _adds_up(block: bytes, dialect: Dialect) -> bool:
    """Whether the separators number as many as full rows have. Polars would pad a short row."""
    codes = np.frombuffer(block, np.uint8)
    marks, lines = (np.count_nonzero(codes == code) for code in (ord(dialect.separator), _NEWLINE))
    return bool(marks == lines * (len(dialect.names) - 1))


def _rows_are_even(block: bytes, dialect: Dialect) -> bool:
    """The dearer check that no long row makes up for a short one."""
    codes, width = np.frombuffer(block, np.uint8), len(dialect.names)
    ends = codes[(codes == ord(dialect.separator)) | (codes == _NEWLINE)]
    return bool((ends[width - 1 :: width] == _NEWLINE).all())


def _single_spaced(block: bytes) -> bytes:
    """One space between cells, and none at either end of a line."""
    codes = np.frombuffer(b"\n" + block.replace(b"\t", b" "), np.uint8)
    padding = (codes[1:] == _SPACE) & (codes[:-1] <= _SPACE)
    return (codes[1:][~padding] if padding.any() else codes[1:]).tobytes().replace(b" \n", b"\n")


def _parse(label: str, block: bytes, dialect: Dialect, wanted: dict[str, int]) -> Columns:
    """Parse line by line. Blank lines, remarks and repeated headers are not rows."""
    import polars as pl

    width, rows, damaged = len(dialect.names), [], []
    for line in block.decode(errors="replace").replace("−", "-").split("\n"):
        cells = cells_of(line, dialect.separator)
        uneven = len(cells) < width or any(cells[width:])
        remark = COMMENT.match(line) or (uneven and not any(map(str.isdigit, line)))
        if not any(cells) or remark or line == dialect.header:
            continue
        damaged.append(uneven)
        rows.append([""] * len(wanted) if uneven else [cells[i] for i in wanted.values()])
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
