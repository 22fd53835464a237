"""The course of a `map` fit: its lattice, its schedule, its prior's weight and when it stops."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from muonsight.forward.bends import bend
from muonsight.forward.lattice import Lattice, lattice_for, rim_to_planes
from muonsight.imaging.data_term import DataTerm
from muonsight.imaging.map.descent import Descent
from muonsight.imaging.map.prior import edge_prior
from muonsight.runtime.feedback import report_progress
from muonsight.scene.model import Scene
from muonsight.tracking.curves import LANES

_MUONS_TO_SPLIT = 30  # per column of voxels: with fewer, finer cells only add noise
_MOST_CELLS = 40_000_000
_WEIGHT, _TYPICAL_MUONS = 1.15, 150  # nats per √(1/m) and voxel face, at so many muons a column
_MANY = 1.6  # times the typical number
_WORTH_OF_MOMENTUM = 4  # muons without it that tell as much as one with it
_DENSE = 6.0  # √(1/m); see `EdgePrior`
_START, _START_IN_RIM = 2.0, 0.3  # √(1/m)
_GRADIENT_FLOOR = 0.02  # under Adam's divisor, for all the muons of a typical exposure

# The schedule. A ramp is the steps at which a change starts and ends.
_FIRST_STEPS, _TRIAL, _CHECK, _MOST_CHECKS = 736, 48, 32, 6
_VOLUME_FIRST = 100  # steps before the layers above and below the volume may take up matter
_RATES, _WARMING, _COOLING = (0.25, 0.025), 10, (384, _FIRST_STEPS + _TRIAL)
# Level faces start out cheap. Otherwise thin plates are smeared over all heights, where the
# data's weak pull in depth can no longer gather them.
_LEVEL_WEIGHTS, _RAISING = (0.018, 0.55), (288, 608)

_LADDERS = (2, 4), (1 / 2, 1 / 4)  # of stiffness
_MOST_STEPS = _FIRST_STEPS + 4 * _TRIAL + _MOST_CHECKS * _CHECK
_HELD_OUT = 10  # one block in this many judges the weight
_SIGNIFICANT = 2.0
_SETTLED = 0.02  # relative change between two checks


@dataclass(frozen=True)
class Fit:
    roots: np.ndarray  # √λ on the lattice, without known objects or background
    lag: float  # mm
    weight: float
    steps: int


def fit_lattice(scene: Scene, muons: int) -> Lattice:
    """Cells half a voxel wide where the muons allow.

    An edge that cuts a cell shows two populations of muons, not their mean, and biases the cell.
    """
    volume = scene.region
    plenty = muons >= _MUONS_TO_SPLIT * volume.shape[0] * volume.shape[1]
    split = 2 if plenty and 4 * math.prod(volume.shape) <= _MOST_CELLS else 1
    return lattice_for(volume, split, rim_to_planes(scene))


def _ramp(step: int, during: tuple[int, int], values: tuple[float, float]) -> float:
    """A value that goes geometrically from the first to the second."""
    done = min(max((step - during[0]) / (during[1] - during[0]), 0), 1)
    return values[0] * (values[1] / values[0]) ** done


class _Course:
    def __init__(self, data: DataTerm, background: np.ndarray | None) -> None:
        self.data, self.background = data, background
        lattice, muons = data.lattice, data.view.count
        self.split, exact = lattice.split, data.view.rig.mixture.exact
        columns = lattice.voxel_columns
        plenty = muons / columns / _TYPICAL_MUONS
        self.exposure = plenty * (_WORTH_OF_MOMENTUM if exact else 1)
        # The data's noise grows with the exposure. The floor keeps a few muons from painting
        # objects of their own. With many, the model's own errors begin to show, and grow faster.
        self.weight = _WEIGHT * max(self.exposure, 1) ** 0.3 * max(plenty / _MANY, 1) ** 0.4
        # Enough muons in a step that they, and not the cells, take most of its time.
        self.subset = int(np.clip(muons / 32, max(6 * columns, 16000), max(30 * columns, 32000)))
        self.done = 0

    def start(self) -> Descent:
        lattice = self.data.lattice
        image = np.full(lattice.shape, _START_IN_RIM)
        image[lattice.rim_layers : -lattice.rim_layers] = _START
        share = min(self.subset / self.data.view.count, 1)
        prior = edge_prior(lattice.shape, _DENSE * min(self.exposure, 1) ** 0.5)
        floor = _GRADIENT_FLOOR * math.sqrt(self.exposure * share) / self.split
        return Descent(image, prior, floor)

    def seen(self, fit: Descent) -> np.ndarray:
        return fit.image if self.background is None else np.sqrt(fit.image**2 + self.background)

    def subsets(self, blocks: np.ndarray, seed: int) -> Iterator[np.ndarray]:
        """Endless subsets that use every block once in each pass."""
        random = np.random.default_rng(seed)
        count = max(round(len(blocks) * LANES / self.subset), 1)
        while True:
            yield from map(np.sort, np.array_split(random.permutation(blocks), count))

    def advance(self, fit: Descent, blocks: np.ndarray, steps: int) -> None:
        for chosen in islice(self.subsets(blocks, seed=fit.count), steps):
            rate = _ramp(fit.count, _COOLING, _RATES) * min((fit.count + 1) / _WARMING, 1)
            share = len(chosen) / len(self.data.view.blocks)
            upright = self.weight * share / self.split
            level = upright * _ramp(fit.count, _RAISING, _LEVEL_WEIGHTS) / self.split
            if fit.count < _VOLUME_FIRST:
                rim = self.data.lattice.rim_layers
                fit.image[:rim] = fit.image[-rim:] = _START_IN_RIM
            gradient = self.data.gradient(chosen, self.seen(fit), fit.lag.mm)
            fit.step(gradient, rate, (upright, upright, level), self.data.team)
            # Only now, since the gradient had to go back along the paths that it came from.
            bend(self.data.view.blocks, chosen, gradient.bends)
            fit.lag.step(gradient.lag, share, rate)
            report_progress("Fitting", self.done, _MOST_STEPS)
            self.done += 1

    def held_out_costs(self, fit: Descent, blocks: np.ndarray) -> np.ndarray:
        bend(self.data.view.blocks, blocks, self.data.judge(blocks, self.seen(fit))[1])
        return self.data.judge(blocks, self.seen(fit), fit.lag.mm)[0]["cost"].ravel()

    def choose_stiffness(self, fit: Descent, kept: np.ndarray, held: np.ndarray) -> Descent:
        """Double or halve it for as long as muons that the fit has not seen clearly gain."""

        def trial(stiffness: float) -> tuple[Descent, np.ndarray]:
            branch = copy.deepcopy(fit)
            branch.stiffness = stiffness
            self.advance(branch, kept, _TRIAL)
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


def fit_image(data: DataTerm, background: np.ndarray | None = None) -> Fit:
    """The most probable image. `background` is fixed λ on the same lattice."""
    course, blocks = _Course(data, background), np.arange(len(data.view.blocks))
    is_held = blocks % _HELD_OUT == _HELD_OUT - 1
    fit = course.start()
    course.advance(fit, blocks[~is_held], _FIRST_STEPS)
    if is_held.any():
        fit = course.choose_stiffness(fit, blocks[~is_held], blocks[is_held])
    for _ in range(_MOST_CHECKS):
        before = fit.image.copy()
        course.advance(fit, blocks, _CHECK)
        if np.square(fit.image - before).sum() <= _SETTLED**2 * np.square(before).sum():
            break
    report_progress("Fitting", 1, 1)
    return Fit(fit.image.copy(), fit.lag.mm, course.weight * fit.stiffness, fit.count)
