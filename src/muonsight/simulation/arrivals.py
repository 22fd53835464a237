"""Drawing the muons that are aimed through planes at any place.

Directions are split into cells of zenith angle and azimuth. Each cell has a window, across its
muons and about the volume's centre, outside which none of them can be recorded.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from muonsight.geometry.packed import GRAZE, Ray
from muonsight.geometry.spans import Vector, moved
from muonsight.runtime.compiled import formula, inline
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid
from muonsight.simulation.faces import Faces, aim, face_corners, side_of
from muonsight.simulation.primaries import SCATTER_IN
from muonsight.simulation.readout import BEFORE, Readout
from muonsight.simulation.sky import Sky, draw_cell, draw_momentum, sky_of, within_cell
from muonsight.simulation.streams import uniform
from muonsight.simulation.target import Target, is_aimed_at, target_of

_SECTORS = 64
_HEAD_START = 1.0  # mm before anything that a muon could meet


class Arrivals(NamedTuple):
    sky: Sky
    draws_per_second: float
    target: Target
    azimuth_edges: np.ndarray
    windows: np.ndarray  # (zenith cell, sector, sideways or upwards, low or high)
    running_areas: np.ndarray  # of the windows, along each zenith cell's sectors


def arrivals(scene: Scene, through: Solid | None) -> Arrivals:
    spectrum = scene.source.spectrum()
    beam = spectrum.azimuth
    azimuths = np.linspace(0, 2 * np.pi, _SECTORS + 1) if beam is None else np.full(2, beam)
    windows = _windows(scene, through, np.arccos(spectrum.cos_zenith_edges), azimuths)
    areas = np.diff(windows)[..., 0].clip(0).prod(axis=-1)
    return Arrivals(
        *sky_of(spectrum, areas.mean(axis=1) / spectrum.cos_zeniths, scene.source.electrons),
        target_of(through, scene.detector.is_level),
        azimuths,
        windows,
        areas.cumsum(axis=1),
    )


def _windows(
    scene: Scene, through: Solid | None, zeniths: np.ndarray, azimuths: np.ndarray
) -> np.ndarray:
    detector, middle = scene.detector, scene.region.center
    corners = face_corners(detector) - middle
    ways = np.linalg.norm(corners[:, :, None] - corners.reshape(-1, 3), axis=-1).max(axis=(1, 2))
    widened = face_corners(detector, SCATTER_IN * ways) - middle
    low, high = _shadows(widened, zeniths, azimuths)
    may_lie_on = [low[..., 2:] < 0, high[..., 2:] > 0]
    if detector.is_level:
        may_lie_on = [corners[:, 0, 2:] > 0, corners[:, 0, 2:] < 0]
    # A muon truly hits one plane before the volume, and nearly hits two on each side that it needs.
    sides = may_lie_on[: 1 if detector.trigger == "top" else 2]
    needs = [(sides[0], *_shadows(corners, zeniths, azimuths), 1)]
    needs += [(side, low, high, 2) for side in sides]
    needs.append((np.any(sides, axis=0), low, high, 2 * len(sides)))
    lows = [np.sort(np.where(on, low, np.inf), axis=2)[:, :, n - 1] for on, low, _, n in needs]
    highs = [np.sort(np.where(on, high, -np.inf), axis=2)[:, :, -n] for on, _, high, n in needs]
    if through:
        box = np.stack(np.meshgrid(*(through.bounds - middle).T), axis=-1).reshape(1, 8, 3)
        low, high = _shadows(box, zeniths, azimuths)
        lows, highs = [*lows, low[:, :, 0]], [*highs, high[:, :, 0]]
    return np.stack([np.max(lows, axis=0), np.min(highs, axis=0)], axis=-1)[:, :, :2].copy()


def _shadows(
    corners: np.ndarray, zeniths: np.ndarray, azimuths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that bodies reach sideways, upwards and along, within each cell.

    `corners` is (body, corner, 3), and each result is (zenith cell, sector, body, 3).
    """
    cos, azimuth = np.meshgrid(np.cos(zeniths), azimuths, indexing="ij")
    reaches = np.einsum("bcx,vxza->zabvc", corners, np.array(_frame(cos, azimuth)))
    cells = np.concatenate([reaches[1:], reaches[:-1]], axis=-1)
    cells = np.concatenate([cells[:, 1:], cells[:, :-1]], axis=-1)
    # Between a cell's corners a sinusoid bulges by at most an eighth of the squared angle.
    angles = np.diff(zeniths)[:, None] ** 2 + np.diff(azimuths) ** 2
    bulge = (np.linalg.norm(corners, axis=-1).max() * angles / 8)[..., None, None]
    return cells.min(axis=-1) - bulge, cells.max(axis=-1) + bulge


@formula
def _frame(cos: Any, azimuth: Any) -> tuple[Vector, Vector, Vector]:
    """Unit vectors: level and across a muon, upwards and across it, and along it."""
    sin, east, north = np.sqrt(1 - cos * cos), np.cos(azimuth), np.sin(azimuth)
    return (-north, east, 0 * cos), (cos * east, cos * north, sin), (sin * east, sin * north, -cos)


@inline
def _may_trigger(faces: Faces, readout: Readout, ray: Ray) -> bool:
    first = math.inf
    for plane in range(faces.planes):
        distance, outside = aim(faces, plane, ray)
        if outside <= 0:
            first = min(first, distance)
    before = after = 0
    for plane in range(faces.planes):
        distance, outside = aim(faces, plane, ray)
        if distance > first - GRAZE and outside <= SCATTER_IN * (distance - first):
            is_before = side_of(faces, moved(ray[0], ray[1], distance), ray[1]) == BEFORE
            before, after = before + is_before, after + (not is_before)
    return before >= 2 and (after >= 2 or not readout.needs_exit)


@inline
def draw(source: Arrivals, faces: Faces, readout: Readout, stream: np.ndarray) -> tuple[Ray, float]:
    """A muon's ray and momentum. The momentum is 0 if this draw is to be passed over."""
    momentum_cell, zenith_cell = draw_cell(source.sky, stream)
    running, sector = source.running_areas[zenith_cell], 0
    pick = uniform(stream) * running[-1]
    while running[sector] < pick:
        sector += 1
    cos = within_cell(source.sky.cos_edges, zenith_cell, stream)
    sideways, upwards, heading = _frame(cos, within_cell(source.azimuth_edges, sector, stream))
    window = source.windows[zenith_cell, sector]
    start = moved(faces.middle, sideways, within_cell(window[0], 0, stream))
    start = moved(start, upwards, within_cell(window[1], 0, stream))
    ray = moved(start, heading, -faces.radius - _HEAD_START), heading
    if not (is_aimed_at(source.target, ray) and _may_trigger(faces, readout, ray)):
        return ray, 0.0
    return ray, draw_momentum(source.sky, momentum_cell, stream)
