"""A view with its site and its place, and refining a place that a pose gave roughly."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np

from muonsight.forward.scoring import Prior, most_probable
from muonsight.forward.site import Site
from muonsight.forward.view import View, muons_in, view_of
from muonsight.geometry.poses import Motion, turned
from muonsight.rig.run import Run

_UNITS = np.repeat([30.0, math.radians(10)], 3)  # mm and rad: a pose may be out by as much
_WIDTHS = np.full(6, 0.4)
_CLEAR = 12.0  # nats: with less, the pose that was given is the better guess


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


class Placed(Protocol):
    @property
    def motion(self) -> Motion: ...
    @property
    def pose(self) -> int: ...


Each = TypeVar("Each", bound=Placed)


def corrections(
    views: Sequence[Each], costs: Callable[[Each, Motion], np.ndarray]
) -> dict[int, Motion]:
    """What should follow the motions of each pose but the first, which fixes the contents' frame.

    `costs` are those of a view's muons, if that had some other motion.
    """
    found = {}
    for pose in {view.pose for view in views} - {0}:
        if correction := _correction([view for view in views if view.pose == pose], costs):
            found[pose] = correction
    return found


def _correction(views: Sequence[Each], costs: Callable[[Each, Motion], np.ndarray]) -> Motion:
    def motion(point: np.ndarray) -> Motion:
        shift, turns = np.split(point * _UNITS, 2)
        return Motion(turned(np.eye(3), turns), shift)

    def total(point: np.ndarray) -> np.ndarray:
        return np.concatenate([costs(view, view.motion.then(motion(point))) for view in views])

    start = np.zeros(6)
    point = most_probable(total, start, Prior(start, _WIDTHS, start - 1, start + 1), edges=True)[0]
    return motion(point) if (total(start) - total(point)).sum() > _CLEAR else Motion()
