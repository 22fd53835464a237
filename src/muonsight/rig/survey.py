"""Checking a scene against a run's first muons, so that a wrong one makes no confident image."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from muonsight.hits.remarks import Remarks
from muonsight.hits.table import Hits
from muonsight.physics.electrons import SLOW, slow_share
from muonsight.rig.alignment import (
    SLOPES_AGREE,
    TURN,
    Alignment,
    Z,
    aligned,
    find_alignment,
    slope_agreement,
)
from muonsight.rig.performance import triggers_above
from muonsight.rig.resolution import estimate_resolution
from muonsight.rig.samples import Sample, first_hits, side_depths, take_sample
from muonsight.rig.wiring import miswiring
from muonsight.runtime.errors import InputError
from muonsight.scene.detector import MRAD, Detector
from muonsight.scene.files import with_detector
from muonsight.scene.model import Scene

ALIGNMENT_ROWS = 100_000
_FIRST_ROWS = 5000
_WIDEST_SCATTER = 0.12  # of the planes' size: beyond it the hits are not tracks at all
_LARGEST_LIFT = 0.5  # of a plane's reach: beyond it the heights are a mistake, not a tolerance
_OVERRULED = 2.0, 0.02  # a resolution this factor, plus mm, above the scene's replaces it
_GATE_SIGMAS = 8.0
_GATE_KINK = 0.015  # rad: a side may bend this much in any rig
_SLOW_KINK = 0.25  # rad for one radiation length: three sigma at 200 MeV/c
_SOFTEST = 0.01  # of the tracks: no cosmic source has so many muons below 70 MeV/c
_ALIKE = "The muons all scatter alike, and cross too few planes"

Batches = Callable[[], Iterable[Hits]]


class NotTracksError(InputError):
    """The hits do not lie on straight tracks through the scene's planes."""


@dataclass
class Survey:
    scene: Scene  # with the alignment and resolution to analyse with
    gates: np.ndarray  # how far from straight, in mm, the hits above and below may be
    electrons: float = 0.0  # for each muon, if measured momenta show any
    remarks: Remarks = field(default_factory=Remarks)


def survey(batches: Batches, scene: Scene, label: str) -> Survey:
    first = first_hits(batches(), _FIRST_ROWS, label)
    sample = take_sample(first, scene)
    if len(sample) < _FIRST_ROWS / 5:
        sample = sample_of(batches, scene, ALIGNMENT_ROWS, label).head(_FIRST_ROWS)
    result = Survey(scene, _gates(scene, sample.rounding.max()), _electrons(first, scene))
    if scene.detector.trigger != "top" and triggers_above(first, scene):
        result.remarks.notes.append(
            'Many muons have hits only on the upper planes. Put `trigger = "top"` under [detector] '
            "to use them: those that stop measure density."
        )
    if not sample.enough:
        if _unknown_errors(scene.detector):
            _take_as_exact(result, sample, "Too few muons cross all the planes")
        return result
    if scene.detector.self_check and checked_alignment(sample, scene, label).misaligned:
        sample = sample_of(batches, scene, ALIGNMENT_ROWS, label)
        alignment = checked_alignment(sample, scene, label)
        result.scene = aligned(scene, sample.planes, alignment.motions)
        sample = alignment.straightened
        result.remarks.warnings.append(misalignment(alignment.motions, len(sample)))
    (_settle_directed if sample.has_slopes else _settle_resolution)(result, sample)
    result.gates = _gates(result.scene, sample.side_widths().max(axis=1))
    return result


def misalignment(motions: np.ndarray, tracks: int) -> str:
    return (
        f"The planes are misaligned by up to {abs(motions[:TURN]).max():.2g} mm and "
        f"{abs(motions[TURN:]).max() / MRAD:.2g} mrad, and were aligned on the first "
        f"{tracks:,} tracks. Run `muonsight align` to see the motions and keep them."
    )


def _electrons(hits: Hits, scene: Scene) -> float:
    """From the slow particles beyond those of the source. Nearly all slow is a beam of muons."""
    if hits.momentum is None or not (valid := hits.momentum[hits.momentum > 0]).size:
        return 0.0
    spectrum = scene.source.spectrum()
    own = spectrum.rates[spectrum.momenta < 2 * SLOW].sum() / spectrum.rates.sum()
    slow = np.mean(valid * scene.detector.momentum_gain < SLOW)
    softest = np.mean(valid * scene.detector.momentum_gain < SLOW / 3)
    if softest < _SOFTEST + 3 / len(valid) or slow > 0.6 or own > 0.3:
        return 0.0
    return float(slow / (slow_share() - slow))


def sample_of(batches: Batches, scene: Scene, rows: int, label: str) -> Sample:
    return take_sample(first_hits(batches(), rows, label), scene)


