"""The object that `through` aims muons at."""

import math
from typing import NamedTuple

import numpy as np

from muonsight.geometry import packed
from muonsight.geometry.packed import Ray
from muonsight.geometry.spans import GRAZE, moved
from muonsight.runtime.compiled import inline
from muonsight.scene.solids import Solid


class Target(NamedTuple):
    solids: np.ndarray  # packed: one, or none
    forms: packed.Forms | None
    slots: np.ndarray  # for `locate`
    # A muon must meet it above the one height and below the other; or anywhere, if they are NaN.
    top: float
    bottom: float


def target_of(solid: Solid | None, from_above: bool) -> Target:
    solids = [solid] if solid else []
    faces = _faces(solid) if solid and from_above else (math.nan, math.nan)
    return Target(packed.pack(solids), packed.pack_forms(solids), np.zeros(1, np.int64), *faces)


def _faces(solid: Solid) -> tuple[float, float]:
    """Two heights, beyond both of which a muon meets a solid if it crosses it from top to bottom.

    A form, or a solid without a level top, may have no area at its highest point. Any muon that
    crosses its middle then counts.
    """
    uprights = np.abs(solid.axes[:, 2]) == 1
    level = not solid.form and {"box": uprights.any(), "cylinder": uprights[2]}.get(solid.shape)
    bottom, top = solid.bounds[:, 2]
    inset = 1e-6 * (top - bottom) + 2 * GRAZE
    return (top - inset, bottom + inset) if level else (solid.center[2], solid.center[2])


@inline
def _meets(target: Target, ray: Ray) -> bool:
    return packed.locate(target.solids, target.forms, target.slots, 1, ray)[1] < math.inf


@inline
def is_aimed_at(target: Target, ray: Ray) -> bool:
    if not len(target.solids):
        return True
    if math.isnan(target.top):
        return _meets(target, ray)
    (start, rate), fall = ray, -ray[1][2]
    to_top, to_bottom = (start[2] - target.top) / fall, (start[2] - target.bottom) / fall
    upwards = moved(start, rate, to_top), (-rate[0], -rate[1], fall)
    return _meets(target, upwards) and _meets(target, (moved(start, rate, to_bottom), rate))
