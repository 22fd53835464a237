"""What scattering did to each muon: an angle and an offset, at right angles to its flight.

With λ = 1/X0 and t the distance along the path up from the reference height, (angle, offset) has
covariance noise + s × [[∫λ, ∫λt], [∫λt, ∫λt²]] in each of the two projections, where s goes as
1/(pβ)².
"""

import math
from dataclasses import dataclass

import numpy as np

from muonsight.physics.materials import Material, material
from muonsight.physics.moments import carried, even_moments, plus
from muonsight.runtime.compiled import inline, kernel
from muonsight.scene.model import Scene
from muonsight.tracking.tracks import IN, OUT, POSITION, SLOPE, Tracks

_NUDGE = 1e-12  # gives an upright muon an azimuth


@dataclass(frozen=True)
class Deflections:
    """Projection 0 lies in the muon's vertical plane, and projection 1 is level."""

    angle: np.ndarray  # (projection, muon)
    offset: np.ndarray  # (projection, muon): outgoing minus incoming track, in mm
    noise: np.ndarray  # (3, muon): the track fits' covariance, the mean of both projections
    entry: np.ndarray  # the incoming track's part of that

    @property
    def squares(self) -> np.ndarray:
        """angle², angle × offset and offset², summed over both projections: (3, muon)."""
        products = self.angle**2, self.angle * self.offset, self.offset**2
        return np.array([product[0] + product[1] for product in products])


@inline
def across(slope_x: float, slope_y: float, dx: float, dy: float) -> tuple[float, float]:
    """A level displacement as seen from along the muon: in its vertical plane, and sideways."""
    slope_x += _NUDGE
    tangent2 = slope_x * slope_x + slope_y * slope_y
    along = (dx * slope_x + dy * slope_y) / math.sqrt(tangent2 * (1 + tangent2))
    return along, (dy * slope_x - dx * slope_y) / math.sqrt(tangent2)


@inline
def on_the_level(slope_x: float, slope_y: float, along: float, aside: float) -> tuple[float, float]:
    """The inverse of `across`."""
    slope_x += _NUDGE
    tangent2 = slope_x * slope_x + slope_y * slope_y
    along, aside = along * math.sqrt((1 + tangent2) / tangent2), aside / math.sqrt(tangent2)
    return along * slope_x - aside * slope_y, along * slope_y + aside * slope_x


@kernel
def _deflect(
    lines: np.ndarray, errors: np.ndarray, depth_in: float, depth_out: float, out: np.ndarray
) -> None:
    for i in range(lines.shape[3]):
        x_in, y_in = lines[IN, 0, SLOPE, i], lines[IN, 1, SLOPE, i]
        x_out, y_out = lines[OUT, 0, SLOPE, i], lines[OUT, 1, SLOPE, i]
        slope_x, slope_y = (x_in + x_out) / 2, (y_in + y_out) / 2
        secant = math.sqrt(1 + slope_x**2 + slope_y**2)
        dx = lines[OUT, 0, POSITION, i] + x_out * depth_out
        dy = lines[OUT, 1, POSITION, i] + y_out * depth_out
        dx -= lines[IN, 0, POSITION, i] + x_in * depth_in
        dy -= lines[IN, 1, POSITION, i] + y_in * depth_in
        out[0, i], out[1, i] = across(
            slope_x, slope_y, (x_out - x_in) / secant, (y_out - y_in) / secant
        )
        out[2, i], out[3, i] = across(slope_x, slope_y, dx, dy)
        noise = (0.0, 0.0, 0.0)
        for side, depth, row in ((IN, depth_in, 7), (OUT, depth_out, 4)):
            for axis in range(2):
                noise = plus(noise, 0.5, carried(errors[side, axis, :, i], depth))
            out[row, i], out[row + 1, i] = noise[0] / secant**3, noise[1] / secant**2
            out[row + 2, i] = noise[2] / secant


def deflections(tracks: Tracks, height: float) -> Deflections:
    """Each muon's deflection, with the offset taken at a reference height."""
    out = np.empty((10, len(tracks)), np.float32)
    _deflect(
        tracks.lines, tracks.errors, float(tracks.top - height), float(tracks.bottom - height), out
    )
    return Deflections(out[0:2], out[2:4], out[4:7], out[7:])


def side_matter(scene: Scene, side: int) -> list[tuple[Material, np.ndarray, np.ndarray]]:
    """What lies between the first and last plane of a side: air, planes and slabs.

    Each comes with heights, and the mm of it that each stands for. They are Gauss's two points in
    each layer, which integrate the square of a lever exactly.
    """
    detector, slabs = scene.detector, scene.slabs(side)
    planes = np.take(detector.planes, scene.sides[side])
    spans = [np.c_[planes - detector.thickness, planes], *(s.bounds[None, :, 2] for s in slabs)]
    faces = np.unique(np.concatenate(spans).clip(planes[-1], planes[0]))
    heights = (faces[:-1] + np.diff(faces) * (0.5 + np.array([[-1], [1]]) / math.sqrt(12))).ravel()
    owners, lengths = np.zeros(len(heights), int), np.tile(np.diff(faces) / 2, 2)
    for number, (low, high) in enumerate((span.T for span in spans), 1):
        owners[((heights[:, None] > low) & (heights[:, None] < high)).any(axis=1)] = number
    matters = [material("air"), detector.matter, *(slab.matter for slab in slabs)]
    return [(each, heights[owners == k], lengths[owners == k]) for k, each in enumerate(matters)]


def tracker_scattering(scene: Scene, side: int) -> np.ndarray:
    """How the matter of one side spoils its track at the innermost plane.

    The three numbers are ordered as `Tracks.errors`, for an upright muon, in radiation lengths.
    """
    planes = np.take(scene.detector.planes, scene.tracking_planes(side))
    solve = np.linalg.pinv(np.c_[np.ones_like(planes), scene.gap[side] - planes])
    total = np.zeros(3)
    for matter, heights, lengths in side_matter(scene, side):
        # A kink moves the hits that lie beyond it, as seen from the volume.
        moved = np.maximum((planes[:, None] - heights) * (1 if side == IN else -1), 0)
        position, slope = solve @ moved
        total += [slope**2, position * slope, position**2] @ lengths / matter.radiation_length
    return total


def gap_moments(scene: Scene, height: float, top: float, bottom: float) -> np.ndarray:
    """∫λ, ∫λt and ∫λt² of the air, and of the inner plane above, between two heights in the gap."""
    underside = np.clip(scene.gap[IN] - scene.detector.thickness, bottom, top) - height
    plane = even_moments(1 / scene.detector.matter.radiation_length, top - height, underside)
    return np.add(
        plane, even_moments(1 / material("air").radiation_length, underside, bottom - height)
    )


def rig_moments(scene: Scene, height: float) -> np.ndarray:
    """∫λ, ∫λt and ∫λt² of the empty rig, for an upright muon. They grow as sec, sec² and sec³."""
    trackers = [
        carried(tracker_scattering(scene, side), scene.gap[side] - height) for side in (IN, OUT)
    ]
    return np.sum(trackers, axis=0) + gap_moments(scene, height, *scene.gap)