def checked_alignment(sample: Sample, scene: Scene, label: str) -> Alignment:
    """The sample's alignment, unless it shows that the scene is not this rig's."""
    detector, alignment = scene.detector, find_alignment(sample)
    bypass = "To go on regardless, put `self_check = false` under [detector]."
    if not detector.self_check:
        return alignment
    if miswired := miswiring(sample):
        raise NotTracksError(
            f"{label}: its hits form tracks only with {miswired[1]} on plane {miswired[0]}, "
            f"counting `planes` from 0. Correct the file. {bypass}"
        )
    opposed = slope_agreement(sample).min() < -SLOPES_AGREE
    if opposed or alignment.scatter > _WIDEST_SCATTER * min(detector.size):
        raise NotTracksError(
            f"{label}: its hits do not form tracks through the planes of {scene.label}; they "
            f"scatter by {alignment.scatter:.3g} mm about straight lines. Check the order of "
            f"`planes`, and that no plane is mirrored or has x and y swapped. {bypass}"
        )
    lifts = alignment.motions[Z]
    if alignment.misaligned and (abs(lifts) > _LARGEST_LIFT * detector.reach[sample.planes]).any():
        heights = np.array(detector.planes)
        heights[sample.planes] += lifts
        better = f"They fit a spacing like that of {', '.join(f'{z:.4g}' for z in heights)} mm. "
        raise NotTracksError(
            f"{label}: its tracks are not straight with planes at the heights in {scene.label}. "
            f"{better if abs(lifts).max() < np.ptp(detector.planes) / 2 else ''}"
            f"Correct `planes`, which follow the order of the file's plane numbers. {bypass}"
        )
    return alignment


def _settle_resolution(result: Survey, sample: Sample) -> None:
    detector = result.scene.detector
    stated, limit = detector.resolution, _OVERRULED[0] * detector.sigmas + _OVERRULED[1]
    widths = sample.side_widths().max(axis=0)
    if stated is not None and not (
        detector.self_check and (np.maximum(widths, sample.rounding) > limit).any()
    ):
        return
    estimate = estimate_resolution(sample, result.scene)
    if not estimate.is_settled:
        if stated is None or (sample.rounding > limit).any():
            _take_as_exact(result, sample, _ALIKE)
        return
    sigmas = estimate.sigmas[:, 0]
    found = _in_words(detector, sigmas)
    if stated is None:
        result.remarks.notes.append(f"Resolution estimated from the residuals: {found}.")
    elif (sigmas > limit).any():
        result.remarks.warnings.append(
            f"The residuals show a resolution of {found}, far above the scene's, so that is used. "
            "Correct `resolution` under [detector]."
        )
    else:
        return
    result.scene = with_detector(result.scene, resolution=_rounded(detector.resolution_for(sigmas)))


def _unknown_errors(detector: Detector) -> list[str]:
    keys = ["resolution", *["angular_resolution"] * detector.gives_directions]
    return [key for key in keys if getattr(detector, key) is None]


def _settle_directed(result: Survey, sample: Sample) -> None:
    """The same for two planes that give directions. They have no residuals to overrule a scene."""
    detector = result.scene.detector
    if not (unknown := _unknown_errors(detector)):
        return
    sigmas, slope_sigmas, is_settled = estimate_resolution(sample, result.scene)
    if slope_sigmas is None or not is_settled:
        return _take_as_exact(result, sample, _ALIKE)
    x, y = angles = slope_sigmas / MRAD
    found = {
        "resolution": (detector.resolution_for(sigmas[:, 0]), _in_words(detector, sigmas[:, 0])),
        "angular_resolution": (angles, f"{x:.2g} mrad in x and {y:.2g} mrad in y"),
    }
    result.scene = with_detector(result.scene, **{k: _rounded(found[k][0]) for k in unknown})
    words = "; ".join(found[key][1] for key in unknown)
    result.remarks.notes.append(f"Resolution estimated from the residuals: {words}.")


def _in_words(detector: Detector, sigmas: np.ndarray) -> str:
    strips = ", the strips' width included" if detector.pitch else ""
    return f"{sigmas[0]:.2g} mm in x and {sigmas[1]:.2g} mm in y{strips}"


def _take_as_exact(result: Survey, sample: Sample, cause: str) -> None:
    detector = result.scene.detector
    unknown = _unknown_errors(detector) or ["resolution"]
    rounding = detector.resolution_for(sample.rounding)
    least = {"resolution": rounding, "angular_resolution": np.zeros(2)}
    result.scene = with_detector(result.scene, **{key: _rounded(least[key]) for key in unknown})
    strips = ", but for the strips' width" if detector.pitch else ""
    result.remarks.warnings.append(
        f"{cause} to estimate their resolution, so the hits are taken as exact{strips}. Give "
        f"{' and '.join(f'`{key}`' for key in unknown)} under [detector]."
    )


def _rounded(sigmas: np.ndarray) -> tuple[float, ...]:
    return tuple(float(f"{sigma:.3g}") for sigma in sigmas.round(6))


def _gates(scene: Scene, widths: np.ndarray) -> np.ndarray:
    """Wide enough for the noise, and for a slow muon's scattering in the planes themselves."""
    detector = scene.detector
    slabs = [
        sum(np.ptp(slab.bounds[:, 2]) / slab.matter.radiation_length for slab in scene.slabs(side))
        for side in range(2)
    ]
    kink = np.maximum(_GATE_KINK, _SLOW_KINK * np.sqrt(np.add(slabs, detector.lengths)))
    noise = _GATE_SIGMAS * np.maximum(widths, detector.sigmas.max())
    noise += _GATE_SIGMAS * detector.slope_sigmas.max() * np.ptp(scene.gap)
    # A kink at the middle of three planes leaves a root sum of squares of kink × depth / √24.
    return np.maximum(noise, kink * side_depths(scene) / np.sqrt(24))
