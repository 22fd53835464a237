"""Poses: how the contents were turned about the volume's centre, and then moved, for one scan."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from muonsight.geometry.poses import Motion, axes_of, degrees_of
from muonsight.runtime.errors import InputError
from muonsight.scene.fields import MAX_LENGTH
from muonsight.scene.model import Scene

PoseLike: TypeAlias = str | Sequence[float]  # RX,RY,RZ in degrees, and perhaps DX,DY,DZ in mm


def pose_of(pose: PoseLike) -> Motion:
    """In lengths from the volume's centre."""
    try:
        numbers = np.array(pose.split(",") if isinstance(pose, str) else pose, float)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.shape not in ((3,), (6,)) or not (abs(numbers) <= MAX_LENGTH).all():
        raise InputError(
            "a pose is three turns in degrees, and perhaps three moves in mm, as in 90,0,0 or "
            f"90,0,0,5,0,-20. This one is {pose!r:.60}."
        )
    return Motion(axes_of(tuple(numbers[:3])), np.r_[numbers[3:], 0, 0, 0][:3])


def posed(scene: Scene, pose: Motion) -> Scene:
    """The scene with all but its `fixed` objects in a pose."""
    motion = pose.about(scene.region.center)
    objects = tuple(solid if solid.fixed else solid.moved(motion) for solid in scene.objects)
    return scene.model_copy(update={"objects": objects}) if pose else scene


def turning(scene: Scene, poses: Sequence[Motion]) -> Scene:
    """The scene with only those objects that keep their places among the contents."""
    objects = tuple(solid for solid in scene.objects if not solid.fixed)
    return scene.model_copy(update={"objects": objects}) if any(poses) else scene


def numbers_of(pose: Motion) -> list[float]:
    """The inverse of `pose_of`, rounded."""
    return (np.r_[degrees_of(pose.turn), pose.shift].round(2) + 0).tolist()
