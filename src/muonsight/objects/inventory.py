"""From an image and its muons to a list of what is there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from muonsight.forward.known import set_background
from muonsight.forward.likelihood import MODEL_ERROR
from muonsight.forward.routes import curve_routes
from muonsight.imaging.map.method import MapFit
from muonsight.objects.contests import Judge
from muonsight.objects.findings import Findings, Measures
from muonsight.objects.from_image import image_parts
from muonsight.objects.lumps import limit_kg
from muonsight.objects.naming import withheld
from muonsight.objects.parts import SHEET, Model, known_parts
from muonsight.objects.posterior import posterior
from muonsight.objects.sample import Sample
from muonsight.objects.scene_solids import with_solids
from muonsight.objects.search import MOST_PARTS, Search
from muonsight.physics.constants import MM_PER_M
from muonsight.runtime.threads import Team, serial_blas
from muonsight.scene.model import Scene

_LONGEST_LAG = 20.0  # mm, to start from: an image also takes matter below the volume for a lag


@dataclass(frozen=True)
class Inventory:
    findings: Findings
    scene: Scene  # with the known objects, those of an empty run, and the fitted solids
    limit_kg: float | None
    complete: bool  # if not, the muons ask for more than a search may fit
    parallel: bool  # see `Sample`
    strays: float  # the share of tracks that are no muon's
    sheets: tuple[float, ...]  # radiation lengths at each inner plane, that the scene left out


@serial_blas
def take_inventory(
    fitted: MapFit, scene: Scene, candidates: Sequence[str], scale_error: float
) -> Inventory:
    """`scale_error` is that of ln(1/X0) from the spectrum. It takes over the fit's muons."""
    view, volume = fitted.view, scene.region
    if fitted.background:
        empty = take_inventory(fitted.background, scene, candidates, scale_error)
        scene = with_solids(scene, empty.findings.solids, known=True)
    # Known objects become parts, since what is found may replace some of their matter.
    set_background(view.blocks, scene)
    start = Model(known_parts(scene), float(np.clip(fitted.fit.lag, Model.lag, _LONGEST_LAG)))
    image = fitted.lattice.voxel_means(fitted.fit.roots**2)
    top, bottom = np.subtract(scene.gap, volume.center[2])
    with Team() as team:
        routes = curve_routes(view.blocks)
        muons = Sample(view.blocks, routes, view.count, view.rig, (top, bottom), team)
        judge = Judge(muons, doubt=math.hypot(scale_error, 2 * MODEL_ERROR))
        search = Search(judge, volume, start)
        search.run(image_parts(image, volume, MOST_PARTS // 2))
        drawn, muons = posterior(judge, search.model), judge.muons
        limit = limit_kg(muons, drawn.peak, volume) if search.complete else None
    findings = Measures(drawn, scene, candidates, scale_error, muons.face_errors).findings()
    if muons.parallel:
        unnamed = [
            (region, replace(own, naming=withheld(own.naming))) for region, own in findings.objects
        ]
        findings = replace(findings, objects=unnamed)
    return Inventory(
        findings,
        with_solids(scene, findings.solids),
        limit,
        search.complete,
        muons.parallel,
        float(muons.rig.strays / (1 + muons.rig.strays)),
        tuple(density * SHEET / MM_PER_M for density in drawn.peak.haze[1:]),
    )
