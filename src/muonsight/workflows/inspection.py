"""`inspect`: a first look at a run, and a scene to start from."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from muonsight.hits.layouts.starting_scene import StartingScene, starting_scene, with_strips
from muonsight.hits.reading import HitsLike, examined, input_files, label_of, read_hits
from muonsight.rig import performance
from muonsight.rig.exposure import check_hours, clocked
from muonsight.rig.performance import ZENITH_EDGES
from muonsight.rig.resolution import estimate_resolution
from muonsight.rig.run import Run
from muonsight.rig.samples import PARALLEL, first_hits, take_sample
from muonsight.rig.survey import ALIGNMENT_ROWS, NotTracksError
from muonsight.runtime.errors import InputError
from muonsight.runtime.outputs import Outputs, PathLike
from muonsight.scene.files import SceneLike, checked, save_settings, settings_of, with_detector
from muonsight.scene.model import Scene
from muonsight.workflows.inspection_in_space import measure_in_space
from muonsight.workflows.inspection_results import Inspection

_ROWS_FOR_STRIPS = 20_000


def inspect(
    hits: HitsLike,
    scene: SceneLike | None = None,
    *,
    unit: str | None = None,
    planes: Sequence[float] | None = None,
    pitch: float | None = None,
    hours: float | None = None,
    output: PathLike | None = None,
) -> Inspection:
    """Show a run's layout, planes, counts, rates, efficiencies, resolutions, hit maps and angles.

    Args:
        hits: Files of one run, or a table in memory.
        scene: None is needed. One that is given may be partial, such as a [hits] table alone.
        unit: That of the file's lengths: "um", "mm", "cm" or "m".
        planes: Their heights in mm, for a file that has none.
        pitch: The strips' width in mm, for a file that numbers them.
        hours: The run's duration, for rates.
        output: A folder for a starting scene and a picture, or the scene's own name (.toml).
    """
    check_hours(hours)
    label = str(scene) if isinstance(scene, str | os.PathLike) else "the scene"
    outputs = None if output is None else _outputs(output, [scene, *input_files(hits)])
    given = settings_of(scene) if scene is not None else {}
    heights = None if planes is None else [*map(float, planes)]
    options = ("hits", "unit", unit), ("detector", "planes", heights), ("detector", "pitch", pitch)
    for table, key, value in options:
        if not isinstance(given.get(table, {}), dict):
            raise InputError(f"{label}: write `{table}` as a table, under [{table}].")
        if value is not None:
            given[table] = given.get(table, {}) | {key: value}
    start = _start(hits, given, label)
    found = _measure(hits, checked(Scene, start.settings, label), start, hours)
    if outputs:
        found = replace(found, files=tuple(map(outputs.destination, outputs.names)))
        with outputs.writing() as scratch:
            scene_file, picture = (scratch / name for name in outputs.names)
            found.figure().savefig(picture)
            save_settings(_settings_to_save(found, start), scene_file, found.remarks)
    return found


def _outputs(output: PathLike, inputs: list[object]) -> Outputs:
    """Where the starting scene and the picture go."""
    path = Path(output)
    folder, names = path, ["scene.toml", "hits.png"]
    if path.suffix.lower() == ".toml":
        folder, names = path.parent, [path.name, path.with_suffix(".png").name]
    return Outputs(folder, names, inputs, editable=names[:1])


def _start(hits: HitsLike, given: dict[str, Any], label: str) -> StartingScene:
    """The scene that the first table with rows suggests."""
    starts = examined(hits, lambda table: starting_scene(table, given, label))
    start = next(each for each in starts if isinstance(each, StartingScene))
    if "plane" in start.settings["detector"]:
        return start
    batches = read_hits(hits, checked(Scene, start.settings, label))
    first = first_hits(batches, _ROWS_FOR_STRIPS, label_of(hits))
    start = with_strips(start, first.positions, given)
    detector, scene = start.settings["detector"], checked(Scene, start.settings, label)
    if "trigger" in detector or not performance.triggers_above(first, scene):
        return start
    remark = 'Many muons have hits only on the upper planes, so `trigger = "top"` is assumed.'
    settings = start.settings | {"detector": detector | {"trigger": "top"}}
    return replace(start, settings=settings, remarks=[*start.remarks, remark])


def _measure(hits: HitsLike, scene: Scene, start: StartingScene, hours: float | None) -> Inspection:
    remarks = list(start.remarks)
    if not scene.detector.is_level:
        return measure_in_space(hits, scene, remarks, hours)
    try:
        run = Run(hits, scene, quiet=True)
    except NotTracksError as error:  # the maps and angles are what shows why
        run = Run(hits, with_detector(scene, self_check=False), quiet=True)
        remarks.append(str(error))
    scene = run.scene
    angles = np.sum(list(run.map(partial(performance.angle_counts, up=scene.up))), axis=0)
    first = first_hits(run.batches(), ALIGNMENT_ROWS, run.label)
    sample, resolution = take_sample(first, scene), np.full((2, len(scene.detector.planes)), np.nan)
    if sample.enough:
        each_plane = min(sample.above, len(sample.planes) - sample.above) > 2
        estimate = estimate_resolution(sample, scene, each_plane)
        resolution[:, sample.planes] = estimate.sigmas if estimate.is_settled else np.nan
        if sample.slopes(0).std(axis=1).max() < PARALLEL and scene.source.kind != "beam":
            remarks.append(
                'The muons are parallel, as in a beam. Put `kind = "beam"` and its `momentum` '
                "under [source]: until then, images have the right shapes but not values."
            )
    return Inspection(
        scene,
        start.has_heights,
        run.notes,
        remarks,
        run.tally,
        hours or clocked(run.layouts)[0],
        performance.hit_maps(run.batches(), scene.detector.limits),
        performance.efficiencies(first, scene),
        resolution,
        angles[: len(ZENITH_EDGES) - 1],
        angles[len(ZENITH_EDGES) - 1 :],
    )


def _settings_to_save(found: Inspection, start: StartingScene) -> dict[str, Any]:
    """Stand-in heights are left out, so that no command can run on them."""
    settings = start.settings | {"detector": dict(start.settings["detector"])}
    if not found.has_heights:
        del settings["detector"]["planes"]
        return settings
    if not np.isnan(found.resolution).all():
        for key in ("resolution", "angular_resolution"):
            if (value := getattr(found.scene.detector, key)) is not None:
                settings["detector"].setdefault(key, value)
    return settings | {"volume": found.scene.region.model_dump()}
