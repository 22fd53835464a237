"""A scene in 3D, alone or with hits or paths."""

import math
from typing import Any

import numpy as np

from muonsight.hits.reading import label_of, read_hits
from muonsight.report.markup import Html
from muonsight.report.meshes import solid_edges
from muonsight.report.space import GREY, INK, Space, box, colour
from muonsight.runtime.errors import InputError
from muonsight.scene.model import Scene

POCA_COLUMNS = {"poca_x", "poca_y", "poca_z"}
_PLANE, _MUON = "#5b7fa6", "#a3153b"


def scene_view(scene: Scene) -> Html:
    caption = "The planes, the volume to image (black) and the objects."
    return _scene_space(scene).figure(caption, with_key=True)


def hits_view(hits: Any, scene: Scene, muons: int) -> Html:
    """A table from `tracks` also shows where each muon's two lines come closest."""
    batch = next((batch for batch in read_hits(hits, scene) if len(batch)), None)
    if batch is None:
        raise InputError(f"{label_of(hits)} has no row that can be read. Try `inspect` on it.")
    heights = np.broadcast_to(batch.heights[:, :1], batch.positions[:, :1].shape)
    points = np.concatenate([batch.positions, heights], axis=1)[..., :muons]
    lines = [_in_flight(muon[np.isfinite(muon).all(axis=1)]) for muon in points.transpose(2, 0, 1)]
    space = _scene_space(scene)
    space.add_lines(lines, _MUON, 0.3, dots=True)
    caption = f"The hits of the first {len(lines):,} muons."
    if POCA_COLUMNS.issubset(getattr(hits, "columns", ())):
        closest = np.column_stack([hits[name] for name in sorted(POCA_COLUMNS)])[: len(lines)]
        within = ((space.bounds[0] < closest) & (closest < space.bounds[1])).all(axis=1)
        space.add_lines(closest[within, None], INK, dots=True)
        caption += " Black dots are their points of closest approach."
    return space.figure(caption, with_key=True)


def _in_flight(points: np.ndarray) -> np.ndarray:
    """In order along the line through the two that are farthest apart, from its higher end."""
    chords = (points - points[:, None]).reshape(-1, 3)
    way = max(chords[chords[:, 2] <= 0], key=np.linalg.norm, default=np.zeros(3))
    return points[np.argsort(points @ way)]


def paths_view(paths: Any, scene: Scene | None, muons: int) -> Html:
    """`paths` is a data frame with the columns muon, x, y and z."""
    numbers = np.asarray(paths["muon"])
    points = np.column_stack([np.asarray(paths[axis], float) for axis in "xyz"])
    finite = np.isfinite(points).all(axis=1)
    if not finite.any():
        raise InputError("there is no path to draw. Check that the table has rows.")
    rows = np.flatnonzero(finite & (numbers <= np.unique(numbers[finite])[:muons][-1]))
    rows = rows[np.lexsort((-points[rows, 2], numbers[rows]))]
    lines = np.split(points[rows], np.flatnonzero(np.diff(numbers[rows])) + 1)
    extent = np.array([points[rows].min(axis=0) - 1, points[rows].max(axis=0) + 1])
    space = _scene_space(scene) if scene else Space(extent)
    space.add_lines(lines, _MUON, 0.5, dots=len(lines[0]) == 1)
    return space.figure(f"The paths of the first {len(lines):,} muons.", with_key=True)


def _scene_space(scene: Scene) -> Space:
    detector, volume = scene.detector, scene.region
    planes = [box(plane.center, (*plane.size, 0), plane.rotation) for plane in detector.layout]
    corners = np.concatenate([solid.bounds for solid in (*planes, *scene.objects)])
    space = Space(np.array([corners.min(axis=0), corners.max(axis=0)]))
    for plane in planes:
        space.add_solid(plane, _PLANE, 0.05)
    space.add_lines(solid_edges(box(volume.center, volume.size)), "#000000", 0.45)

    for number, (solid, own) in enumerate(zip(scene.objects, _colours(scene), strict=True), 1):
        is_faint = own == GREY or (solid.has_material and solid.matter.is_gas)
        space.add_solid(solid, own, 0.12 if is_faint else 0.45, len(scene.objects))
        text = f"{solid.name}: {solid.material}".removeprefix(": ")
        text += f" × {math.prod(solid.repeat):,}" if solid.repeat else ""
        space.add_label(text, str(number), solid, own)
    return space


def _colours(scene: Scene) -> list[str]:
    """One for each material. Known objects are grey, unless there are no others."""
    shown = [solid for solid in scene.objects if not solid.known] or scene.objects
    materials = list(dict.fromkeys(solid.material for solid in shown))
    is_mixed = len(shown) < len(scene.objects)
    return [
        GREY if solid.known and is_mixed else colour(materials.index(solid.material))
        for solid in scene.objects
    ]
