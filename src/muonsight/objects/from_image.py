"""Rough parts, from the regions of an image that stand above their surroundings."""

from dataclasses import replace
from itertools import islice

import numpy as np
from scipy import ndimage

from muonsight.forward.site import SHEET
from muonsight.imaging.map.method import MapFit
from muonsight.objects.outlines import outlines, with_volume
from muonsight.objects.parts import FAINTEST, Model, Part
from muonsight.physics.constants import MM_PER_M
from muonsight.scene.volume import Volume

_LEVELS = FAINTEST / 2 * 2.0 ** np.arange(10, -1, -1)
# A region is taken for a container if it lines this much of its outline, and fills less of it.
_LINED, _FILLED = 0.6, 0.5
_CONVEX = 0.8  # a region that fills less of its outline may be several parts
_FEWEST_VOXELS, _MOST_CUTS, _TURNS = 8, 6, np.radians(np.arange(0, 180, 15))
_NARROWEST = 8  # voxels across a container


def image_parts(density: np.ndarray, volume: Volume, most: int) -> list[Part]:
    """Regions are cut at about half their density, the densest first. The heaviest are kept."""
    taken, found = np.zeros(density.shape, bool), []
    corner = (volume.voxel - np.array(volume.size)) / 2
    for level in _LEVELS:
        labels = ndimage.label((density > level) & ~taken)[0]
        for number, window in enumerate(ndimage.find_objects(labels), 1):
            window = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in window)
            region, values = labels[window] == number, density[window]
            if (typical := float(np.median(values[region]))) < 1.4 * level:
                continue
            grown = ndimage.binary_dilation(region, np.ones((3, 3, 3), bool))
            rim = grown & ~region
            is_halo = (rim & taken[window]).sum() > 0.5 * region.sum()
            taken[window] |= grown & (values > level / 2) | ndimage.binary_dilation(region) & (
                values > level / 8
            )
            if not is_halo:
                points = corner + volume.voxel * (
                    np.argwhere(region) + [span.start for span in window]
                )
                found.append((typical * len(points), points, typical))
    found.sort(key=lambda entry: -entry[0])
    pieces = (
        (piece, typical)
        for _, points, typical in found
        for piece in _convex_pieces(points, volume.voxel)
    )
    parts = [_rough(points, volume.voxel, typical) for points, typical in islice(pieces, most)]
    return _containers(density, volume.voxel, corner) + parts


def image_haze(fitted: MapFit) -> tuple[float, ...]:
    """A model's `haze`: the site's sheets, and what the image has all over the rim's layers."""
    site, faces, rim = fitted.views[0].site, fitted.lattice.faces, fitted.lattice.rim_layers
    origin, densities, odds = site.stated.region.center[2], [], []
    for layers, lengths, height, (near, far) in (
        (np.arange(-rim, 0), site.roof, site.roof_height, faces[[-rim - 1, -1]]),
        (np.arange(rim)[::-1], site.floor, site.floor_height, faces[[rim, 0]]),
    ):
        spread = np.quantile(fitted.roots[layers].clip(0) ** 2, 0.3, axis=(1, 2))
        amounts = np.r_[spread * np.diff(faces)[layers] / SHEET, lengths * MM_PER_M / SHEET]
        amounts[:rim] += Model.haze[1] / rim
        shares = np.r_[(np.arange(rim) + 0.5) / rim, (height - origin - near) / (far - near or 1)]
        share = np.average(shares.clip(0.03, 0.97), weights=amounts)
        densities.append(float(amounts.sum()))
        odds.append(float(share / (1 - share)))
    return Model.haze[0], *densities, *odds


def _convex_pieces(points: np.ndarray, voxel: float, depth: int = 0) -> list[np.ndarray]:
    """A region, cut in two as seen from above for as long as that leaves much less empty room."""
    if len(points) < 2 * _FEWEST_VOXELS or depth == _MOST_CUTS:
        return [points]
    room = outlines(points, voxel / 2, 0)[0]
    if len(points) * voxel**3 > _CONVEX * room.volume:
        return [points]
    across = points[:, :2] @ np.array([(np.cos(turn), np.sin(turn)) for turn in _TURNS]).T

    def fullness(members: np.ndarray) -> float:
        """As in a regression tree. Area alone would not do: no one cut makes a ring smaller."""
        widths = np.ptp(across[members], axis=0) + voxel
        return float(members.sum() ** 2 / (widths * np.roll(widths, len(_TURNS) // 2)).min())

    cuts = [
        along < place
        for along in across.T
        for place in np.linspace(along.min(), along.max(), 18)[1:-1]
        if _FEWEST_VOXELS <= (along < place).sum() <= len(points) - _FEWEST_VOXELS
    ]
    first = max(cuts, key=lambda cut: fullness(cut) + fullness(~cut), default=None)
    if first is None:
        return [points]
    pieces = [
        piece
        for side in (first, ~first)
        for piece in _convex_pieces(points[side], voxel, depth + 1)
    ]
    saved = 1 - sum(outlines(piece, voxel / 2, 0)[0].volume for piece in pieces) / room.volume
    return pieces if saved > 1 - _CONVEX else [points]


def _rough(points: np.ndarray, voxel: float, density: float) -> Part:
    part = outlines(points, voxel / 2, density)[0]
    share = min(len(points) * voxel**3 / part.volume, 1) ** 0.5
    return replace(with_volume(part, part.volume * share**0.5), density=density * share)


def _containers(density: np.ndarray, voxel: float, corner: np.ndarray) -> list[Part]:
    """Thin walls are patchy in an image, and level ones spread in depth. They are taken whole."""
    found: list[Part] = []

    def at(values: np.ndarray, points: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(
            values, ((points - corner) / voxel).T, order=0, mode="grid-constant"
        )

    for level in _LEVELS:
        # What is dense and thick stands in it or against it, and is no part of its wall.
        solid = ndimage.maximum_filter(ndimage.minimum_filter(density, 3) > 2 * level, 5)
        walls = (density > level) & ~solid
        near = ndimage.maximum_filter(walls, 3)
        labels = ndimage.label(near)[0]
        for number, window in enumerate(ndimage.find_objects(labels), 1):
            if min(span.stop - span.start for span in window) < _NARROWEST + 2:
                continue
            cells = np.argwhere((labels[window] == number) & walls[window])
            hulls = outlines(
                corner + voxel * (cells + [span.start for span in window]), voxel / 4, 0
            )
            hull = max(hulls, key=lambda each: at(near, each.surface).mean())
            inner = hull.points[hull.contains(hull.points, -2 * voxel)]
            if not len(inner) or any(hull.within(other) or other.within(hull) for other in found):
                continue
            if (
                at(near, hull.surface).mean() > _LINED
                and (at(density, inner) > level / 4).mean() < _FILLED
            ):
                peaks = at(ndimage.maximum_filter(density, 3), hull.surface)
                found.append(
                    replace(
                        hull, walls=(voxel / 2,), density=2 * max(float(np.median(peaks)), level)
                    )
                )
    return found
