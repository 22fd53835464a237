"""`watch`: repeat a job on hit files as they grow."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from muonsight.hits.following import Follower, Stamp
from muonsight.hits.formats.growing import held_at
from muonsight.hits.formats.source import NoRowsError
from muonsight.hits.reading import HitsLike, input_files
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import log
from muonsight.scene.files import SceneLike, load_scene

Answer = TypeVar("Answer")
_POLL_SECONDS = 0.5
# A look is due once the hits have grown by this factor, so that all looks together read at most
# five times as much as the last. A smaller gain waits until the machine has rested for so many
# times as long as the last look took.
_GROWTH, _REST = 1.25, 4
_FEW_BYTES = 2**16  # in a file: with fewer, a job's complaint may only be that they are too few


def watch(
    job: Callable[..., Answer],
    hits: HitsLike,
    scene: SceneLike,
    *,
    idle: float | None = None,
    **options: Any,
) -> Iterator[Answer]:
    """Run a job on hit files now, and again as they grow. Each answer is from all the hits so far.

    Plain text is read up to its last whole line. Files of other formats are read once they are
    complete, and again if they are replaced.

    Args:
        job: A function such as `analyze`, `screen`, `verify` or `image`.
        hits: Files, which need not exist yet, or folders whose files are all hits.
        scene: The scene, which is read once.
        idle: End when no hits have come for so many seconds. By default it never ends.
        **options: The job's own, such as `output`, which each look writes anew.

    Yields:
        What the job returns, once for each look.
    """
    scene, places = load_scene(scene), input_files(hits)
    if not places:
        raise InputError("only files and folders can be watched. Give their paths.")
    if idle is not None and not idle >= 0:
        raise InputError(f"idle must be 0 seconds or more, not {idle}.")
    output = options.get("output")
    if output and any(Path(output).resolve() == place.resolve() for place in places):
        raise InputError(f"{output} is watched for hits. Choose another folder for the output.")
    follower = Follower(places, scene, [scene.path] if scene.path else [])
    poses = options.get("poses") or ()  # each needs its file
    return _looks(lambda files: job(files, scene, **options), follower, idle, len(poses))


def _looks(
    job: Callable[[list[Path]], Answer], follower: Follower, idle: float | None, fewest_files: int
) -> Iterator[Answer]:
    news, complaint = _News(), None
    read: dict[Path, Stamp] = {}
    latest, grew, rested = read, time.monotonic(), 0.0
    while True:
        with news.only():
            ready, now = follower.ready(), time.monotonic()
        if ready != latest:
            latest, grew = ready, now
        is_over = now - grew >= (math.inf if idle is None else idle)
        is_due = is_over or now >= rested or _size(ready) >= _GROWTH * _size(read)
        if ready and ready != read and is_due and len(ready) >= fewest_files:
            try:
                with news.only(), held_at({path: stamp.size for path, stamp in ready.items()}):
                    answer = job(list(ready))
            except InputError as error:
                with news.only():
                    if not _may_pass(error, ready, follower.ready()):
                        raise
                    log.warning(f"No answer yet: {error}")
                read, complaint = ready, error
                continue
            read, complaint, news.has_answer = ready, None, True
            rested = time.monotonic() + _REST * (time.monotonic() - now)
            yield answer
        elif is_over:
            break
        else:
            time.sleep(_POLL_SECONDS)
    if complaint or not news.has_answer:
        places = ", ".join(map(str, follower.places))
        raise complaint or InputError(f"no hits that could be read came in {places}.")


def _size(files: dict[Path, Stamp]) -> int:
    return sum(stamp.size for stamp in files.values())


def _may_pass(error: InputError, before: dict[Path, Stamp], after: dict[Path, Stamp]) -> bool:
    """Whether a file was still short, or was removed, cut or replaced while it was read."""
    return isinstance(error, NoRowsError) or not all(
        path in after and after[path].size >= size >= _FEW_BYTES and after[path][1] == changed_ns
        for path, (size, changed_ns) in before.items()
    )


class _News(logging.Filter):
    """Lets each message through once and, after the first answer, only warnings."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()
        self.has_answer = False

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = record.getMessage() not in self.said
        self.said.add(record.getMessage())
        return is_new and (record.levelno >= logging.WARNING or not self.has_answer)

    @contextmanager
    def only(self) -> Iterator[None]:
        log.addFilter(self)
        try:
            yield
        finally:
            log.removeFilter(self)
