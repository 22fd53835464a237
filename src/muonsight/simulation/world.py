"""A scene's matter, as the arrays that the transport reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from muonsight.geometry import packed
from muonsight.physics.materials import material
from muonsight.runtime.errors import InputError
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid
from muonsight.simulation.media import Media, tabulate

AIR_MEDIUM = 0
DRIFT = 0.5  # mm: the most that a muon is expected to move sideways in one step


class World(NamedTuple):
    media: Media
    is_gas: np.ndarray
    plane_medium: int
    solids: np.ndarray
    fields: np.ndarray  # the same, transposed in memory, for a quick pass over all of them
    forms: packed.Forms | None
    solid_media: np.ndarray
    drift: float


def build_world(scene: Scene, slabs: Sequence[Solid] = ()) -> World:
    """Of the scene's objects, and then of any slabs that stand for its planes."""
    for solid in scene.objects:
        if not solid.has_material:
            raise InputError(
                f"{scene.label}: object {solid.name!r} is of unknown material, so it cannot be "
                "simulated. Give it a material."
            )
    solids = [*scene.objects, *slabs]
    matters = [material("air"), scene.detector.matter, *(solid.matter for solid in solids)]
    numbers = {matter: number for number, matter in enumerate(dict.fromkeys(matters))}
    rows = packed.pack(solids)
    return World(
        tabulate(list(numbers)),
        np.array([matter.is_gas for matter in numbers]),
        numbers[scene.detector.matter],
        rows,
        rows.T.copy(),
        packed.pack_forms(solids),
        np.array([numbers[matter] for matter in matters[2:]], np.int64),
        DRIFT,
    )
