"""A standard error for each voxel of a `map` image.

A face is either in a voxel or not, so errors have heavy tails. The terms are set so that two errors
cover the truth in nine tenths of the voxels in and beside an object, and most voxels are well
within one.
"""

import numpy as np
from scipy import ndimage

from muonsight.imaging.map.prior import WIDE

_POOLING = 0.25  # the prior shares the noise of one voxel among its neighbours
_FACE, _FACE_REACH = 0.3, (3, 3, 5)  # a share of the range among a voxel's neighbours
_THIN = 7  # voxels: a wide plate that looks no thicker may be far thinner and denser
_MODEL = 0.04


def standard_error(found: np.ndarray, information: np.ndarray, scale_error: float) -> np.ndarray:
    """`found` is the image in 1/m less its known objects, and `information` is on each λ."""
    noise = _POOLING**2 / np.maximum(ndimage.uniform_filter(information, 3), 1e-10)
    faces = _FACE * ndimage.morphological_gradient(found, _FACE_REACH)
    width = [max(round(WIDE * count), 1) for count in found.shape[:2]]
    plates = ndimage.grey_opening(ndimage.white_tophat(found, (1, 1, _THIN)), (*width, 1))
    return np.sqrt(noise + faces**2 + plates**2 + (_MODEL**2 + scale_error**2) * found**2)
