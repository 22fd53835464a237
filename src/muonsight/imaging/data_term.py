"""The muons' verdict on an image: its negative log-likelihood, and the gradient."""

from collections.abc import Callable

import numpy as np

from muonsight.imaging.bends import BENDS, bend, find_bends
from muonsight.imaging.lattice import Lattice
from muonsight.imaging.likelihood import evaluate
from muonsight.imaging.muon_store import MuonStore
from muonsight.imaging.projector import MOMENT_FIELDS, MOMENTS, back, forward
from muonsight.threads import Team
from muonsight.tracking.curves import LANES

# Adds the gradient in λ, for a range of layers, to an array on the lattice.
Gradient = Callable[[range, np.ndarray], None]


class DataTerm:
    """`chosen` lists blocks of the store, and `roots` is an image of √λ on the lattice."""

    def __init__(
        self, store: MuonStore, lattice: Lattice, team: Team, paths_follow: bool = True
    ) -> None:
        self.store, self.lattice, self.team = store, lattice, team
        self.paths_follow = paths_follow
        self.next_bends = np.empty(0, np.int64), np.empty(0, BENDS)

    def judge(self, chosen: np.ndarray, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each muon's cost, and its derivatives in the moments."""
        blocks, rig = self.store.blocks, self.store.rig
        if self.paths_follow:
            # Only now, since the last gradient had to go back along the paths that it came from.
            self.follow()
        costs = np.empty((len(chosen), LANES), np.float32)
        slopes, bends = np.empty(len(chosen), MOMENTS), np.empty(len(chosen), BENDS)

        def work(part: range) -> None:
            mine = slice(part.start, part.stop)
            forward(blocks, chosen[mine], self.lattice, roots, slopes[mine])
            find_bends(blocks, chosen[mine], slopes[mine], rig.height, bends[mine])
            evaluate(blocks, chosen[mine], rig, slopes[mine], costs[mine])

        self.team.share(work, len(chosen))
        self.next_bends = chosen, bends
        return costs, slopes

    def follow(self) -> None:
        """Bend the paths that were last judged, by the matter that they met."""
        bend(self.store.blocks, *self.next_bends)

    def gradient(
        self, chosen: np.ndarray, roots: np.ndarray, used: np.ndarray | None = None
    ) -> Gradient:
        """The back projection is left to the caller, which can fuse it with its own work."""
        slopes = self.judge(chosen, roots)[1]
        if used is not None:
            for name in MOMENT_FIELDS[:3]:
                slopes[name] *= used
        return lambda layers, out: back(
            self.store.blocks, chosen, self.lattice, slopes, layers, out
        )

    def full_gradient(
        self, chosen: np.ndarray, roots: np.ndarray, used: np.ndarray | None = None
    ) -> np.ndarray:
        gradient, out = self.gradient(chosen, roots, used), np.zeros_like(roots)
        self.team.share(lambda layers: gradient(layers, out), len(out))
        return out

    def thickness(self, chosen: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """Each muon's radiation lengths of height, with the known objects."""
        blocks, moments = self.store.blocks, np.empty(len(chosen), MOMENTS)

        def work(part: range) -> None:
            mine = slice(part.start, part.stop)
            forward(blocks, chosen[mine], self.lattice, roots, moments[mine])

        self.team.share(work, len(chosen))
        return moments["zeroth"] + blocks["zeroth"][chosen]
