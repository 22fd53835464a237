"""Any rig, with its contents in any pose, as level rigs that each have a frame of their own.

A stack is the planes on one side of the volume that are parallel. The muons that leave through one
stack fall along the z of that stack's frame, so all that is written for level rigs serves them.
"""

from dataclasses import dataclass, field

import numpy as np

from muonsight.geometry.poses import Motion
from muonsight.runtime.errors import InputError
from muonsight.scene.files import with_detector
from muonsight.scene.model import Scene
from muonsight.scene.plane import Plane
from muonsight.scene.poses import posed
from muonsight.scene.volume import Volume

_PARALLEL = 0.9999  # the cosine between two normals
_COPLANAR = 1.0  # mm: planes this close in height are tiles of one layer
_ENDLESS = 1e5  # mm
_UNALIGNED = dict.fromkeys(("shifts", "rotations", "tilts"))


@dataclass(frozen=True, eq=False)
class Stack:
    frame: Motion  # from the scene to axes in which it is level, below the volume
    layers: tuple[tuple[int, ...], ...]  # the planes' numbers, the nearest to the volume first

    @property
    def planes(self) -> list[int]:
        return [plane for layer in self.layers for plane in layer]

    def faces(self, other: "Stack") -> bool:
        return bool(self.frame.turn[:, 2] @ other.frame.turn[:, 2] < -_PARALLEL)


@dataclass(frozen=True, eq=False)
class Viewpoint:
    scene: Scene  # a level one
    # From that scene to the unturned contents, with lengths from the centre of each one's volume.
    motion: Motion = field(default_factory=Motion)
    pose: int = 0  # the scan's number


def stacks_of(scene: Scene) -> list[Stack]:
    layout, center = scene.detector.layout, np.array(scene.region.center)
    sides = np.array([1 if (center - p.center) @ p.axes[2] >= 0 else -1 for p in layout])
    normals = sides[:, None] * [plane.axes[2] for plane in layout]
    stacks, left = [], list(range(len(layout)))
    while left:
        own = [k for k in left if normals[k] @ normals[left[0]] > _PARALLEL]
        left = [k for k in left if k not in own]
        depths = {k: (center - layout[k].center) @ normals[own[0]] for k in own}
        own.sort(key=depths.__getitem__)
        firsts = np.flatnonzero(np.diff([depths[k] for k in own]) > _COPLANAR) + 1
        axes = layout[own[-1]].axes * np.array([1, sides[own[-1]], sides[own[-1]]])[:, None]
        layers = tuple(tuple(layer.tolist()) for layer in np.split(np.array(own), firsts))
        stacks.append(Stack(Motion(axes.T).about(center), layers))
    return stacks


def level_viewpoint(scene: Scene, pose: Motion, number: int) -> Viewpoint:
    """Of a level rig."""
    return (
        _viewpoint(scene, posed(scene, pose), scene.gap, pose, number)
        if pose
        else (Viewpoint(scene, pose=number))
    )


def stack_viewpoint(
    scene: Scene, exit: Stack, entry: Stack | None, pose: Motion, number: int
) -> Viewpoint:
    """Of the muons from a stack that faces the `exit`, or with no `entry`, from any other planes.

    Those come as a position and a direction at a level above the volume, and at the exit's second.
    """
    center, detector = np.array(scene.region.center), scene.detector
    turn = pose.then(Motion(exit.frame.turn))
    planes = [_level(scene, layer, exit.frame) for layer in exit.layers]
    if entry:
        above = [_level(scene, layer, exit.frame) for layer in entry.layers]
        gap, planes = (above[0].center[2], planes[0].center[2]), above[::-1] + planes
        level = with_detector(scene, plane=tuple(planes), efficiency=1.0, **_UNALIGNED)
    else:
        top = center[2] + turn.shift[2] + _reach(scene.region, turn)[2] + scene.region.voxel
        last, sky = planes[:2][-1], Plane(center=(0, 0, top), size=(_ENDLESS, _ENDLESS))
        gap = top, planes[0].center[2]
        # The inner plane of each side bends the muon.
        matter = {"thickness": 2 * detector.thickness, "angular_resolution": 0.0}
        level = with_detector(
            scene, plane=(sky, last), efficiency=1.0, self_check=False, **matter, **_UNALIGNED
        )
    objects = tuple(solid.moved(exit.frame) for solid in posed(scene, pose).objects)
    level = level.model_copy(update={"objects": objects})
    level._up = tuple(exit.frame.turn[2].tolist())
    return _viewpoint(scene, level, gap, turn, number)


def _level(scene: Scene, layer: tuple[int, ...], frame: Motion) -> Plane:
    corners = frame(np.concatenate([scene.detector.layout[k].corners for k in layer]))
    low, high = corners.min(axis=0), corners.max(axis=0)
    return Plane(center=tuple((low + high) / 2), size=tuple((high - low)[:2]))


def _reach(volume: Volume, turn: Motion) -> np.ndarray:
    return np.divide(volume.size, 2) @ abs(turn.turn)


def _viewpoint(
    scene: Scene, level: Scene, gap: tuple[float, float], turn: Motion, number: int
) -> Viewpoint:
    """Its volume is the box around the scene's, as `turn` leaves that, within the `gap`."""
    volume = scene.region
    middle, reach = volume.center + turn.shift, _reach(volume, turn)
    size = np.round(2 * reach / volume.voxel) * volume.voxel
    low, high = middle - size / 2, middle + size / 2
    # Whole layers are cut off, so that a quarter turn leaves the voxels where they were.
    beyond = np.ceil((np.array([gap[1] - low[2], high[2] - gap[0]]) / volume.voxel - 1e-3).clip(0))
    low[2], high[2] = low[2] + beyond[0] * volume.voxel, high[2] - beyond[1] * volume.voxel
    if high[2] <= low[2]:
        raise InputError(
            f"{scene.label}: in one of its poses, or as seen from one of its planes, [volume] is "
            "not between the planes. Check its place, the planes' and the poses."
        )
    own = Volume(center=tuple((low + high) / 2), size=tuple(high - low), voxel=volume.voxel)
    motion = Motion(shift=np.subtract(own.center, volume.center).round(9)).then(turn.inverse)
    return Viewpoint(level.model_copy(update={"volume": own}), motion, number)
