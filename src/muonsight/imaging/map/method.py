"""`map`: the most probable image of 1/X0, given every muon's angle and offset."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from muonsight.forward import voxels
from muonsight.forward.known import known_core, known_image
from muonsight.forward.lag import note_lag
from muonsight.forward.lattice import Lattice, lattice_for
from muonsight.forward.placed import PlacedView
from muonsight.forward.view import slant_of
from muonsight.geometry.poses import Motion
from muonsight.imaging.classic.crossings import count_crossings
from muonsight.imaging.joint_term import JointTerm
from muonsight.imaging.map.schedule import Fit, fit_image, fit_lattice
from muonsight.imaging.map.spread import depth_doubt, spread
from muonsight.imaging.map.uncertainty import standard_error
from muonsight.imaging.resampling import on_voxels
from muonsight.imaging.result import INVERSE_RADIATION_LENGTH, Reconstruction, Settings
from muonsight.rig.views import Views
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import log
from muonsight.runtime.threads import Team
from muonsight.scene.poses import turning
from muonsight.scene.volume import Volume
from muonsight.tracking.momentum import scale_error

_FOR_SLANT = 4000  # muons
_FOR_ERRORS, _FOR_ALL_ERRORS = (
    300,
    1_000_000,
)  # muons that are enough: for a column of voxels, and in all


@dataclass(frozen=True)
class MapFit:
    """A finished fit, with what is needed to go on from it."""

    views: list[PlacedView]
    # Those of the scan's main view, whose voxels the lattice is made of.
    volume: Volume
    frame: Motion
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
        """The same as λ, on the voxels of its `volume`."""
        return self.lattice.voxel_means(self.roots * abs(self.roots))

    def found_in(self, volume: Volume) -> np.ndarray:
        """That on the scene's voxels."""
        return on_voxels(self.found, self.volume, self.frame, volume)


def fit_map(scan: Views, settings: Settings, most: int | None = None) -> MapFit:
    if settings.background is not None and any(scan.poses):
        raise InputError(
            "a background run cannot be used with poses, since what it shows does not turn with "
            "the contents. Describe that as `known` objects with `fixed = true`."
        )
    views, main = [PlacedView.of(run, most) for run in scan.runs], scan.main
    scan.tell_tally()
    lattice = fit_lattice(main.scene, sum(each.view.count for each in views))
    core = known_core(turning(main.scene, scan.poses))
    known = lattice.filled(np.sqrt(core)) if core.any() else None

    def fitted(views: list[PlacedView], background: MapFit | None) -> MapFit:
        with Team() as team:
            data = JointTerm(views, lattice, main.motion, team)
            fit = fit_image(data, known, background.fit.roots if background else known)
        return MapFit(data.views, main.scene.region, main.motion, lattice, fit, known, background)

    background = None
    if settings.background is not None:
        log.info("Imaging the background run.")
        empty = Views(settings.background, scan.scene, cluster=scan.cluster)
        own = [PlacedView.of(run) for run in empty.runs]
        empty.tell_tally()
        background = fitted(own, None)
    result = fitted(views, background)
    note_lag(scan.label, result.fit.lag)
    if not result.fit.converged:
        log.warning(f"{scan.label}: the image was still changing after {result.fit.steps} steps.")
    return result


def map_image(scan: Views, fitted: MapFit) -> Reconstruction:
    """The fit on the scene's voxels, with the known matter added."""
    scene, fit = scan.scene, fitted.fit
    spectrum = scale_error(scene, scan.momentum, scene.detector.momentum_edges)
    with Team() as team:
        data = JointTerm(fitted.views, fitted.lattice, fitted.frame, team)
        some = data.blocks[
            :: 1 + data.count // max(_FOR_ERRORS * fitted.lattice.voxel_columns, _FOR_ALL_ERRORS)
        ]
        cells = data.information(some, fitted.roots, fit.lag) * (len(data.blocks) / len(some))
    found, information = fitted.found, fitted.lattice.voxel_means(cells) * fitted.lattice.split**2
    found = spread(found, depth_doubt(found, information, _slant(fitted)))
    errors = standard_error(found, information, spectrum)
    found, errors = (
        on_voxels(a, fitted.volume, fitted.frame, scene.region) for a in (found, errors)
    )
    counts = sum(_crossings(each, scene.region) for each in fitted.views)
    choices = {"prior_weight": fit.weight, "steps": fit.steps, "lag": fit.lag}
    choices |= {"electrons": fitted.views[0].site.electrons}
    density = (found + known_image(scene)).clip(0)
    muons = np.where(errors > 0, np.round(counts), 0)  # none beyond the lattice
    return Reconstruction(density, muons, *INVERSE_RADIATION_LENGTH, choices, errors)


def _slant(fitted: MapFit) -> float:
    """The spread of the muons' directions about the lattice's z, within views and among them."""
    squares = [
        slant_of(each.view.spread(_FOR_SLANT)) ** 2
        + np.square(np.cross(each.motion.turn[2], fitted.frame.turn[2])).sum()
        for each in fitted.views
    ]
    return float(np.average(squares, weights=[each.view.count for each in fitted.views]) ** 0.5)


def _crossings(placed: PlacedView, volume: Volume) -> np.ndarray:
    own = placed.site.stated.region
    grid = lattice_for(own)
    counts = placed.view.sum_over(partial(count_crossings, lattice=grid))
    return on_voxels(grid.inside(counts), own, placed.motion, volume)


def map_method(scan: Views, settings: Settings) -> Reconstruction:
    return map_image(scan, fit_map(scan, settings))
