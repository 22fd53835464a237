"""From an image and its muons to a list of what is there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from muonsight.forward.agreement import Agreement
from muonsight.forward.likelihood import MODEL_ERROR
from muonsight.forward.site import Site
from muonsight.geometry.poses import Motion
from muonsight.imaging.map.method import MapFit
from muonsight.objects.check import check_fit
from muonsight.objects.contests import Judge
from muonsight.objects.findings import Findings, Measures
from muonsight.objects.from_image import image_haze, image_parts
from muonsight.objects.lumps import limit_kg
from muonsight.objects.parts import Model, known_parts
from muonsight.objects.pools import Pool, Pools
from muonsight.objects.posterior import posterior
from muonsight.objects.residuals import Excess
from muonsight.objects.scene_solids import with_solids
from muonsight.objects.search import MOST_PARTS, Search
from muonsight.objects.stopping import with_stops
from muonsight.objects.witnesses import Testimony, corrected, testimony
from muonsight.rig.views import Views
from muonsight.runtime.threads import Team, serial_blas
from muonsight.scene.files import with_source
from muonsight.scene.model import Scene
from muonsight.scene.poses import turning

_LONGEST_LAG = 20.0  # mm, to start from


@dataclass(frozen=True)
class Inventory:
    findings: Findings
    scene: Scene  # with the known objects, those of an empty run, and the fitted solids
    site: Site
    spectrum: Testimony
    limit_kg: float | None
    complete: bool  # if not, the muons ask for more than a search may fit
    parallel: bool  # see `Pools`
    through: dict[str, Agreement]  # by the object's name
    beside: Agreement | None
    unexplained: Excess | None
    motions: list[Motion]  # of the views, with their poses refined


@serial_blas
def take_inventory(
    fitted: MapFit,
    scene: Scene,
    candidates: Sequence[str],
    scale_error: float,
    scan: Views | None = None,
) -> Inventory:
    """`scale_error` is that of ln(1/X0) from the spectrum. It takes over the fit's muons.

    The `scan` that they are from gives the poses, and the muons that stop.
    """
    poses = scan.poses if scan else []
    # Sheets are fitted with the solids.
    views = [each.at(replace(each.site, roof=0.0, floor=0.0)) for each in fitted.views]
    whole, scene, volume, site = scene, turning(scene, poses), scene.region, views[0].site
    declared = {
        place: repr(solid.name) if solid.name else f"the {solid.shape} of {solid.material}"
        for place, solid in enumerate(scene.known_objects)
    }
    image = fitted.found_in(volume)
    if fitted.background:
        # Its solids must have the densities that they seem to have, as the muons are the same.
        empty = take_inventory(fitted.background, scene, candidates, 0.0)
        whole = scene = with_solids(scene, empty.findings.solids, known=True)
        image = image - fitted.background.found_in(volume)
    lag = float(np.clip(fitted.fit.lag, Model.lag, _LONGEST_LAG))
    start = Model(known_parts(scene), lag, site.noise, image_haze(fitted))
    with Team() as team:
        # Known objects become parts, since what is found may replace some of their matter.
        muons = Pools(tuple(Pool.of(each, any(poses), team) for each in views))
        judge = Judge(
            muons, [each.site for each in views], doubt=math.hypot(scale_error, 2 * MODEL_ERROR)
        )
        search = Search(judge, volume, start)
        search.run(image_parts(image.clip(0), volume, MOST_PARTS // 2))
        drawn, muons = posterior(judge, search.model), judge.muons
        limit = limit_kg(muons.views[0], drawn.peak, fitted.volume) if search.complete else None
        check = check_fit(judge, drawn.peak, search.left)
        spectrum = testimony(judge, drawn, declared, scale_error)
        motions = [pool.few.placing(drawn.peak) for pool in muons.views]

    parts = drawn.peak.parts
    doubts = [check.doubts.get(part, 0.0) for part in parts]
    unfit = [muons.parallel or part in check.unfit for part in parts]
    truer, faces = corrected(drawn, spectrum.excess), muons.face_errors
    errors = spectrum.error, faces, judge.site.model_error, doubts
    measures = Measures(truer, scene, candidates, *errors, unfit)
    findings, through = measures.findings(), dict[str, Agreement]()
    for place, part in enumerate(parts):
        name = measures.name_of(place)
        if name and part in check.through and (name not in through or check.through[part].fault):
            through[name] = check.through[part]
    (roof, roof_height), (floor, floor_height) = muons.main.sheets(drawn.peak)
    heights = {"roof_height": roof_height, "floor_height": floor_height}
    heights = {key: height + fitted.volume.center[2] for key, height in heights.items()}
    site = replace(judge.site, noise=drawn.peak.noise, roof=roof, floor=floor, **heights)
    if spectrum.heard:
        scale = round(scene.source.momentum_scale * math.exp(-spectrum.excess / 2), 4)
        error = round(spectrum.error / 2, 4)
        whole = with_source(whole, momentum_scale=scale, momentum_scale_error=error)
    whole = with_solids(whole, findings.solids)
    if scan and scene.detector.trigger == "top":
        pairs = zip(scan.runs, motions, strict=True)
        looks = [(run, _as_seen(whole, run.scene, motion)) for run, motion in pairs]
        findings = with_stops(measures, findings, looks, site)
        whole = with_solids(whole, findings.solids)  # their materials now follow their Z
    return Inventory(
        findings,
        whole,
        site,
        spectrum,
        limit,
        search.complete,
        muons.parallel,
        through,
        check.beside,
        check.unexplained,
        motions,
    )


def _as_seen(scene: Scene, own: Scene, motion: Motion) -> Scene:
    """A level rig's scene in the pose of the view that has its `own` scene."""
    into = Motion(shift=-np.array(scene.region.center)).then(motion.inverse)
    into = into.then(Motion(shift=np.array(own.region.center)))
    objects = tuple(solid if solid.fixed else solid.moved(into) for solid in scene.objects)
    return own.model_copy(update={"objects": objects, "source": scene.source})
