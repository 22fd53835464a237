"""Running a stage as one step of a larger job, without its own notes and progress."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from muonsight.feedback import listener, log

_hushed: ContextVar[bool] = ContextVar("hushed", default=False)


def _is_heard(record: logging.LogRecord) -> bool:
    return not _hushed.get()


@contextmanager
def quietly() -> Iterator[None]:
    """Only this thread is hushed; others keep their notes."""
    log.addFilter(_is_heard)
    hushed, listening = _hushed.set(True), listener.set(None)
    try:
        yield
    finally:
        listener.reset(listening)
        _hushed.reset(hushed)
