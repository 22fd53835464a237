"""One image from those of a scan's views."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from muonsight.imaging.resampling import on_voxels
from muonsight.imaging.result import Reconstruction, Settings
from muonsight.rig.run import Run
from muonsight.rig.views import Views


def pooled(
    method: Callable[[Run, Settings], Reconstruction], views: Views, settings: Settings
) -> Reconstruction:
    """In each voxel, the mean of the views' images, weighted by their muons there."""
    if len(views.runs) == 1 and not views.main.motion:
        return method(views.main, settings)
    volume = views.scene.region
    totals, muons = np.zeros((2, *volume.shape))
    for run in reversed(views.runs):
        own = method(run, settings)
        totals += on_voxels(own.density * own.muons, run.scene.region, run.motion, volume)
        muons += on_voxels(own.muons, run.scene.region, run.motion, volume)
    return replace(own, density=totals / muons.clip(1e-9), muons=muons.round(), uncertainty=None)
