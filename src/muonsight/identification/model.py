"""What every trained model has, and the verdict that it gives on a scan."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from muonsight.identification.momentum_use import MomentumUse
from muonsight.identification.specimen import Specimen
from muonsight.physics.candidates import Z_GROUPS
from muonsight.rig.run import Run
from muonsight.rig.scans import Measured, Scan, scans
from muonsight.runtime.errors import InputError
from muonsight.scene.files import with_detector
from muonsight.scene.model import Scene
from muonsight.scene.solids import UNKNOWN
from muonsight.tracking.tracks import Tracks


@dataclass(frozen=True)
class Verdict:
    material: str  # the likeliest candidate, or "unknown" if it does not fit or no muon was of use
    probabilities: dict[str, float]  # given that it is one of the candidates, each as likely before
    group: str  # low, medium or high Z
    group_probabilities: dict[str, float]
    closest: str  # the likeliest candidate, fit or not
    fits: bool | None  # None if that was not tested
    misfit: float | None  # standard deviations by which the object scatters more than `closest`
    muons: int  # those that the answer rests on
    source: str
    first_row: int
    stopped_at_row: int | None  # the row at which the confidence asked for was reached
    # Where the upper planes alone trigger: the muons that no lower plane saw, of those that could
    # stop; how many `closest` would lose; and the excess in standard deviations.
    lost: int | None = None
    lost_expected: float | None = None
    lost_misfit: float | None = None


@dataclass(frozen=True)
class Model(ABC):
    """Made by `train` or `adapt`, or read by `load_model`; used by `identify`."""

    method: ClassVar[str]
    specimen: Specimen
    momentum: MomentumUse
    candidates: tuple[str, ...]
    groups: tuple[str, ...]  # each candidate's Z group, or "unknown"

    def __str__(self) -> str:
        return f"a {self.method} model of {', '.join(self.candidates)}, using {self.momentum}"

    @abstractmethod
    def measure(self, tracks: Tracks) -> Measured:
        """What `judge` needs of each muon that is of use."""

    @abstractmethod
    def judge(self, scans: Sequence[Scan], confidence: float | None = None) -> Verdict:
        """One answer from one scan, or from the two of a review."""

    @abstractmethod
    def contents(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The settings and arrays that this kind of model adds to its file."""

    def suited_to(self, run: Run) -> Self:
        """This model, allowing for what a run's first muons show of how its hits were made."""
        return self

    def scans_of(self, run: Run, size: int | None) -> Iterator[Scan]:
        return scans(run, self.momentum.map(run, self.suited_to(run).measure), size)

    def placed(self, scene: Scene, name: str | None = None) -> Self:
        """This model for another description of the same set-up. Any other is refused."""
        specimen = Specimen.of(scene, name or self.specimen.name)
        if what := self.specimen.difference(specimen):
            raise InputError(
                f"{scene.label} differs from the scene that the model was trained for in {what}. "
                "Use that scene, or train a model for this one."
            )
        sigmas = scene.detector.sigmas, self.specimen.scene.detector.sigmas
        is_stated = scene.detector.resolution is not None
        if self.momentum.kind == "kinks" and is_stated and not np.allclose(*sigmas, 0.15, 0.01):
            raise InputError(
                f"{scene.label} has another `resolution` than the model was trained for, so a kink "
                "stands for another momentum. Train a model for this scene."
            )
        if not is_stated:
            # The resolution that the model was trained with beats an estimate from one short scan.
            own = self.specimen.scene.detector
            specimen = replace(
                specimen,
                scene=with_detector(
                    specimen.scene,
                    resolution=own.resolution,
                    pitch=scene.detector.pitch or own.pitch,
                    angular_resolution=scene.detector.angular_resolution or own.angular_resolution,
                ),
            )
        return replace(self, specimen=specimen)

    def _verdict(
        self,
        scan: Scan,
        probabilities: np.ndarray,
        muons: int,
        fits: bool | None = None,
        misfit: float | None = None,
        stopped_at_row: int | None = None,
    ) -> Verdict:
        by_name = dict(zip(self.candidates, probabilities.tolist(), strict=True))
        by_group = dict.fromkeys(Z_GROUPS, 0.0)
        for group, probability in zip(self.groups, by_name.values(), strict=True):
            by_group[group] = by_group.get(group, 0.0) + probability
        closest, named = self.candidates[probabilities.argmax()], muons and fits is not False
        return Verdict(
            closest if named else UNKNOWN,
            by_name,
            max(by_group, key=by_group.__getitem__) if named else UNKNOWN,
            by_group,
            closest,
            fits,
            misfit,
            muons,
            scan.source,
            scan.first_row,
            stopped_at_row,
        )
