"""`map`: the most probable image of 1/X0, given every muon's angle and offset."""

from dataclasses import dataclass

import numpy as np

from muonsight.forward import voxels
from muonsight.forward.known import known_core, known_image
from muonsight.forward.lag import note_lag
from muonsight.forward.lattice import Lattice, lattice_for
from muonsight.forward.site import Site
from muonsight.forward.view import View, slant_of, view_of
from muonsight.imaging.classic.crossings import count_crossings
from muonsight.imaging.cluster_term import data_term
from muonsight.imaging.map.schedule import Fit, fit_image, fit_lattice
from muonsight.imaging.map.spread import depth_doubt, spread
from muonsight.imaging.map.uncertainty import standard_error
from muonsight.imaging.result import INVERSE_RADIATION_LENGTH, Reconstruction, Settings
from muonsight.rig.run import Run
from muonsight.runtime.feedback import log
from muonsight.runtime.threads import Team
from muonsight.tracking.momentum import scale_error

_FOR_SLANT = 4000  # muons


@dataclass(frozen=True)
class MapFit:
    """A finished fit, with what is needed to go on from it."""

    view: View
    lattice: Lattice
    fit: Fit
    known: np.ndarray | None  # √λ in the cells that known objects fill
    background: "MapFit | None"  # of an empty run, on the same lattice

    @property
    def roots(self) -> np.ndarray:
        """Of what there is more, or less, than the known objects."""
        return voxels.beyond(self.fit.roots, self.known)

    @property
    def found(self) -> np.ndarray:
        """The same as λ, on the scene's voxels."""
        return self.lattice.voxel_means(self.roots * abs(self.roots))


def fit_map(run: Run, settings: Settings, most: int | None = None) -> MapFit:
    site = Site.of_run(run)
    view = view_of(run, site.rig, most)
    lattice, core = fit_lattice(run.scene, view.count), known_core(run.scene)
    known = lattice.filled(np.sqrt(core)) if core.any() else None

    def fitted(view: View, site: Site, background: MapFit | None) -> MapFit:
        with Team() as team:
            data = data_term(view, lattice, team)
            fit = fit_image(data, site, known, background.fit.roots if background else known)
        return MapFit(data.view, lattice, fit, known, background)

    background = None
    if settings.background is not None:
        log.info("Imaging the background run.")
        empty = Run(settings.background, run.scene, cluster=run.cluster)
        own = Site.of_run(empty)
        background = fitted(view_of(empty, own.rig), own, None)
    result = fitted(view, site, background)
    note_lag(run.label, result.fit.lag)
    if not result.fit.converged:
        log.warning(f"{run.label}: the image was still changing after {result.fit.steps} steps.")
    return result


def map_image(run: Run, fitted: MapFit) -> Reconstruction:
    """The fit on the scene's voxels, with the known matter added."""
    view, fit, grid = fitted.view, fitted.fit, lattice_for(run.scene.region)
    spectrum = scale_error(run.scene, run.momentum, run.scene.detector.momentum_edges)
    with Team() as team:
        data = data_term(view, fitted.lattice, team)
        cells = data.information(np.arange(len(view.blocks)), fitted.roots, fit.lag)
    found, information = fitted.found, fitted.lattice.voxel_means(cells) * fitted.lattice.split**2
    found = spread(found, depth_doubt(found, information, slant_of(view.spread(_FOR_SLANT))))
    errors = standard_error(found, information, spectrum)
    counts = view.sum_over(lambda blocks: count_crossings(blocks, grid))
    choices = {"prior_weight": fit.weight, "steps": fit.steps, "lag": fit.lag}
    choices |= {"electrons": fit.site.electrons}
    density = (found + known_image(run.scene)).clip(0)
    return Reconstruction(density, grid.inside(counts), *INVERSE_RADIATION_LENGTH, choices, errors)


def map_method(run: Run, settings: Settings) -> Reconstruction:
    return map_image(run, fit_map(run, settings))
