"""Drawing the muons that enter the top plane.

Most of a source's muons could never reach the bottom plane. Directions are therefore drawn in
proportion to the area from which they can, and the clock is run as if all the others had come too.
"""

import math
from typing import NamedTuple

import numpy as np

from muonsight.geometry import packed
from muonsight.geometry.packed import Line
from muonsight.physics.electrons import LOG_ENERGIES, LOG_SHARES
from muonsight.runtime.compiled import inline
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid
from muonsight.simulation.streams import uniform

_SCATTER_IN = 0.08  # muons aimed this many detector heights outside the bottom plane are followed
_STEEPEST_COS = 1e-3


class Primaries(NamedTuple):
    top: float
    # Rectangles that a muon must be aimed through: depth, lowest x and y, highest x and y.
    windows: np.ndarray
    target: np.ndarray  # the packed solid whose top and bottom a muon must cross, if any
    target_top: float
    target_bottom: float
    log_momentum_edges: np.ndarray
    cos_edges: np.ndarray
    largest_area: np.ndarray  # for each zenith cell, a bound on the area of good starting points
    keep: np.ndarray  # Walker's alias table over the spectrum's cells
    alias: np.ndarray
    azimuth: float  # NaN unless the source is a beam
    electrons: float  # their share of the draws
    draws_per_second: float


def primaries(scene: Scene, through: Solid | None) -> Primaries:
    spectrum, planes, bounds = scene.source.spectrum(), scene.detector.planes, scene.detector.bounds
    top, height = max(planes), max(planes) - min(planes)
    margin = _SCATTER_IN * height
    windows = [np.r_[0, *bounds], np.r_[height, bounds[0] - margin, bounds[1] + margin]]
    faces = (0.0, 0.0)
    if through:
        low, high = through.bounds
        faces = _faces(through)
        windows += [np.r_[top - z, low[:2], high[:2]] for z in faces]
    largest_area = _largest_areas(np.array(windows), spectrum.cos_zenith_edges)
    rates, electrons = (spectrum.rates * largest_area).ravel(), scene.source.electrons
    return Primaries(
        top,
        np.array(windows),
        packed.pack([through] if through else []),
        *faces,
        spectrum.log_momentum_edges,
        spectrum.cos_zenith_edges,
        largest_area,
        *_alias_table(rates),
        math.nan if spectrum.azimuth is None else spectrum.azimuth,
        electrons / (1 + electrons),
        float(rates.sum()) * (1 + electrons),
    )


def _faces(solid: Solid) -> tuple[float, float]:
    """Two heights at which a muon is inside a solid if it crosses it from top to bottom.

    Without a level top, a solid has no area at its highest point: any muon that crosses its
    middle then counts.
    """
    uprights = np.abs(solid.axes[:, 2]) == 1
    level = {"box": uprights.any(), "cylinder": uprights[2], "sphere": False}[solid.shape]
    bottom, top = solid.bounds[:, 2]
    inset = 1e-6 * (top - bottom)
    return (top - inset, bottom + inset) if level else (solid.center[2], solid.center[2])


def _largest_areas(windows: np.ndarray, cos_edges: np.ndarray) -> np.ndarray:
    """Bound the windows' overlap from above, over each zenith cell and every azimuth."""
    cos = np.maximum(cos_edges, _STEEPEST_COS)
    tangents = np.sqrt(1 - cos**2) / cos
    # Sectors end on the axes, so that each slope has its extremes at a sector's corners.
    azimuths = np.linspace(0, 2 * np.pi, 65)
    area = np.ones((len(cos) - 1, len(azimuths) - 1))
    for axis, component in enumerate((np.cos(azimuths), np.sin(azimuths))):
        slopes = np.outer(tangents, component)
        corners = np.array([slopes[1:, 1:], slopes[1:, :-1], slopes[:-1, 1:], slopes[:-1, :-1]])
        widths = [
            a[3 + axis] - b[1 + axis] + (corners * (b[0] - a[0])).max(axis=0)
            for a in windows
            for b in windows
        ]
        area *= np.min(widths, axis=0).clip(0)
    return area.max(axis=1)


