"""A view with its site and its place."""

import math
from dataclasses import dataclass, replace

import numpy as np

from muonsight.forward.site import Site
from muonsight.forward.view import View, muons_in, view_of
from muonsight.geometry.poses import Motion
from muonsight.rig.run import Run

POSE_ERRORS = np.repeat([6.0, math.radians(3)], 3)  # mm and rad: the prior on a pose that is given
CLEAR_GAIN = 10.0  # nats: with less, the muons do not object to that pose


@dataclass(frozen=True)
class PlacedView:
    view: View
    site: Site
    motion: Motion  # as in `Viewpoint`
    pose: int

    @classmethod
    def of(cls, run: Run, most: int | None = None) -> "PlacedView":
        site = Site.of_run(run)
        return cls(view_of(run, site.rig, most), site, run.motion, run.pose)

    @classmethod
    def of_blocks(cls, run: Run, site: Site, blocks: np.ndarray) -> "PlacedView":
        return cls(View(blocks, muons_in(blocks), site.rig), site, run.motion, run.pose)

    def at(self, site: Site) -> "PlacedView":
        return replace(self, site=site, view=replace(self.view, rig=site.rig))
