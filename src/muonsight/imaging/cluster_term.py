"""The data term of a fit whose muons are on a cluster's workers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from muonsight.forward.cluster_blocks import Replies
from muonsight.forward.lattice import Lattice
from muonsight.forward.likelihood import Rig
from muonsight.forward.view import ClusterView, View
from muonsight.imaging.data_term import DataTerm, Gradient, Judgement
from muonsight.runtime.cluster import worker_threads
from muonsight.runtime.threads import Team
from muonsight.tracking.curves import LANES


def data_term(
    store: View, lattice: Lattice, team: Team, lag: float = 0.0, paths_follow: bool = True
) -> DataTerm:
    """The data term that suits where the muons are kept."""
    kind = ClusterTerm if isinstance(store, ClusterView) else DataTerm
    return kind(store, lattice, team, lag, paths_follow)


class ClusterTerm(DataTerm):
    """Each worker answers for its own muons, with a `DataTerm`, and the answers are joined."""

    store: ClusterView

    def judge(self, chosen: np.ndarray, roots: np.ndarray) -> Judgement:
        order, answers = self._ask_and_move(DataTerm.judge, chosen, roots)
        return Judgement(*(np.concatenate(parts)[order] for parts in zip(*answers, strict=True)))

    def gradient(
        self, chosen: np.ndarray, roots: np.ndarray, used: np.ndarray | None = None
    ) -> Gradient:
        masks = () if used is None else (used,)
        parts, lags = zip(*self._ask_and_move(_gradient, chosen, roots, *masks)[1], strict=True)

        def add(layers: range, out: np.ndarray) -> None:
            for part in parts:
                out[layers.start : layers.stop] += part[layers.start : layers.stop]

        return Gradient(add, sum(lags))

    def thickness(self, chosen: np.ndarray, roots: np.ndarray) -> np.ndarray:
        replies = self._ask(DataTerm.thickness, chosen, roots)
        return np.concatenate(replies.answers)[replies.order]

    def _ask_and_move(
        self, question: Callable[..., Any], chosen: np.ndarray, *more: np.ndarray
    ) -> tuple[np.ndarray, list[Any]]:
        if self.paths_follow:
            self.follow()
        replies = self._ask(question, chosen, *more)
        self.next_bends = chosen, replies.bends
        return replies.order, replies.answers

    def _ask(
        self,
        question: Callable[..., Any],
        chosen: np.ndarray,
        roots: np.ndarray,
        *masks: np.ndarray,
    ) -> Replies:
        work = partial(_answer, question, self.store.rig, self.lattice, self.lag, roots)
        return self.store.remote.apply(work, chosen, *masks)


def _gradient(data: DataTerm, *arguments: np.ndarray) -> tuple[np.ndarray, float]:
    gradient = data.gradient(*arguments)
    return data.as_image(gradient), gradient.lag


def _answer(
    question: Callable[..., Any],
    rig: Rig,
    lattice: Lattice,
    lag: float,
    roots: np.ndarray,
    blocks: np.ndarray,
    *masks: np.ndarray,
) -> Any:
    with Team(worker_threads()) as team:
        data = DataTerm(View(blocks, len(blocks) * LANES, rig), lattice, team, lag)
        answer = question(data, np.arange(len(blocks)), roots, *masks)
    data.follow()
    return answer
