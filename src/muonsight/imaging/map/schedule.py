"""The course of a `map` fit: its lattice, its stages, its prior's weight and when it stops."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from muonsight.forward import voxels
from muonsight.forward.lattice import Lattice, lattice_for, rim_to_planes
from muonsight.forward.site_fit import RIG, SHEETS, SITE_MUONS, fit_site
from muonsight.imaging.data_term import in_parts
from muonsight.imaging.joint_term import JointTerm
from muonsight.imaging.map.descent import Descent
from muonsight.imaging.map.prior import edge_prior, follow_noise, pooled
from muonsight.imaging.resampling import on_lattice
from muonsight.runtime.feedback import report_progress
from muonsight.scene.model import Scene
from muonsight.tracking.curves import LANES

_MUONS_TO_SPLIT = 30  # per column of voxels: with fewer, finer cells only add noise
_MOST_CELLS = 40_000_000
_WEIGHT = 2.2  # of an upright face, over the noise in the gradient of the cells beside it
_LEVEL = 0.7  # a level face's share of that
_START, _START_IN_RIM = 2.0, 0.3  # √(1/m)
_LEAST_SUBSET = 16_000  # muons
_GRADIENT_FLOOR = 0.0016  # under Adam's divisor, for each √(muon) in a column of cells


class _Stage(NamedTuple):
    rate: float  # the step size
    # The share of their weight that the level faces of wide matter have: little at first, so that a
    # thin plate can gather.
    wide: float
    fewest: int = 2  # windows: between these two counts, it ends when it has settled
    most: int = 32


_GATHER, _SHAPE, _SHARPEN, _POLISH = (
    _Stage(0.6, 0.006),
    _Stage(0.3, 0.08),
    _Stage(0.08, 0.3),
    _Stage(0.025, 0.3),
)
# Wide matter gathers by about a cell a step, so a large lattice begins as a coarser one. These are
# the stages of the first of several, of those after it, and of the last.
_COARSEST = [_GATHER._replace(fewest=10, most=16)]
_FINER = [
    _GATHER._replace(fewest=6, most=6),
    _SHAPE._replace(fewest=4, most=6),
    _SHARPEN._replace(most=2),
]
_FINEST = [_SHARPEN._replace(rate=0.15, most=2), _SHARPEN._replace(fewest=1, most=1)]
_LARGE, _SMALL = 400_000, 40_000  # voxels: with more than the first, it starts from the second
_WINDOW = 24  # steps between two looks at the image
_SETTLED = 0.006  # the drift in a window, over the image's own size
_WARMING = 10  # steps over which they grow to their size
_VOLUME_FIRST = 96  # steps before the layers above and below the volume may take up matter

_LADDERS = (2, 4), (1 / 2, 1 / 4)  # of stiffness
_HELD_OUT = 10  # one block in this many judges the weight
_SIGNIFICANT = 2.0


@dataclass(frozen=True)
class Fit:
    roots: np.ndarray  # √λ on the lattice, with the `base` that it started from
    lag: float  # mm
    weight: float
    steps: int
    converged: bool


def fit_lattice(scene: Scene, muons: int) -> Lattice:
    """Cells half a voxel wide where the muons allow.

    An edge that cuts a cell shows two populations of muons, not their mean, and biases the cell.
    """
    volume = scene.region
    has_room = 4 * math.prod(volume.shape) <= _MOST_CELLS
    split = _split_for(muons, volume.shape[0] * volume.shape[1]) if has_room else 1
    return lattice_for(volume, split, rim_to_planes(scene))


def _alone(muons: int) -> list[_Stage]:
    """Many muons can place a wide face, but it drifts there too slowly for a window to show."""
    return [_GATHER._replace(fewest=int(np.clip(muons / 70_000, 2, 14))), _SHAPE, _SHARPEN]


def _split_for(muons: int, columns: float) -> int:
    return 2 if muons >= _MUONS_TO_SPLIT * columns else 1


class _Course:
    """On one lattice. `known` and `base` are as `fit_image` takes them."""

    def __init__(self, data: JointTerm, known: np.ndarray | None, base: np.ndarray | None) -> None:
        self.data, self.known, self.base = data, known, base
        muons, columns = data.count, data.lattice.voxel_columns
        # Enough muons in a step that they, and not the cells, take most of its time.
        self.subset = int(max(np.clip(muons / 64, 3 * columns, 15 * columns), _LEAST_SUBSET))
        self.is_first = True

    def ladder(self, most: int) -> list["_Course"]:
        """Up to this one from a coarser, unless it has at `most` so many voxels."""
        lattice = self.data.lattice
        self.is_first = lattice.voxel_count <= most
        if self.is_first:
            return [self]
        data = self.data.coarser(_split_for(self.data.count, lattice.voxel_columns / 4))
        known, base = (
            None if each is None else on_lattice(each, lattice, data.lattice)
            for each in (self.known, self.base)
        )
        return [*_Course(data, known, base).ladder(_SMALL), self]

    def _descent(self, image: np.ndarray) -> Descent:
        lattice = self.data.lattice
        in_column = min(self.subset, self.data.count) / lattice.voxel_columns
        floor = _GRADIENT_FLOOR * math.sqrt(in_column) / lattice.split
        return Descent(image, self.base, edge_prior(lattice.shape), floor)

    def start(self) -> Descent:
        lattice = self.data.lattice
        image = np.full(lattice.shape, _START_IN_RIM)
        image[lattice.rim_layers : -lattice.rim_layers] = _START
        return self._descent(image if self.base is None else np.maximum(image - self.base, 0))

    def taken_over(self, fit: Descent, coarser: Lattice) -> Descent:
        image = on_lattice(fit.image, coarser, self.data.lattice)
        own = self._descent(image if self.base is None else np.maximum(image, -self.base))
        own.lag, own.stiffness = fit.lag, fit.stiffness
        return own

    def is_volume_first(self, fit: Descent) -> bool:
        return self.is_first and fit.count < _VOLUME_FIRST

    def seen(self, fit: Descent) -> np.ndarray:
        return voxels.beyond(fit.roots, self.known)

    def subsets(self, blocks: np.ndarray, seed: int) -> Iterator[np.ndarray]:
        """Endless subsets that use every block once in each pass."""
        random = np.random.default_rng(seed)
        parts = max(round(len(blocks) * LANES / self.subset), 1)
        while True:
            yield from map(np.sort, np.array_split(random.permutation(blocks), parts))

    def advance(self, fit: Descent, blocks: np.ndarray, stage: _Stage) -> None:
        """By one window."""
        data, lattice, (rate, wide, *_) = self.data, self.data.lattice, stage
        for number, chosen in enumerate(islice(self.subsets(blocks, fit.count), _WINDOW)):
            share = len(chosen) / len(data.blocks)
            if self.is_volume_first(fit):
                fit.image[: lattice.rim_layers] = fit.image[-lattice.rim_layers :] = _START_IN_RIM
            if not number:
                squares = data.information(chosen, self.seen(fit), fit.lag.mm) / share
                follow_noise(fit.prior, squares, fit.roots, lattice.split, fit.count // _WINDOW)
            gradient = data.gradient(chosen, self.seen(fit), fit.lag.mm)
            upright, now = _WEIGHT * share, rate * min((fit.count + 1) / _WARMING, 1)
            fit.step(
                gradient, now, (upright, upright, upright * _LEVEL / lattice.split), wide, data.team
            )
            # Only now, since the gradient had to go back along the paths that it came from.
            data.bend(chosen, gradient.bends)
            if wide > _GATHER.wide:  # once any matter below the volume has had its chance
                fit.lag.step(gradient.lag, share, now)

    def settle(self, fit: Descent, blocks: np.ndarray, stage: _Stage) -> bool:
        """Go on until the image only jitters, in patches and in whole layers.

        Jitter does not carry over from one move to the next, so their product measures the drift.
        """

        def looks() -> tuple[np.ndarray, np.ndarray]:
            patches = pooled(fit.roots[:, 1:-1, 1:-1])
            return patches, np.sqrt(np.square(patches).mean(axis=(1, 2)))

        seen = [looks()]
        for done in range(1, stage.most + 1):
            self.advance(fit, blocks, stage)
            seen = [*seen[-2:], looks()]
            if (
                len(seen) == 3
                and done >= stage.fewest
                and all(
                    ((now - last) * (last - first)).sum() <= _SETTLED**2 * np.square(now).sum()
                    for first, last, now in zip(*seen, strict=True)
                )
            ):
                return True
        return False

    def refit_sites(self, fit: Descent) -> None:
        for number, site in enumerate(each.site for each in self.data.views):
            blocks, sums = self.data.some_muons(number, self.seen(fit), SITE_MUONS)
            # Sheets are looked for while the rim is still empty, and so cannot stand in for them.
            free = RIG + SHEETS * (self.is_volume_first(fit) or bool(site.sheets))
            fitted = fit_site(site, blocks, sums, fit.lag.mm, free, team=self.data.team)
            self.data.set_site(number, fitted.site)

    def held_out_costs(self, fit: Descent, blocks: np.ndarray) -> np.ndarray:
        costs, roots = [], self.seen(fit)
        for part in in_parts(blocks):
            self.data.bend(part, self.data.judge(part, roots)[1])
            costs.append(self.data.judge(part, roots, fit.lag.mm)[0]["cost"].flatten())
        return np.concatenate(costs)

    def choose_stiffness(self, fit: Descent, kept: np.ndarray, held: np.ndarray) -> Descent:
        """Double or halve it for as long as muons that the fit has not seen clearly gain."""

        def trial(stiffness: float) -> tuple[Descent, np.ndarray]:
            branch = copy.deepcopy(fit)
            branch.stiffness = stiffness
            for _ in range(2):
                self.advance(branch, kept, _POLISH)
            return branch, self.held_out_costs(branch, held)

        best, costs = trial(1)
        for ladder in _LADDERS:
            for rival, rival_costs in map(trial, ladder):
                gain = (costs - rival_costs).astype(float)
                if gain.sum() <= _SIGNIFICANT * gain.std() * math.sqrt(len(gain)):
                    break
                best, costs = rival, rival_costs
            if best.stiffness != 1:
                break
        return best


def fit_image(data: JointTerm, known: np.ndarray | None, base: np.ndarray | None) -> Fit:
    """The most probable image. It starts from `base`, and the prior is on what it changes of that.

    `known` is the √λ on the lattice that the muons' background already holds. The views' sites are
    refined on the way.
    """
    courses, blocks = _Course(data, known, base).ladder(_LARGE), data.blocks
    plans = (
        [_COARSEST, *[_FINER] * (len(courses) - 2), _FINEST]
        if courses[1:]
        else [_alone(data.count)]
    )
    is_held = blocks % _HELD_OUT == _HELD_OUT - 1
    fit, kept, steps = courses[0].start(), blocks[~is_held], 0
    judging = courses[-2:][0]
    courses[0].settle(fit, kept, _GATHER._replace(most=2))
    done, total = count(), sum(map(len, plans)) + 1
    for number, (course, stages) in enumerate(zip(courses, plans, strict=True)):
        if number:
            fit, steps = course.taken_over(fit, courses[number - 1].data.lattice), steps + fit.count
        for stage in stages:
            report_progress("Fitting", next(done), total)
            if stages is not _FINEST:
                course.refit_sites(fit)
            course.settle(fit, kept, stage)
        if course is judging and is_held.any():
            fit = course.choose_stiffness(fit, kept, blocks[is_held])
    converged = courses[-1].settle(fit, blocks, _POLISH)
    report_progress("Fitting", 1, 1)
    return Fit(fit.roots.copy(), fit.lag.mm, _WEIGHT * fit.stiffness, steps + fit.count, converged)
