"""How a stage tells the user what it is doing, without knowing who listens."""

import logging
from collections.abc import Callable
from contextvars import ContextVar

log = logging.getLogger("muonsight")

Listener = Callable[[str, float, float | None], None]
listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report_progress(task: str, done: float, total: float | None) -> None:
    """Tell the current listener, if there is one, how far a task has come."""
    if tell := listener.get():
        tell(task, done, total)
