"""A stack of level planes of one size, as the heights at which something happens to a muon."""

import math
from typing import NamedTuple

import numpy as np

from muonsight.geometry.packed import Line
from muonsight.runtime.compiled import inline
from muonsight.runtime.errors import InputError
from muonsight.scene.detector import MRAD
from muonsight.scene.model import Scene
from muonsight.simulation.readout import AFTER, BEFORE, FIRST_SLOPES, Readout

NO_RECORD = -1


class Levels(NamedTuple):
    heights: np.ndarray  # of the planes' faces and the probes, from the top down
    in_plane: np.ndarray  # whether a plane's matter lies between each level and the one above
    records: np.ndarray  # what each level records: planes are numbered first, then probes
    highest: float  # the range of heights that the solids take up
    lowest: float
    plane_bounds: np.ndarray
    sides: np.ndarray
    entrance: int  # the last plane above the volume
    tilts: np.ndarray  # rad, as (plane, x or y)


def levels_of(scene: Scene) -> Levels:
    detector, planes = scene.detector, np.array(scene.detector.planes)
    for solid in scene.objects:
        if solid.bounds[0, 2] >= planes.max():
            raise InputError(
                f"{scene.label}: object {solid.name!r} lies above the top plane, where simulated "
                "muons start. Remove it, and describe its effect in [source]."
            )
    undersides = [z for z in planes - detector.thickness if z > planes.min() and z not in planes]
    recorded = [(z, record) for record, z in enumerate([*planes, *scene.probes])]
    # At a shared height the recording level comes first, so that the muon pays its debt there.
    levels = sorted(recorded + [(z, NO_RECORD) for z in undersides], key=lambda level: -level[0])
    heights = np.array([z for z, _ in levels])
    in_plane = (heights[:, None] < planes) & (heights[:, None] >= planes - detector.thickness)
    taken = np.array([solid.bounds[:, 2] for solid in scene.objects])
    return Levels(
        heights,
        in_plane.any(axis=1),
        np.array([record for _, record in levels]),
        taken.max(initial=-math.inf),
        taken.min(initial=math.inf),
        detector.bounds,
        np.where(np.isin(np.arange(len(planes)), scene.sides[0]), BEFORE, AFTER),
        int(scene.sides[0][-1]),
        np.array(detector.tilts or np.zeros((len(planes), 2))) * MRAD,
    )


@inline
def pass_level(levels: Levels, readout: Readout, level: int, line: Line, seen: np.ndarray) -> bool:
    """Note where a muon crosses a level that records. False if it misses a plane that it needs."""
    record = levels.records[level]
    if record == NO_RECORD:
        return True
    x, y, _, slope_x, slope_y = line
    if record < len(levels.sides):
        low, high = levels.plane_bounds[0], levels.plane_bounds[1]
        rise = levels.tilts[record, 0] * (x - (low[0] + high[0]) / 2)
        rise += levels.tilts[record, 1] * (y - (low[1] + high[1]) / 2)
        x, y = x - slope_x * rise, y - slope_y * rise
        if not (low[0] <= x <= high[0] and low[1] <= y <= high[1]):
            return not readout.needs_exit and levels.sides[record] == AFTER
        if readout.gives_directions:
            seen[FIRST_SLOPES + record, 0], seen[FIRST_SLOPES + record, 1] = slope_x, slope_y
    seen[record, 0], seen[record, 1] = x, y
    return True


@inline
def may_trigger(levels: Levels, readout: Readout, arrived: bool, seen: np.ndarray) -> bool:
    """Whether a muon went through every plane that the trigger needs."""
    return arrived if readout.needs_exit else not math.isnan(seen[levels.entrance, 0])
