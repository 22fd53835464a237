"""How long `screen` needs to rule out lumps of heavy metal in a scene."""

import math

import numpy as np

from muonsight.forward.sums import SUMS
from muonsight.rig.performance import recorded_rate
from muonsight.scene.model import Scene
from muonsight.screening.limits import exposure_needed, side_of, worst_place
from muonsight.screening.muons import Muons
from muonsight.workflows.planning_views import declared, simulated_views

_MASSES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0)  # kg
_MUONS, _MOST_MASSES = 150_000, 4
_FEWEST = 40  # simulated muons through a lump, at the mean flux


def times_to_clear(scene: Scene, bins: int | None, seed: int) -> list[tuple[float, float]]:
    """Masses with their hours, for the place where each is hardest to see.

    `bins` is as `train` takes `momentum_bins`.
    """
    scene = declared(scene, bins)
    hours, volume = _MUONS / recorded_rate(scene), scene.region
    main = simulated_views(scene, bins, hours, seed)[0]
    blocks, own = main.view.blocks, main.site.stated.region
    muons = Muons(blocks, np.zeros(len(blocks), SUMS), main.view.rig)
    smallest = math.sqrt(_FEWEST * math.prod(main.site.stated.last_plane.size) / main.view.count)
    masses = [mass for mass in _MASSES if smallest < side_of(mass) < min(volume.size)]
    doubts = {mass: worst_place(muons, own, mass) for mass in masses[:_MOST_MASSES]}
    return [(mass, hours * exposure_needed(doubt)) for mass, doubt in doubts.items()]
