"""Where each path bends: within a slab with the same centre and spread as the matter it met."""

import math

import numpy as np
from numpy import float32 as f32

from muonsight.forward.sums import moments_in
from muonsight.physics.constants import HIGHLAND_KICK
from muonsight.physics.moments import plus, shape_of
from muonsight.runtime.compiled import kernel
from muonsight.tracking.curves import LANES, block_type

_FIELDS = ["middle", "width"]
BENDS = block_type(_FIELDS)
_AIR_PATH_WEIGHT = 1e-3  # radiation lengths, spread over the volume, that steady the path in air


@kernel
def find_bends(
    blocks: np.ndarray, chosen: np.ndarray, moments: np.ndarray, height: f32, bends: np.ndarray
) -> None:
    """From the image's moments along the chosen paths, in a volume of this height."""
    air = f32(1), f32(0), height * height / f32(12)
    for slot in range(len(chosen)):
        fixed, sums, out = blocks[chosen[slot]], moments[slot], bends[slot]
        for i in range(LANES):
            both = plus(moments_in(sums, i), f32(1 / HIGHLAND_KICK), moments_in(fixed, i))
            _, out.middle[i], variance = shape_of(plus(both, f32(_AIR_PATH_WEIGHT), air))
            out.width[i] = math.sqrt(f32(12) * variance)


def bends_of(blocks: np.ndarray) -> np.ndarray:
    return blocks[_FIELDS].astype(BENDS)


def bend(blocks: np.ndarray, chosen: np.ndarray | slice, bends: np.ndarray) -> None:
    for name in _FIELDS:
        blocks[name][chosen] = bends[name]
