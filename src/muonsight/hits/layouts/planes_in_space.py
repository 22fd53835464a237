"""Planes at any angle, and a volume among them, from hits in three dimensions."""

from typing import Any

import numpy as np

from muonsight.geometry.poses import degrees_of
from muonsight.hits.layouts.contents import Head
from muonsight.scene.detector import MIN_PLANES
from muonsight.scene.plane import Plane
from muonsight.scene.volume import Volume

_FEWEST = 20  # hits on a plane
_SQUARE = np.cos(np.radians(2))  # a normal this near an axis is along it
_FLAT = 0.02  # a plane's thickness over its width
_TURNS = np.radians(np.arange(-45, 45, 0.5))
_NEARLY_NONE = 0.05


def lie_in_space(head: Head) -> bool:
    """Whether the hits are on flat planes that are not level, whichever axis is the vertical."""
    planes = _by_plane(head)
    if len(planes) < MIN_PLANES or min(map(len, planes)) < _FEWEST:
        return False
    spreads, axes = map(np.array, zip(*map(_principal_axes, planes), strict=True))
    if (spreads[:, 2] >= _FLAT * spreads[:, 1]).any():
        return False
    normal = int(abs(axes[0, 2]).argmax())
    if (abs(axes[:, 2, normal]) < _SQUARE).any():
        return True
    if normal == 2 or len({len(own) for own in planes}) > 1:
        return normal != 2 and np.mean([len(own) for own in planes]) < 0.7 * head.x.shape[1]
    # Muons crowd about the vertical, and hardly any fly level.
    ways = planes[-1] - planes[0]
    slopes = abs(ways[:, 2] / ways[:, normal])
    return bool(np.mean(slopes < np.median(slopes) / 4) < _NEARLY_NONE)


def _by_plane(head: Head) -> list[np.ndarray]:
    return [own[np.isfinite(own).all(axis=1)] for own in np.stack([head.x, head.y, head.z], -1)]


def _principal_axes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Robust widths along them, and the axes as rows, the normal last. Strays are left out."""
    kept = points
    for _ in range(2):
        axes = np.linalg.eigh(np.cov(kept.T))[1].T[::-1]
        own = abs((points - kept.mean(axis=0)) @ axes.T)
        kept = points[own[:, 2] <= np.quantile(own[:, 2], 0.9)]
    return np.median(own, axis=0), axes


def planes_of(head: Head, gains: np.ndarray) -> list[dict[str, Any]]:
    """As [[detector.plane]] has them. `gains` turn the file's x, y and z into the scene's."""
    return [_outline(points * gains) for points in _by_plane(head)]


def _outline(points: np.ndarray) -> dict[str, Any]:
    """The smallest rectangle around a plane's hits."""
    normal = _principal_axes(points)[1][2]
    normal = normal * np.sign(normal[abs(normal).argmax()])
    across = np.cross(normal, np.eye(3)[abs(normal).argmin()])
    across /= np.linalg.norm(across)
    turns = np.c_[np.cos(_TURNS), np.sin(_TURNS)]
    options = [
        np.array([x, np.cross(normal, x), normal])
        for x in turns @ [across, np.cross(normal, across)]
    ]
    ends = np.array([np.quantile(points @ axes.T, [0.0005, 0.9995], axis=0) for axes in options])
    best = np.ptp(ends, axis=1)[:, :2].prod(axis=1).argmin()
    middle = np.r_[ends[best].mean(axis=0)[:2], np.median(points @ normal)]
    return {
        "center": ((middle @ options[best]).round(2) + 0).tolist(),
        "size": np.ceil(1.01 * np.ptp(ends[best], axis=0)[:2]).tolist(),
        "rotation": (degrees_of(options[best]).round(3) + 0).tolist(),
    }


def volume_among(planes: list[Plane]) -> Volume:
    """The largest box about their middle, in the proportions of the rig, that cuts none of them."""
    center = np.mean([plane.center for plane in planes], axis=0).round() + 0
    half = np.ptp(np.concatenate([plane.corners for plane in planes]), axis=0) / 2
    room = min(abs(p.own(center[:, None])[2, 0]) / (abs(p.axes[2]) @ half) for p in planes)
    return Volume.within(tuple(center), 2 * half * np.clip(room, 0.05, 1))
