"""Simulated scans on any rig, as the likelihood of `forward` sees them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from muonsight.forward import solids
from muonsight.forward.placed import PlacedView
from muonsight.forward.routes import straight_routes
from muonsight.forward.shifts import TRIANGLE
from muonsight.forward.site import Site
from muonsight.forward.view import blocks_of
from muonsight.objects.parts import NO_HAZE, Model, known_parts
from muonsight.objects.samples import Samples
from muonsight.physics.candidates import candidate
from muonsight.rig.views import Views
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import quietly
from muonsight.runtime.threads import Team
from muonsight.scene.files import with_detector
from muonsight.scene.model import Scene
from muonsight.simulation.run import recorded_rate, simulate
from muonsight.workflows.planning_trials import Sample

_ROWS_A_MUON = 3  # that are simulated, for each muon through the object that is asked for
_FEWEST = 100
_BARE = Model((), haze=NO_HAZE)


def declared(scene: Scene, bins: int | None) -> Scene:
    """With every object known. `bins` is as `train` takes `momentum_bins`."""
    objects = tuple(solid.model_copy(update={"known": True}) for solid in scene.objects)
    scene, edges = scene.model_copy(update={"objects": objects}), scene.detector.momentum_edges
    if bins and bins > 1 and bins != len(edges) + 1:
        edges = tuple(scene.source.spectrum().quantiles(np.arange(1, bins) / bins))
    return with_detector(scene, momentum_edges=edges if bins and bins > 1 else (), self_check=False)


def simulated_views(scene: Scene, bins: int | None, hours: float, seed: int) -> list[PlacedView]:
    with quietly():
        hits = simulate(scene, hours=hours, seed=seed)
        runs = Views(hits if bins is None else hits.drop("p", strict=False), scene).runs
    return [
        PlacedView.of_blocks(run, Site.of_run(run), blocks_of(run.scene, run.tracks()))
        for run in runs
    ]


def sample_in_views(
    scene: Scene, name: str, materials: Sequence[str], bins: int | None, muons: int, seed: int
) -> Sample:
    """Like `simulate_sample`, with the evidence that `verify` would have."""
    scene = declared(scene, bins)
    place, scenes = scene.objects.index(scene.find(name)), []
    for matter in map(candidate, materials):
        objects, filling = [*scene.objects], {"material": matter.name, "density": matter.density}
        objects[place] = objects[place].model_copy(update=filling)
        scenes.append(scene.model_copy(update={"objects": tuple(objects)}))
    models = [replace(_BARE, parts=known_parts(each)) for each in scenes]
    alone = replace(_BARE, parts=(replace(models[0].parts[place], known=None, density=1.0),))
    hours, evidence = _ROWS_A_MUON * muons / recorded_rate(scene), []
    with Team() as team:
        for true, model in zip(scenes, models, strict=True):
            every = Samples.of(simulated_views(true, bins, hours, seed), False, team)
            aimed = [
                np.flatnonzero(
                    solids.forward(straight_routes(view.blocks), view.solids_of(alone))["zeroth"]
                    > 0
                )
                for view in every.views
            ]
            if (count := sum(map(len, aimed))) < _FEWEST:
                raise InputError(
                    f"{scene.label}: only {count} of the simulated muons cross {name!r}. "
                    "Check its place, or raise --muons."
                )
            few = [
                view.picked(own).rerouted(model)
                for view, own in zip(every.shifted(TRIANGLE).views, aimed, strict=True)
                if len(own)
            ]
            costs = [[view.costs(each)[: view.count] for view in few] for each in models]
            evidence.append(-np.array([np.concatenate(own) for own in costs]))
    return Sample(hours, evidence)
