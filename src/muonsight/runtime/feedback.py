"""How a stage tells the user what it is doing, without knowing who listens."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("muonsight")

Listener = Callable[[str, float, float | None], None]
listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_hushed: ContextVar[bool] = ContextVar("hushed", default=False)
log.addFilter(lambda record: not _hushed.get())


def report_progress(task: str, done: float, total: float | None) -> None:
    """Tell the current listener, if there is one, how far a task has come."""
    if tell := listener.get():
        tell(task, done, total)


@contextmanager
def quietly() -> Iterator[None]:
    """For a stage that is one step of a larger job. Other threads keep their notes and progress."""
    hushed, listening = _hushed.set(True), listener.set(None)
    try:
        yield
    finally:
        listener.reset(listening)
        _hushed.reset(hushed)


def with_error(value: float, error: float) -> str:
    """To the error's second digit."""
    digits = max(1 - math.floor(math.log10(error)), 0)
    return f"{value:,.{digits}f} ± {error:,.{digits}f}"
