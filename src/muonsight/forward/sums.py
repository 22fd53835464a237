"""All that the likelihood needs of the matter along a path: six sums over its height.

With t the height above the volume's centre, κ the power of `typical_matter` and ε the MeV lost per
mm, they are ∫κtⁿ dz for n up to 3, ∫ε dz and ∫εt dz. They are linear, so the sums of voxels, solids
and the rig add up.
"""

import numpy as np
from numpy import float32 as f32

from muonsight.physics.moments import Matrix
from muonsight.runtime.compiled import inline, kernel
from muonsight.tracking.curves import LANES, Block, block_type

SUM_FIELDS = ("zeroth", "first", "second", "third", "loss", "loss_first")
SUMS = block_type(SUM_FIELDS)
Powers = tuple[f32, f32, f32, f32]  # ∫tⁿ dz over a stretch of path


def even_sums(power: float, loss: float, top: float, bottom: float) -> np.ndarray:
    """Of even matter between two heights, in the order of `SUM_FIELDS`."""
    integrals = [(top**n - bottom**n) / n for n in (1, 2, 3, 4, 1, 2)]
    return np.array([power] * 4 + [loss] * 2) * integrals


@kernel
def _plus_even(sums: np.ndarray, even: np.ndarray, out: np.ndarray) -> None:
    for block in range(len(sums)):
        for field in range(len(even)):
            for i in range(LANES):
                # Under a huge kink, a route can be in two far-off solids at one height. If both
                # take their host's matter away, nothing can be said of that path.
                is_sound = sums[block, 0, i] > f32(-1e-3)
                out[block, field, i] = even[field] + (sums[block, field, i] if is_sound else f32(0))


def plus_even(sums: np.ndarray, even: np.ndarray) -> np.ndarray:
    """Records of `SUMS`, with the same added to every path."""
    out, shape = np.empty(sums.shape, SUMS), (-1, len(SUM_FIELDS), LANES)
    _plus_even(
        sums.ravel().view(f32).reshape(shape), even.astype(f32), out.view(f32).reshape(shape)
    )
    return out


@inline
def moments_in(sums: Block, i: int) -> Matrix:
    return sums.zeroth[i], sums.first[i], sums.second[i]


@inline
def add_matter(sums: Block, i: int, power: f32, loss: f32, powers: Powers) -> None:
    sums.zeroth[i] += power * powers[0]
    sums.first[i] += power * powers[1]
    sums.second[i] += power * powers[2]
    sums.third[i] += power * powers[3]
    sums.loss[i] += loss * powers[0]
    sums.loss_first[i] += loss * powers[1]


@inline
def matter_slopes(slopes: Block, i: int, powers: Powers) -> tuple[f32, f32]:
    """The adjoint of `add_matter`: the slopes in its power and its loss."""
    by_power = slopes.zeroth[i] * powers[0] + slopes.first[i] * powers[1]
    by_power += slopes.second[i] * powers[2] + slopes.third[i] * powers[3]
    return by_power, slopes.loss[i] * powers[0] + slopes.loss_first[i] * powers[1]