def _alias_table(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vose's construction: each cell keeps a share of its draws and passes on the rest."""
    keep = (weights / (weights.mean() or 1)).tolist()
    alias = list(range(len(keep)))
    small = [cell for cell in alias if keep[cell] < 1]
    large = [cell for cell in alias if keep[cell] >= 1]
    while small and large:
        cell = small.pop()
        alias[cell] = large[-1]
        keep[large[-1]] -= 1 - keep[cell]
        if keep[large[-1]] < 1:
            small.append(large.pop())
    return np.array(keep, np.float32), np.array(alias, np.int32)


@inline
def _within(edges: np.ndarray, cell: int, stream: np.ndarray) -> float:
    return edges[cell] + uniform(stream) * (edges[cell + 1] - edges[cell])


@inline
def _heading(azimuth: float, stream: np.ndarray) -> tuple[float, float]:
    """The cosine and sine of the azimuth; von Neumann's method spares the trigonometry."""
    if not math.isnan(azimuth):
        return math.cos(azimuth), math.sin(azimuth)
    while True:
        u, v = 2 * uniform(stream) - 1, uniform(stream)
        radius2 = u * u + v * v
        if radius2 < 1:
            return (u * u - v * v) / radius2, 2 * u * v / radius2


@inline
def draw_electron(source: Primaries, stream: np.ndarray) -> float:
    """The energy of the electron that comes in a muon's place, and along its line; or 0."""
    if not source.electrons or uniform(stream) > source.electrons:
        return 0.0
    log_share, piece = max(math.log(uniform(stream)), LOG_SHARES[-1]), 1
    while log_share < LOG_SHARES[piece]:
        piece += 1
    within = (log_share - LOG_SHARES[piece]) / (LOG_SHARES[piece - 1] - LOG_SHARES[piece])
    return math.exp(LOG_ENERGIES[piece] + within * (LOG_ENERGIES[piece - 1] - LOG_ENERGIES[piece]))


@inline
def draw(source: Primaries, stream: np.ndarray) -> tuple[Line, float]:
    """A muon's line and momentum. The momentum is 0 if this draw is to be passed over."""
    pick = uniform(stream) * len(source.keep)
    cell = int(pick)
    if pick - cell >= source.keep[cell]:
        cell = source.alias[cell]
    momentum_cell, zenith_cell = divmod(np.uint32(cell), np.uint32(len(source.largest_area)))
    cos = max(_within(source.cos_edges, int(zenith_cell), stream), _STEEPEST_COS)
    tangent = math.sqrt(1 - cos * cos) / cos
    east, north = _heading(source.azimuth, stream)
    slope_x, slope_y = tangent * east, tangent * north

    low_x, low_y, high_x, high_y = -math.inf, -math.inf, math.inf, math.inf
    for index in range(len(source.windows)):
        window = source.windows[index]
        shift_x, shift_y = slope_x * window[0], slope_y * window[0]
        low_x, low_y = max(low_x, window[1] - shift_x), max(low_y, window[2] - shift_y)
        high_x, high_y = min(high_x, window[3] - shift_x), min(high_y, window[4] - shift_y)
    width, depth = max(high_x - low_x, 0.0), max(high_y - low_y, 0.0)
    x, y = low_x + width * uniform(stream), low_y + depth * uniform(stream)
    line = (x, y, source.top, slope_x, slope_y)
    if uniform(stream) * source.largest_area[zenith_cell] >= width * depth:
        return line, 0.0
    if len(source.target):
        enter, leave = packed.chord(source.target[0], line)
        if enter > source.top - source.target_top or leave < source.top - source.target_bottom:
            return line, 0.0
    return line, math.exp(_within(source.log_momentum_edges, int(momentum_cell), stream))
