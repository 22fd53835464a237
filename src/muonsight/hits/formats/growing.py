"""Reading text files that are still being written, as far as their last whole line."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from muonsight.hits.formats.text import MAX_LINE_BYTES, Opener

_lengths: ContextVar[Mapping[Path, int] | None] = ContextVar("lengths", default=None)


class _Beginning(io.RawIOBase):
    """The first bytes of a file."""

    def __init__(self, path: Path, length: int) -> None:
        self.file, self.left = path.open("rb"), length

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self.file.readinto(memoryview(buffer)[: self.left])
        self.left -= count
        return count

    def close(self) -> None:
        self.file.close()
        super().close()


def whole_lines(path: Path) -> int:
    """The bytes up to a file's last line end. Half of a number would read as another number."""
    with path.open("rb") as file:
        start = file.seek(max(path.stat().st_size - MAX_LINE_BYTES, 0))
        tail = file.read(MAX_LINE_BYTES)
    return start + max(tail.rfind(b"\n"), tail.rfind(b"\r")) + 1


@contextmanager
def held_at(lengths: Mapping[Path, int]) -> Iterator[None]:
    """Read these text files as if they ended there, so that every pass sees the same rows."""
    token = _lengths.set(lengths)
    try:
        yield
    finally:
        _lengths.reset(token)


def text_opener(path: Path) -> Opener:
    length = (_lengths.get() or {}).get(path)
    if length is None:
        return lambda: path.open("rb")
    return lambda: io.BufferedReader(_Beginning(path, length))
