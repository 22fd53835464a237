"""`calibrate`: a site's momentum scale, from a scan of known objects."""

import math
from dataclasses import dataclass, replace

import numpy as np

from muonsight.forward.likelihood import MODEL_ERROR, judge
from muonsight.forward.site import Site
from muonsight.forward.site_fit import SITE_MUONS, fit_site
from muonsight.forward.sums import SUMS
from muonsight.forward.view import View, view_of
from muonsight.hits.reading import HitsLike, input_files
from muonsight.physics.kinematics import kinetic_energy, momentum_of
from muonsight.rig.run import Run
from muonsight.runtime.errors import InputError
from muonsight.runtime.outputs import Output, PathLike
from muonsight.scene.files import SceneLike, load_scene, save_scene, with_detector, with_source
from muonsight.scene.model import Scene
from muonsight.tracking.momentum import MomentumKind

_MOST_MUONS, _FEWEST_CROSSING = 2_000_000, 300
_THICK = 0.2  # radiation lengths of known matter, from which a muon counts
_FARTHEST = 2.0  # a factor beyond this is a wrong scene, not a site
_SPANS = (math.log(_FARTHEST), 0.15)  # of ln(factor), in each round of the search


@dataclass(frozen=True)
class Calibration:
    factor: float  # true momenta over those that the scene or the hits gave
    error: float  # statistical
    muons: int  # through the known objects
    scene: Scene

    def __str__(self) -> str:
        return (
            f"Momenta are {self.factor:.3f} ± {self.error:.3f} times those assumed, from "
            f"{self.muons:,} muons. Radiation lengths change by {self.factor**-2 - 1:+.0%}."
        )


def calibrate(
    hits: HitsLike, scene: SceneLike, *, object: str | None = None, output: PathLike | None = None
) -> Calibration:
    """Fit one factor on all momenta, so that the known objects scatter as they should.

    Args:
        hits: A scan of known objects, with nothing unknown above or below them.
        scene: The rig, with those objects marked `known`.
        object: The name of one more object whose material is to be trusted.
        output: A .toml file for the calibrated scene.

    Returns:
        The factor, and a `scene` that carries it: on the source, with its `momentum_scale_error`,
        if the hits have no momentum, and otherwise on the measured values.
    """
    given = load_scene(scene)
    file = None if output is None else Output(output, [".toml"], [*input_files(hits), given.path])
    run = Run(hits, given if object is None else _with_known(given, object))
    if not run.scene.known_objects:
        raise InputError(
            f"{given.label} has no known object. Mark one `known = true`, or name it with --object."
        )
    site = Site.of_run(run)
    view = view_of(run, site.rig, _MOST_MUONS)
    crossing = (view.blocks["thickness"] > _THICK).ravel()[: view.count]
    if crossing.sum() < _FEWEST_CROSSING:
        raise InputError(
            f"{run.label}: only {crossing.sum()} muons cross the known objects within the volume, "
            f"and {_FEWEST_CROSSING} are needed. Scan for longer, or use a larger, denser object."
        )

    centre = 0.0
    for span in _SPANS:
        trials = centre + np.linspace(-span, span, 9)
        views = (_rescaled(view, site, math.exp(trial)) for trial in trials)
        costs = [_costs(each)[crossing].sum(dtype=float) for each in views]
        centre = trials[np.argmin(costs)]
        if span != _SPANS[-1]:
            few = _rescaled(replace(view, blocks=view.spread(SITE_MUONS)), site, math.exp(centre))
            site = _with_strangers(site, few, math.exp(centre))
    curvature, slope, _ = np.polyfit(trials, costs, 2)
    factor = math.exp(-slope / (2 * curvature)) if curvature > 0 else math.inf
    if not 1 / _FARTHEST < factor < _FARTHEST:
        raise InputError(
            f"{run.label}: the scattering is far from what the known objects of {given.label} "
            "would give. Check their materials, places and sizes, and that nothing else was there."
        )
    error, scaled = factor / math.sqrt(2 * curvature), _scaled_scene(given, run.momentum, factor)
    if run.momentum != "exact":
        left = round(math.hypot(error / factor, MODEL_ERROR / 2), 4)
        scaled = with_source(scaled, momentum_scale_error=left)
    result = Calibration(factor, error, int(crossing.sum()), scaled)
    if file:
        with file.writing_file() as scratch:
            save_scene(result.scene, scratch)
    return result


def _with_known(scene: Scene, name: str) -> Scene:
    named = scene.find(name)
    if not named.has_material:
        raise InputError(f"{scene.label}: object {name!r} needs its material to calibrate with.")
    objects = tuple(
        solid.model_copy(update={"known": True}) if solid is named else solid
        for solid in scene.objects
    )
    return scene.model_copy(update={"objects": objects})


def _scaled_scene(scene: Scene, momentum: MomentumKind, factor: float) -> Scene:
    detector = scene.detector
    if momentum == "exact":
        return with_detector(scene, momentum_gain=round(detector.momentum_gain * factor, 4))
    if momentum == "bins":
        scene = with_detector(
            scene, momentum_edges=tuple(round(edge * factor, 1) for edge in detector.momentum_edges)
        )
    return with_source(scene, momentum_scale=round(scene.source.momentum_scale * factor, 4))


def _scaled_site(site: Site, factor: float) -> Site:
    scaled = _scaled_scene(site.stated, site.momentum, factor).detector
    return replace(site, stated=site.stated.model_copy(update={"detector": scaled})).with_spectrum(
        factor
    )


def _rescaled(view: View, site: Site, factor: float) -> View:
    if not view.rig.mixture.exact:
        return replace(view, rig=_scaled_site(site, factor).rig)
    blocks = view.blocks.copy()
    blocks["label"] = kinetic_energy(momentum_of(blocks["label"]) * factor)
    return replace(view, blocks=blocks, rig=site.rig)


def _with_strangers(site: Site, view: View, factor: float) -> Site:
    """With the electrons and strays that these muons show, which would pass for slow muons."""
    sums, free = np.zeros(len(view.blocks), SUMS), ("electrons", "fading", "strays")
    fitted = fit_site(_scaled_site(site, factor), view.blocks, sums, 0.0, free).site
    return replace(site, **{name: getattr(fitted, name) for name in free})


def _costs(view: View) -> np.ndarray:
    """Each muon's negative log-likelihood with nothing in the volume but the known objects."""
    blocks = view.blocks
    judged = judge(blocks, np.arange(len(blocks)), view.rig, 0.0, np.zeros(len(blocks), SUMS))
    return judged["cost"].ravel()[: view.count]
