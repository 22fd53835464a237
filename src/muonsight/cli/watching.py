"""`--watch`: print an answer each time that the hits have grown."""

import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import muonsight
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import duration

Answer = TypeVar("Answer")


def add_watch(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--watch",
        action="store_true",
        help="follow the files, or a folder of them, and answer again as they grow; Ctrl-C ends it",
    )
    parser.add_argument(
        "--idle", type=float, metavar="SECONDS", help="end a watch when no hits come for so long"
    )


def is_watching(options: Namespace) -> bool:
    if options.idle is not None and not options.watch:
        raise InputError("--idle says when a watch ends. Add --watch, or leave it out.")
    return options.watch


def looks(job: Callable[..., Answer], options: Namespace, **settings: Any) -> Iterator[Answer]:
    """Each answer. What the caller prints of it shows at once, even through a pipe."""
    for answer in muonsight.watch(job, options.hits, options.scene, idle=options.idle, **settings):
        yield answer
        sys.stdout.flush()


@contextmanager
def until_interrupted(answers: list[Any]) -> Iterator[None]:
    """Ctrl-C is the usual end of a watch, and no failure once there is an answer."""
    try:
        yield
    except KeyboardInterrupt:
        if not answers:
            raise


def heading(muons: int, hours: float | None) -> str:
    exposure = f" in about {duration(hours)}" if hours else ""
    return f"{time.strftime('%H:%M:%S')}, {muons:,} muons{exposure}"
