"""Finding a plane whose x and y were swapped or mirrored on their way into the file."""

import numpy as np

from muonsight.rig.samples import Sample

_MUONS = 500
_STRAIGHTER = 4.0  # the factor by which a cure must shrink the residuals
_CURES = {
    "x and y swapped": [[0, 1], [1, 0]],
    "x mirrored": [[-1, 0], [0, 1]],
    "y mirrored": [[1, 0], [0, -1]],
    "x and y mirrored": [[-1, 0], [0, -1]],
    "a quarter turn anticlockwise": [[0, -1], [1, 0]],
    "a quarter turn clockwise": [[0, 1], [-1, 0]],
    "x and y swapped and mirrored": [[0, -1], [-1, 0]],
}


def miswiring(sample: Sample) -> tuple[int, str] | None:
    """The plane, and the change to its hits, that would make the tracks far straighter."""
    points = sample.head(_MUONS).points
    straight, points = sample.straight, points - np.median(points, axis=2, keepdims=True)
    residuals, widths = straight @ points, {}
    for index, plane in enumerate(sample.planes.tolist()):
        for name, cure in _CURES.items():
            change = (cure - np.eye(2)) @ points[:, index]
            widths[plane, name] = _width(residuals + straight[:, index, None] * change[:, None])
    best = min(widths, key=widths.__getitem__)
    return best if _STRAIGHTER * widths[best] < _width(residuals) else None


def _width(residuals: np.ndarray) -> float:
    return float(np.median(np.sqrt(np.square(residuals).sum(axis=(0, 1)))))
