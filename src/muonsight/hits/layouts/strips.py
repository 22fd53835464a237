"""Planes that are read out in strips: the grid that their hits lie on, and strips' numbers."""

from dataclasses import dataclass

import numpy as np

from muonsight.hits.remarks import lines_to_add
from muonsight.runtime.errors import InputError
from muonsight.scene.model import Scene

MOST_STRIPS = 5000  # across a plane; a finer grid is only the rounding of a file's numbers
_FILLED = 0.7  # of a plane's width
_JITTER = 1e-6  # of a plane's width
_NO_STRIP = -1
_CAUSE = "x and y are whole numbers from 0 or 1 on, as strips' numbers are"


@dataclass(frozen=True)
class Strips:
    first: float  # the number of the strip at a plane's low edge

    @property
    def marks(self) -> set[float]:
        """The numbers below the first, which stand for no hit."""
        return {mark for mark in (_NO_STRIP, 0.0) if mark < self.first}


def grid_steps(positions: np.ndarray) -> np.ndarray:
    """The pitch in x and y of the grid that (plane, x or y, muon) hits lie on; 0 for no grid."""
    return np.median([[*map(_grid_step, plane)] for plane in positions], axis=0)


def _grid_step(values: np.ndarray) -> float:
    gaps = np.diff(np.unique(values[np.isfinite(values)]).astype(float))
    # A strip's middle that was worked out in single precision differs from hit to hit.
    gaps = gaps[gaps > _JITTER * gaps.sum()]
    if len(gaps) < 7:
        return 0.0
    steps = gaps / np.quantile(gaps, 0.1)
    on_grid = (abs(steps - np.round(steps)) < 0.1) & (steps > 0.5)
    return (
        float(gaps[on_grid].sum() / steps[on_grid].round().sum()) if on_grid.mean() > 0.8 else 0.0
    )


def look_like_numbers(across: np.ndarray) -> bool:
    """Whether (x or y, hit) values count strips. A hit on two strips may be given as a half."""
    if np.nanmin(across) < _NO_STRIP or np.nanmax(across) > MOST_STRIPS:
        return False
    values = np.unique(across[np.isfinite(across)])
    return not (2 * values % 1).any() and bool((np.diff(values[values % 1 == 0]) == 1).sum() >= 3)


def find_strips(label: str, across: np.ndarray, scale: float, scene: Scene) -> Strips | None:
    """The strips that the file's (x or y, hit) values number, unless they are lengths.

    As lengths they would be `scale` mm each.
    """
    detector, stated = scene.detector, scene.hits
    told = stated.numbers_strips
    if told is False or not (told or look_like_numbers(across) or _spans_numbers(across, scene)):
        return None
    low, high = np.nanquantile(across, [0.001, 0.999], axis=1)
    within = (scale * low >= detector.limits[0]) & (scale * high <= detector.limits[1])
    fills = within.all() and (scale * (high - low + 1) > _FILLED * np.array(detector.size)).any()
    if not detector.pitch:
        if fills and not told:
            return None
        raise InputError(
            f"{label}: {'x and y number strips' if told else _CAUSE}, but {scene.label} "
            "does not say how wide a strip is. Give that in mm as `pitch` under [detector]. If "
            "they are lengths after all, put:" + lines_to_add(strips=False)
        )
    count = np.round(detector.size / detector.pitches)
    off_middle = (scale * across - detector.bounds[0, :, None]) / detector.pitches[
        :, None
    ] % 1 - 0.5
    if not told and within.all() and np.nanmax(abs(off_middle)) < 0.01:
        return None
    if not told and fills and (high > count).any():
        return None
    from_one = not (across == 0).any() and (across == count[:, None]).any()
    return Strips(float(from_one) if stated.first_strip is None else stated.first_strip)


def _spans_numbers(across: np.ndarray, scene: Scene) -> bool:
    """Whether values that need not be whole, such as clusters' centres, run over the strips."""
    detector = scene.detector
    if not detector.pitch or np.allclose(detector.pitches, 1, rtol=0.25):
        return False
    ends = np.nanquantile(across, [0.005, 0.995], axis=1) * detector.pitches / detector.size
    return bool(np.allclose(ends, [[0], [1]], atol=0.1))


def refusal_without_a_scene(label: str) -> InputError:
    return InputError(
        f"{label}: {_CAUSE}. Give the strips' width in mm with --pitch or, if they are lengths "
        "after all, their unit with --unit."
    )
