"""Carrying a file's lengths into the scene: their unit, which way z points, and its origin."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from muonsight.hits.remarks import lines_to_add
from muonsight.runtime.errors import InputError
from muonsight.scene.detector import MIN_PLANES, Detector
from muonsight.scene.hit_format import MM_PER_UNIT

_NINES = np.outer([-1, 1], [99, 999, 9999, 99999, 999999]).ravel()
_ROUND_MARKS = (0, -1, -100, -1000, -10000)
_LEVELS_APART = 0.01  # of the rig's depth: a smaller step in z is within one plane
_RARE_LEVEL = 0.05  # of the fullest level's hits: fewer are strays
_SHIFTED_SLACK = 0.1  # of a plane's reach: with the origin free, only a close match counts
_FILLED = (0.85, 1.15)  # how far hits reach, over how far the planes do, if they fill them
TOO_NARROW = 0.125  # hits that reach less far could as well be in the next larger unit


@dataclass(frozen=True)
class Frame:
    unit: str
    up: float = 1.0  # −1 if the file's z points down
    origin: float = 0.0  # the height in the scene of the file's z = 0
    order: tuple[int, ...] | None = None  # the file's plane for each of the scene's, if they differ

    @property
    def scale(self) -> float:
        return MM_PER_UNIT[self.unit]


def are_levels(values: np.ndarray) -> bool:
    """Whether (plane, hit) values are heights: each plane's stay clear of the other planes'."""
    filled = [plane[np.isfinite(plane)] for plane in values]
    spans = sorted(tuple(np.quantile(plane, [0.25, 0.75])) for plane in filled if len(plane))
    low, high = np.array(spans).reshape(-1, 2).T
    return len(spans) > 1 and bool((low[1:] - high[:-1] > (high - low)[1:] / 2).all())


def levels_among(z: np.ndarray) -> np.ndarray:
    """The heights at which hits with no plane number gather, from the top down."""
    z = np.sort(z[np.isfinite(z)])[::-1]
    if not len(z):
        return z
    groups = np.split(z, np.flatnonzero(-np.diff(z) > _LEVELS_APART * np.ptp(z)) + 1)
    most = max(map(len, groups))
    return np.array([np.median(group) for group in groups if len(group) > _RARE_LEVEL * most])


def spacing_shares(values: np.ndarray) -> np.ndarray:
    """How far each inner plane is along the way between its neighbours, from (plane, track) values.

    On straight tracks x and y give the same answer as z. The widest steps give the sharpest.
    """
    shares = []
    for part, whole in zip(values[1:-1] - values[:-2], values[2:] - values[:-2], strict=True):
        usable = np.isfinite(part + whole) & (whole != 0)
        part, whole = part[usable], whole[usable]
        wide = abs(whole) >= np.median(abs(whole)) if len(whole) else None
        shares.append(np.nan if wide is None else np.median(part[wide] / whole[wide]))
    return np.array(shares)


def find_sentinels(x: np.ndarray, y: np.ndarray) -> tuple[float, ...]:
    """The usual marks for no hit that are too common, or too round, to be measurements."""
    both = np.r_[x.ravel(), y.ravel()]
    marks = (*_NINES, *_ROUND_MARKS)
    others = both[np.isfinite(both) & ~np.isin(both, marks)]
    if not len(others):
        return ()
    counts = np.unique(others, return_counts=True)[1]
    chance = np.quantile(counts, 0.99)
    found = []
    for mark in marks:
        count, paired = np.count_nonzero(both == mark), np.count_nonzero((x == mark) & (y == mark))
        stands_out = count > 4 * chance and 4 * paired > count
        if mark in _ROUND_MARKS:  # a beam may really start at the origin
            stands_out &= bool(((x == mark).mean(axis=-1) < 0.98).all())
        is_odd = paired or count > 3 or (count and not others.min() < mark < others.max())
        if stands_out or (is_odd and mark in _NINES and abs(mark) > 99 and chance < 3):
            found.append(float(mark))
    return tuple(found)


def frame_from_heights(
    label: str, levels: np.ndarray, detector: Detector, unit: str | None, up: float | None
) -> Frame:
    """The frame that puts the file's planes, at `levels` (NaN if unknown), on the scene's."""
    planes, known = np.array(detector.planes), np.isfinite(levels)
    signs = [up] if up else [1.0, -1.0]

    def frames(units: list[str]) -> list[Frame]:
        same, reordered, shifted = [], [], []
        for name, sign in product(units, signs):
            heights = sign * MM_PER_UNIT[name] * levels
            misses = (planes - heights)[known]
            order = np.argsort(heights)[np.argsort(np.argsort(planes))]
            if (abs(misses) < detector.reach[known]).all():
                same.append(Frame(name, sign))
            elif (abs(planes - heights[order]) < detector.reach).all():
                reordered.append(Frame(name, sign, order=tuple(order)))
            elif (abs(misses - misses.mean()) < _SHIFTED_SLACK * detector.reach[known]).all():
                shifted.append(Frame(name, sign, float(misses.mean())))
        return same + reordered + shifted

    if found := frames([unit] if unit else list(MM_PER_UNIT)):
        return found[0]
    heights = (
        f"{label} has planes at z = {_numbers(levels)}, and the scene at {_numbers(planes)} mm"
    )
    if found := frames(list(MM_PER_UNIT)):
        raise InputError(
            f"{heights}, so its unit is {found[0].unit}, not {unit}. Correct the scene:"
            + lines_to_add(unit=found[0].unit)
        )
    raise InputError(
        f"{heights}. No unit or direction of the z axis makes them agree. Correct `planes`; "
        "`muonsight inspect` writes a scene that fits a file."
    )


def frame_from_depths(
    label: str, z: np.ndarray, detector: Detector, unit: str | None, up: float | None
) -> Frame:
    """The frame that puts most hits on the scene's planes, where hits carry no plane number."""

    def share_on_planes(frame: Frame) -> float:
        planes = detector.plane_at(z * frame.scale * frame.up)
        counts = np.bincount(planes[planes >= 0], minlength=len(detector.planes))
        enough = np.count_nonzero(counts) >= min(MIN_PLANES, len(counts))
        return float(counts.sum() / len(z)) if enough else 0.0

    options = product([unit] if unit else MM_PER_UNIT, [up] if up else [1.0, -1.0])
    best = max((Frame(name, sign) for name, sign in options), key=share_on_planes)
    if share_on_planes(best) < 0.5:
        raise InputError(
            f"{label}: its hits, from z = {np.nanmin(z):g} to {np.nanmax(z):g}, do not lie on the "
            f"scene's planes at {_numbers(np.array(detector.planes))} mm in {unit or 'any unit'}. "
            "Check `planes`. If another axis is vertical, say so, as here for y:"
            + lines_to_add(axes=["x", "z", "y"])
        )
    return best


