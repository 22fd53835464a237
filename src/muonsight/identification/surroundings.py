"""What the muons that miss the object show of a laboratory, and the scene left out."""

import numpy as np

from muonsight.forward.likelihood import judge
from muonsight.forward.site import Site
from muonsight.forward.site_fit import RIG, SHEETS, SITE_MUONS, fit_site
from muonsight.forward.sums import SUMS
from muonsight.forward.view import blocks_of
from muonsight.identification import chords
from muonsight.rig.run import Run
from muonsight.runtime.feedback import log
from muonsight.scene.files import with_source
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid

_FEWEST, _GAIN = 500, 15.0  # muons; nats
_CLEAR = 15.0  # mm from any unknown object, besides three errors of a hit
_NOTABLE = 0.003  # of the radiation lengths of a sheet, or of what a plane has over the scene's


def as_found(run: Run, scene: Scene, name: str) -> Scene | None:
    """The scene with the sheets, planes and electrons that the run shows. None if it shows none."""
    solid, tracks = scene.find(name), run.sample(SITE_MUONS)
    lines, margin = chords.incoming_lines(tracks), _CLEAR + 3 * run.scene.detector.sigmas.max()
    misses = np.ones(len(tracks), bool)
    for other in (each for each in scene.objects if each is solid or not each.known):
        misses &= np.equal(*chords.spans(other, lines, tracks.bottom, margin))
    if misses.sum() < _FEWEST or misses.mean() < 0.1:
        return None
    site, blocks = Site.of_run(run), blocks_of(run.scene, tracks[np.flatnonzero(misses)])
    (bottom, top), sums = np.clip(solid.bounds[:, 2], *scene.gap[::-1]), np.zeros(len(blocks), SUMS)
    fit = fit_site(site, blocks, sums, 0.0, RIG + SHEETS, (top, bottom))
    found, stated = fit.site, scene.detector.lengths
    sheets = [sheet for sheet in found.sheets if _lengths(sheet) > 3 * _NOTABLE]
    planes = found.scene.detector.lengths
    planes_differ = abs(planes - stated) > _NOTABLE + 0.15 * stated
    words = [
        f"a sheet of {_lengths(s):.2g} radiation lengths near z = {s.center[2]:.0f}" for s in sheets
    ]
    words += [f"planes of {planes:.2g} radiation lengths"] * planes_differ
    words += [f"{found.electrons:.2f} electrons for each muon"] * bool(found.electrons)
    before = judge(blocks, np.arange(len(blocks)), site.rig, 0.0, sums)["cost"].sum(dtype=float)
    if not words or (before - fit.cost < _GAIN and not run.electrons):
        return None
    log.info(f"The muons beside {name!r} show {', '.join(words)}. That is allowed for.")
    detector = found.scene.detector if planes_differ else run.scene.detector
    changed = scene.model_copy(update={"detector": detector, "objects": (*sheets, *scene.objects)})
    return with_source(changed, electrons=found.electrons)


def _lengths(sheet: Solid) -> float:
    return float(np.ptp(sheet.bounds[:, 2]) / sheet.matter.radiation_length)
