"""What a detector's `shifts` and `rotations` do to the hits on its planes."""

import numpy as np

from muonsight.scene.detector import Detector

MRAD = 1e-3


def turned(points: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Points, as (x or y, ...), turned about the origin, anticlockwise as seen from above."""
    (x, y), cos, sin = points, np.cos(angle), np.sin(angle)
    return np.array([cos * x - sin * y, sin * x + cos * y])


def plane_motions(detector: Detector) -> tuple[np.ndarray, np.ndarray] | None:
    """Each plane's angle and shift: a hit truly lies at turned(hit, angle) + shift."""
    if detector.shifts is None and detector.rotations is None:
        return None
    count = len(detector.planes)
    shifts = np.array(detector.shifts or np.zeros((count, 3)))
    angles = np.array(detector.rotations or np.zeros(count)) * MRAD
    # Turning about the centre is turning about the origin, and a shift.
    shifts[:, :2] += detector.center - turned(np.array(detector.center), angles).T
    return angles.astype(np.float32), shifts.astype(np.float32)


def as_recorded(positions: np.ndarray, detector: Detector) -> np.ndarray:
    """What the planes read for true positions, both as (plane, x or y, muon)."""
    if (motions := plane_motions(detector)) is None:
        return positions
    moved = zip(positions, *motions, strict=True)
    return np.array([turned(true - shift[:2, None], -angle) for true, angle, shift in moved])
