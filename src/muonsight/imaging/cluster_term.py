"""The data term of a fit whose muons are on a cluster's workers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from muonsight.forward.expectation import Rig
from muonsight.forward.lattice import Lattice
from muonsight.forward.view import ClusterView, View
from muonsight.imaging.data_term import DataTerm, Gradient
from muonsight.runtime.cluster import worker_threads
from muonsight.runtime.threads import Team
from muonsight.tracking.curves import LANES


def data_term(view: View, lattice: Lattice, team: Team) -> DataTerm:
    """The data term that suits where the muons are kept."""
    return (ClusterTerm if isinstance(view, ClusterView) else DataTerm)(view, lattice, team)


class ClusterTerm(DataTerm):
    """Each worker answers for its own muons, with a `DataTerm`, and the answers are joined."""

    view: ClusterView

    def judge(
        self, chosen: np.ndarray, roots: np.ndarray, lag: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        order, (judged, bends) = self._ask(DataTerm.judge, chosen, roots, lag)
        return np.concatenate(judged)[order], np.concatenate(bends)[order]

    def gradient(
        self, chosen: np.ndarray, roots: np.ndarray, lag: float = 0.0, squared: bool = False
    ) -> Gradient:
        order, (parts, lags, bends) = self._ask(
            partial(_gradient, squared=squared), chosen, roots, lag
        )

        def add(layers: range, out: np.ndarray) -> None:
            for part in parts:
                out[layers.start : layers.stop] += part[layers.start : layers.stop]

        return Gradient(add, sum(lags), np.concatenate(bends)[order])

    def _ask(
        self, question: Callable[..., Any], chosen: np.ndarray, roots: np.ndarray, lag: float
    ) -> tuple[np.ndarray, list[Any]]:
        work = partial(_answer, question, self.view.rig, self.lattice, roots, lag)
        replies = self.view.remote.apply(work, chosen)
        return replies.order, list(zip(*replies.answers, strict=True))


def _gradient(
    data: DataTerm, chosen: np.ndarray, roots: np.ndarray, lag: float, squared: bool
) -> tuple[np.ndarray, float, np.ndarray]:
    gradient = data.gradient(chosen, roots, lag, squared)
    return data.as_image(gradient), gradient.lag, gradient.bends


def _answer(
    question: Callable[..., Any],
    rig: Rig,
    lattice: Lattice,
    roots: np.ndarray,
    lag: float,
    blocks: np.ndarray,
) -> Any:
    with Team(worker_threads()) as team:
        data = DataTerm(View(blocks, len(blocks) * LANES, rig), lattice, team)
        return question(data, np.arange(len(blocks)), roots, lag)
