"""An earlier scan, as what a scan should show.

Both are judged against the earlier one's image. What that image has wrong, or what a short scan
could not show, is then in the residuals of both, and is not taken for a change.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy import float32 as f32
from scipy.ndimage import map_coordinates, maximum_filter

from muonsight.forward import voxels
from muonsight.forward.expectation import Rig
from muonsight.forward.lattice import Lattice
from muonsight.forward.likelihood import judge
from muonsight.forward.placed import PlacedView
from muonsight.forward.routes import curve_routes
from muonsight.forward.scoring import most_probable
from muonsight.forward.site_fit import RIG, SHEETS, SITE_MUONS, fit_site
from muonsight.geometry.poses import Motion
from muonsight.imaging.joint_term import JointTerm
from muonsight.imaging.map.method import MapFit
from muonsight.objects.residuals import score_terms
from muonsight.runtime.threads import Team
from muonsight.screening.comparison import (
    FOR_FIT,
    LOG,
    SHIFT,
    SHIFTS,
    SPECTRUM_SHAPE,
    Comparison,
    Scores,
    harmless,
    level_widths,
    rigs_by_spectrum,
    shared_out,
)
from muonsight.screening.muons import Muons

_NEAR = 5  # voxels within which the image must have matter, for some to be missing


@dataclass(frozen=True)
class Reference:
    fitted: MapFit
    team: Team

    @classmethod
    def of(cls, fitted: MapFit, team: Team) -> "Reference":
        views = [replace(each, view=each.view.here()) for each in fitted.views]
        return cls(replace(fitted, views=views), team)

    def density_at(self, points: np.ndarray) -> np.ndarray:
        volume, points = self.fitted.volume, self.fitted.frame.inverse(points)
        cells = (points + np.divide(volume.size, 2)) / volume.voxel - 0.5
        return map_coordinates(maximum_filter(self.fitted.found, _NEAR), cells.T, order=0)

    @cached_property
    def scores(self) -> list[Scores]:
        return [each.scores(np.zeros(4)) for each in self._showings(self._term(self.fitted.views))]

    def _term(self, views: Sequence[PlacedView]) -> JointTerm:
        return JointTerm(views, self.fitted.lattice, self.fitted.frame, self.team)

    def _showings(self, data: JointTerm) -> list["_Showing"]:
        roots, lag = self.fitted.roots, self.fitted.fit.lag
        return [
            _Showing(each, data.lattices[number], data.roots_for(number, roots), lag)
            for number, each in enumerate(data.views)
        ]

    def compare(self, views: Sequence[PlacedView]) -> Comparison:
        """The contents may be a little moved as one, and all a little denser or lighter."""
        fitted, data = self.fitted, self._term(views)
        data.bend(data.blocks, data.judge(data.blocks, fitted.roots)[1])
        for number, each in enumerate(views):
            # The image leaves to the site what the site was fitted to have.
            twin = max(fitted.views, key=lambda old: old.site.stated.up @ each.site.stated.up)
            site = replace(each.site, **{k: getattr(twin.site, k) for k in ("planes", *SHEETS)})
            few = data.some_muons(number, fitted.roots, SITE_MUONS)
            data.set_site(number, fit_site(site, *few, fitted.fit.lag, RIG, team=self.team).site)
        showings, site = self._showings(data), data.views[0].site
        rigs_at = [rigs_by_spectrum(each.site, each.view.blocks) for each in data.views]
        some = [each.view.blocks[:: 1 + data.count // FOR_FIT].copy() for each in views]

        def costs(point: np.ndarray) -> np.ndarray:
            every = zip(showings, some, rigs_at, strict=True)
            return np.concatenate(
                [each.muons(point, own, at(point[4:])).costs.ravel() for each, own, at in every]
            )

        prior = harmless([*SHIFTS, *level_widths(site), *SPECTRUM_SHAPE])
        point = most_probable(costs, prior.centres, prior, edges=True, team=self.team)[0]
        shift, (density, spectrum) = point[:3] * SHIFT, shared_out(site, point[4])
        found = {
            "moves": [
                {"of": "the contents", "mm": (shift.round(1) + 0).tolist(), "degrees": [0] * 3}
            ],
            "densities": [
                {"of": "the contents", "factor": round(density * math.exp(LOG * point[3]), 3)}
            ],
        }
        scores = [
            each.scores(point, at(point[4:])) for each, at in zip(showings, rigs_at, strict=True)
        ]
        earlier = [replace(own, motion=own.motion.then(Motion(shift=shift))) for own in self.scores]
        return Comparison(scores, earlier, site, spectrum, found)


@dataclass(frozen=True)
class _Showing:
    """The image as one view sees it. A `point` begins with the shift, and ln(density)."""

    placed: PlacedView
    lattice: Lattice
    roots: np.ndarray
    lag: float

    def muons(self, point: np.ndarray, blocks: np.ndarray, rig: Rig) -> Muons:
        own, (x, y, z) = self.lattice, (self.placed.motion.turn @ point[:3] * SHIFT).astype(f32)
        moved = own._replace(low_x=own.low_x + x, low_y=own.low_y + y, faces=own.faces + z)
        roots = self.roots * f32(math.exp(LOG * point[3] / 2))
        sums = voxels.forward(blocks, np.arange(len(blocks)), moved, roots)
        return Muons(blocks, sums, rig, self.lag)

    def scores(self, point: np.ndarray, rig: Rig | None = None) -> Scores:
        placed, blocks = self.placed, self.placed.view.blocks
        muons = self.muons(point, blocks, rig or placed.view.rig)
        slopes = judge(blocks, np.arange(len(blocks)), muons.rig, self.lag, muons.sums)
        terms = score_terms(blocks, muons.sums[:, None], slopes[:, None])
        return Scores(muons, curve_routes(blocks), terms, placed.motion, placed.site.stated.region)
