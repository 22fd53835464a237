"""The most probable numbers of some parts.

It is a quasi-Newton search in a trust region. The first curvature is the muons' information, and
BFGS corrects it: far from the peak, the cost of a misplaced face rises only in proportion.
"""

from typing import NamedTuple

import numpy as np

from muonsight.objects.coordinates import Coordinates
from muonsight.objects.parts import Model
from muonsight.objects.samples import Samples

_PATIENCE = 5  # steps in a row that gain less than the tolerance
_AFRESH = 6  # steps after which the curvature is taken from the muons again
_ROUGHNESS = 0.7  # nats that a step may lose, as single muons cross an edge
_POWELL = 0.2  # the least share of its curvature that one update leaves along a step


class Fit(NamedTuple):
    model: Model
    costs: np.ndarray  # of each muon
    prior: float

    @property
    def cost(self) -> float:
        return float(self.costs.sum()) + self.prior


def curvature(sample: Samples, model: Model, free: Coordinates) -> np.ndarray:
    """Of the negative log-posterior."""
    return sample.verdict(model, free, inform=True).information + np.diag(free.prior(model)[2])


def fit(
    sample: Samples,
    model: Model,
    free: Coordinates,
    steps: int,
    tolerance: float,
    held: int | None = None,
) -> Fit:
    """Up to `steps` steps, while they gain `tolerance` nats. Column `held` stays as it is."""

    def judged(model: Model, inform: bool = False) -> tuple[Fit, np.ndarray, np.ndarray]:
        verdict, (prior, slopes, own) = sample.verdict(model, free, inform), free.prior(model)
        matrix = verdict.information + np.diag(own) if inform else own
        return Fit(model, verdict.costs, prior), verdict.gradient + slopes, matrix

    if not len(free):
        return Fit(model, sample.costs(model), 0.0)
    now, gradient, matrix = judged(model, inform=True)
    best, strides, radius, idle = now, free.strides(model), 1.0, 0
    if held is not None:
        strides[held] = 0
    for count in range(1, steps + 1):
        step, afresh = _step_within(matrix, gradient, strides * radius), count % _AFRESH == 0
        trial, new_gradient, information = judged(free.moved(now.model, step), afresh)
        matrix = information if afresh else _updated(matrix, step, new_gradient - gradient)
        idle = idle + 1 if trial.cost > best.cost - tolerance else 0
        best = trial if trial.cost < best.cost else best
        if trial.cost < now.cost + _ROUGHNESS:
            now, gradient, radius = trial, new_gradient, min(3 * radius, 1.0)
        else:
            radius = float(abs(step / strides.clip(1e-12)).max()) / 2.5
        if idle == _PATIENCE:
            break
    return best


def _step_within(matrix: np.ndarray, gradient: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Newton's step, damped as Levenberg does until no entry is past its limit."""
    values, vectors = np.linalg.eigh(matrix * np.outer(limits, limits))
    pulls = vectors.T @ (gradient * limits)
    dampings = (np.linalg.norm(pulls) + 1e-9) * 2.0 ** np.arange(-24, 1)
    steps = -(pulls / (values.clip(0) + dampings[:, None])) @ vectors.T
    return steps[(abs(steps).max(axis=1) <= 1 + 1e-9).argmax()] * limits


def _updated(matrix: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """BFGS, with Powell's damping."""
    expected = matrix @ step
    before, after = step @ expected, step @ change
    if before <= 0:
        return matrix
    share = 1.0 if after >= _POWELL * before else (1 - _POWELL) * before / (before - after)
    change = share * change + (1 - share) * expected
    return (
        matrix + np.outer(change, change) / (step @ change) - np.outer(expected, expected) / before
    )
