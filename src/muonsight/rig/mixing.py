"""Do the files of one run show the same thing in the same place?"""

import numpy as np

from muonsight.rig.run import Run
from muonsight.runtime.errors import InputError
from muonsight.tracking.tracks import IN, OUT, SLOPE, Tracks

_MUONS, _FEWEST, _MOST_FILES = 30_000, 500, 6
_A_CELL, _MOST_CELLS = 40, 14  # muons; along a side
_PLAINLY = 8.0  # standard deviations of χ²


def check_one_pose(run: Run) -> None:
    """Compare the first file with a few others, by where their muons scatter most."""
    layouts, count = run.layouts, min(len(run.layouts), _MOST_FILES)
    if count < 2:
        return
    chosen = [layouts[k] for k in np.linspace(0, len(layouts) - 1, count).round().astype(int)]
    samples = [(layout, run.first_tracks(layout, _MUONS)) for layout in chosen]
    usable = [(layout, tracks) for layout, tracks in samples if tracks and len(tracks) >= _FEWEST]
    for layout, tracks in usable[1:]:
        if _difference(usable[0][1], tracks, run) > _PLAINLY:
            first, other = (each.contents.source.label for each in (usable[0][0], layout))
            raise InputError(
                f"{first} and {other} show different contents, or the same in different poses. "
                "Give --pose for each file, in their order, or analyse them apart. To mix them "
                "regardless, give each the pose 0,0,0."
            )


def _difference(first: Tracks, second: Tracks, run: Run) -> float:
    """Of the mean rank of the angles in each cell. Ranks do not mind another rate or spectrum."""
    volume = run.scene.region
    side = int(np.clip(np.sqrt(min(len(first), len(second)) / _A_CELL), 2, _MOST_CELLS))
    edges = [np.linspace(low, high, side + 1) for low, high in volume.bounds.T[:2]]
    counts, means = [], []
    for tracks in (first, second):
        kinks = np.hypot(*(tracks.lines[OUT, :, SLOPE] - tracks.lines[IN, :, SLOPE]))
        ranks = kinks.argsort().argsort() / len(kinks)
        x, y = tracks.at(IN, volume.center[2])
        counts.append(np.histogram2d(x, y, edges)[0])
        means.append(np.histogram2d(x, y, edges, weights=ranks)[0] / counts[-1].clip(1))
    filled = np.minimum(*counts) >= 5
    variances = (1 / counts[0][filled] + 1 / counts[1][filled]) / 12
    chi2 = (np.square(means[0] - means[1])[filled] / variances).sum()
    return float((chi2 - filled.sum()) / np.sqrt(2 * max(filled.sum(), 1)))
