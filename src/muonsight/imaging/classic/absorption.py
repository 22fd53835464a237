"""`absorption`: of the muons that are aimed through each voxel, the share that does not arrive.

That is one minus the transmission. It is a shadow, and so is drawn out along the muons' way.
"""

from functools import partial

import numpy as np

from muonsight.forward.arrival import aimed_inside
from muonsight.forward.lattice import Lattice, lattice_for
from muonsight.imaging.classic.crossings import COUNT, add_crossings
from muonsight.imaging.result import Reconstruction, Settings
from muonsight.rig.run import Run
from muonsight.runtime.errors import InputError
from muonsight.scene.model import Scene
from muonsight.tracking.curves import curve_columns, to_blocks
from muonsight.tracking.tracks import Tracks

_DEPARTURES = ("gap_x", "gap_y", "kink_x", "kink_y")


def _add_batch(scene: Scene, lattice: Lattice, tracks: Tracks, counts: np.ndarray) -> None:
    """Every muon keeps to its incoming track, so that its fate does not decide where it counts."""
    tracks = tracks[aimed_inside(tracks, scene)]
    columns = curve_columns(tracks, scene.region.center, scene.region.size[2])
    columns |= dict.fromkeys(_DEPARTURES, np.zeros(len(tracks)))
    for own, arrived in zip(counts, (False, True), strict=True):
        chosen = tracks.arrived == arrived
        add_crossings(to_blocks({k: values[chosen] for k, values in columns.items()}), lattice, own)


def _transmission(run: Run) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In each voxel: the share that arrives, its variance, and the muons aimed through it."""
    lattice, every = lattice_for(run.scene.region), run.with_one_sided()
    counts = np.zeros((2, *lattice.shape), COUNT)
    for _ in every.count(partial(_add_batch, run.scene, lattice), counts):
        pass
    run.tally = every.tally
    lost, arrived = map(lattice.inside, counts)
    aimed = lost + arrived
    # Laplace's rule, so that a voxel in which none was lost still has an error.
    variance = (lost + 1.0) * (arrived + 1.0) / ((aimed + 2.0) ** 2 * (aimed + 3.0))
    return arrived / aimed.clip(1), variance, aimed


def absorption(run: Run, settings: Settings) -> Reconstruction:
    if run.scene.detector.trigger != "top":
        raise InputError(
            "absorption needs the muons that only the upper planes saw. If the hits have them, put "
            f'`trigger = "top"` under [detector] in {run.scene.label}.'
        )
    share, variance, aimed = _transmission(run)
    if not run.tally.one_sided:
        raise InputError(
            f"{run.label}: every muon reaches the lower planes, so there is no absorption to "
            "image. Give the hits from before any cut on those planes."
        )
    if settings.background is not None:
        empty, empty_variance, _ = _transmission(Run(settings.background, run.scene))
        aimed, empty = aimed * (empty > 0), np.where(empty > 0, empty, 1)
        share = share / empty
        variance = (variance + share**2 * empty_variance) / empty**2
    name = "muons absorbed"
    return Reconstruction(100 * (1 - share), aimed, name, "%", uncertainty=100 * np.sqrt(variance))
