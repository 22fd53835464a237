"""The object that `through` aims muons at."""

import math
from typing import NamedTuple

import numpy as np

from muonsight.geometry import packed
from muonsight.geometry.packed import Ray
from muonsight.runtime.compiled import inline
from muonsight.scene.solids import Solid


class Target(NamedTuple):
    solids: np.ndarray  # packed: one, or none
    forms: packed.Forms | None
    slots: np.ndarray  # for `locate`
    # A muon must be inside it at both these heights. If they are NaN, it may cross it anywhere.
    top: float
    bottom: float


def target_of(solid: Solid | None, from_above: bool) -> Target:
    solids = [solid] if solid else []
    faces = _faces(solid) if solid and from_above and not solid.form else (math.nan, math.nan)
    return Target(packed.pack(solids), packed.pack_forms(solids), np.zeros(1, np.int64), *faces)


def _faces(solid: Solid) -> tuple[float, float]:
    """Two heights at which a muon is inside a solid if it crosses it from top to bottom.

    Without a level top, a solid has no area at its highest point: any muon that crosses its
    middle then counts.
    """
    uprights = np.abs(solid.axes[:, 2]) == 1
    level = {"box": uprights.any(), "cylinder": uprights[2], "sphere": False}[solid.shape]
    bottom, top = solid.bounds[:, 2]
    inset = 1e-6 * (top - bottom)
    return (top - inset, bottom + inset) if level else (solid.center[2], solid.center[2])


@inline
def is_aimed_at(target: Target, ray: Ray) -> bool:
    if not len(target.solids):
        return True
    if math.isnan(target.top):
        return packed.locate(target.solids, target.forms, target.slots, 1, ray)[1] < math.inf
    enter, leave = packed.ray_span(target.solids[0], ray)
    height, fall = ray[0][2], -ray[1][2]
    return enter * fall <= height - target.top and leave * fall >= height - target.bottom
