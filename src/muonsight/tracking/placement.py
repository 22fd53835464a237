"""Moving hits to where their planes really are."""

from dataclasses import replace

import numpy as np

from muonsight.hits.table import Crowd, Hits
from muonsight.scene.detector import MRAD, Detector
from muonsight.scene.motions import plane_motions, turned, turned_on_planes


def placed(hits: Hits, detector: Detector) -> Hits:
    """The hits with the detector's `shifts`, `rotations`, `tilts` and momentum gain."""
    if hits.momentum is not None and detector.momentum_gain != 1:
        hits = replace(hits, momentum=hits.momentum * detector.momentum_gain)
    if (motions := plane_motions(detector)) is None:
        return hits
    angles, shifts = motions
    filled, lone = _filled(hits.positions, detector)
    positions = turned_on_planes(filled, angles)
    positions += shifts[:, :2, None]
    tilts = np.array(detector.tilts or np.zeros((len(angles), 2)), np.float32) * MRAD
    center, heights = np.array(detector.center, np.float32)[:, None], hits.heights
    if detector.tilts:
        rises = np.nan_to_num(((positions - center) * tilts[..., None]).sum(axis=1, keepdims=True))
        heights = heights + rises
    positions[lone] = np.nan
    if crowd := hits.crowd:
        points = np.array([*turned(crowd.points[:2], angles[crowd.plane]), *crowd.points[2:]])
        points += shifts[crowd.plane].T[[0, 1, 2, 2]]
        points[2:] += ((points[:2] - center) * tilts[crowd.plane].T).sum(axis=0)
        crowd = replace(crowd, points=points)
    heights = heights + shifts[:, 2, None, None]
    slopes = None if hits.slopes is None else turned_on_planes(hits.slopes, angles)
    return replace(hits, positions=positions, heights=heights, crowd=crowd, slopes=slopes)


def points_in_space(hits: Hits, detector: Detector) -> tuple[np.ndarray, Crowd | None]:
    """The same for planes at any angle, as (plane, axis, muon), with NaN for hits off them."""
    heights = np.broadcast_to(hits.heights[:, :1], hits.positions[:, :1].shape)
    points, crowd = np.concatenate([hits.positions, heights], axis=1), hits.crowd
    for number in range(detector.count):
        there = np.flatnonzero(np.isfinite(points[number]).all(axis=0))
        moved = _moved(points[number].take(there, axis=1), detector, number)
        points[number] = np.nan
        points[number][:, there] = moved
    if crowd:
        moved = crowd.points.copy()
        for number in range(detector.count):
            own = crowd.plane == number
            moved[:, own] = _moved(moved[:3, own], detector, number)[[0, 1, 2, 2]]
        kept = np.isfinite(moved[0])
        crowd = Crowd(crowd.muon[kept], crowd.plane[kept], moved[:, kept]) if kept.any() else None
    return points, crowd


def _moved(points: np.ndarray, detector: Detector, number: int) -> np.ndarray:
    """A plane's shift, rotation and tilts are along its own axes."""
    plane = detector.layout[number]
    points = np.where(np.isfinite(plane.distances(points)), points, np.nan)
    if not (detector.shifts or detector.rotations or detector.tilts):
        return points
    own = plane.own(points)
    if detector.rotations:
        own[:2] = turned(own[:2], np.array(detector.rotations[number] * MRAD))
    if detector.shifts:
        own += np.array(detector.shifts[number])[:, None]
    if detector.tilts:
        own[2] += np.multiply(detector.tilts[number], MRAD) @ own[:2]
    return (own.T @ plane.axes + plane.center).T


def _filled(positions: np.ndarray, detector: Detector) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """Turning a lone strip's hit needs a rough other coordinate: take the nearest plane's."""
    absent = ~np.isfinite(positions)
    if not absent.any():
        return positions, (np.empty(0, int),) * 3
    plane, axis, muon = lone = np.nonzero(absent & ~absent[:, ::-1])
    distances = abs(np.subtract.outer(detector.planes, detector.planes))[plane]
    nearest = np.where(absent[:, axis, muon].T, np.inf, distances).argmin(axis=1)
    filled = np.where(absent, np.nan, positions)
    filled[lone] = filled[nearest, axis, muon]
    return filled, lone
