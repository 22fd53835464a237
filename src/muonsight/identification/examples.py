"""Tracks of known material to learn from: simulated for the scene, or a user's labelled hits."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from muonsight.identification.crossings import LONG_PATH
from muonsight.identification.momentum_use import MomentumUse, choose_momentum_use, from_kinks
from muonsight.identification.specimen import Specimen
from muonsight.physics.candidates import candidate
from muonsight.physics.materials import Material, material
from muonsight.rig.run import Run
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import log, quietly
from muonsight.scene.detector import Detector
from muonsight.scene.files import with_detector
from muonsight.scene.hit_format import HitFormat
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid
from muonsight.simulation.run import simulate
from muonsight.tracking.kinks import kinks_tell
from muonsight.tracking.tracks import Tracks

MOST_LABELLED = 1_000_000  # crossing muons a material; they fix its width to 0.05%
FEWEST_LABELLED = 200
_MOMENTUM_SAMPLE = 40_000
WINDOW = "the window that simulated muons are aimed at"
# Simulated hits need no alignment or check, and keep their momenta until a model bins them.
_IDEAL_RIG = dict.fromkeys(("shifts", "rotations", "tilts")) | {
    "self_check": False,
    "trigger": "all",
    "momentum_edges": (),
}
_RARE = 0.1
_PILOT, _MOST_ROWS_A_MUON = 10_000, 20


def simulated(
    specimen: Specimen, matter: Material, muons: int, seed: int, measured: bool = False
) -> Tracks:
    """About so many tracks that point through the object, were it made of `matter`.

    If momentum is `measured`, the slow electrons are dropped, as they are from a user's hits.
    """
    scene = filled_scene(specimen, matter)

    def batch(rows: int, stream: int, through: str = WINDOW) -> Tracks:
        hits = simulate(scene, muons=rows, seed=3 * seed + stream, through=through)
        return Tracks.join(list(Run(hits, scene, keep_slow=not measured).map(specimen.crossing)))

    with quietly():  # notes on simulated hits would read as if they were about the user's
        batches = [pilot := batch(_PILOT, 0)]
        if not len(pilot):
            raise no_muon_crosses(specimen)
        # Few muons run the length of a slender object, yet a user may pick just those.
        if np.mean(specimen.depths_crossed(pilot) > LONG_PATH * specimen.depth) < _RARE:
            with suppress(InputError):  # the source may send none that way
                batches.append(batch(muons // 4, 1, specimen.name))
        wanted = muons - sum(map(len, batches))
        if wanted > 0:
            batches.append(batch(round(wanted * min(_PILOT / len(pilot), _MOST_ROWS_A_MUON)), 2))
    return Tracks.join(batches)


def no_muon_crosses(specimen: Specimen) -> InputError:
    return InputError(
        f"{specimen.scene.label}: no muon that crosses all the planes goes through "
        f"{specimen.name!r}. Check its `center` and size, and that no later known object covers it."
    )


def momentum_use_for_scene(
    specimen: Specimen, names: Sequence[str], bins: int | None, run: Run | None = None
) -> MomentumUse:
    """Bins for the muons recorded behind a middling candidate, and for the hits of `run`."""
    matters = sorted(map(candidate, names), key=lambda matter: matter.radiation_length)
    momenta = simulated(specimen, matters[len(matters) // 2], _MOMENTUM_SAMPLE, 0, True).momentum
    return choose_momentum_use(bins, specimen.scene, momenta, run)


def with_kinks(momentum: MomentumUse, specimen: Specimen) -> MomentumUse:
    """In place of no momentum, that which the planes themselves show, if they show any."""
    if momentum.kind != "none" or not kinks_tell(specimen.scene):
        return momentum
    true = with_detector(specimen.scene, momentum_resolution=0.0, momentum_measured="above")
    tracks = simulated(replace(specimen, scene=true), material("Al"), _MOMENTUM_SAMPLE, 0)
    return from_kinks(specimen.scene, tracks)


def momentum_use_for_runs(runs: Sequence[Run], specimen: Specimen, bins: int | None) -> MomentumUse:
    """Bins for all the runs' muons together; the run that says least of momentum has its way."""
    poorest = min(runs, key=lambda run: ("none", "bins", "exact").index(run.momentum))
    samples = (specimen.crossing(run.sample(_MOMENTUM_SAMPLE)) for run in runs)
    measured = [tracks.momentum for tracks in samples if tracks.momentum is not None]
    momenta = np.concatenate(measured) if sum(map(len, measured)) >= FEWEST_LABELLED else None
    return choose_momentum_use(bins, poorest.scene, momenta, poorest)


def labelled(runs: Sequence[Run], specimen: Specimen, momentum: MomentumUse) -> Iterator[Tracks]:
    """Batches of the tracks that point through the object, until there are enough."""
    count = 0
    for run in runs:
        for tracks in momentum.map(run, specimen.crossing):
            yield tracks
            if (count := count + len(tracks)) >= MOST_LABELLED:
                log.info(f"{run.label}: the first {count:,} muons through the object are enough.")
                return
    if count < FEWEST_LABELLED:
        raise InputError(
            f"{runs[0].label}: only {count} muons cross {specimen.name!r}, and learning takes "
            f"{FEWEST_LABELLED}. Check the object's place, or give more hits."
        )


def filled_scene(specimen: Specimen, matter: Material) -> Scene:
    """The scene to simulate: true momenta, the object filled, and a window to aim at."""
    scene, top = specimen.scene, max(specimen.scene.detector.planes)
    filling = {"material": matter.name, "density": matter.density}
    objects = [
        solid if solid.known else solid.model_copy(update=filling)
        for solid in scene.objects
        if solid.bounds[0, 2] < top
    ]
    return scene.model_copy(
        update={
            "objects": (_window(specimen.solid, scene.detector), *objects),
            "detector": scene.detector.model_copy(update=_IDEAL_RIG),
            "hits": HitFormat(),
            "probes": (),
        }
    )


def _window(solid: Solid, detector: Detector) -> Solid:
    """A sheet of air at mid-height, so wide that muons which only clip the solid cross it too."""
    width, depth, height = np.ptp(solid.bounds, axis=0)
    margin = height * min(max(detector.size) / np.ptp(detector.planes), 1)
    size = width + margin, depth + margin, 1e-3
    return Solid(name=WINDOW, shape="box", material="air", center=solid.center, size=size)
