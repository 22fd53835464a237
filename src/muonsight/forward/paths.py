"""The most probable path through any matter, with its uncertainty.

The likelihood says how strongly each muon scattered, given its own deflection. The sums above and
below a height say how that is shared, and `posterior` does the rest.
"""

from dataclasses import dataclass

import numpy as np

from muonsight.forward import solids, voxels
from muonsight.forward.expectation import Rig
from muonsight.forward.known import known_solids, set_background
from muonsight.forward.lattice import lattice_for
from muonsight.forward.likelihood import judge
from muonsight.forward.posterior import combine
from muonsight.forward.routes import curve_routes
from muonsight.forward.sums import SUM_FIELDS
from muonsight.forward.view import muon_columns
from muonsight.physics.moments import carried, plus
from muonsight.scene.model import Scene
from muonsight.tracking.curves import to_blocks
from muonsight.tracking.deflection import gap_moments, tracker_scattering
from muonsight.tracking.tracks import IN, OUT, SLOPE, Tracks


@dataclass(frozen=True)
class PathModel:
    """Paths cross the scene's known objects, and an image of 1/X0 in 1/m if there is one."""

    scene: Scene
    fitted: Scene  # with the planes' matter that `rig` has
    rig: Rig
    density: np.ndarray | None

    def most_probable(self, tracks: Tracks, heights: np.ndarray) -> np.ndarray:
        """Position, slope per mm of depth, and their sigmas: (quantity, x or y, muon, height)."""
        scene, origin = self.scene, self.scene.region.center[2]
        muons = to_blocks(muon_columns(scene, tracks))
        set_background(muons, scene)

        def column(records: np.ndarray, name: str) -> np.ndarray:
            return records[name].ravel()[: len(tracks)].astype(float)

        whole = self._sums(muons, *scene.gap)
        judged = judge(muons, np.arange(len(muons)), self.rig, 0.0, whole)
        total = np.array([column(whole, name) for name in SUM_FIELDS[:3]])
        # The variance of the angle for each unit of height summed.
        scale = column(judged, "scatter_0") / (
            total[0] + column(muons, "thickness") + self.rig.surplus[-1]
        )
        slopes = tracks.lines[IN, :, SLOPE].astype(float)
        tilts = (1 + (slopes**2).sum(axis=0)) * (1 + slopes**2)

        out = np.empty((4, 2, len(tracks), len(heights)))
        for level, height in enumerate(heights):
            cut = float(np.clip(height, *scene.gap[::-1]))
            part = self._sums(muons, scene.gap[IN], cut)
            upper = np.array([column(part, name) for name in SUM_FIELDS[:3]])
            sides = []
            for side, own in ((IN, upper), (OUT, total - upper)):
                empty = gap_moments(
                    self.fitted, height, *sorted([cut, scene.gap[side]], reverse=True)
                )
                lever = scene.gap[side] - height
                empty = plus(empty, 1, carried(tracker_scattering(self.fitted, side), lever))
                sides.append((plus(carried(own, origin - height), 1, empty), lever))
            start = tracks.at(IN, height).astype(float)
            gaps, kinks = tracks.at(OUT, height) - start, tracks.lines[OUT, :, SLOPE] - slopes
            for axis in range(2):
                above, below = (
                    plus(carried(errors[axis].astype(float), lever), scale * tilts[axis], matter)
                    for errors, (matter, lever) in zip(tracks.errors, sides, strict=True)
                )
                out[:, axis, :, level] = combine(above, below, gaps[axis], kinks[axis])
            out[:2, :, :, level] += start, slopes
        return out

    def _sums(self, muons: np.ndarray, top: float, bottom: float) -> np.ndarray:
        """Of the matter between two heights."""
        volume = self.scene.region
        ceiling, floor = np.float32(top - volume.center[2]), np.float32(bottom - volume.center[2])
        known = known_solids(self.scene, self.scene.known_objects)
        sums = solids.forward(curve_routes(muons), known._replace(ceiling=ceiling, floor=floor))
        if self.density is not None:
            lattice = lattice_for(volume)
            roots = np.zeros(lattice.shape, np.float32)
            lattice.inside(roots)[:] = np.sqrt(self.density)
            between = lattice._replace(faces=lattice.faces.clip(floor, ceiling))
            image = voxels.forward(muons, np.arange(len(muons)), between, roots)
            for name in SUM_FIELDS:
                sums[name] += image[name]
        return sums
