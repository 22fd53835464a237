"""`align`: from a run to a scene that says where the planes really are."""

from dataclasses import dataclass
from functools import partial
from textwrap import fill

import numpy as np

from muonsight.hits.layouts.layout import describe_layouts
from muonsight.hits.reading import HitsLike, find_layouts, input_files, label_of, read_layouts
from muonsight.report.text_tables import aligned_text
from muonsight.rig.alignment import (
    KINDS,
    TILT_X,
    TILT_Y,
    TURN,
    X,
    Y,
    Z,
    aligned,
    has_inclined_tracks,
)
from muonsight.rig.samples import first_hits
from muonsight.rig.spatial_alignment import align_in_space, check_tracks
from muonsight.rig.survey import ALIGNMENT_ROWS, Batches, checked_alignment, sample_of
from muonsight.runtime.errors import InputError
from muonsight.runtime.outputs import Output, PathLike
from muonsight.scene.detector import MRAD
from muonsight.scene.files import SceneLike, load_scene, save_scene
from muonsight.scene.model import Scene

_UNSEEN = (
    "Tracks stay straight under some motions, so they cannot reveal them: a shift, a rotation or a "
    "tilt of the whole rig, a shear (shifts in x or y that grow evenly with z), and a stretch "
    "along z"
)
_UNSEEN_WITH_DIRECTIONS = (
    "Tracks cannot reveal a shift or a rotation of the whole rig, and the planes' tilts are not "
    "fitted"
)
_UNSEEN_IN_SPACE = (
    "Each motion is along its plane's own axes. Tracks cannot reveal a shift, a turn, a shear or a "
    "stretch of the whole rig, nor of planes that share no muons with the others"
)
_UNSEEN_IN_A_BEAM = (
    ". These tracks are nearly parallel, so they also hide a twist (rotations that grow evenly "
    "with z) and each plane's height and tilt"
)


@dataclass(frozen=True)
class AlignedRig:
    """The motions that `align` found, beyond any that the given scene had."""

    scene: Scene  # with its `shifts`, `rotations` and any `tilts`
    muons: int
    # One row a plane: shifts in x, y and z in mm, and the rotation in mrad. NaN for a dead plane.
    motions: np.ndarray
    errors: np.ndarray
    tilts: np.ndarray  # the same for the rise along x and along y, in mrad
    tilt_errors: np.ndarray
    unseen: str  # the motions that these tracks cannot reveal

    def __str__(self) -> str:
        titles = {X: "x (mm)", Y: "y (mm)", Z: "z (mm)", TURN: "rotation (mrad)"}
        titles |= {TILT_X: "tilt in x (mrad)", TILT_Y: "tilt in y (mrad)"}
        motions, errors = np.c_[self.motions, self.tilts], np.c_[self.errors, self.tilt_errors]
        kinds = [kind for kind in titles if np.nanmax(errors[:, kind]) > 0]
        rows = [["plane", "height (mm)", *(titles[kind] for kind in kinds)]]
        for plane, height in enumerate(self.scene.detector.levels):
            pairs = zip(motions[plane, kinds], errors[plane, kinds], strict=True)
            cells = ["no hits" if np.isnan(e) else f"{m:+.4f} ± {e:.4f}" for m, e in pairs]
            rows.append([str(plane), f"{height:g}", *cells])
        title = f"Motions of the planes, from {self.muons:,} tracks:"
        return "\n\n".join([title, aligned_text(rows), fill(self.unseen, 100)])


def align(hits: HitsLike, scene: SceneLike, *, output: PathLike | None = None) -> AlignedRig:
    """Find each plane's shift, its rotation and its tilt.

    Args:
        hits: An empty run, or a scan.
        scene: The rig as it was meant to be.
        output: A .toml file for the aligned scene, which every other function honours.
    """
    scene, label = load_scene(scene), label_of(hits)
    file = None if output is None else Output(output, (), [scene.path, *input_files(hits)])
    layouts = find_layouts(hits, scene)
    describe_layouts(layouts).tell()
    batches = partial(read_layouts, layouts, scene)
    rig = (_level if scene.detector.is_level else _in_space)(batches, scene, label)
    if file:
        with file.writing_file() as scratch:
            save_scene(rig.scene, scratch)
    return rig


def _level(batches: Batches, scene: Scene, label: str) -> AlignedRig:
    sample = sample_of(batches, scene, ALIGNMENT_ROWS, label)
    if not sample.enough:
        raise InputError(
            f"{label}: only {len(sample):,} muons have hits on all working planes, and a track "
            "on each side, which is too few to align them. Give a longer run."
        )
    found = checked_alignment(sample, scene, label)
    motions, errors = np.full((2, KINDS, scene.detector.count), np.nan)
    motions[:, sample.planes], errors[:, sample.planes] = found.motions, found.errors
    unseen = _UNSEEN + ("" if has_inclined_tracks(sample) else _UNSEEN_IN_A_BEAM)
    unseen = _UNSEEN_WITH_DIRECTIONS if sample.has_slopes else unseen
    scene = aligned(scene, sample.planes, found.motions)
    return _rig(scene, len(sample), motions, errors, unseen)


def _in_space(batches: Batches, scene: Scene, label: str) -> AlignedRig:
    found = align_in_space(first_hits(batches(), ALIGNMENT_ROWS, label), scene)
    if not found.muons:
        raise InputError(f"{label}: too few muons cross four planes to align them. Give more.")
    check_tracks(found, label)
    return _rig(found.scene, found.muons, found.motions, found.errors, _UNSEEN_IN_SPACE)


def _rig(
    scene: Scene, muons: int, motions: np.ndarray, errors: np.ndarray, unseen: str
) -> AlignedRig:
    motions, errors = (each.T / np.array([1, 1, 1, MRAD, MRAD, MRAD]) for each in (motions, errors))
    columns = motions[:, :TILT_X], errors[:, :TILT_X], motions[:, TILT_X:], errors[:, TILT_X:]
    return AlignedRig(scene, muons, *columns, f"{unseen}. They are left as the scene has them.")
