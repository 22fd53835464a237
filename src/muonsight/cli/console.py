"""Notes and progress on standard error."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from muonsight.runtime.feedback import listener, log

_QUIET_SECONDS = 1.0  # a task that ends sooner shows no progress
_REDRAW_SECONDS, _LOG_SECONDS = 0.1, 5.0
_BAR_WIDTH = 30


class _Console(logging.Handler):
    """A terminal gets one line that is redrawn; a log file gets a line every few seconds."""

    def __init__(self) -> None:
        super().__init__()
        self.on_terminal = sys.stderr.isatty()
        self.next_draw = time.monotonic() + _QUIET_SECONDS

    def emit(self, record: logging.LogRecord) -> None:
        self.erase()
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)

    def erase(self) -> None:
        if self.on_terminal:
            print("\r\033[K", end="", file=sys.stderr, flush=True)

    def progress(self, task: str, done: float, total: float | None) -> None:
        if done == total:
            self.erase()
        elif time.monotonic() >= self.next_draw:
            self.next_draw = time.monotonic() + (
                _REDRAW_SECONDS if self.on_terminal else _LOG_SECONDS
            )
            line = f"{task}: {done:,.0f}"
            if total:
                bar = "#" * round(_BAR_WIDTH * done / total)
                line = f"{task} [{bar:<{_BAR_WIDTH}}] {done / total:.0%}"
            self.erase()
            print(line, end="" if self.on_terminal else "\n", file=sys.stderr, flush=True)


@contextmanager
def console_feedback() -> Iterator[None]:
    console, level = _Console(), log.level
    token = listener.set(console.progress)
    log.addHandler(console)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        console.erase()
        log.setLevel(level)
        log.removeHandler(console)
        listener.reset(token)
