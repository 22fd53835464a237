"""The experiments of the CMADA paper, with our own method run on the same scans."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from muonsight.identification.commands import adapt, identify, train
from muonsight.identification.extras import network_module
from muonsight.identification.model import Model
from muonsight.papers.cmada.setup import (
    BARE,
    COATS,
    EXACT,
    MATERIALS,
    RAPID,
    REVIEW,
    SAMPLE,
    Trial,
    paper_scene,
)
from muonsight.rig.run import Run
from muonsight.runtime.feedback import quietly, report_progress

if TYPE_CHECKING:
    from muonsight.identification.network.model import NetworkModel

Hits = dict[str, pl.DataFrame]
Clouds = list[np.ndarray]  # points in a plane, for each material

SCAN, BASELINE_BINS = 500, "5"
_TRAINING_SHARE = 0.7
_TASK = "Reproducing CMADA"


@dataclass(frozen=True)
class Effort:
    muons: int  # for each material and coat
    bins: tuple[str, ...]
    seeds: int
    epochs: int = 100  # the paper's; at its learning rate, fewer leave the network half trained


FULL = Effort(500_000, ("0", "3", "5", "7", "9", "11", EXACT), 3)
QUICK = Effort(60_000, ("0", "3", "5", EXACT), 2)


@dataclass
class Results:
    # Counts of scans by true and by likeliest material, for each seed.
    confusions: dict[Trial, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))
    # By bins, then for each material: of the input vectors, and of the learnt features.
    silhouettes: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    input_clouds: dict[str, Clouds] = field(default_factory=dict)  # by bins
    # By method and coat: the features of the bare cubes, then those of the coated ones.
    feature_clouds: dict[tuple[str, str], Clouds] = field(default_factory=dict)

    def accuracies(self, trial: Trial) -> np.ndarray:
        """In percent: (seed, material)."""
        counts = np.array(self.confusions[trial])
        return 100 * counts.diagonal(axis1=1, axis2=2) / counts.sum(axis=2)


class Experiment:
    def __init__(self, effort: Effort, simulate: Callable[..., pl.DataFrame]) -> None:
        self.effort, self.simulate, self.results = effort, simulate, Results()
        self.scene = paper_scene()
        self.training, self.adaptation, self.separability = map(
            network_module, ("training", "adaptation", "separability")
        )

    def run(self) -> Results:
        steps = 1 + len(self.effort.bins) + len(COATS)
        with quietly():
            labelled, test = self._hits(None)
        baselines = []
        for done, bins in enumerate(self.effort.bins, 1):
            report_progress(_TASK, done, steps)
            with quietly():
                models = self._bare(bins, labelled, test)
            if bins == BASELINE_BINS:
                baselines.append(models)
        for done, coat in enumerate(COATS, steps - len(COATS)):
            report_progress(_TASK, done, steps)
            with quietly():
                self._coated(coat, *baselines[0], test)
        report_progress(_TASK, steps, steps)
        return self.results

    def _hits(self, coat: str | None) -> tuple[Hits, Hits]:
        """The hits to learn from, and those held back to test on."""
        muons, first_seed = self.effort.muons, 100 * (1 + (None, *COATS).index(coat))
        cut = round(_TRAINING_SHARE * muons / SCAN) * SCAN
        hits = {
            name: self.simulate(paper_scene(name, coat), muons=muons, seed=seed, through=SAMPLE)
            for seed, name in enumerate(MATERIALS, first_seed)
        }
        return {k: v[:cut] for k, v in hits.items()}, {k: v[cut:] for k, v in hits.items()}

    def _bare(self, bins: str, labelled: Hits, test: Hits) -> tuple[Model, list["NetworkModel"]]:
        ours = train(
            self.scene, SAMPLE, hits=labelled, momentum_bins=None if bins == EXACT else int(bins)
        )
        pools = dict(zip(MATERIALS, self._angles(ours, labelled), strict=True))
        networks = [
            self.training.from_angles(
                ours.specimen, pools, ours.momentum, seed, SCAN, self.effort.epochs
            )
            for seed in range(self.effort.seeds)
        ]
        for model in (ours, *networks):
            for mode in (RAPID, REVIEW):
                self._judge((model.method, BARE, bins, mode), model, test)
        vectors = self._vectors(ours, test)
        self.results.input_clouds[bins] = self.separability.principal_components(vectors)
        self.results.silhouettes[bins] = (
            self.separability.silhouettes(vectors),
            self.separability.silhouettes(list(map(networks[0].features, vectors))),
        )
        return ours, networks

    def _coated(self, coat: str, ours: Model, networks: list["NetworkModel"], bare: Hits) -> None:
        unlabelled, test = self._hits(coat)
        pool = np.concatenate(self._vectors(ours, unlabelled))
        shielded = adapt(ours, pl.concat(unlabelled.values()), self.scene, scan=SCAN)
        for method, model in (("likelihood", ours), ("shield", shielded)):
            self._judge((method, coat, BASELINE_BINS, REVIEW), model, test)
        source, target = (
            list(map(networks[0].features, self._vectors(ours, bare))),
            self._vectors(ours, test),
        )
        for seed, network in enumerate(networks):
            adapted = {
                method: self.adaptation.align_vectors(
                    network, pool, method, seed, self.effort.epochs
                )
                for method in ("dann", "cmada")
            }
            for method, variant in ({"network": network} | adapted).items():
                self._judge((method, coat, BASELINE_BINS, REVIEW), variant, test)
                if not seed:
                    self.results.feature_clouds[method, coat] = (
                        self.separability.principal_components(
                            [*source, *map(variant.features, target)]
                        )
                    )

    def _judge(self, trial: Trial, model: Model, test: Hits) -> None:
        counts = np.zeros((len(MATERIALS), len(MATERIALS)), int)
        for row, hits in zip(counts, test.values(), strict=True):
            for verdict in identify(
                hits, self.scene, model=model, scan=SCAN, review=REVIEW in trial
            ):
                row[MATERIALS.index(verdict.closest)] += 1
        self.results.confusions[trial].append(counts)

    def _angles(self, model: Model, hits: Hits) -> list[np.ndarray]:
        """Each material's scaled angles, in the momentum bins of a model."""
        scaled_angles = network_module("inputs").scaled_angles
        return [
            scaled_angles(Run(table, self.scene).tracks(), model.specimen, model.momentum)[1]
            for table in hits.values()
        ]

    def _vectors(self, model: Model, hits: Hits) -> list[np.ndarray]:
        return [
            np.sort(angles[: len(angles) // SCAN * SCAN].reshape(-1, SCAN))
            for angles in self._angles(model, hits)
        ]
