"""A standard error for each voxel of a `map` image.

Three terms add in quadrature: the muons' noise, the doubt over where each face lies, and the
model's own error. Their constants are set so that about 68% of the voxels in and around objects
cover the truth in Geant4 scenes.
"""

import numpy as np
from scipy.ndimage import maximum_filter, minimum_filter, uniform_filter

from muonsight.imaging.data_term import DataTerm

_GROUPS = 16
_POOLING = 0.03  # the prior shares the noise of one voxel among its neighbours
_FACE = 0.1  # share of the range among a voxel's neighbours
_MODEL = 0.04


def information(data: DataTerm, roots: np.ndarray, lag: float) -> np.ndarray:
    """Fisher's information on each voxel's λ: the summed squares of independent gradients."""
    lattice, blocks = data.lattice, np.arange(len(data.view.blocks))
    total = np.zeros_like(lattice.voxel_means(roots), float)
    for group in range(min(_GROUPS, len(blocks))):
        cells = data.full_gradient(blocks[group::_GROUPS].copy(), roots, lag)
        total += np.square(lattice.voxel_means(cells) * lattice.split**2, dtype=float)
    return total


def standard_error(found: np.ndarray, information: np.ndarray) -> np.ndarray:
    """`found` is the image in 1/m without its known objects."""
    noise = _POOLING / np.sqrt(np.maximum(uniform_filter(information, 3), 1e-10))
    faces = _FACE * (maximum_filter(found, 3) - minimum_filter(found, 3))
    return np.sqrt(noise**2 + faces**2 + (_MODEL * found) ** 2)
