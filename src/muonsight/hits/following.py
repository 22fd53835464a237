"""Which of a run's hits are ready to be read, while its files are still being written."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from muonsight.hits.formats.files import is_text
from muonsight.hits.formats.growing import whole_lines
from muonsight.hits.formats.source import NoRowsError
from muonsight.hits.reading import read_hits
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import log, quietly
from muonsight.scene.model import Scene


class Stamp(NamedTuple):
    size: int
    changed_ns: int


class Follower:
    """Follows files, and folders of them. Text is ready line by line, and the rest once whole."""

    def __init__(self, places: Sequence[Path], scene: Scene, ignored: Sequence[Path]) -> None:
        self.places, self.scene = places, scene
        self.ignored = {path.resolve() for path in ignored}
        self._seen: dict[Path, tuple[Stamp, int]] = {}

    def ready(self) -> dict[Path, Stamp]:
        """The files that have something to read, and how many bytes of it."""
        found = {}
        for path in self._files():
            try:
                status = path.stat()
                stamp = Stamp(status.st_size, status.st_mtime_ns)
                if path not in self._seen or self._seen[path][0] != stamp:
                    self._seen[path] = stamp, stamp.size and self._ready_bytes(path, stamp)
            except FileNotFoundError:
                log.warning(f"{path} does not exist. Waiting for it.")
                continue
            if length := self._seen[path][1]:
                # A part of a line changes nothing that is read.
                found[path] = Stamp(length, 0 if is_text(path) else stamp.changed_ns)
        return found

    def _files(self) -> list[Path]:
        def inside(folder: Path) -> list[Path]:
            shown = (path for path in sorted(folder.glob("[!.]*")) if path.is_file())
            return [path for path in shown if path.resolve() not in self.ignored]

        return [file for p in self.places for file in (inside(p) if p.is_dir() else [p])]

    def _ready_bytes(self, path: Path, stamp: Stamp) -> int:
        if is_text(path):
            return whole_lines(path)
        try:
            with quietly():
                deque(read_hits(path, self.scene), 0)
        except NoRowsError:
            return 0
        except InputError as error:
            if error.__cause__ is None:  # it was read, and is not what the scene describes
                raise
            log.warning(
                f"{path} cannot be read as it stands. Only plain text can be read while it grows, "
                "so this file is left out until its writer has finished it."
            )
            return 0
        return stamp.size
