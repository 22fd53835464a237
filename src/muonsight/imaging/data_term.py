"""The muons' verdict on an image: its negative log-likelihood, and the gradient."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from muonsight.forward.bends import BENDS, find_bends
from muonsight.forward.lattice import Lattice
from muonsight.forward.likelihood import JUDGEMENT, judge
from muonsight.forward.view import View
from muonsight.forward.voxels import back, forward
from muonsight.runtime.threads import Team

# For one thread: with fewer, handing the work over would take about as long as doing it.
_LEAST_BLOCKS, LEAST_LAYERS = 16, 4
_MOST_BLOCKS = 2048


def in_parts(chosen: np.ndarray) -> list[np.ndarray]:
    """So that what is worked out for each muon takes little memory."""
    return np.array_split(chosen, 1 + len(chosen) // _MOST_BLOCKS)


class Gradient(NamedTuple):
    add: Callable[[range, np.ndarray], None]  # that in λ, for some layers, to a lattice's array
    lag: float
    bends: np.ndarray  # where this image would bend the chosen paths


class Term(ABC):
    """`chosen` lists blocks of muons, and `roots` is an image of √λ on the lattice.

    It never changes the muons. A fit that wants their paths to follow its image bends them itself.
    """

    lattice: Lattice
    team: Team

    @abstractmethod
    def gradient(
        self, chosen: np.ndarray, roots: np.ndarray, lag: float = 0.0, squared: bool = False
    ) -> Gradient:
        """The back projection is left to the caller, which can fuse it with its own work."""

    def as_image(self, gradient: Gradient) -> np.ndarray:
        out = np.zeros(self.lattice.shape, np.float32)
        self.team.share(lambda layers: gradient.add(layers, out), len(out), LEAST_LAYERS)
        return out

    def full_gradient(self, chosen: np.ndarray, roots: np.ndarray, lag: float = 0.0) -> np.ndarray:
        return self.as_image(self.gradient(chosen, roots, lag))

    def information(self, chosen: np.ndarray, roots: np.ndarray, lag: float) -> np.ndarray:
        """Fisher's, on each cell's λ with all the others held."""
        parts = (self.gradient(part, roots, lag, squared=True) for part in in_parts(chosen))
        return reduce(np.add, map(self.as_image, parts))


class DataTerm(Term):
    """That of one view."""

    def __init__(self, view: View, lattice: Lattice, team: Team) -> None:
        self.view, self.lattice, self.team = view, lattice, team

    def judge(
        self, chosen: np.ndarray, roots: np.ndarray, lag: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each block's `JUDGEMENT` and `BENDS`."""
        blocks, rig = self.view.blocks, self.view.rig
        judged, bends = np.empty(len(chosen), JUDGEMENT), np.empty(len(chosen), BENDS)

        def work(part: range) -> None:
            mine = slice(part.start, part.stop)
            sums = forward(blocks, chosen[mine], self.lattice, roots)
            find_bends(blocks, chosen[mine], sums, rig.height, bends[mine])
            judge(blocks, chosen[mine], rig, lag, sums, judged[mine])

        self.team.share(work, len(chosen), _LEAST_BLOCKS)
        return judged, bends

    def gradient(
        self, chosen: np.ndarray, roots: np.ndarray, lag: float = 0.0, squared: bool = False
    ) -> Gradient:
        judged, bends = self.judge(chosen, roots, lag)
        add = partial(back, self.view.blocks, chosen, self.lattice, roots, judged, squared=squared)
        return Gradient(add, float(judged["lag"].sum(dtype=float)), bends)
