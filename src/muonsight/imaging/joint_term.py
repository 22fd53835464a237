"""The verdict of all a scan's views on one image, which lies on the lattice of the first."""

from collections.abc import Iterator, Sequence
from copy import copy

import numpy as np
from scipy.sparse import csr_array

from muonsight.forward import voxels
from muonsight.forward.bends import bend
from muonsight.forward.lattice import Lattice, lattice_for, rim_to_planes
from muonsight.forward.placed import PlacedView
from muonsight.forward.site import Site
from muonsight.geometry.poses import Motion
from muonsight.imaging.cluster_term import data_term
from muonsight.imaging.data_term import DataTerm, Gradient, Term
from muonsight.imaging.resampling import cell_means, signed_root
from muonsight.runtime.threads import Team


class JointTerm(Term):
    """Blocks are numbered on through the views, and must be chosen in rising order.

    `frame` is the motion of the view that the lattice was made for.
    """

    def __init__(
        self, views: Sequence[PlacedView], lattice: Lattice, frame: Motion, team: Team
    ) -> None:
        self.views, self.lattice, self.team, self._into = [*views], lattice, team, frame.inverse
        self.lattices = [
            lattice_for(each.site.stated.region, lattice.split, rim_to_planes(each.site.stated))
            for each in views
        ]
        self._starts = np.cumsum([0, *(len(each.view.blocks) for each in views)])
        self._means = [self._means_for(number) for number in range(len(views))]

    @property
    def count(self) -> int:
        return sum(each.view.count for each in self.views)

    @property
    def blocks(self) -> np.ndarray:
        """The numbers of all."""
        return np.arange(self._starts[-1])

    def coarser(self, split: int) -> "JointTerm":
        """On lattices with voxels twice as large. It shares the muons and their sites."""
        other = copy(self)
        other.lattice, *other.lattices = (
            own.coarser(split) for own in (self.lattice, *self.lattices)
        )
        other._means = [other._means_for(number) for number in range(len(self.views))]
        return other

    def _means_for(self, number: int) -> csr_array | None:
        own, motion = self.lattices[number], self.views[number].motion.then(self._into)
        is_same = own.shape == self.lattice.shape and np.allclose(motion(np.eye(3)), np.eye(3))
        return None if is_same else cell_means(own, self.lattice, motion)

    def roots_for(self, number: int, roots: np.ndarray) -> np.ndarray:
        """An image on the lattice of one view."""
        if (means := self._means[number]) is None:
            return roots
        density = means @ (roots * abs(roots)).ravel()
        return signed_root(density).reshape(self.lattices[number].shape)

    def _split(self, chosen: np.ndarray) -> Iterator[tuple[int, slice, np.ndarray]]:
        cuts = np.searchsorted(chosen, self._starts)
        for number in np.flatnonzero(np.diff(cuts)).tolist():
            part = slice(*cuts[number : number + 2])
            yield number, part, chosen[part] - self._starts[number]

    def _term(self, number: int) -> DataTerm:
        return data_term(self.views[number].view, self.lattices[number], self.team)

    def judge(
        self, chosen: np.ndarray, roots: np.ndarray, lag: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        parts = [
            self._term(number).judge(own, self.roots_for(number, roots), lag)
            for number, _, own in self._split(chosen)
        ]
        judged, bends = map(np.concatenate, zip(*parts, strict=True))
        return judged, bends

    def gradient(
        self, chosen: np.ndarray, roots: np.ndarray, lag: float = 0.0, squared: bool = False
    ) -> Gradient:
        parts, direct, carried = [], [], []
        for number, _, own in self._split(chosen):
            term = self._term(number)
            parts.append(part := term.gradient(own, self.roots_for(number, roots), lag, squared))
            if (means := self._means[number]) is None:
                direct.append(part.add)
            else:
                carried.append((term.as_image(part).ravel() @ means).reshape(roots.shape))

        def add(layers: range, out: np.ndarray) -> None:
            for add_own in direct:
                add_own(layers, out)
            for image in carried:
                out[layers.start : layers.stop] += image[layers.start : layers.stop]

        bends = np.concatenate([part.bends for part in parts])
        return Gradient(add, sum(part.lag for part in parts), bends)

    def bend(self, chosen: np.ndarray, bends: np.ndarray) -> None:
        for number, part, own in self._split(chosen):
            bend(self.views[number].view.blocks, own, bends[part])

    def some_muons(
        self, number: int, roots: np.ndarray, most: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Blocks from all over one view, and their `SUMS`."""
        blocks, own = self.views[number].view.spread(most), self.roots_for(number, roots)
        return blocks, voxels.forward(blocks, np.arange(len(blocks)), self.lattices[number], own)

    def set_site(self, number: int, site: Site) -> None:
        self.views[number] = self.views[number].at(site)
