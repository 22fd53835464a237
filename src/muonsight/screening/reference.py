"""An earlier scan, as what a scan should show.

Both are judged against the earlier one's image. What that image has wrong, or what a short scan
could not show, is then in the residuals of both, and is not taken for a change.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy import float32 as f32
from scipy.ndimage import map_coordinates, maximum_filter

from muonsight.forward import voxels
from muonsight.forward.bends import bend
from muonsight.forward.expectation import Rig
from muonsight.forward.lattice import Lattice
from muonsight.forward.likelihood import judge
from muonsight.forward.routes import curve_routes
from muonsight.forward.scoring import most_probable
from muonsight.forward.site import Site
from muonsight.forward.site_fit import RIG, SHEETS, SITE_MUONS, fit_site
from muonsight.forward.view import View
from muonsight.imaging.data_term import DataTerm
from muonsight.imaging.map.method import MapFit
from muonsight.objects.residuals import score_terms
from muonsight.runtime.threads import Team
from muonsight.screening.comparison import (
    FOR_FIT,
    LOG,
    SHIFT,
    SHIFTS,
    Comparison,
    Scores,
    harmless,
    level_widths,
    rigs_by_spectrum,
    shared_out,
)
from muonsight.screening.muons import Muons
from muonsight.tracking.curves import LANES

_NEAR = 5  # voxels within which the image must have matter, for some to be missing


@dataclass(frozen=True)
class Reference:
    fitted: MapFit
    team: Team

    def density_at(self, points: np.ndarray) -> np.ndarray:
        volume = self.fitted.fit.site.stated.region
        cells = (points + np.divide(volume.size, 2)) / volume.voxel - 0.5
        return map_coordinates(maximum_filter(self.fitted.found, _NEAR), cells.T, order=0)

    @cached_property
    def scores(self) -> Scores:
        view = self.fitted.view
        return _scores(self._muons(view.blocks, view.rig, np.zeros(4)))

    def _lattice(self, shift: np.ndarray) -> Lattice:
        lattice, (x, y, z) = self.fitted.lattice, shift.astype(f32)
        return lattice._replace(
            low_x=lattice.low_x + x, low_y=lattice.low_y + y, faces=lattice.faces + z
        )

    def _muons(self, blocks: np.ndarray, rig: Rig, point: np.ndarray) -> Muons:
        """`point` begins with the shift, and ln(density)."""
        lattice, roots = (
            self._lattice(point[:3] * SHIFT),
            self.fitted.roots * f32(math.exp(LOG * point[3] / 2)),
        )
        sums = voxels.forward(blocks, np.arange(len(blocks)), lattice, roots)
        return Muons(blocks, sums, rig, self.fitted.fit.lag)

    def compare(self, blocks: np.ndarray, site: Site) -> Comparison:
        """The contents may be a little moved as one, and all a little denser or lighter."""
        fitted, every = self.fitted, np.arange(len(blocks))
        data = DataTerm(View(blocks, len(blocks) * LANES, site.rig), fitted.lattice, self.team)
        bend(blocks, every, data.judge(every, fitted.roots)[1])
        # The image leaves to the site what the site was fitted to have.
        site = replace(site, **{key: getattr(fitted.fit.site, key) for key in ("planes", *SHEETS)})
        few = self._muons(
            blocks[:: 1 + len(blocks) * LANES // SITE_MUONS].copy(), site.rig, np.zeros(4)
        )
        site = fit_site(site, few.blocks, few.sums, few.lag, RIG).site
        rig_at = rigs_by_spectrum(site)
        some = blocks[:: 1 + len(blocks) * LANES // FOR_FIT].copy()

        def costs(point: np.ndarray) -> np.ndarray:
            return self._muons(some, rig_at(point[4]), point).costs.ravel()

        prior = harmless([*SHIFTS, *level_widths(site)])
        point = most_probable(costs, prior.centres, prior, edges=True)[0]
        muons, shift = self._muons(blocks, rig_at(point[4]), point), point[:3] * SHIFT
        density, spectrum = shared_out(site, point[4])
        found = {
            "moves": [
                {"of": "the contents", "mm": (shift.round(1) + 0).tolist(), "degrees": [0] * 3}
            ],
            "densities": [
                {"of": "the contents", "factor": round(density * math.exp(LOG * point[3]), 3)}
            ],
        }
        earlier = replace(self.scores, shift=-shift)
        return Comparison(muons, _scores(muons), earlier, site, spectrum, found)


def _scores(muons: Muons) -> Scores:
    slopes = judge(muons.blocks, np.arange(len(muons.blocks)), muons.rig, muons.lag, muons.sums)
    terms = score_terms(muons.blocks, muons.sums[:, None], slopes[:, None])
    return Scores(curve_routes(muons.blocks), terms, np.zeros(3))
