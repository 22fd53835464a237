"""`analyze`: from hits to a list of what is inside."""

import json
import math
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np
import xarray as xr

from muonsight import __version__
from muonsight.forward.known import known_image
from muonsight.hits.reading import HitsLike, input_files
from muonsight.identification.naming import COMMON_MATERIALS, Naming, name_material
from muonsight.identification.refit import Measurement, measure_objects
from muonsight.imaging.dataset import as_dataset
from muonsight.imaging.exports import least_bytes
from muonsight.imaging.map.method import fit_map, map_image
from muonsight.imaging.result import Settings
from muonsight.physics.candidates import candidate, checked_names
from muonsight.physics.constants import MM_PER_M
from muonsight.rig.run import Run
from muonsight.runtime.outputs import Outputs, PathLike
from muonsight.scene.files import SceneLike, load_scene
from muonsight.scene.model import Scene
from muonsight.scene.solids import UNKNOWN
from muonsight.scene.volume import Volume
from muonsight.workflows.imaging import check_grid_fits, save_with_picture

FORMAT_VERSION = 1
IMAGE, PICTURE, RESULTS, REPORT = "image.nc", "image.png", "results.json", "report.html"
_SCENES: tuple[str, ...] = ()  # the outputs that users may edit


@dataclass(frozen=True)
class Analysis:
    image: xr.Dataset
    results: dict[str, Any]  # as in results.json

    @property
    def objects(self) -> list[dict[str, Any]]:
        return self.results["objects"]

    def __str__(self) -> str:
        lines = [f"{found['name']}: {found['summary']}" for found in self.objects]
        return "\n".join(lines) or "No object stands out from the air and the known fixtures."


def analyze(
    hits: HitsLike,
    scene: SceneLike,
    *,
    candidates: str | Iterable[str] = COMMON_MATERIALS,
    background: "HitsLike | None" = None,
    output: PathLike | None = None,
) -> Analysis:
    """Image the volume, find the objects in it, measure their radiation lengths and name them.

    `background` is an empty run of the same rig, whose matter is then not reported. With `output`,
    a folder, it writes image.nc, image.png, results.json and report.html there.
    """
    names = checked_names(candidates)
    for name in names:
        candidate(name)
    scene, empty_runs = load_scene(scene), [] if background is None else input_files(background)
    inputs = [*input_files(hits), *empty_runs]
    outputs = None if output is None else analysis_outputs(output, scene, inputs)

    run = Run(hits, scene)
    check_grid_fits(run.scene, "map")
    fitted = fit_map(run, Settings(background=background))
    known = known_image(run.scene)
    image = as_dataset(map_image(run, fitted, known), run, "map")
    measurements = measure_objects(fitted, known)
    results = {
        "format_version": FORMAT_VERSION,
        "muonsight_version": __version__,
        "objects": _objects(measurements, run.scene.region, names),
        "data": _data_quality(run),
        "settings": {
            "hits": list(map(str, run.files)),
            "scene": run.scene.path and str(run.scene.path),
            "candidates": list(names),
            "command": _command(run, names, empty_runs, output),
        },
    }
    analysis = Analysis(image, results)
    if outputs:
        _save(analysis, outputs)
    return analysis


def analysis_outputs(folder: PathLike, scene: Scene, hits: Sequence[Path]) -> Outputs:
    names, room = [IMAGE, PICTURE, RESULTS, REPORT], least_bytes(scene.region.shape, Path(IMAGE))
    inputs = [scene.path, *hits]
    return Outputs(folder, [*names, *_SCENES], inputs, editable=_SCENES, least_bytes=room)


def _objects(
    measurements: list[Measurement], volume: Volume, candidates: Sequence[str]
) -> list[dict[str, Any]]:
    """The densest first, since that is what a scan most often looks for."""
    order = sorted(range(len(measurements)), key=lambda index: -measurements[index].density)
    letters = len(ascii_uppercase)
    names = {
        index: ascii_uppercase[rank % letters] + str(rank // letters or "")
        for rank, index in enumerate(order)
    }
    objects = []
    for index in order:
        found = measurements[index]
        length = MM_PER_M / found.density
        naming = name_material(length, found.relative_error, candidates)
        entry = {
            "name": names[index],
            "center": (volume.center + (found.low + found.high) / 2).round(2).tolist(),
            "size": (found.high - found.low).round(2).tolist(),
            "volume": round(found.volume, 1),
            "radiation_length": length,
            "radiation_length_error": length * found.relative_error,
            "material": naming.material,
            "probabilities": naming.probabilities,
            "alike": naming.alike,
            "inside": None if found.inside is None else names[found.inside],
        }
        reach = np.maximum(-found.low, found.high)
        cut_off = (reach > np.array(volume.size) / 2 - volume.voxel / 4).any()
        objects.append(entry | {"summary": _summary(entry, naming, bool(cut_off))})
    return objects


def _summary(entry: dict[str, Any], naming: Naming, cut_off: bool) -> str:
    size = " × ".join(f"{length:.0f}" for length in entry["size"])
    place = ", ".join(str(round(coordinate)) for coordinate in entry["center"])
    where = f"{size} mm, centred at ({place})" + (
        f", inside {entry['inside']}" if entry["inside"] else ""
    )
    error = entry["radiation_length_error"]
    digits = max(1 - math.floor(math.log10(error)), 0)
    length = f"radiation length {entry['radiation_length']:.{digits}f} ± {error:.{digits}f} mm"
    if naming.material == UNKNOWN:
        text = f"A material that fits no candidate, {where}; {length}."
    else:
        text = f"Most likely {naming.material}, {where}; {length}."
    if naming.alike:
        text += f" Scattering cannot tell it from {' or '.join(naming.alike)}."
    return text + " It reaches the edge of the volume and may go on beyond it." * cut_off


def _data_quality(run: Run) -> dict[str, Any]:
    return {
        "rows_read": run.tally.rows,
        "rows_used": run.tally.used,
        "dropped": dict(run.tally.dropped),
        "ignored_hits": dict(run.tally.ignored_hits),
        "resolution": run.scene.detector.sigmas.tolist(),
        "momentum": "binned" if run.momentum == "bins" else run.momentum,
        "notes": run.notes,
    }


def _command(
    run: Run, names: tuple[str, ...], empty_runs: list[Path], output: PathLike | None
) -> str:
    hits = map(_argument, run.files or [Path("HITS")])
    words = ["muonsight", "analyze", *hits, "--scene", _argument(run.scene.path or "SCENE")]
    if names != COMMON_MATERIALS:
        words += ["--candidates", ",".join(names)]
    for file in empty_runs:
        words += ["--background", _argument(file)]
    return shlex.join([*words, "-o", _argument(output or "results")])


def _argument(path: PathLike) -> str:
    """A path as a word that cannot be taken for an option."""
    return f"./{path}" if str(path).startswith("-") else str(path)


def _save(analysis: Analysis, outputs: Outputs) -> None:
    """No file is replaced until all are written, so the folder never mixes two analyses."""
    from muonsight.report.page import write_report

    with outputs.writing() as scratch:
        text = json.dumps(analysis.results, indent=2) + "\n"
        (scratch / RESULTS).write_text(text, encoding="utf-8")
        write_report(analysis.image, analysis.results, scratch / REPORT)
        save_with_picture(analysis.image, scratch / IMAGE)
