"""Writing results so that they appear whole or not at all, and never replace anyone's work.

A command names its files before it starts, so that a refusal costs no wait, and writes them later:

    outputs = Outputs(folder, ["image.nc", "found.toml"], inputs, editable=["found.toml"])
    ...
    with outputs.writing() as scratch:
        save_scene(found, scratch / "found.toml")

Whatever is written into `scratch` moves to the folder when the block succeeds. So a further file
takes its name in the list, and one line in the block. A scene that users are meant to edit is also
listed as `editable`: an edit then refuses nothing, and the new scene becomes found.2.toml.
"""

import errno
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Literal

from muonsight.runtime import receipts
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import log
from muonsight.runtime.unreceipted import recognised

PathLike = str | os.PathLike[str]
# An output replaces only its own kind, so that a slip of -o cannot put a model over hits.
Kind = Literal["hits", "paths", "tracks", "a model", "results"]

_SCRATCH = ".muonsight-"
_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


class Outputs:
    """Files that a command will write into one folder. Making it checks that they can be written.

    Inputs that are not paths are passed over. `least_bytes` is the room that the files surely need.
    """

    def __init__(
        self,
        folder: PathLike,
        names: Sequence[str],
        inputs: Iterable[object] = (),
        *,
        editable: Collection[str] = (),
        kind: Kind = "results",
        least_bytes: int = 0,
    ) -> None:
        self.folder, self.names, self.kind = Path(folder), list(names), kind
        files = [Path(item) for item in inputs if isinstance(item, str | os.PathLike)]
        earlier = self._earlier(names)
        for path in (self.folder / name for name in names):
            if path.is_dir():
                raise InputError(f"{path} is a folder. Give the name of the file to write.")
            if path.exists() and any(file.exists() and path.samefile(file) for file in files):
                raise InputError(f"{path} is also an input. Choose another name for the output.")
            if path.name in editable or path in earlier:
                continue
            if reason := receipts.reason_to_keep(path, kind):
                raise InputError(
                    f"{path} {reason}, so it is not replaced. Move or delete it, or choose "
                    "another name for the output."
                )
        _check_room(self.folder / names[0], least_bytes)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a scratch folder. Its files move into place, together, if the block succeeds."""
        if self.folder.name.startswith(_SCRATCH):  # a part of a larger output, which will move it
            yield self.folder
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        with (
            _unwinding_when_stopped(),
            tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=self.folder) as name,
        ):
            scratch = Path(name)
            try:
                yield scratch
                self._move_in(scratch)
            except OSError as error:
                raise self._naming_the_file(error, scratch) from error

    def destination(self, name: str) -> Path:
        """Where a file will go: under its name, or a numbered one if that holds someone's work."""
        path = self.folder / name
        if path in self._earlier([*self.names, name]):
            return path
        choices = (path.with_stem(f"{path.stem}.{n}") if n > 1 else path for n in count(1))
        return next(each for each in choices if not receipts.reason_to_keep(each, self.kind))

    def _earlier(self, names: Iterable[str]) -> list[Path]:
        """The files that look like ours, but have no receipt to show that they are unedited."""
        paths = [self.folder / name for name in names]
        return recognised([path for path in paths if receipts.lacks_one(path)], self.kind)

    def _move_in(self, scratch: Path) -> None:
        moves = {file: self.destination(file.name) for file in sorted(scratch.iterdir())}
        written = {file: receipts.write(file, self.kind) for file in moves}
        for file, path in moves.items():
            if path.name != file.name:
                wanted = self.folder / file.name
                reason = receipts.reason_to_keep(wanted, self.kind)
                log.warning(f"{wanted} {reason}, so it is kept. The new one is {path}.")
            elif receipts.lacks_one(path):
                _set_aside(path)
            file.replace(path)
            written[file].replace(receipts.beside(path))

    def _naming_the_file(self, error: OSError, scratch: Path) -> OSError:
        """A failed write names no file, or one in the scratch folder, which will be gone."""
        if error.filename is not None and Path(error.filename).parent != scratch:
            return error
        last = max(scratch.iterdir(), key=lambda file: file.stat().st_mtime_ns, default=None)
        name = Path(error.filename or last or self.names[0]).name
        cause = os.strerror(error.errno) if error.errno else f"writing failed ({error})"
        return OSError(error.errno or errno.EIO, cause, str(self.folder / name))


class Output(Outputs):
    """One file that the user names. Empty `suffixes` allow any name.

    `beside` is the ending of a second file of the same stem, such as a picture.
    """

    def __init__(
        self,
        output: PathLike,
        suffixes: Sequence[str] = (),
        inputs: Iterable[object] = (),
        *,
        beside: str | None = None,
        kind: Kind = "results",
        least_bytes: int = 0,
    ) -> None:
        self.path = path = Path(output)
        if suffixes and not path.name.lower().endswith(tuple(suffixes)):
            raise InputError(f"{path}: the output's name must end in {' or '.join(suffixes)}.")
        names = [path.name, *([path.with_suffix(beside).name] if beside else [])]
        super().__init__(path.parent, names, inputs, kind=kind, least_bytes=least_bytes)

    @contextmanager
    def writing_file(self) -> Iterator[Path]:
        """Like `writing`, but yield the file's own path in the scratch folder."""
        with self.writing() as scratch:
            yield scratch / self.path.name


def _check_room(path: Path, least_bytes: int) -> None:
    """Try the nearest folder that exists, so that a refused command leaves no new one behind."""
    folder = next(parent for parent in path.parents if os.path.lexists(parent))
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder to write into.")
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as trial:
            trial.write(bytes(4096))
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror}. Choose another folder."
        ) from None
    total, _, free = shutil.disk_usage(folder)
    if total and free < least_bytes:  # some network mounts report no size
        raise InputError(
            f"{path} needs at least {least_bytes / 1e6:,.1f} MB, and its disk has "
            f"{free / 1e6:,.1f} MB free. Make room, or choose another folder."
        )


def _set_aside(path: Path) -> None:
    choices = (path.with_name(f"{path.name}.bak{n if n > 1 else ''}") for n in count(1))
    kept = path.rename(next(each for each in choices if not os.path.lexists(each)))
    log.info(f"The earlier {path} may have been edited, so it is kept as {kept.name}.")


@contextmanager
def _unwinding_when_stopped() -> Iterator[None]:
    """A signal that would end the process on the spot first lets the block tidy up."""
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second one must not cut the tidying short
            raise SystemExit(128 + number)

    may_handle = threading.current_thread() is threading.main_thread()
    taken = [s for s in _STOP_SIGNALS if may_handle and signal.getsignal(s) is signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, unwind)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