def frame_in_space(
    label: str, points: np.ndarray, detector: Detector, unit: str | None, up: float
) -> Frame:
    """The frame that puts hits, as (axis, plane or all as one, hit), on planes at any angle."""
    if not np.isfinite(points[2]).any():
        raise InputError(
            f"{label} has no z. Hits on planes that are not level need x, y and z, in the scene's "
            "axes."
        )

    def found(name: str) -> list[np.ndarray]:
        real = (own[:, np.isfinite(own).all(axis=0)] for own in points.swapaxes(0, 1))
        return [detector.plane_near(own * MM_PER_UNIT[name]) for own in real]

    best = max([unit] if unit else MM_PER_UNIT, key=lambda name: (np.r_[*found(name)] >= 0).sum())
    planes = found(best)
    if np.mean(np.concatenate(planes) >= 0) < 0.5:
        raise InputError(
            f"{label}: its hits do not lie on the scene's planes in {unit or 'any unit'}. Check "
            "each [[detector.plane]]; `muonsight inspect` writes a scene that fits a file."
        )
    if len(planes) == 1:
        return Frame(best, up)
    from scipy.optimize import linear_sum_assignment

    counts = [np.bincount(own[own >= 0], minlength=len(planes)) for own in planes]
    order = linear_sum_assignment(np.transpose(counts) + np.eye(len(planes)) / 2, maximize=True)[1]
    for plane, column in enumerate(order):
        if counts[column][plane] < len(planes[column]) / 2:
            raise InputError(
                f"{label}: most hits of its plane {column}, counted from 0, are on no plane of the "
                "scene. Check that [[detector.plane]]'s `center`, `size` and `rotation`."
            )
    return Frame(best, up, order=None if (order == sorted(order)).all() else tuple(order))


def unit_from_extent(label: str, across: np.ndarray, detector: Detector) -> str:
    """The unit in which (x or y, hit) values fill the planes, for a file with no heights."""
    reach = np.nanquantile(abs(across), 0.995, axis=1)
    filled = (reach / abs(detector.bounds).max(axis=0)).max()
    if TOO_NARROW < filled < 1 / TOO_NARROW:
        return "mm"
    unit = min(MM_PER_UNIT, key=lambda name: abs(np.log(filled * MM_PER_UNIT[name] + 1e-30)))
    if _FILLED[0] < filled * MM_PER_UNIT[unit] < _FILLED[1]:
        return unit
    raise InputError(
        f"{label}: its hits reach {reach.max():.4g} from the axis, on planes of "
        f"{detector.size[0]:g} × {detector.size[1]:g} mm, which leaves their unit open. "
        "Give it in the scene (um, mm, cm or m):" + lines_to_add(unit=unit)
    )


def _numbers(values: np.ndarray) -> str:
    return ", ".join(f"{value:g}" for value in values)
