"""The course of a `map` fit: its lattice, its stages, its prior's weight and when it stops."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from muonsight.forward import voxels
from muonsight.forward.lattice import Lattice, lattice_for, rim_to_planes
from muonsight.forward.site_fit import RIG, SHEETS, SITE_MUONS, fit_site
from muonsight.imaging.joint_term import JointTerm
from muonsight.imaging.map.descent import Descent
from muonsight.imaging.map.prior import edge_prior, follow_noise, pooled
from muonsight.runtime.feedback import report_progress
from muonsight.scene.model import Scene
from muonsight.tracking.curves import LANES

_MUONS_TO_SPLIT = 30  # per column of voxels: with fewer, finer cells only add noise
_MOST_CELLS = 40_000_000
_WEIGHT = 2.2  # of an upright face, over the noise in the gradient of the cells beside it
_LEVEL = 0.7  # a level face's share of that
_START, _START_IN_RIM = 2.0, 0.3  # √(1/m)
_GRADIENT_FLOOR = 0.0016  # under Adam's divisor, for each √(muon) in a column of cells

# Each stage goes on until it settles. It has a step size, and the share of their weight that the
# level faces of wide matter have: little at first, so that a thin plate can gather.
_STAGES, _LAST_STAGE = [(0.6, 0.006), (0.3, 0.08), (0.08, 0.3)], (0.025, 0.3)
_WINDOW, _MOST_WINDOWS = 24, 32  # steps between two looks at the image; looks in one stage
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
    plenty = muons >= _MUONS_TO_SPLIT * volume.shape[0] * volume.shape[1]
    split = 2 if plenty and 4 * math.prod(volume.shape) <= _MOST_CELLS else 1
    return lattice_for(volume, split, rim_to_planes(scene))


class _Course:
    def __init__(self, data: JointTerm, known: np.ndarray | None) -> None:
        self.data, self.known = data, known
        muons, columns = data.count, data.lattice.voxel_columns
        # Enough muons in a step that they, and not the cells, take most of its time.
        self.subset = int(np.clip(muons / 32, max(6 * columns, 16000), max(30 * columns, 32000)))

    def start(self, base: np.ndarray | None) -> Descent:
        lattice = self.data.lattice
        image = np.full(lattice.shape, _START_IN_RIM)
        image[lattice.rim_layers : -lattice.rim_layers] = _START
        if base is not None:
            image = np.maximum(image - base, 0)
        in_column = min(self.subset, self.data.count) / lattice.voxel_columns
        floor = _GRADIENT_FLOOR * math.sqrt(in_column) / lattice.split
        return Descent(image, base, edge_prior(lattice.shape), floor)

    def seen(self, fit: Descent) -> np.ndarray:
        return voxels.beyond(fit.roots, self.known)

    def subsets(self, blocks: np.ndarray, seed: int) -> Iterator[np.ndarray]:
        """Endless subsets that use every block once in each pass."""
        random = np.random.default_rng(seed)
        count = max(round(len(blocks) * LANES / self.subset), 1)
        while True:
            yield from map(np.sort, np.array_split(random.permutation(blocks), count))

    def advance(self, fit: Descent, blocks: np.ndarray, rate: float, wide: float) -> None:
        """By one window."""
        data, lattice = self.data, self.data.lattice
        for number, chosen in enumerate(islice(self.subsets(blocks, fit.count), _WINDOW)):
            share = len(chosen) / len(data.blocks)
            if fit.count < _VOLUME_FIRST:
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
            if wide > _STAGES[0][1]:  # once any matter below the volume has had its chance
                fit.lag.step(gradient.lag, share, now)

    def settle(self, fit: Descent, blocks: np.ndarray, rate: float, wide: float) -> bool:
        """Go on until the image only jitters, in patches and in whole layers.

        Jitter does not carry over from one move to the next, so their product measures the drift.
        """

        def looks() -> tuple[np.ndarray, np.ndarray]:
            patches = pooled(fit.roots[:, 1:-1, 1:-1])
            return patches, np.sqrt(np.square(patches).mean(axis=(1, 2)))

        seen = [looks()]
        for _ in range(_MOST_WINDOWS):
            self.advance(fit, blocks, rate, wide)
            seen = [*seen[-2:], looks()]
            if len(seen) == 3 and all(
                ((now - last) * (last - first)).sum() <= _SETTLED**2 * np.square(now).sum()
                for first, last, now in zip(*seen, strict=True)
            ):
                return True
        return False

    def refit_sites(self, fit: Descent) -> None:
        for number, site in enumerate(each.site for each in self.data.views):
            blocks, sums = self.data.some_muons(number, self.seen(fit), SITE_MUONS)
            # Sheets are looked for while the rim is still empty, and so cannot stand in for them.
            free = RIG + SHEETS * (fit.count < _VOLUME_FIRST or bool(site.sheets))
            fitted = fit_site(site, blocks, sums, fit.lag.mm, free, team=self.data.team)
            self.data.set_site(number, fitted.site)

    def held_out_costs(self, fit: Descent, blocks: np.ndarray) -> np.ndarray:
        self.data.bend(blocks, self.data.judge(blocks, self.seen(fit))[1])
        return self.data.judge(blocks, self.seen(fit), fit.lag.mm)[0]["cost"].ravel()

    def choose_stiffness(self, fit: Descent, kept: np.ndarray, held: np.ndarray) -> Descent:
        """Double or halve it for as long as muons that the fit has not seen clearly gain."""

        def trial(stiffness: float) -> tuple[Descent, np.ndarray]:
            branch = copy.deepcopy(fit)
            branch.stiffness = stiffness
            for _ in range(2):
                self.advance(branch, kept, *_LAST_STAGE)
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
    course, blocks = _Course(data, known), data.blocks
    is_held = blocks % _HELD_OUT == _HELD_OUT - 1
    fit, kept = course.start(base), blocks[~is_held]
    for _ in range(2):
        course.advance(fit, kept, *_STAGES[0])
    for done, stage in enumerate(_STAGES):
        report_progress("Fitting", done, len(_STAGES) + 1)
        course.refit_sites(fit)
        course.settle(fit, kept, *stage)
    if is_held.any():
        fit = course.choose_stiffness(fit, kept, blocks[is_held])
    converged = course.settle(fit, blocks, *_LAST_STAGE)
    report_progress("Fitting", 1, 1)
    weight = _WEIGHT * fit.stiffness
    return Fit(fit.roots.copy(), fit.lag.mm, weight, fit.count, converged)
