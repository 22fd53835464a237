"""A scene as the arrays that the transport reads."""

import math
from typing import NamedTuple

import numpy as np

from muonsight.geometry import packed
from muonsight.physics.materials import material
from muonsight.runtime.compiled import inline
from muonsight.runtime.errors import InputError
from muonsight.scene.detector import MRAD
from muonsight.scene.model import Scene
from muonsight.simulation.media import Media, tabulate

AIR_MEDIUM = 0
NO_RECORD = -1
FIRST_SLOPES = -2  # two planes that give directions record their slopes last, after the probes
DRIFT = 0.5  # mm: the most that a muon is expected to move sideways in one step


class World(NamedTuple):
    media: Media
    is_gas: np.ndarray
    solids: np.ndarray
    fields: np.ndarray  # the same, transposed in memory, for a quick pass over all of them
    solid_media: np.ndarray
    highest: float  # the range of heights that the solids take up
    lowest: float
    # Levels, from the top down: the planes' faces and the probes.
    heights: np.ndarray
    ambient: np.ndarray  # the medium between each level and the one above
    records: np.ndarray  # what each level records: planes are numbered first, then probes
    plane_bounds: np.ndarray
    is_upper: np.ndarray
    blurs: np.ndarray
    gives_directions: bool
    slope_sigmas: np.ndarray
    efficiencies: np.ndarray
    tilts: np.ndarray  # rad, as (plane, x or y)
    momentum_resolution: float
    measures_below: bool
    drift: float


@inline
def is_plane(world: World, record: int) -> bool:
    return record < len(world.efficiencies)


def build_world(scene: Scene, drift: float = DRIFT) -> World:
    detector, planes = scene.detector, np.array(scene.detector.planes)
    for solid in scene.objects:
        if not solid.has_material:
            raise InputError(
                f"{scene.label}: object {solid.name!r} is of unknown material, so it cannot be "
                "simulated. Give it a material."
            )
        if solid.bounds[0, 2] >= planes.max():
            raise InputError(
                f"{scene.label}: object {solid.name!r} lies above the top plane, where simulated "
                "muons start. Remove it, and describe its effect in [source]."
            )
    matters = [material("air"), detector.matter, *(solid.matter for solid in scene.objects)]
    numbers = {matter: number for number, matter in enumerate(dict.fromkeys(matters))}

    undersides = [z for z in planes - detector.thickness if z > planes.min() and z not in planes]
    recorded = [(z, record) for record, z in enumerate([*planes, *scene.probes])]
    # At a shared height the recording level comes first, so that the muon pays its debt there.
    levels = sorted(recorded + [(z, NO_RECORD) for z in undersides], key=lambda level: -level[0])
    heights = np.array([z for z, _ in levels])
    in_plane = (heights[:, None] < planes) & (heights[:, None] >= planes - detector.thickness)

    solids = packed.pack(scene.objects)
    return World(
        tabulate(list(numbers)),
        np.array([matter.is_gas for matter in numbers]),
        solids,
        solids.T.copy(),
        np.array([numbers[matter] for matter in matters[2:]], np.int64),
        solids[:, packed.HIGH + 2].max(initial=-math.inf),
        solids[:, packed.LOW + 2].min(initial=math.inf),
        heights,
        np.where(in_plane.any(axis=1), numbers[detector.matter], AIR_MEDIUM),
        np.array([record for _, record in levels]),
        detector.bounds,
        np.isin(np.arange(len(planes)), scene.sides[0]),
        np.array(detector.blurs),
        detector.gives_directions,
        detector.slope_sigmas,
        np.array(detector.efficiencies),
        np.array(detector.tilts or np.zeros((len(planes), 2))) * MRAD,
        detector.momentum_resolution,
        detector.momentum_measured == "below",
        drift,
    )
