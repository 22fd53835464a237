"""The data term of a fit whose muons are on a cluster's workers."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from muonsight.cluster import worker_threads
from muonsight.imaging.cluster_blocks import BENDS, bends_of
from muonsight.imaging.data_term import DataTerm, Gradient
from muonsight.imaging.lattice import Lattice
from muonsight.imaging.likelihood import Rig
from muonsight.imaging.muon_store import ClusterStore, MuonStore
from muonsight.threads import Team
from muonsight.tracking.curves import LANES

Result = TypeVar("Result")


def data_term(
    store: MuonStore, lattice: Lattice, team: Team, paths_follow: bool = True
) -> DataTerm:
    """The data term that suits where the muons are kept."""
    kind = ClusterTerm if isinstance(store, ClusterStore) else DataTerm
    return kind(store, lattice, team, paths_follow)


class ClusterTerm(DataTerm):
    """Each worker answers for its own muons, with a `DataTerm`, and the answers are joined."""

    store: ClusterStore
    _moved = np.empty(0, np.int64), np.empty(0, BENDS)

    def judge(self, chosen: np.ndarray, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        order, answers = self._ask(DataTerm.judge, chosen, roots)
        costs, slopes = (np.concatenate(parts)[order] for parts in zip(*answers, strict=True))
        return costs, slopes

    def gradient(self, chosen: np.ndarray, roots: np.ndarray) -> Gradient:
        parts = self._ask(DataTerm.full_gradient, chosen, roots)[1]

        def add(layers: range, out: np.ndarray) -> None:
            for part in parts:
                out[layers.start : layers.stop] += part[layers.start : layers.stop]

        return add

    def follow(self) -> None:
        chosen, bends = self._moved
        self.store.blocks[chosen] = bends

    def _ask(
        self, question: Callable[..., Result], chosen: np.ndarray, roots: np.ndarray
    ) -> tuple[np.ndarray, list[Result]]:
        """The workers' answers, and the order that sorts their blocks as in `chosen`."""
        if self.paths_follow:
            self.follow()
        work = partial(_answer, question, self.store.rig, self.lattice, roots)
        order, replies = self.store.remote.apply(work, chosen)
        self._moved = chosen, np.concatenate([bends for _, bends in replies])[order]
        return order, [answer for answer, _ in replies]


def _answer(
    question: Callable[..., Any], rig: Rig, lattice: Lattice, roots: np.ndarray, blocks: np.ndarray
) -> tuple[Any, np.ndarray]:
    with Team(worker_threads()) as team:
        data = DataTerm(MuonStore(blocks, len(blocks) * LANES, rig), lattice, team)
        answer = question(data, np.arange(len(blocks)), roots)
    data.follow()
    return answer, bends_of(blocks)
