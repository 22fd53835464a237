"""The `likelihood` method. Muons are independent, so a scan's evidence is the sum of theirs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np

from muonsight.forward.lag import lagged, note_lag
from muonsight.forward.losses import Count
from muonsight.hits.reading import HitsLike
from muonsight.identification.coat import Coat
from muonsight.identification.crossings import PATH_CLASSES, Crossings, crossings
from muonsight.identification.model import Model, Verdict
from muonsight.identification.response import NODES, Response
from muonsight.identification.stops import StopModel
from muonsight.physics.candidates import candidate_or_none
from muonsight.physics.materials import Material
from muonsight.physics.moments import moments_of, shape_of
from muonsight.rig.run import Run
from muonsight.rig.scans import Measured, Scan, scans
from muonsight.runtime.feedback import log
from muonsight.scene.model import Scene
from muonsight.tracking.momentum import scale_error
from muonsight.tracking.tracks import Tracks

LOG_LIKELIHOOD, SLOPE, INFORMATION = range(3)  # the rows of evidence; slopes are against ln λ
_COUNTS = 3  # the fields of a `Count` follow them, where lost muons are counted
SURPRISE = 1.3  # a label whose hits are further than this factor from its material is not of it
SIMULATOR_ERROR = 0.02  # in ln λ: against Geant4, the simulator's widths are right to about 1%
_COAT_LEVERAGE = 2.0  # matter at the ends of a path adds as much angle, and thrice the offset
_MISFIT_LIMIT = 3.7  # standard deviations, which the true material passes once in 5,000 scans
_LAGS, _LAG_PRICE = (0.0, 10.0, 15.0, 22.0), 12.0  # mm, and the log-likelihood that one must earn
_LAG_ROWS, _LAG_SCAN = 10_000, 100


@dataclass(frozen=True)
class LikelihoodModel(Model):
    method: ClassVar[str] = "likelihood"
    responses: tuple[Response, ...]
    tolerance: float  # how far the model itself may be out in ln λ, one sigma
    labelled: bool  # it learnt from hits, and so has the spectrum of their site
    coat: Coat | None = None
    lag: float = 0.0  # mm. It belongs to a run, and is not stored
    stops: Mapping[str, StopModel] = field(default_factory=dict)  # by run, and not stored either

    def __str__(self) -> str:
        return super().__str__() + (f", with a coat of {self.coat}" if self.coat else "")

    @cached_property
    def tolerances(self) -> np.ndarray:
        """By candidate. An error in the coat matters the more, the lighter the object."""
        if not self.coat:
            return np.full(len(self.responses), self.tolerance)
        lengths = np.array([response.density for response in self.responses]) * self.specimen.depth
        share = self.coat.error / (lengths + sum(self.coat.lengths) + self.coat.error)
        return np.hypot(self.tolerance, _COAT_LEVERAGE * share)

    @cached_property
    def doubts(self) -> np.ndarray:
        """`tolerances`, with the error that the scene admits in its spectrum."""
        return np.hypot(self.tolerances, self._spectrum_error)

    @cached_property
    def _spectrum_error(self) -> float:
        scene, momentum = self.specimen.scene, self.momentum
        return 0.0 if self.labelled else scale_error(scene, momentum.measured, momentum.edges)

    def counting_lost(self, runs: Sequence[Run], whole: Scene) -> Self:
        """This model, also using the muons that stop. `whole` has all the user's objects."""
        matters = list(filter(None, map(self._matter, self.candidates, self.responses)))
        if self.coat or len(matters) < len(self.candidates):
            cause = "a coat's density" if self.coat else "the material behind each label"
            log.info(f"The muons that stop are not used, since {cause} is not known.")
            return self
        found = (StopModel.of(r, self.specimen, matters, self.momentum, whole) for r in runs)
        return replace(
            self, stops={r.label: own for r, own in zip(runs, found, strict=True) if own}
        )

    def _matter(self, name: str, response: Response) -> Material | None:
        matter = candidate_or_none(name)
        ratio = response.density * matter.radiation_length if matter else 0.0
        return matter if not self.labelled or 1 / SURPRISE < ratio < SURPRISE else None

    def scans_of(self, run: Run, size: int | None) -> Iterator[Scan]:
        if not (stops := self.stops.get(run.label)):
            return super().scans_of(run, size)
        every = run.with_one_sided()
        return scans(every, every.map(partial(self.suited_to(run)._measure_all, stops)), size)

    def _measure_all(self, stops: StopModel, tracks: Tracks) -> Measured:
        tracks = self.specimen.crossing(tracks)
        rows, evidence = self.measure(tracks[tracks.is_whole])
        scattered, counts = np.isin(tracks.rows, rows), stops.counts(tracks)
        own = np.zeros((_COUNTS, *counts.shape[1:]), np.float32)
        own[..., scattered] = evidence
        used = scattered | (Count(*counts).aimed[0] > 0)
        return tracks.rows[used], np.concatenate([own, counts])[..., used]

    def suited_to(self, run: Run) -> Self:
        self.momentum.check(run)
        muons = crossings(run.sample(_LAG_ROWS), self.specimen, self.momentum)

        def merit(lag: float) -> float:
            logs = replace(self, lag=lag).evidence(muons)[LOG_LIKELIHOOD]
            scans = np.add.reduceat(logs, range(0, len(muons), _LAG_SCAN), axis=1, dtype=float)
            return scans.max(axis=0).sum() - _LAG_PRICE * (lag > 0)

        lag = max(_LAGS, key=merit) if len(muons) else 0.0
        note_lag(run.label, lag)
        return replace(self, lag=lag)

    def log_likelihoods(self, hits: "HitsLike | Tracks") -> tuple[np.ndarray, np.ndarray]:
        """The input rows of the muons that cross the object, and ln L as (candidate, muon).

        Tracks that miss the object are equally likely under every candidate, and are left out.
        """
        if isinstance(hits, Tracks):
            rows, evidence = self.measure(hits)
            return rows, evidence[LOG_LIKELIHOOD]
        run = Run(hits, self.specimen.scene)
        rows, logs = zip(*self.momentum.map(run, self.suited_to(run).log_likelihoods), strict=True)
        return np.hstack(rows), np.hstack(logs)

    def measure(self, tracks: Tracks) -> Measured:
        muons = crossings(tracks, self.specimen, self.momentum)
        return muons.rows, self.evidence(muons)

    def evidence(self, muons: Crossings) -> np.ndarray:
        """(LOG_LIKELIHOOD, SLOPE or INFORMATION, candidate, muon)."""
        coat = self.coat
        if self.lag:
            inside = moments_of(lagged(shape_of(muons.inside), self.lag))
            muons = replace(muons, inside=np.array(inside, np.float32))
        extra, gain = (coat.along(muons.lines, self.specimen), coat.gain) if coat else (None, 1.0)
        out = np.empty((3, len(self.responses), len(muons)), np.float32)
        for number, response in enumerate(self.responses):
            out[LOG_LIKELIHOOD, number], out[SLOPE, number] = response.evaluate(muons, extra, gain)
        np.square(out[SLOPE], out=out[INFORMATION])
        return out

    def probabilities(self, totals: np.ndarray, stops: StopModel | None = None) -> np.ndarray:
        """From evidence summed over muons, (row, candidate, ...), to (candidate, ...).

        Averaging over the model's own error divides the log-likelihood by 1 + Iσ², so that no
        number of muons can part two candidates that differ by less than that error.
        """
        logs = totals[LOG_LIKELIHOOD]
        best = logs.argmax(axis=0)
        information = np.take_along_axis(totals[INFORMATION], best[None], axis=0)
        odds = np.exp((logs - logs.max(axis=0)) / (1 + information * self.doubts[best] ** 2))
        if stops:
            odds *= stops.background.likelihood(*self._lost(totals, stops))
        return odds / odds.sum(axis=0)

    def _lost(self, totals: np.ndarray, stops: StopModel) -> tuple[Count, np.ndarray]:
        """The count that each candidate expects, and its error, in the spectrum that suits it."""
        information, spectrum = totals[INFORMATION], self._spectrum_error
        damping = 1 + information * self.doubts.reshape(-1, *[1] * (totals.ndim - 2)) ** 2
        excess = totals[SLOPE] * spectrum**2 / damping  # in ln λ, which goes as 1/p²
        left = np.sqrt(1 - information * spectrum**2 / damping)
        error = self.specimen.scene.source.momentum_scale_error
        return stops.expecting(Count(*totals[_COUNTS:]), -excess.clip(-1, 1) / 2, error * left)

    def judge(self, scans: Sequence[Scan], confidence: float | None = None) -> Verdict:
        stops = next(filter(None, (self.stops.get(scan.source) for scan in scans)), None)
        totals = np.zeros((_COUNTS + len(Count._fields), len(self.responses)))
        muons, stop = 0, None
        for rows, evidence in chain.from_iterable(scan.parts for scan in scans):
            used = len(rows)
            if confidence is not None:
                running = np.repeat(totals[..., None], used, axis=-1)
                running[: len(evidence)] += evidence.cumsum(axis=-1, dtype=float)
                sure = np.flatnonzero(self.probabilities(running, stops).max(axis=0) >= confidence)
                if len(sure):
                    used, stop = int(sure[0]) + 1, int(rows[sure[0]])
            totals[: len(evidence)] += evidence[..., :used].sum(axis=-1, dtype=float)
            muons += used
            if stop is not None:
                break
        probabilities = self.probabilities(totals, stops)
        # Rao's score test of whether more or less λ would fit better than the best candidate's.
        best = probabilities.argmax()
        (_, slope, information), tolerance = totals[:_COUNTS, best], self.doubts[best]
        if not information:
            return self._verdict(scans[0], probabilities, muons)
        misfit = float(slope / np.sqrt(information + (information * tolerance) ** 2))
        fits = abs(misfit) < _MISFIT_LIMIT
        if not stops:
            return self._verdict(scans[0], probabilities, muons, fits, misfit, stop)
        count, doubt = self._lost(totals, stops)
        pull = float(stops.background.pull(count, doubt)[best])
        # Too many may be lost for causes that say nothing of the object, but not too few.
        fits &= pull > -_MISFIT_LIMIT
        return replace(
            self._verdict(scans[0], probabilities, muons, fits, misfit, stop),
            lost=round(count.lost[best]),
            lost_expected=float(stops.background.expected(count)[best]),
            lost_misfit=pull,
        )

    def contents(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings = {
            "tolerance": self.tolerance,
            "labelled": self.labelled,
            "coat": self.coat and asdict(self.coat),
        }
        strengths = [(r.density, r.surroundings, r.sag, r.stopping_power) for r in self.responses]
        weights = [response.weights for response in self.responses]
        return settings, {"strengths": np.array(strengths), "weights": np.array(weights)}

    @classmethod
    def restore(
        cls,
        common: Mapping[str, Any],
        settings: Mapping[str, Any],
        arrays: Mapping[str, np.ndarray],
    ) -> "LikelihoodModel":
        """The inverse of `contents`. Arrays of the wrong size raise ValueError."""
        count, cells = len(common["candidates"]), len(common["momentum"].medians) * PATH_CLASSES
        strengths = arrays["strengths"].reshape(count, 4).tolist()
        weights = np.ascontiguousarray(arrays["weights"], np.float32).reshape(count, cells, NODES)
        responses = tuple(
            Response(density, surroundings, sag, stopping_power, weights[number])
            for number, (density, surroundings, sag, stopping_power) in enumerate(strengths)
        )
        coat = settings["coat"] and Coat(**settings["coat"])
        tolerance = float(settings["tolerance"])
        # Files from before the key was written tell it by their tolerance.
        labelled = bool(settings.get("labelled", tolerance != SIMULATOR_ERROR))
        return cls(**common, responses=responses, tolerance=tolerance, labelled=labelled, coat=coat)
