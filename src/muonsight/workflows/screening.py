"""`screen` and `verify`: from hits to a verdict on each scan."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import partial

from muonsight import __version__
from muonsight.hits.reading import HitsLike, input_files
from muonsight.imaging.map.method import fit_map
from muonsight.imaging.result import Settings
from muonsight.objects.reposing import refine_poses
from muonsight.rig.exposure import exposure_table
from muonsight.rig.scans import check_size, views_of
from muonsight.rig.views import Views
from muonsight.runtime.cluster import ClientLike, connected
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import log
from muonsight.runtime.outputs import Outputs, PathLike
from muonsight.runtime.threads import Team, serial_blas
from muonsight.scene.files import SceneLike, load_scene
from muonsight.scene.model import Scene
from muonsight.scene.poses import PoseLike, turning
from muonsight.screening.change_search import verify_scan
from muonsight.screening.comparison import Standard
from muonsight.screening.declared_objects import MOST_OBJECTS
from muonsight.screening.drawing import Drawing
from muonsight.screening.lump_search import screen_scan
from muonsight.screening.reference import Reference
from muonsight.screening.verdicts import Decision, check_request
from muonsight.workflows.deciding import decide
from muonsight.workflows.record import search_settings

FORMAT_VERSION = 1
VERDICTS, REPORT = "verdicts.json", "report.html"


@serial_blas
def screen(
    hits: HitsLike,
    scene: SceneLike,
    *,
    false_alarm: float = 0.01,
    mass: float = 10.0,
    scan: int | None = None,
    poses: Sequence[PoseLike] | None = None,
    output: PathLike | None = None,
    client: ClientLike = None,
) -> list[Decision]:
    """Search each scan for a lump of heavy metal, among goods that nobody declared.

    The verdict is "alarm"; or "clear", if a lump of `mass` kg is ruled out wherever the scan
    covers; or "inconclusive".

    Args:
        hits: Files, each a scan, or a table in memory.
        scene: The rig. Objects marked `known` are allowed for.
        false_alarm: The largest share of scans of ordinary goods that may raise an alarm.
        mass: The lump, in kg, that must be ruled out.
        scan: Judge each so many consecutive rows apart. By default each file or table is one scan.
        poses: One for each file or table, as for `analyze`. All of them then make one scan.
        output: A folder for verdicts.json and report.html.
        client: A Dask client, or a scheduler's address, whose workers then share the scans.

    Returns:
        A `Decision` for each scan.
    """
    check_request(false_alarm, mass)
    check_size(scan)
    scene = load_scene(scene)
    outputs = _outputs(output, scene, hits)
    scans = views_of(hits, scene, poses, scan)
    with Team() as team, connected(client) as cluster:
        search = partial(screen_scan, scene=scene, false_alarm=false_alarm, mass=mass, team=team)
        decisions = decide(scans, scan, search, cluster, only_near=False)
    if outputs:
        numbers = {"false_alarm": false_alarm, "mass": mass, "scan": scan}
        asked = input_files(hits), scene.path, poses or (), numbers, None, outputs.folder
        _save(decisions, scans, scene, search_settings("screen", *asked), outputs)
    return decisions


@serial_blas
def verify(
    hits: HitsLike,
    scene: SceneLike,
    *,
    reference: "HitsLike | None" = None,
    false_alarm: float = 0.01,
    mass: float | None = None,
    scan: int | None = None,
    poses: Sequence[PoseLike] | None = None,
    output: PathLike | None = None,
    client: ClientLike = None,
) -> list[Decision]:
    """Compare each scan with a drawing or an earlier scan, and find more or less matter.

    Small moves, and small errors in densities and the spectrum, are fitted and reported.

    Args:
        hits: Files, each a scan, or a table in memory.
        scene: The rig and the drawing: its `known` objects or, if none is marked, all.
        reference: An earlier scan of any length, to compare with in place of the drawing.
        false_alarm: The largest share of scans with nothing amiss that may raise an alarm.
        mass: The lump, in kg, that must be ruled out. Without it, any scan that raises no alarm and
            rules out some lump is "clear".
        scan: Judge each so many consecutive rows apart. By default each file or table is one scan.
        poses: One for each file or table, as for `analyze`. All of them then make one scan.
        output: A folder for verdicts.json and report.html.
        client: A Dask client, or a scheduler's address, whose workers then share the scans.

    Returns:
        A `Decision` for each scan.
    """
    check_request(false_alarm, mass)
    check_size(scan)
    declared = load_scene(scene)
    outputs = _outputs(output, declared, hits, reference)
    if reference is None:
        scene = declared = _with_copies(_with_declaration(declared))
    else:
        slabs = declared.slabs(0) + declared.slabs(1) if declared.detector.is_level else []
        scene = declared.model_copy(update={"objects": tuple(slabs)})
    scans = views_of(hits, scene, poses, scan)
    declared = turning(declared, scans[0].poses)
    with Team() as team, connected(client) as cluster:
        standard: Standard = Drawing(declared, any(scans[0].poses), team)
        if reference is not None:
            refine_poses(scans[0])
            log.info("Imaging the reference scan.")
            standard = Reference.of(
                fit_map(Views(reference, scene, cluster=cluster), Settings()), team
            )
        search = partial(
            verify_scan, standard=standard, declared=declared, false_alarm=false_alarm, mass=mass
        )
        decisions = decide(scans, scan, search, cluster, only_near=True)
    if outputs:
        numbers = {"false_alarm": false_alarm, "mass": mass, "scan": scan}
        earlier = None if reference is None else input_files(reference)
        asked = input_files(hits), declared.path, poses or (), numbers, earlier, outputs.folder
        _save(decisions, scans, declared, search_settings("verify", *asked), outputs)
    return decisions


def _with_declaration(scene: Scene) -> Scene:
    """A drawing in which nothing is marked `known` declares all that it shows."""
    if scene.known_objects:
        return scene
    if not scene.objects or not all(solid.has_material for solid in scene.objects):
        raise InputError(
            f"{scene.label} declares nothing to compare with. Give its objects materials and "
            "`known = true`, or give an earlier scan with --reference."
        )
    log.info(f"No object of {scene.label} is marked `known`, so all are taken as declared.")
    objects = tuple(solid.model_copy(update={"known": True}) for solid in scene.objects)
    return scene.model_copy(update={"objects": objects})


def _with_copies(scene: Scene) -> Scene:
    """Each copy of a repeat may be missing on its own, so each is declared, the fewest first."""
    counts = [math.prod(solid.repeat or [1]) if solid.known else 1 for solid in scene.objects]
    objects, total = [[solid] for solid in scene.objects], len(scene.known_objects)
    for place in sorted(range(len(counts)), key=counts.__getitem__):
        if counts[place] > 1 and (total := total + counts[place] - 1) <= MOST_OBJECTS:
            objects[place] = scene.objects[place].copies()
    return scene.model_copy(update={"objects": tuple(solid for own in objects for solid in own)})


def _outputs(folder: PathLike | None, scene: Scene, *hits: "HitsLike | None") -> Outputs | None:
    files = [file for each in hits if each is not None for file in input_files(each)]
    return None if folder is None else Outputs(folder, [VERDICTS, REPORT], [scene.path, *files])


def _save(
    decisions: list[Decision],
    files: list[Views],
    scene: Scene,
    settings: Mapping[str, object],
    outputs: Outputs,
) -> None:
    from muonsight.report.decisions import write_decisions

    results = {
        "format_version": FORMAT_VERSION,
        "muonsight_version": __version__,
        "scans": [decision.table() for decision in decisions],
        "sources": {views.label: exposure_table(views, None) for views in files},
        "settings": settings,
    }
    with outputs.writing() as scratch:
        (scratch / VERDICTS).write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")
        write_decisions(decisions, scene, results, scratch / REPORT)
