"""Drawing the muons that enter the top plane of a stack."""

import math
from typing import NamedTuple

import numpy as np

from muonsight.geometry.packed import Line, ray_of
from muonsight.runtime.compiled import inline
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid
from muonsight.simulation.sky import Sky, draw_cell, draw_momentum, sky_of, within_cell
from muonsight.simulation.streams import uniform
from muonsight.simulation.target import Target, is_aimed_at, target_of

SCATTER_IN = 0.08  # a muon aimed outside a plane by this share of its way there is still followed
_STEEPEST_COS = 1e-3


class Primaries(NamedTuple):
    sky: Sky
    draws_per_second: float
    target: Target
    top: float
    # Rectangles that a muon must be aimed through: depth, lowest x and y, highest x and y.
    windows: np.ndarray
    largest_area: np.ndarray  # for each zenith cell, a bound on the area of good starting points
    azimuth: float  # NaN unless the source is a beam


def primaries(scene: Scene, through: Solid | None) -> Primaries:
    spectrum, planes, bounds = scene.source.spectrum(), scene.detector.planes, scene.detector.bounds
    top, last = max(planes), scene.gap[0] if scene.detector.trigger == "top" else min(planes)
    margin, target = SCATTER_IN * (top - last), target_of(through, from_above=True)
    windows = [np.r_[0, *bounds], np.r_[top - last, bounds[0] - margin, bounds[1] + margin]]
    if through:
        low, high = through.bounds
        windows += [np.r_[top - z, low[:2], high[:2]] for z in (target.top, target.bottom)]
    largest_area = _largest_areas(np.array(windows), spectrum.cos_zenith_edges)
    return Primaries(
        *sky_of(spectrum, largest_area, scene.source.electrons),
        target,
        top,
        np.array(windows),
        largest_area,
        math.nan if spectrum.azimuth is None else spectrum.azimuth,
    )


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
def draw(source: Primaries, stream: np.ndarray) -> tuple[Line, float]:
    """A muon's line and momentum. The momentum is 0 if this draw is to be passed over."""
    momentum_cell, zenith_cell = draw_cell(source.sky, stream)
    cos = max(within_cell(source.sky.cos_edges, zenith_cell, stream), _STEEPEST_COS)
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
    if not is_aimed_at(source.target, ray_of(line)):
        return line, 0.0
    return line, draw_momentum(source.sky, momentum_cell, stream)
