"""A fit's muons, kept on the workers of a cluster.

Workers never change what they hold. All that a fit learns about a muon is where its path bends,
and those 8 bytes stay with the client and travel with each task. So any task can be run again, and
the muons of a worker that dies can be read from the input again with nothing forgotten.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from muonsight.cluster import Cluster
from muonsight.errors import InputError
from muonsight.feedback import log
from muonsight.tracking.curves import block_type

if TYPE_CHECKING:
    from distributed import Future

Result = TypeVar("Result")

BENDS = block_type(["middle", "width"])
_PIECE = 512  # blocks sent to a worker at once: 11 MB
_ATTEMPTS = 5


def bends_of(blocks: np.ndarray) -> np.ndarray:
    return blocks[list(BENDS.names or ())].astype(BENDS)


class ClusterBlocks:
    """Blocks of muons, cut into pieces that are dealt to the workers in turn."""

    def __init__(self, cluster: Cluster, read: Callable[[], Iterable[np.ndarray]]) -> None:
        self.cluster, self._read = cluster, read
        self._pieces: list[Future] = []
        self.bends = self._surviving(self._deal)

    @property
    def turn(self) -> int:
        """How many blocks in a row give each worker a piece."""
        return _PIECE * self._workers

    def apply(
        self, work: Callable[[np.ndarray], Result], chosen: np.ndarray
    ) -> tuple[np.ndarray, list[Result]]:
        """Run `work` on each worker, on a copy of its share of some rising block numbers.

        With the results comes the order that sorts the shares' blocks as in `chosen`.
        """

        def attempt() -> tuple[np.ndarray, list[Result]]:
            if not self._pieces:
                self._deal()
            piece_of = np.searchsorted(self._starts, chosen, side="right") - 1
            within, owner = chosen - self._starts[piece_of], piece_of % self._workers
            places, tasks = [np.flatnonzero(owner == w) for w in np.unique(owner)], []
            for mine in places:
                numbers, firsts = np.unique(piece_of[mine], return_index=True)
                picks, bends = np.split(within[mine], firsts[1:]), self.bends[chosen[mine]]
                task = partial(_on_worker, work, picks, bends)
                tasks.append(self.cluster.submit(task, *(self._pieces[n] for n in numbers)))
            return np.argsort(np.concatenate(places)), self.cluster.client.gather(
                tasks, direct=True
            )

        return self._surviving(attempt)

    def _deal(self) -> np.ndarray:
        """Send every block to a worker, and return the bends that they start with."""
        addresses, bends = sorted(self.cluster.workers()), [np.empty(0, BENDS)]
        self._workers = len(addresses)
        for turn in _regrouped(self._read(), self.turn):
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
            "that together they have 100 bytes of memory for each muon."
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
    work: Callable[[np.ndarray], Any],
    picks: list[np.ndarray],
    bends: np.ndarray,
    *pieces: np.ndarray,
) -> Any:
    blocks = np.concatenate([piece[pick] for piece, pick in zip(pieces, picks, strict=True)])
    blocks["middle"], blocks["width"] = bends["middle"], bends["width"]
    return work(blocks)
