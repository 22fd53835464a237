"""Where each path bends: within a slab with the same centre and spread as the matter it met."""

import math

import numpy as np
from numpy import float32 as f32

from muonsight.runtime.compiled import inline, kernel
from muonsight.tracking.curves import LANES, block_type

_FIELDS = ["middle", "width"]
BENDS = block_type(_FIELDS)
_AIR_PATH_WEIGHT = 1e-3  # radiation lengths, spread over the volume, that steady the path in air


@inline
def centre_and_spread(zeroth: f32, first: f32, second: f32) -> tuple[f32, f32]:
    """The mean and standard deviation of the height of matter with these moments."""
    centre = first / zeroth
    return centre, f32(math.sqrt(max(second / zeroth - centre * centre, f32(1e-3))))


@kernel
def find_bends(
    blocks: np.ndarray, chosen: np.ndarray, moments: np.ndarray, height: f32, bends: np.ndarray
) -> None:
    """From the image's moments along the chosen paths, in a volume of this height."""
    for slot in range(len(chosen)):
        fixed, sums, out = blocks[chosen[slot]], moments[slot], bends[slot]
        for i in range(LANES):
            total = sums.zeroth[i] + fixed.zeroth[i] + f32(_AIR_PATH_WEIGHT)
            second = sums.second[i] + fixed.second[i] + f32(_AIR_PATH_WEIGHT / 12) * height**2
            middle, spread = centre_and_spread(total, sums.first[i] + fixed.first[i], second)
            out.middle[i], out.width[i] = middle, f32(math.sqrt(12)) * spread


def bends_of(blocks: np.ndarray) -> np.ndarray:
    return blocks[_FIELDS].astype(BENDS)


def bend(blocks: np.ndarray, chosen: np.ndarray | slice, bends: np.ndarray) -> None:
    for name in _FIELDS:
        blocks[name][chosen] = bends[name]
