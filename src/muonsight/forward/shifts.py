"""A path's place is uncertain, so its likelihood is averaged over a few sideways shifts of it.

That softens the edges of solids, and needs no rule for the muons that graze them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from muonsight.runtime.compiled import kernel
from muonsight.runtime.fastmath import exp, log2
from muonsight.tracking.curves import LANES


class Shifts(NamedTuple):
    places: np.ndarray  # (shift, x or y), in standard errors
    weights: np.ndarray


def _ring(count: int, radius: float) -> np.ndarray:
    turns = 2 * np.pi * (np.arange(count) + 0.125) / count
    return (radius * np.c_[np.cos(turns), np.sin(turns)]).astype(f32)


# These have a Gaussian's moments up to the first, the second and the fourth.
CENTRAL = Shifts(np.zeros((1, 2), f32), np.ones(1, f32))
TRIANGLE = Shifts(_ring(3, 2**0.5), np.full(3, 1 / 3, f32))
PENTAGON = Shifts(np.r_[CENTRAL.places, _ring(5, 2.0)], np.array([0.5] + [0.1] * 5, f32))
REACH = _ring(4, 2.5)  # a route that meets the same matter under all these needs no shifts


@kernel
def _average(
    judged: np.ndarray, weights: np.ndarray, scratch: np.ndarray, costs: np.ndarray
) -> None:
    least, total = scratch[0], scratch[1]
    for block in range(len(judged)):
        for i in range(LANES):
            least[i], total[i] = judged[block, 0].cost[i], 0
        for one in judged[block]:
            for i in range(LANES):
                least[i] = min(least[i], one.cost[i])
        for shift, one in enumerate(judged[block]):
            for i in range(LANES):
                one.cost[i] = weights[shift] * exp(max(least[i] - one.cost[i], f32(-30)))
                total[i] += one.cost[i]
        for i in range(LANES):
            costs[block, i] = least[i] - log2(total[i]) * f32(math.log(2))
        for one in judged[block]:
            for i in range(LANES):
                share = one.cost[i] / total[i]
                one.lag[i] *= share
                one.noise[i] *= share
                one.zeroth[i] *= share
                one.first[i] *= share
                one.second[i] *= share
                one.third[i] *= share
                one.loss[i] *= share
                one.loss_first[i] *= share


def average(judged: np.ndarray, shifts: Shifts) -> np.ndarray:
    """Each muon's cost, from a `JUDGEMENT` as (block, shift), whose slopes become that cost's."""
    costs = np.empty((len(judged), LANES), f32)
    _average(judged, shifts.weights, np.empty((2, LANES), f32), costs)
    return costs
