"""From the most probable image to a mean over where its faces may be.

A fit commits each face to one place. Muons fix how much matter a column holds, but a body's height
only through its edges, as seen aslant. The fewer muons show the body, the looser that is.
"""

import numpy as np
from scipy import ndimage

_EDGE = 60.0  # nats: an edge that is out by so much information is at one standard error
_LEAST, _MOST = (
    (0.2, 0.38),
    1.25,
)  # voxels: across and in depth for any face; in depth, beyond those
_ACROSS = 0.4  # of the doubt in depth
_OUTLINE = 0.3  # of the thickest column nearby
_TAPS = np.arange(-4, 5)


def depth_doubt(found: np.ndarray, information: np.ndarray, slant: float) -> np.ndarray:
    """In voxels, for each column: that of the nearest body. `slant` is the spread of slopes."""
    thickness = abs(found).sum(axis=2)
    bodies, count = ndimage.label(thickness > _OUTLINE * ndimage.maximum_filter(thickness, 5))
    shown = np.square((abs(found) * np.sqrt(information)).sum(axis=2))
    areas, nats = (np.bincount(bodies.ravel(), each, count + 1) for each in (None, shown.ravel()))
    doubts = _EDGE * np.sqrt(areas) / (slant * nats + 1e-9)
    nearest = ndimage.distance_transform_edt(
        bodies == 0, return_distances=False, return_indices=True
    )
    return doubts[bodies[tuple(nearest)]].clip(max=_MOST)


def spread(found: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """It is √λ that is averaged, which keeps the tails faint. Each column keeps its matter."""
    roots = np.sign(found) * np.sqrt(abs(found))
    share = (_LEAST[0] ** 2 + (_ACROSS * doubt[..., None]) ** 2) / 2
    for axis in (0, 1):
        roots = roots + share * ndimage.convolve1d(roots, [1, -2, 1], axis=axis)
    weights = np.exp(-np.multiply.outer(_TAPS**2, 0.5 / (doubt**2 + _LEAST[1] ** 2)))[..., None]
    padded, layers = np.pad(roots, ((0, 0), (0, 0), (_TAPS[-1],) * 2), "edge"), roots.shape[2]
    mean = sum(weight * padded[..., tap : tap + layers] for tap, weight in enumerate(weights))
    kept = np.square(roots).sum(axis=2) / (np.square(mean).sum(axis=2) + 1e-30)
    return mean * np.abs(mean) * kept[..., None]
