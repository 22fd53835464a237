"""`map`: the most probable image of 1/X0, given every muon's angle and offset."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import convolve1d

from muonsight.forward.known import known_image
from muonsight.forward.lag import note_lag
from muonsight.forward.lattice import Lattice, lattice_for
from muonsight.forward.view import View, view_of
from muonsight.imaging.classic.crossings import count_crossings
from muonsight.imaging.cluster_term import data_term
from muonsight.imaging.map.schedule import Fit, fit_image, fit_lattice
from muonsight.imaging.map.uncertainty import information, standard_error
from muonsight.imaging.result import INVERSE_RADIATION_LENGTH, Reconstruction, Settings
from muonsight.rig.run import Run
from muonsight.runtime.feedback import log
from muonsight.runtime.threads import Team

# The fit commits each level face to one layer. The mean over where it might be is a little softer.
_DEPTH_DOUBT = np.array([0.015, 0.97, 0.015])


@dataclass(frozen=True)
class MapFit:
    """A finished fit, with what is needed to go on from it."""

    view: View
    lattice: Lattice
    fit: Fit
    background: "MapFit | None"  # of an empty run, on the same lattice

    @property
    def roots(self) -> np.ndarray:
        """√λ of all but the known objects."""
        found = self.fit.roots
        return found if self.background is None else np.sqrt(found**2 + self.background.roots**2)


def fit_map(run: Run, settings: Settings, view: View | None = None) -> MapFit:
    view = view or view_of(run)
    lattice, background = fit_lattice(run.scene, view.count), None
    with Team() as team:
        if settings.background is not None:
            log.info("Imaging the background run.")
            empty = view_of(Run(settings.background, run.scene, cluster=run.cluster))
            background = MapFit(empty, lattice, fit_image(data_term(empty, lattice, team)), None)
        fit = fit_image(data_term(view, lattice, team), background.roots**2 if background else None)
    note_lag(run.label, fit.lag)
    return MapFit(view, lattice, fit, background)


def map_image(run: Run, fitted: MapFit) -> Reconstruction:
    """The fit on the scene's voxels, with the known matter added."""
    view, voxels = fitted.view, lattice_for(run.scene.region)
    found = convolve1d(fitted.lattice.voxel_means(fitted.roots**2), _DEPTH_DOUBT, axis=2)
    with Team() as team:
        data = data_term(view, fitted.lattice, team)
        errors = standard_error(found, information(data, fitted.roots, fitted.fit.lag))
    counts = view.sum_over(lambda blocks: count_crossings(blocks, voxels))
    choices = {"prior_weight": fitted.fit.weight, "steps": fitted.fit.steps, "lag": fitted.fit.lag}
    density = found + known_image(run.scene)
    return Reconstruction(
        density, voxels.inside(counts), *INVERSE_RADIATION_LENGTH, choices, errors
    )


def map_method(run: Run, settings: Settings) -> Reconstruction:
    return map_image(run, fit_map(run, settings))
