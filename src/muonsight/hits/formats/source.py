"""A table of named columns that can be read in batches, whatever holds it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from muonsight.runtime.errors import InputError
from muonsight.runtime.table_files import Columns

BATCH = 2**16
MOST_UNNAMED = 144  # columns: x, y, z and one more for each of 32 planes, and a few besides
_HUGE = 1e30  # programs write the largest float for "none"
DAMAGED = "\0damaged"  # a batch's optional mask of the rows that could not be split into cells
Places = Mapping[str, tuple[str, tuple[int, ...]]]  # each column's array, and index within a row


class NoRowsError(InputError):
    """A file that is sound, but empty: an idle thread's, say."""


@dataclass(frozen=True)
class Source:
    label: str  # what to call it in a message
    names: tuple[str, ...]
    read: Callable[[Sequence[str]], Iterator[Columns]]
    rows: int | None = None  # if known without reading
    table: str | None = None  # its name, in a file that can hold several
    has_header: bool = True
    repeated: frozenset[str] = frozenset()  # where a row is a list's item: what its entry adds

    def batches(self, names: Sequence[str]) -> Iterator[Columns]:
        with explained(self.label):
            yield from self.read(list(dict.fromkeys(names)))

    def head(self, names: Sequence[str], rows: int) -> Columns:
        """The first rows of some columns, made `tame`."""
        parts, count = [], 0
        for batch in self.batches(names):
            parts.append({name: batch[name][: rows - count] for name in names})
            count += len(parts[-1][names[0]])
            if count == rows:
                break
        if not count:
            raise NoRowsError(f"{self.label} has column names but no rows of hits.")
        return {name: tame(np.concatenate([part[name] for part in parts])) for name in names}

    def renamed(self, names: Sequence[str]) -> "Source":
        """The same table, with a new name for each column."""
        old = dict(zip(names, self.names, strict=True))

        def read(wanted: Sequence[str]) -> Iterator[Columns]:
            for batch in self.read([old[name] for name in wanted]):
                marks = {DAMAGED: batch[DAMAGED]} if DAMAGED in batch else {}
                yield {name: batch[old[name]] for name in wanted} | marks

        return replace(self, names=tuple(names), read=read, has_header=True)


@contextmanager
def explained(label: str) -> Iterator[None]:
    """Turn a library's complaint about a file into one message. They share no base class."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{label}: {error.strerror}. Check the path of the hit file.") from None
    except Exception as error:
        reason = "".join(filter(str.isprintable, str(error).strip().partition("\n")[0][:160]))
        raise InputError(
            f"{label} cannot be read, and may be truncated or corrupt ({reason.rstrip('.')}). "
            "Copy or export it again."
        ) from error


def tame(values: np.ndarray) -> np.ndarray:
    """As float64, with NaN for what is too large to be meant."""
    values = values.astype(float)
    return np.where(abs(values) < _HUGE, values, np.nan)


def numbered(count: int) -> tuple[str, ...]:
    """Stand-in names for columns that have none."""
    return tuple(f"column {number + 1}" for number in range(count))


def spread_out(name: str, shape: Sequence[int]) -> dict[str, tuple[int, ...]]:
    """A column's name and index for each number in one row's array: `x[0]`, or `hits_x0`."""
    if len(shape) == 2 and shape[1] in (2, 3):
        return {f"{name}_{'xyz'[a]}{p}".lstrip("_"): (p, a) for p, a in np.ndindex(*shape)}
    return {name + "".join(f"[{i}]" for i in index): index for index in np.ndindex(*shape)}


def picked(arrays: Any, places: Places, names: Sequence[str]) -> Columns:
    return {name: as_numbers(arrays[places[name][0]][:, *places[name][1]]) for name in names}


def as_numbers(values: np.ndarray) -> np.ndarray:
    """Numbers as they are, times as seconds, and anything else as float with NaN for no number."""
    if np.ma.isMaskedArray(values):
        return np.ma.filled(values.astype(float), np.nan)
    if values.dtype.kind in "fiu":
        return values
    if values.dtype.kind == "M":
        return (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    import polars as pl

    return pl.Series(values.astype(str)).str.strip_chars().cast(float, strict=False).to_numpy()
