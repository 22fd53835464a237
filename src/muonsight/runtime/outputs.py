"""Writing results so that they appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from muonsight.runtime.errors import InputError

PathLike = str | os.PathLike[str]


def checked_output(output: PathLike, suffixes: Sequence[str], inputs: Iterable[object]) -> Path:
    """Refuse, before any work is done, an output of the wrong kind or one that is also an input.

    Empty `suffixes` allow any name. Inputs that are not paths are passed over.
    """
    path = Path(output)
    if suffixes and not path.name.lower().endswith(tuple(suffixes)):
        raise InputError(f"{path}: the output's name must end in {' or '.join(suffixes)}.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of the file to write.")
    files = [Path(item) for item in inputs if isinstance(item, str | os.PathLike)]
    if path.exists() and any(file.exists() and path.samefile(file) for file in files):
        raise InputError(f"{path} is also an input. Choose another name for the output.")
    return path


def checked_folder(output: PathLike) -> Path:
    """Refuse, before any work is done, a file where a folder is to be written."""
    if Path(output).is_file():
        raise InputError(f"{output} is a file. Give a folder to write into.")
    return Path(output)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, and move it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".muonsight-", dir=path.parent) as folder:
        scratch = Path(folder, path.name)
        yield scratch
        scratch.replace(path)
