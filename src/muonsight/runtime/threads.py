"""Running kernels on several cores, with results that do not depend on how many."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ContextDecorator
from contextvars import ContextVar, copy_context
from itertools import chain, islice, pairwise, takewhile
from typing import Any, TypeVar

import numba
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

_is_sharing = ContextVar("is_sharing", default=False)


def thread_count() -> int:
    """The cores that this process may use, or the value of NUMBA_NUM_THREADS."""
    return int(numba.config.NUMBA_NUM_THREADS)


def ordered_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on threads. It reads only a few items ahead, so memory stays bounded.

    The threads take turns to draw an item, so that each works on what is in its own cache.
    """
    threads, source, context = thread_count(), iter(items), copy_context()
    if threads == 1 or _is_sharing.get():
        yield from map(work, source)
        return

    def draw_and_work(turn: threading.Event, next_turn: threading.Event) -> list[Result]:
        turn.wait()
        try:
            drawn = context.run(lambda: list(islice(source, 1)))
        finally:
            next_turn.set()
        return [context.copy().run(_as_share, work, item) for item in drawn]

    first, pool = threading.Event(), ThreadPoolExecutor(threads)
    first.set()
    turns = pairwise(chain([first], iter(threading.Event, None)))
    try:
        futures = (pool.submit(draw_and_work, *pair) for pair in turns)
        results = in_order(futures, 2 * threads, Future.result)
        yield from chain.from_iterable(takewhile(bool, results))
    finally:
        pool.shutdown(cancel_futures=True)


def in_order(futures: Iterable[Any], ahead: int, wait: Callable[[Any], Any]) -> Iterator[Any]:
    """The results of futures that start as they are drawn, with so many drawn in advance."""
    running: deque[Any] = deque()
    for future in futures:
        running.append(future)
        if len(running) > ahead:
            yield wait(running.popleft())
    while running:
        yield wait(running.popleft())


class Team:
    """Threads that stay up between the many short steps of a fit. Use it in a `with` block.

    Work that is itself a thread's share is not shared again, and a copy of a team works alone.
    """

    def __init__(self, size: int | None = None) -> None:
        self.size = size or thread_count()
        self._pool = ThreadPoolExecutor(max(self.size - 1, 1))

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return Team, (1,)

    def __enter__(self) -> "Team":
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def share(self, work: Callable[[range], Result], count: int, least: int = 1) -> list[Result]:
        """Give each thread `least` or more of range(count). The calling thread takes the first."""
        parts = 1 if _is_sharing.get() else max(min(self.size, count // least), 1)
        first, *rest = (range(count * k // parts, count * (k + 1) // parts) for k in range(parts))
        if not rest:
            return [work(first)]
        running = [self._pool.submit(copy_context().run, _as_share, work, part) for part in rest]
        return [copy_context().run(_as_share, work, first), *(each.result() for each in running)]

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Each thread takes the next item as it comes free."""
        waiting, results = iter(range(len(items))), dict[int, Result]()

        def take_items(_: range) -> None:
            try:
                for number in waiting:
                    results[number] = work(items[number])
            finally:
                deque(waiting, 0)  # after an error, or Ctrl-C, no other is begun

        self.share(take_items, len(items))
        return [results[number] for number in range(len(items))]


def _as_share(work: Callable[[Item], Result], item: Item) -> Result:
    _is_sharing.set(True)
    return work(item)


ALONE = Team(1)


class _SerialBlas(ContextDecorator):
    """Holds BLAS to one thread while any caller is inside.

    Its own threads would change the order of its sums, and spin on the cores that kernels need.
    """

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limits = threadpool_limits(1, "blas")
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limits.restore_original_limits()


serial_blas = _SerialBlas()
