"""One step downhill: Adam on a subset of the muons, then the prior's proximal step.

That is four passes over the cells: Adam, pull, tighten and pull again. Each needs the one before it
only in the next layer, so they travel up the lattice together and meet each layer in the cache.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from muonsight.forward.lag import LONGEST, PRICE
from muonsight.imaging.data_term import LEAST_LAYERS, Gradient
from muonsight.imaging.map.prior import EdgePrior, cells_of, free_wide_faces, pull, reweigh, tighten
from muonsight.runtime.compiled import inline, kernel
from muonsight.runtime.threads import Team

_MEAN_RATE, _SQUARE_RATE = 0.1, 0.02  # of Adam's running averages
_STEP_GROWTH = 0.3  # per √(1/m): dense cells take longer steps
_SEED = 0.02  # √(1/m): with it an empty cell, whose gradient in √λ is 0, can fill again
_REWEIGH_EVERY = 12
_LAG_GAIN, _LAG_REACH = 0.3, 3.0  # its step is at most about gain × rate × (lag + reach in mm)

Span = tuple[int, int]  # a first layer, and the one after the last


class _Cells(NamedTuple):
    """Flattened lattices."""

    roots: np.ndarray  # less those of `base`
    base: np.ndarray
    target: np.ndarray  # comes in as the gradient in λ, and leaves as the point that it asks for
    mean: np.ndarray
    square: np.ndarray
    steps: np.ndarray


@inline
def _adam(cells: _Cells, prior: EdgePrior, layer: int, rates: np.ndarray) -> None:
    rate, mean_rate, square_rate, floor = rates[0], rates[1], rates[2], rates[3]
    own = cells_of(prior, layer, 0)
    roots, target, steps = cells.roots[own], cells.target[own], cells.steps[own]
    mean, square, base = cells.mean[own], cells.square[own], cells.base[own]
    for i in range(len(roots)):
        root = roots[i] + base[i]
        slope = target[i] * f32(2) * (root + f32(_SEED))
        mean[i] += (slope - mean[i]) * mean_rate
        square[i] += (slope * slope + f32(1e-20) - square[i]) * square_rate
        steps[i] = rate * (f32(1) + f32(_STEP_GROWTH) * root) / (np.sqrt(square[i]) + floor)
        target[i] = roots[i] - steps[i] * mean[i]
        mean[i] = mean[i] if abs(mean[i]) > f32(1e-20) else f32(0)  # denormals are slow


@kernel
def _sweep(
    cells: _Cells, prior: EdgePrior, rates: np.ndarray, begun: Span, tightened: Span, ended: Span
) -> None:
    """Give some layers the first two passes, some the third and some the last."""
    for layer in range(tightened[0], ended[1] + 1):
        if begun[0] <= layer < begun[1]:
            _adam(cells, prior, layer, rates)
            pull(prior, layer, cells.target, cells.steps, cells.base, cells.roots)
        if tightened[0] <= layer - 1 < tightened[1]:
            tighten(prior, layer - 1, cells.steps, cells.roots)
        if ended[0] <= layer - 1:
            pull(prior, layer - 1, cells.target, cells.steps, cells.base, cells.roots)


@dataclass
class Lag:
    """The lag as a fit refines it, with steps that are scaled as Adam's are."""

    mm: float = 0.0
    _square: float = 0.0

    def step(self, slope: float, share: float, rate: float) -> None:
        """`slope` is that of the cost of a `share` of the muons."""
        slope += PRICE * share
        self._square += (slope**2 - self._square) * (_SQUARE_RATE if self._square else 1)
        step = _LAG_GAIN * rate * (self.mm + _LAG_REACH) * slope / math.sqrt(self._square + 1e-20)
        self.mm = min(max(self.mm - step, 0.0), LONGEST)


class Descent:
    """An image of √λ on a lattice, its lag and the optimiser's memory. Deep copies fork it."""

    def __init__(
        self, start: np.ndarray, base: np.ndarray | None, prior: EdgePrior, gradient_floor: float
    ) -> None:
        self.prior = prior
        self.floor = gradient_floor
        self.count, self.stiffness, self.lag = 0, 1.0, Lag()
        self._shape, self._state = start.shape, np.zeros((len(_Cells._fields), start.size), f32)
        self.image[:], self._has_base = start, base is not None
        if base is not None:
            self._state[1] = base.ravel()

    @property
    def image(self) -> np.ndarray:
        """What the fit adds to the roots of its base."""
        return self._state[0].reshape(self._shape)

    @property
    def roots(self) -> np.ndarray:
        return self.image + self._state[1].reshape(self._shape) if self._has_base else self.image

    def step(
        self,
        gradient: Gradient,
        rate: float,
        weights: tuple[float, float, float],
        wide: float,
        team: Team,
    ) -> None:
        """`weights` are the prior's, for one subset, across y, x and z."""
        cells, prior = _Cells(*self._state), self.prior
        slopes = cells.target.reshape(self._shape)
        averaging = max(_MEAN_RATE, 1 / (self.count + 1)), max(_SQUARE_RATE, 1 / (self.count + 1))
        rates = np.array([rate, *averaging, self.floor], f32)

        def reweigh_axes(axes: range) -> None:
            for axis in axes:
                reweigh(prior, cells.roots, axis, weights[axis], self.stiffness)

        def sweep(layers: range) -> int:
            first, stop = layers.start, layers.stop
            slopes[first:stop] = 0
            gradient.add(layers, slopes)
            # A layer that borders on another thread's is left for `stitch`.
            low, high = first + (first > 0), stop - (stop < len(slopes))
            _sweep(cells, prior, rates, (first, stop), (first, high), (low, high))
            return first

        def stitch(part: range) -> None:
            for seam in seams[part.start : part.stop]:
                _sweep(cells, prior, rates, (0, 0), (seam - 1, seam), (seam - 1, seam + 1))

        if self.count % _REWEIGH_EVERY == 0:
            team.share(reweigh_axes, 3)
            free_wide_faces(prior, self.image, wide)
        self.count += 1
        seams = team.share(sweep, len(slopes), LEAST_LAYERS)[1:]
        team.share(stitch, len(seams))
