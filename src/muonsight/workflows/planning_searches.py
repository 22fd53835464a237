"""How long `screen` needs to rule out lumps of heavy metal in a scene."""

import math

import numpy as np

from muonsight.forward.site import Site
from muonsight.forward.sums import SUMS
from muonsight.forward.view import blocks_of
from muonsight.rig.performance import recorded_rate
from muonsight.rig.run import Run
from muonsight.runtime.feedback import quietly
from muonsight.scene.files import with_detector
from muonsight.scene.model import Scene
from muonsight.screening.limits import exposure_needed, side_of, worst_place
from muonsight.screening.muons import Muons
from muonsight.simulation.run import simulate

_MASSES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0)  # kg
_MUONS, _MOST_MASSES = 150_000, 4
_FEWEST = 40  # simulated muons through a lump, at the mean flux


def times_to_clear(scene: Scene, bins: int | None, seed: int) -> list[tuple[float, float]]:
    """Masses with their hours, for the place where each is hardest to see.

    `bins` is as `train` takes `momentum_bins`.
    """
    objects = tuple(solid.model_copy(update={"known": True}) for solid in scene.objects)
    scene, edges = scene.model_copy(update={"objects": objects}), scene.detector.momentum_edges
    if bins and bins > 1 and bins != len(edges) + 1:
        edges = tuple(scene.source.spectrum().quantiles(np.arange(1, bins) / bins))
    scene = with_detector(
        scene, momentum_edges=edges if bins and bins > 1 else (), self_check=False
    )
    hours, volume = _MUONS / recorded_rate(scene), scene.region
    with quietly():
        hits = simulate(scene, hours=hours, seed=seed)
        run = Run(hits if bins is None else hits.drop("p", strict=False), scene)
        blocks = blocks_of(run.scene, run.tracks())
    muons = Muons(blocks, np.zeros(len(blocks), SUMS), Site.of_run(run).rig)
    smallest = math.sqrt(_FEWEST * math.prod(scene.detector.size) / _MUONS)
    masses = [mass for mass in _MASSES if smallest < side_of(mass) < min(volume.size)]
    doubts = {mass: worst_place(muons, volume, mass) for mass in masses[:_MOST_MASSES]}
    return [(mass, hours * exposure_needed(doubt)) for mass, doubt in doubts.items()]
