"""The most probable values of a few numbers, for any cost that is a sum over muons.

It is Fisher's scoring, with each muon's score from a difference. Numbers should be in units, such
as logarithms, in which a twentieth is a small step.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from muonsight.runtime.threads import ALONE, Team

_NUDGE, _LONGEST_STEP, _MOST_STEPS = 0.05, 1.5, 14
_SETTLED = 2.0  # twice the nats that a step must promise

Costs = Callable[[np.ndarray], np.ndarray]


class Prior(NamedTuple):
    """Gaussians, cut off at both ends."""

    centres: np.ndarray
    widths: np.ndarray
    least: np.ndarray
    most: np.ndarray


def most_probable(
    costs: Costs, start: np.ndarray, prior: Prior, edges: bool = False, team: Team = ALONE
) -> tuple[np.ndarray, np.ndarray]:
    """The numbers and their covariance. `costs` gives each muon's.

    Where the numbers move `edges`, a few muons' costs jump, and both sides of a point are tried.
    """
    centres, widths, least, most = prior

    def total(point: np.ndarray, own: np.ndarray) -> float:
        return float(own.sum(dtype=float) + np.square((point - centres) / widths).sum() / 2)

    def rises(nudge: float) -> np.ndarray:
        nudged = list(point + nudge * np.eye(len(point)))
        return np.array(team.map(lambda there: costs(there) - here, nudged), float)

    point = start.clip(least, most)
    here = costs(point)
    for _ in range(_MOST_STEPS):
        gradient, information = (
            _from_both_sides(rises(_NUDGE), rises(-_NUDGE))
            if edges
            else _from_one_side(rises(_NUDGE))
        )
        gradient += (point - centres) / widths**2
        curvature = information + np.diag(widths**-2.0)
        held = np.where(gradient > 0, point <= least, point >= most)
        step = _bounded_step(curvature, gradient, held)
        if -step @ gradient < _SETTLED:
            break
        for share in (1, 0.4, 0.1):
            moved = (point + share * step).clip(least, most)
            if total(moved, there := costs(moved)) < total(point, here):
                point, here = moved, there
                break
        else:
            break
    return point, np.linalg.inv(curvature)


def _from_one_side(up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradient, as if from a centred difference, and the information."""
    scores = up / _NUDGE
    information = scores @ scores.T
    return scores.sum(axis=1) - _NUDGE / 2 * information.diagonal(), information


def _from_both_sides(up: np.ndarray, down: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Jumps swell the scores' squares, so no curvature is taken as above twice the cost's own."""
    scores = (up - down) / (2 * _NUDGE)
    information = scores @ scores.T
    own = 2 * (up + down).sum(axis=1) / _NUDGE**2 / information.diagonal().clip(1e-12)
    shrunk = np.sqrt(own.clip(0.02, 1))
    return scores.sum(axis=1), information * np.outer(shrunk, shrunk)


def _bounded_step(curvature: np.ndarray, gradient: np.ndarray, held: np.ndarray) -> np.ndarray:
    """A number that would go too far is damped alone, so that the others still move."""
    damping = np.where(held, 1e12, 0.0)
    for _ in range(12):
        step = -np.linalg.solve(curvature + np.diag(damping), gradient)
        too_far = abs(step) > _LONGEST_STEP
        if not too_far.any():
            break
        damping = np.where(too_far, 2 * damping + abs(gradient) / _LONGEST_STEP / 2, damping)
    return step.clip(-_LONGEST_STEP, _LONGEST_STEP)
