"""`analyze`: from hits to a list of what is inside."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr

from muonsight import __version__
from muonsight.hits.reading import HitsLike, input_files
from muonsight.imaging.dataset import as_dataset
from muonsight.imaging.exports import least_bytes
from muonsight.imaging.map.method import fit_map, map_image, map_method
from muonsight.imaging.result import Reconstruction, Settings
from muonsight.objects.inventory import Inventory, take_inventory
from muonsight.objects.naming import COMMON_MATERIALS
from muonsight.objects.wording import tables
from muonsight.physics.candidates import candidate, checked_names
from muonsight.rig.exposure import check_hours
from muonsight.rig.views import Views
from muonsight.runtime.cluster import ClientLike, connected
from muonsight.runtime.outputs import Outputs, PathLike
from muonsight.scene.files import SceneLike, load_scene, save_scene
from muonsight.scene.model import Scene
from muonsight.scene.poses import PoseLike
from muonsight.tracking.momentum import scale_error
from muonsight.workflows.imaging import check_grid_fits, save_with_picture
from muonsight.workflows.record import Request, data_table

FORMAT_VERSION = 1
IMAGE, PICTURE, RESULTS, REPORT = "image.nc", "image.png", "results.json", "report.html"
FOUND = "found.toml"


@dataclass(frozen=True)
class Analysis:
    image: xr.Dataset
    results: dict[str, Any]  # as in results.json
    found: Scene  # the scene with the fitted solids in it, as in found.toml

    @property
    def objects(self) -> list[dict[str, Any]]:
        return self.results["objects"]

    @property
    def cavities(self) -> list[dict[str, Any]]:
        return self.results["cavities"]

    def __str__(self) -> str:
        lines = [f"{each['name']}: {each['summary']}" for each in self.objects + self.cavities]
        return "\n".join(lines + self.results["remarks"])


def analyze(
    hits: HitsLike,
    scene: SceneLike,
    *,
    candidates: str | Iterable[str] = COMMON_MATERIALS,
    background: "HitsLike | None" = None,
    poses: Sequence[PoseLike] | None = None,
    hours: float | None = None,
    output: PathLike | None = None,
    client: ClientLike = None,
) -> Analysis:
    """Image the volume, fit solids to the muons, and measure, name and weigh what they make up.

    Args:
        hits: Files of one run, or a table in memory.
        scene: The rig. Of its objects, only those marked `known` are used.
        candidates: The materials to choose from, as in "Fe,Pb,U". By default, common ones from
            water to uranium.
        background: An empty run of the same rig, whose matter is then not reported.
        poses: How the contents were turned and moved for each file or table of `hits`: degrees
            about x, y and z, and perhaps mm along them. Results are for the contents unturned.
        hours: The time that the scan took, for the record.
        output: A folder for image.nc, image.png, results.json, found.toml and report.html.
        client: A Dask client, or a scheduler's address, whose workers then keep the muons.

    Returns:
        An `Analysis`. Printing it gives a sentence for each finding.
    """
    check_hours(hours)
    names = checked_names(candidates)
    for name in names:
        candidate(name)
    scene, empty_runs = load_scene(scene), None if background is None else input_files(background)
    inputs = [*input_files(hits), *(empty_runs or ())]
    outputs = None if output is None else analysis_outputs(output, scene, inputs)

    with connected(client) as cluster:
        scan = Views(hits, scene, poses, cluster=cluster)
        check_grid_fits(scene, "map")
        found, inventory = _look_into(scan, background, names)
        if scan.correct_poses(inventory.motions):
            found = map_method(scan, Settings())
        image, data = as_dataset(found, scan, "map"), data_table(scan, hours)
    request = Request(input_files(hits), scene.path, names, empty_runs, poses or (), hours, output)
    results = {
        "format_version": FORMAT_VERSION,
        "muonsight_version": __version__,
        **tables(inventory, scene.region),
        "data": data,
        "settings": request.table(),
    }
    analysis = Analysis(image, results, inventory.scene)
    if outputs:
        _save(analysis, outputs)
    return analysis


def _look_into(
    scan: Views, background: "HitsLike | None", names: Sequence[str]
) -> tuple[Reconstruction, Inventory]:
    fitted = fit_map(scan, Settings(background=background))
    found = map_image(scan, fitted)
    spectrum = scale_error(scan.scene, scan.momentum, scan.scene.detector.momentum_edges)
    return found, take_inventory(fitted, scan.scene, names, spectrum, scan)


def analysis_outputs(folder: PathLike, scene: Scene, hits: Sequence[Path]) -> Outputs:
    names, room = [IMAGE, PICTURE, RESULTS, REPORT], least_bytes(scene.region.shape, Path(IMAGE))
    inputs = [scene.path, *hits]
    return Outputs(folder, [*names, FOUND], inputs, editable=[FOUND], least_bytes=room)


def _save(analysis: Analysis, outputs: Outputs) -> None:
    """No file is replaced until all are written, so the folder never mixes two analyses."""
    from muonsight.report.page import write_report

    with outputs.writing() as scratch:
        text = json.dumps(analysis.results, indent=2) + "\n"
        (scratch / RESULTS).write_text(text, encoding="utf-8")
        save_scene(analysis.found, scratch / FOUND)
        write_report(analysis.image, analysis.results, scratch / REPORT)
        save_with_picture(analysis.image, scratch / IMAGE)
