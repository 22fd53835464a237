"""How a stage tells the user what it is doing, without knowing who listens."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("muonsight")
_SECONDS = {"d": 86_400, "h": 3600, "min": 60, "s": 1}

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


def duration(hours: float) -> str:
    """A time to two or three digits, in the largest unit that leaves a number of 1 or more."""
    seconds = round(hours * 3600, 6)
    unit = next((unit for unit, length in _SECONDS.items() if length <= seconds), "s")
    number = seconds / _SECONDS[unit]
    return f"{number:,.0f} {unit}" if number >= 10 else f"{number:.2g} {unit}"


def with_error(value: float, error: float) -> str:
    """To the error's second digit."""
    digits = max(1 - math.floor(math.log10(error)), 0)
    return f"{value:,.{digits}f} ± {error:,.{digits}f}"
