"""Training a `likelihood` model, from the scene alone or from labelled hits."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from muonsight.identification import examples, response_fit
from muonsight.identification.crossings import Crossings, crossings
from muonsight.identification.likelihood_model import SIMULATOR_ERROR, SURPRISE, LikelihoodModel
from muonsight.identification.momentum_use import MomentumUse
from muonsight.identification.response import Response
from muonsight.identification.specimen import Specimen
from muonsight.physics.candidates import candidate, candidate_or_none, z_group
from muonsight.physics.electrons import electron_error
from muonsight.physics.materials import Material, material
from muonsight.rig.run import Run
from muonsight.runtime.feedback import log, report_progress
from muonsight.runtime.threads import ordered_map, serial_blas

Learnt = TypeVar("Learnt")

SIMULATED_MUONS = 100_000
_LEAST_ERROR = 0.01  # of a model, in ln λ
_VARIANCE_A_MUON = {"exact": 0.7, "bins": 0.9, "kinks": 2.5, "none": 4.0}  # of the estimate of ln λ
_STAND_INS = ("air", "water", "concrete", "Al", "Ti", "Fe", "Ag", "Pb", "W")


@serial_blas
def from_scene(
    specimen: Specimen,
    names: Sequence[str],
    momentum: MomentumUse,
    seed: int = 0,
    muons: int = SIMULATED_MUONS,
) -> LikelihoodModel:
    """Learn each candidate from so many simulated muons through the object."""
    momentum = examples.with_kinks(momentum, specimen)
    matters = {name: candidate(name) for name in names}
    responses = _each(names, lambda name: _simulate(specimen, matters[name], momentum, seed, muons))
    groups = tuple(map(z_group, matters.values()))
    tolerance = math.hypot(SIMULATOR_ERROR, electron_error(specimen.scene.source.electrons))
    return LikelihoodModel(
        specimen, momentum, tuple(names), groups, responses, tolerance, labelled=False
    )


@serial_blas
def from_labelled(
    specimen: Specimen, labelled: Mapping[str, Sequence[Run]], momentum: MomentumUse, seed: int = 0
) -> LikelihoodModel:
    """Start from the simulator, which also covers the paths that the labelled hits lack."""
    momentum = examples.with_kinks(momentum, specimen)

    def learn(label: str) -> tuple[Response, str, int]:
        batches = examples.labelled(labelled[label], specimen, momentum)
        muons = Crossings.join([crossings(tracks, specimen, momentum) for tracks in batches])
        named = candidate_or_none(label)
        matter = named or _stand_in(specimen, muons, momentum, seed)
        simulated = _simulate(specimen, matter, momentum, seed, SIMULATED_MUONS // 2)
        response = response_fit.correct(simulated, muons)
        ratio = response.density / simulated.density
        if named and not named.is_gas and not 1 / SURPRISE < ratio < SURPRISE:
            log.warning(
                f"the hits labelled {label} scatter as if it had {ratio:.2f} times its tabulated "
                "density. The model follows the hits, but check the label and the scene."
            )
        return response, z_group(matter), len(muons)

    responses, groups, counts = zip(*_each(list(labelled), learn), strict=True)
    sampling = _VARIANCE_A_MUON[momentum.kind] / min(counts)
    tolerance = math.sqrt(_LEAST_ERROR**2 + sampling)
    return LikelihoodModel(
        specimen, momentum, tuple(labelled), groups, responses, tolerance, labelled=True
    )


def _each(names: Sequence[str], learn: Callable[[str], Learnt]) -> tuple[Learnt, ...]:
    results = []
    for result in ordered_map(learn, names):
        results.append(result)
        report_progress("Learning the candidates", len(results), len(names))
    return tuple(results)


def _simulate(
    specimen: Specimen, matter: Material, momentum: MomentumUse, seed: int, muons: int
) -> Response:
    # Every candidate gets the same seed, and so the same incoming muons: their noise then cancels.
    tracks = examples.simulated(specimen, matter, muons, seed, momentum.kind == "exact")
    if not len(crossed := crossings(tracks, specimen, momentum)):
        raise examples.no_muon_crosses(specimen)
    return response_fit.learn(matter, crossed, momentum)


def _stand_in(specimen: Specimen, muons: Crossings, momentum: MomentumUse, seed: int) -> Material:
    """A common material that scatters about as much as these muons were."""
    iron = _simulate(specimen, material("Fe"), momentum, seed, SIMULATED_MUONS // 10)
    length = 1 / response_fit.fit_strengths(iron, muons[:10_000]).density
    return min(map(material, _STAND_INS), key=lambda m: abs(np.log(m.radiation_length / length)))
