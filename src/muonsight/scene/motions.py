"""What a detector's `shifts`, `rotations` and strips do to the hits on its planes.

A turned plane is taken as laid level about its centre, so that x, y and z are its own.
"""

import numpy as np

from muonsight.scene.detector import MRAD, Detector
from muonsight.scene.plane import Plane


def turned(points: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Points, as (x or y, ...), turned about the origin, anticlockwise as seen from above."""
    (x, y), cos, sin = points, np.cos(angle), np.sin(angle)
    return np.array([cos * x - sin * y, sin * x + cos * y])


def turned_on_planes(points: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """The same for (plane, x or y, muon), with an angle for each plane."""
    result = np.empty_like(points)
    for plane, angle in enumerate(angles):
        result[plane] = turned(points[plane], angle)
    return result


def plane_motions(detector: Detector) -> tuple[np.ndarray, np.ndarray] | None:
    """Each plane's angle and shift: a hit truly lies at turned(hit, angle) + shift."""
    if not (detector.shifts or detector.rotations or detector.tilts):
        return None
    count = detector.count
    shifts = np.array(detector.shifts or np.zeros((count, 3)))
    angles = np.array(detector.rotations or np.zeros(count)) * MRAD
    # Turning about the centre is turning about the origin, and a shift.
    centers = np.array([plane.center[:2] for plane in detector.layout])
    shifts[:, :2] += centers - turned(centers.T, angles).T
    return angles.astype(np.float32), shifts.astype(np.float32)


def as_recorded(positions: np.ndarray, detector: Detector) -> np.ndarray:
    """What the planes read for true positions, both as (plane, x or y, muon)."""
    if motions := plane_motions(detector):
        angles, shifts = motions
        positions = turned_on_planes(positions - shifts[:, :2, None], -angles)
    if detector.pitch:
        lows = [plane.center[:2] - np.divide(plane.size, 2) for plane in detector.layout]
        edges, pitches = np.array(lows)[..., None], detector.pitches[:, None]
        middles = edges + (np.floor((positions - edges) / pitches) + 0.5) * pitches
        positions = middles.astype(positions.dtype)
    return positions


def in_scene(hits: np.ndarray, plane: Plane) -> np.ndarray:
    """One plane's hits, as (x or y, muon), put back in the scene's axes: (x, y or z, muon)."""
    center = np.array(plane.center)[:, None]
    return (center + plane.axes[:2].T @ (hits - center[:2])).astype(hits.dtype)


def slopes_as_recorded(slopes: np.ndarray, detector: Detector) -> np.ndarray:
    """The same for true slopes."""
    motions = plane_motions(detector)
    return turned_on_planes(slopes, -motions[0]) if motions else slopes
