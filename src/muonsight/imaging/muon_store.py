"""The muons that a fit keeps in memory, at 88 bytes each."""

from dataclasses import dataclass

import numpy as np

from muonsight.imaging.known_matter import fixed_moments, known_matter
from muonsight.imaging.likelihood import MRAD2, Rig
from muonsight.imaging.projector import MOMENT_FIELDS
from muonsight.imaging.result import misses_volume
from muonsight.physics.scale_mixture import Mixture
from muonsight.physics.typical_matter import strength_table
from muonsight.scene.model import Scene
from muonsight.table_files import Columns
from muonsight.tracking.curves import LANES, curve_columns, to_blocks
from muonsight.tracking.deflection import deflections, rig_moments
from muonsight.tracking.matter import Matter
from muonsight.tracking.momentum import mixture_for, momentum_labels
from muonsight.tracking.run import Run
from muonsight.tracking.tracks import IN, OUT, Tracks

# Perfect tracks would let the fit lean on the faint scattering in air and planes, which no scene
# describes that well. So a variance this large, in rad² and mm², is added to data and model alike.
_BLUR = (0.2e-3**2, 0.0, 0.05**2)


@dataclass(frozen=True)
class MuonStore:
    blocks: np.ndarray
    count: int
    rig: Rig


def store_muons(run: Run, most: int | None = None) -> MuonStore:
    """Keep the muons that cross the volume, up to `most`. The input's batches leave no trace."""
    scene = run.scene
    mixture, known = mixture_for(run.sample(1), scene), known_matter(scene)
    blocks: np.ndarray | None = None
    waiting: Columns = {}
    count = 0
    for columns in run.map(lambda tracks: _columns(tracks, scene, mixture, known)):
        if most is not None:
            columns = {name: values[: most - count] for name, values in columns.items()}
        first, count = count // LANES, count + len(columns["x"])
        if waiting:
            columns = {name: np.concatenate([waiting[name], columns[name]]) for name in columns}
        waiting = {name: values[len(values) - count % LANES :] for name, values in columns.items()}
        new = to_blocks(columns)
        blocks = np.empty(0, new.dtype) if blocks is None else blocks
        blocks.resize(first + len(new), refcheck=False)  # in place, so the peak is not doubled
        blocks[first:] = new
        if count == most:
            break
    if blocks is None or not count:
        raise misses_volume(run)
    return MuonStore(blocks, count, _rig(scene, mixture))


def _rig(scene: Scene, mixture: Mixture) -> Rig:
    volume, detector = scene.region, scene.detector
    corners = (detector.bounds - volume.center[:2]).ravel()
    lengths = np.r_[min(detector.planes) - volume.center[2], corners, volume.size[2]]
    return Rig(mixture, strength_table(), *lengths.astype(np.float32))


def _near_volume(tracks: Tracks, scene: Scene) -> np.ndarray:
    """Whether a muon may have crossed the volume, or passed within a voxel of it."""
    low, high = scene.region.bounds
    ends = np.array([tracks.at(side, float(z)) for side in (IN, OUT) for z in (low[2], high[2])])
    low, high = low[:2, None] - scene.region.voxel, high[:2, None] + scene.region.voxel
    return ((ends.max(axis=0) > low) & (ends.min(axis=0) < high)).all(axis=0)


def _columns(tracks: Tracks, scene: Scene, mixture: Mixture, known: Matter) -> Columns:
    volume, tracks = scene.region, tracks[_near_volume(tracks, scene)]
    columns = curve_columns(tracks, volume.center, volume.size[2])
    background = fixed_moments(columns, known, rig_moments(scene, volume.center[2]))
    columns |= dict(zip(MOMENT_FIELDS, background, strict=True))

    seen = deflections(tracks, volume.center[2])
    products = (seen.angle**2, seen.angle * seen.offset, seen.offset**2)
    for term in range(3):
        columns[f"seen_{term}"] = (products[term].sum(axis=0) + 2 * _BLUR[term]) * MRAD2
        columns[f"noise_{term}"] = (seen.noise[term] + _BLUR[term]) * MRAD2
    return {"label": momentum_labels(tracks, mixture)} | columns
