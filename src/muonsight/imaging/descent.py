"""One step downhill: Adam on a subset of the muons, then the prior's proximal step."""

import numpy as np
from numpy import float32 as f32

from muonsight.compiled import kernel
from muonsight.imaging.data_term import Gradient
from muonsight.imaging.prior import EdgePrior
from muonsight.threads import Team

_MEAN_RATE, _SQUARE_RATE = 0.1, 0.02  # of Adam's running averages
_STEP_GROWTH = 0.3  # per √(1/m): dense cells take longer steps
_SEED = 0.02  # √(1/m): with it an empty cell, whose gradient in √λ is 0, can fill again
_REWEIGH_EVERY = 16


@kernel
def _adam(
    roots: np.ndarray,
    rates: np.ndarray,
    work: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    steps: np.ndarray,
) -> None:
    """`work` comes in as the gradient in λ, and leaves as the point that the data ask for."""
    rate, mean_rate, square_rate, floor = rates[0], rates[1], rates[2], rates[3]
    for i in range(len(roots)):
        slope = work[i] * f32(2) * (roots[i] + f32(_SEED))
        mean[i] += (slope - mean[i]) * mean_rate
        square[i] += (slope * slope + f32(1e-20) - square[i]) * square_rate
        steps[i] = rate * (f32(1) + f32(_STEP_GROWTH) * roots[i]) / (np.sqrt(square[i]) + floor)
        work[i] = roots[i] - steps[i] * mean[i]
        mean[i] = mean[i] if abs(mean[i]) > f32(1e-20) else f32(0)  # denormals are slow


class Descent:
    """An image of √λ on a lattice, and the optimiser's memory. A deep copy forks the fit."""

    def __init__(self, start: np.ndarray, prior: EdgePrior, gradient_floor: float) -> None:
        self.image = start.astype(f32)
        self.prior = prior
        self.floor = gradient_floor
        self.count, self.stiffness = 0, 1.0
        self._work, self._mean, self._square, self._steps = np.zeros((4, start.size), f32)

    def step(
        self, gradient: Gradient, rate: float, weights: tuple[float, float, float], team: Team
    ) -> None:
        """`weights` are the prior's, for one subset, across y, x and z."""
        roots, prior, layers = self.image.ravel(), self.prior, len(self.image)
        averaging = max(_MEAN_RATE, 1 / (self.count + 1)), max(_SQUARE_RATE, 1 / (self.count + 1))
        rates = np.array([rate, *averaging, self.floor], f32)

        def reweigh(axes: range) -> None:
            for axis in axes:
                prior.reweigh(roots, axis, weights[axis], self.stiffness)

        def cells(part: range) -> range:
            return range(part.start * prior.strides[2], part.stop * prior.strides[2])

        def follow_data(part: range) -> None:
            mine = slice(cells(part).start, cells(part).stop)
            self._work[mine] = 0
            gradient(part, self._work.reshape(self.image.shape))
            _adam(
                roots[mine],
                rates,
                self._work[mine],
                self._mean[mine],
                self._square[mine],
                self._steps[mine],
            )
            pull(part)

        def pull(part: range) -> None:
            prior.pull(self._work, self._steps, cells(part), roots)

        if self.count % _REWEIGH_EVERY == 0:
            team.share(reweigh, 3)
        self.count += 1
        team.share(follow_data, layers)
        team.share(lambda part: prior.tighten(roots, self._steps, cells(part)), layers)
        team.share(pull, layers)
