"""A scene's matter, as the arrays that the transport reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from muonsight.geometry import packed
from muonsight.physics.materials import material
from muonsight.runtime.compiled import inline
from muonsight.runtime.errors import InputError
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid
from muonsight.simulation.media import Media, tabulate

AIR_MEDIUM = 0
STRAY = 10.0  # mm that a muon may stray from a line before what lies near it is listed again
# The most that a muon is expected to move sideways in one step near a solid: a share of half its
# least width, within limits in mm.
_DRIFT_SHARE, _DRIFTS = 0.03, (0.5, 4.0)


class World(NamedTuple):
    media: Media
    is_gas: np.ndarray
    plane_medium: int
    solids: np.ndarray
    fields: np.ndarray  # the same, transposed in memory, for a quick pass over all of them
    forms: packed.Forms | None
    solid_media: np.ndarray
    drifts: np.ndarray  # near each solid, and last, near none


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
        np.array([*map(_drift, solids), _DRIFTS[1]]),
    )


def _drift(solid: Solid) -> float:
    """A form may have details of any size."""
    return float(np.clip(0 if solid.form else _DRIFT_SHARE * solid.half_size.min(), *_DRIFTS))


@inline
def list_solids(world: World, ray: packed.Ray, near: np.ndarray) -> tuple[int, float]:
    """List those within `STRAY` of a ray. Gives their count, and the drift that they all allow."""
    count, drift = packed.shortlist(world.fields.T, ray, STRAY, near), world.drifts[-1]
    for slot in range(count):
        drift = min(drift, world.drifts[near[slot]])
    return count, drift
