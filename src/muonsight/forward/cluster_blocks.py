"""A fit's muons, kept on the workers of a cluster.

Workers never change what they hold. All that a fit learns about a muon is where its path bends,
and those 8 bytes stay with the client and travel with each task. So any task can be run again, and
the muons of a worker that dies can be read from the input again with nothing forgotten.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from muonsight.forward.bends import BENDS, bend, bends_of
from muonsight.runtime.cluster import Cluster
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import log

if TYPE_CHECKING:
    from distributed import Future

Result = TypeVar("Result")

_PIECE = 512  # blocks sent to a worker at once: about 11 MB
_PIECES_AT_ONCE, _ATTEMPTS = 8, 5


class Replies(NamedTuple):
    answers: list[Any]  # one from each worker
    order: np.ndarray  # sorts the workers' blocks, once joined, as they were chosen
    bends: np.ndarray  # of the chosen blocks, as the work left them


class ClusterBlocks:
    """Blocks of muons, cut into pieces that are dealt to the workers in turn."""

    def __init__(self, cluster: Cluster, read: Callable[[], Iterable[np.ndarray]]) -> None:
        self.cluster, self._read = cluster, read
        self._pieces: list[Future] = []
        self.bends = self._surviving(self._deal)

    @property
    def _turn(self) -> int:
        """How many blocks in a row give each worker a piece."""
        return _PIECE * self._workers

    def in_turns(self, chosen: np.ndarray) -> list[np.ndarray]:
        """Cut into as many as the workers can copy at once."""
        return np.array_split(chosen, len(chosen) // (_PIECES_AT_ONCE * self._turn) + 1)

    def apply(self, work: Callable[..., Any], chosen: np.ndarray, *columns: np.ndarray) -> Replies:
        """Run `work` on each worker, on a copy of its share of some rising block numbers.

        Each of `columns` has a row for each chosen block, and is shared out with them.
        """

        def attempt() -> Replies:
            if not self._pieces:
                self._deal()
            piece_of = np.searchsorted(self._starts, chosen, side="right") - 1
            within, owner = chosen - self._starts[piece_of], piece_of % self._workers
            shares, tasks = [np.flatnonzero(owner == w) for w in np.unique(owner)], []
            for share in shares:
                numbers, firsts = np.unique(piece_of[share], return_index=True)
                picks, bends = np.split(within[share], firsts[1:]), self.bends[chosen[share]]
                task = partial(_on_worker, work, picks, bends, [each[share] for each in columns])
                tasks.append(self.cluster.submit(task, *(self._pieces[n] for n in numbers)))
            answers, moved = zip(*self.cluster.client.gather(tasks, direct=True), strict=True)
            order = np.argsort(np.concatenate(shares))
            return Replies(list(answers), order, np.concatenate(moved)[order])

        return self._surviving(attempt)

    def _deal(self) -> np.ndarray:
        """Send every block to a worker, and return the bends that they start with."""
        addresses, bends = sorted(self.cluster.workers()), [np.empty(0, BENDS)]
        self._workers = len(addresses)
        for turn in _regrouped(self._read(), self._turn):
            for address, piece in zip(addresses, np.array_split(turn, len(addresses)), strict=True):
                sent = self.cluster.client.scatter(piece, address, direct=True, hash=False)
                self._pieces.append(sent)
                bends.append(bends_of(piece))
        self._starts = np.cumsum([len(each) for each in bends])
        return np.concatenate(bends)

    def _surviving(self, attempt: Callable[[], Result]) -> Result:
        for _ in range(_ATTEMPTS):
            try:
                return attempt()
            except (CancelledError, OSError):
                log.warning("A worker was lost. Reading the muons again, for those that are left.")
                self._pieces = []
        raise InputError(
            "the cluster keeps losing its workers. Check that this machine can reach them, and "
            "that together they have 120 bytes of memory for each muon."
        )


def _regrouped(parts: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """Join arrays until each but the last is at least `size` long."""
    waiting = []
    for part in parts:
        waiting.append(part)
        if sum(map(len, waiting)) >= size:
            yield np.concatenate(waiting)
            waiting = []
    if waiting:
        yield np.concatenate(waiting)


def _on_worker(
    work: Callable[..., Any],
    picks: list[np.ndarray],
    bends: np.ndarray,
    columns: list[np.ndarray],
    *pieces: np.ndarray,
) -> tuple[Any, np.ndarray]:
    blocks = np.concatenate([piece[pick] for piece, pick in zip(pieces, picks, strict=True)])
    bend(blocks, slice(None), bends)
    return work(blocks, *columns), bends_of(blocks)
