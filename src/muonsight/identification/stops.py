"""What the muons that are lost in the object add to a verdict, on a rig that triggers above."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from muonsight.forward.arrival import FINE_EDGES, Arrival
from muonsight.forward.burdens import rates, strayed_burdens
from muonsight.forward.losses import (
    FIRST_MUONS,
    Background,
    Count,
    at_risk,
    bystanders,
    count_of,
    leanings,
)
from muonsight.identification.momentum_use import MomentumUse
from muonsight.identification.specimen import Specimen
from muonsight.physics.materials import Material, material
from muonsight.rig.run import Run
from muonsight.runtime.feedback import log
from muonsight.scene.model import Scene
from muonsight.tracking.tracks import Tracks

_SAMPLE = 5000  # muons, which show how the count leans on the spectrum


@dataclass(frozen=True)
class StopModel:
    arrival: Arrival
    specimen: Specimen
    matter: np.ndarray  # the `rates` of the specimen's solids: (candidate, solid, 2)
    background: Background
    by_scale: np.ndarray  # the `Leanings`, by candidate
    by_soft_end: np.ndarray

    @classmethod
    def of(
        cls,
        run: Run,
        specimen: Specimen,
        matters: Sequence[Material],
        momentum: MomentumUse,
        whole: Scene,
    ) -> "StopModel | None":
        """None if no muon of the run is lost. `whole` also has the other unknown objects."""
        tracks, scene = run.with_one_sided().sample(FIRST_MUONS), specimen.scene
        if np.all(tracks.arrived):
            log.info(f"{run.label}: no muon is lost, so the verdict rests on scattering alone.")
            return None
        others = [s for s in whole.objects if not s.known and s.name != specimen.name]
        solids, electrons = (*others, *scene.objects), max(run.electrons, scene.source.electrons)
        rig = scene.model_copy(update={"objects": solids})
        edges = {"none": (), "bins": momentum.edges, "exact": FINE_EDGES}[momentum.measured]
        arrival = Arrival.of(run, tracks, rig, electrons, edges)
        matter = np.array(
            [[rates(s.matter if s.known else own) for s in scene.objects] for own in matters]
        )
        heaviest = [*[rates(material("U"))] * len(others), *matter.max(axis=0)]
        unknown = np.array([not solid.known for solid in solids])
        background = Background.of(
            arrival, Count(*bystanders(arrival, tracks, np.array(heaviest), unknown))
        )
        few = specimen.crossing(tracks)[:_SAMPLE]
        slopes = [leanings(arrival, few, _burdens(few, specimen, own)) for own in matter]
        return cls(arrival, specimen, matter, background, *np.transpose(slopes))

    def counts(self, tracks: Tracks) -> np.ndarray:
        """(field of a `Count`, candidate, muon), for tracks that point through the object."""
        solids, heaviest = self.specimen.scene.objects, self.matter.max(axis=0)
        counted = self.arrival.heeds(tracks) & at_risk(self.arrival, tracks, solids, heaviest)
        own = tracks[counted]
        counts = np.zeros((len(Count._fields), len(self.matter), len(tracks)), np.float32)
        for number, matter in enumerate(self.matter):
            burdens = _burdens(own, self.specimen, matter)
            counts[:, number, counted] = count_of(self.arrival, own, burdens)
        return counts

    def expecting(
        self, count: Count, scales: np.ndarray, scale_errors: np.ndarray
    ) -> tuple[Count, np.ndarray]:
        """A sum of `counts` if ln(momentum) is moved by `scales`, and the error in that."""
        shape = (-1,) + (1,) * (scales.ndim - 1)
        by_scale, by_soft_end = self.by_scale.reshape(shape), self.by_soft_end.reshape(shape)
        count = count._replace(stopping=count.stopping * np.exp(by_scale * scales))
        return count, count.stopping * np.hypot(by_scale * scale_errors, by_soft_end)


def _burdens(tracks: Tracks, specimen: Specimen, matter: np.ndarray) -> np.ndarray:
    return strayed_burdens(tracks, specimen.scene.objects, matter, [np.ones(len(matter))])[0]
