"""The muons' verdict on an image: its negative log-likelihood, and the gradient."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from muonsight.forward.bends import BENDS, bend, find_bends
from muonsight.forward.lattice import Lattice
from muonsight.forward.likelihood import evaluate
from muonsight.forward.view import View
from muonsight.forward.voxels import MOMENT_FIELDS, MOMENTS, back, forward
from muonsight.runtime.threads import Team
from muonsight.tracking.curves import LANES

# For one thread: with fewer, handing the work over would take about as long as doing it.
_LEAST_BLOCKS, LEAST_LAYERS = 16, 4


class Judgement(NamedTuple):
    """One row for each block."""

    costs: np.ndarray  # of each muon
    slopes: np.ndarray  # of each muon's cost, in its moments
    lag_slopes: np.ndarray


class Gradient(NamedTuple):
    add: Callable[[range, np.ndarray], None]  # that in λ, for some layers, to a lattice's array
    lag: float


class DataTerm:
    """`chosen` lists blocks of the store, and `roots` is an image of √λ on the lattice."""

    def __init__(
        self,
        store: View,
        lattice: Lattice,
        team: Team,
        lag: float = 0.0,
        paths_follow: bool = True,
    ) -> None:
        self.store, self.lattice, self.team = store, lattice, team
        self.lag, self.paths_follow = lag, paths_follow
        self.next_bends = np.empty(0, np.int64), np.empty(0, BENDS)

    def judge(self, chosen: np.ndarray, roots: np.ndarray) -> Judgement:
        blocks, rig, count = self.store.blocks, self.store.rig, len(chosen)
        if self.paths_follow:
            # Only now, since the last gradient had to go back along the paths that it came from.
            self.follow()
        costs, lag_slopes = np.empty((count, LANES), np.float32), np.empty(count)
        sums, bends = np.empty(count, MOMENTS), np.empty(count, BENDS)

        def work(part: range) -> None:
            mine = slice(part.start, part.stop)
            forward(blocks, chosen[mine], self.lattice, roots, sums[mine])
            find_bends(blocks, chosen[mine], sums[mine], rig.height, bends[mine])
            evaluate(blocks, chosen[mine], rig, self.lag, sums[mine], costs[mine], lag_slopes[mine])

        self.team.share(work, count, _LEAST_BLOCKS)
        self.next_bends = chosen, bends
        return Judgement(costs, sums, lag_slopes)

    def follow(self) -> None:
        """Bend the paths that were last judged, by the matter that they met."""
        bend(self.store.blocks, *self.next_bends)

    def gradient(
        self, chosen: np.ndarray, roots: np.ndarray, used: np.ndarray | None = None
    ) -> Gradient:
        """The back projection is left to the caller, which can fuse it with its own work.

        Only the muons that are `used` count in it.
        """
        _, slopes, lag_slopes = self.judge(chosen, roots)
        if used is not None:
            for name in MOMENT_FIELDS[:3]:
                slopes[name] *= used
        add = partial(back, self.store.blocks, chosen, self.lattice, slopes)
        return Gradient(add, float(lag_slopes.sum()))

    def as_image(self, gradient: Gradient) -> np.ndarray:
        out = np.zeros(self.lattice.shape, np.float32)
        self.team.share(lambda layers: gradient.add(layers, out), len(out), LEAST_LAYERS)
        return out

    def full_gradient(
        self, chosen: np.ndarray, roots: np.ndarray, used: np.ndarray | None = None
    ) -> np.ndarray:
        return self.as_image(self.gradient(chosen, roots, used))

    def thickness(self, chosen: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """Each muon's radiation lengths of height, with the known objects."""
        blocks, moments = self.store.blocks, np.empty(len(chosen), MOMENTS)

        def work(part: range) -> None:
            mine = slice(part.start, part.stop)
            forward(blocks, chosen[mine], self.lattice, roots, moments[mine])

        self.team.share(work, len(chosen), _LEAST_BLOCKS)
        return moments["zeroth"] + blocks["zeroth"][chosen]
