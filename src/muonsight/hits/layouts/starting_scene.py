"""A first scene for a file that comes without one."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from muonsight.hits.layouts.contents import Contents, Head, OtherAxisError, examine
from muonsight.hits.layouts.frame import levels_among, spacing_shares
from muonsight.hits.layouts.planes_in_space import lie_in_space, planes_of, volume_among
from muonsight.hits.layouts.strips import (
    MOST_STRIPS,
    grid_steps,
    look_like_numbers,
    refusal_without_a_scene,
)
from muonsight.runtime.errors import InputError
from muonsight.scene.detector import MIN_PLANES, Detector
from muonsight.scene.fields import MAX_LENGTH
from muonsight.scene.files import checked
from muonsight.scene.hit_format import MM_PER_UNIT, HitFormat

# The unit of a rig's depth, or of its width, is the first in which it is at least this many.
_DEPTH_UNITS = {"um": 20_000, "mm": 200, "cm": 20, "m": 0}
_WIDTH_UNITS = {"um": 10_000, "mm": 20, "cm": 5, "m": 0}
_GUESSED = (
    "The file gives no unit, and {} is a guess from the size of its numbers. If it is wrong, run "
    "inspect again with --unit."
)
_CENTRED = 0.03  # of the width: hits that are centred this well are taken to be on the axis


@dataclass(frozen=True)
class StartingScene:
    settings: dict[str, Any]
    remarks: list[str]  # what was assumed, for the user to check
    has_heights: bool  # if not, the planes in `settings` have the right proportions only


def starting_scene(table: Any, given: dict[str, Any], label: str) -> StartingScene:
    """Fill in what the `given` settings, from the scene called `label`, leave out."""
    detector, stated = dict(given.get("detector", {})), dict(given.get("hits", {}))
    remarks: list[str] = []

    stand_ins = {"planes": (0, MAX_LENGTH), "size": (MAX_LENGTH, MAX_LENGTH)}
    known = {key: detector[key] for key in ("planes", "pitch") if key in detector}
    rig = checked(Detector, stand_ins | known, f"{label}: [detector]")
    planes = len(rig.planes) if "planes" in detector else None
    hit_format = checked(HitFormat, stated, f"{label}: [hits]")
    if "plane" in detector and "volume" in given:
        return StartingScene(given, remarks, True)
    if "planes" not in detector and not hit_format.axes:
        contents, head = examine(table, hit_format, is_level=False)
        if "plane" in detector or lie_in_space(head):
            return _in_space(contents, head, given, label)
    try:
        contents, head = examine(table, hit_format, planes)
    except OtherAxisError as other:
        stated["axes"] = list(other.axes)
        remarks.append(f"The file's {other.axes[2]} is vertical. Check the directions in `axes`.")
        hit_format = checked(HitFormat, stated, label)
        contents, head = examine(table, hit_format, planes)
    if contents.guessed_columns:
        stated["columns"] = list(contents.guessed_columns)
        remarks.append("The file has no header. Check `columns`.")
    if "planes" in detector and "size" in detector:
        return StartingScene(given | {"hits": stated}, remarks, True)

    signs, levels = hit_format.signs, _levels(contents, head)
    low, high = np.nanquantile(head.across() * signs[:2, None], [0.001, 0.999], axis=1)
    numbers_strips = _numbers_strips(contents, head, hit_format, rig)
    unit = contents.unit or _unit_from_scene(levels, detector.get("planes"), numbers_strips)
    if unit is None:
        unit = _likely_unit(levels, max(high - low))
        remarks.append(_GUESSED.format(unit))
    stated["unit"], scale = unit, MM_PER_UNIT[unit]

    outline = _outline(scale * low, scale * high)
    if numbers_strips:
        stated["first_strip"], outline = _counted_outline(head, hit_format, rig)
        remarks.append("x and y number the strips. Check `first_strip`, and the planes' `size`.")
    elif look_like_numbers(head.across()):
        stated["strips"] = False

    has_heights = levels is not None or "planes" in detector
    if levels is not None:
        detector.setdefault("planes", [round(float(z), 2) for z in signs[2] * scale * levels])
    elif not has_heights:
        detector["planes"] = (max(outline["size"]) * _proportions(contents, head)).tolist()
        shares = ", ".join(f"{1 - z / max(detector['planes']):.3f}" for z in detector["planes"])
        remarks.append(
            f"The file has no heights: give them in mm as `planes`, or with --planes. The tracks "
            f"put the planes at {shares} of the way from the first to the last."
        )
    if "size" not in detector:
        detector |= outline
    if levels is not None and signs[2] * levels[0] < signs[2] * levels[-1]:
        remarks.append(
            "z rises with the plane number. Muons are taken to travel towards lower z; if they go "
            'the other way, negate `planes` and put `axes = ["x", "y", "-z"]` under [hits].'
        )
    return StartingScene(given | {"detector": detector, "hits": stated}, remarks, has_heights)


def _in_space(contents: Contents, head: Head, given: dict[str, Any], label: str) -> StartingScene:
    detector, stated = dict(given.get("detector", {})), dict(given.get("hits", {}))
    remarks = ["The planes are not level. Muons are taken to travel towards lower z."]
    if "plane" not in detector:
        width = float(np.nanmax([np.nanstd(each) for each in (head.x, head.y, head.z)]))
        stated["unit"] = unit = contents.unit or _likely_unit(np.array([0, 3 * width]), 0)
        remarks += [_GUESSED.format(unit)] * (not contents.unit)
        detector["plane"] = planes_of(head, np.full(3, MM_PER_UNIT[unit]))
    if contents.guessed_columns:
        stated["columns"] = list(contents.guessed_columns)
    planes = checked(Detector, detector, f"{label}: [detector]").layout
    volume = given.get("volume") or volume_among([*planes]).model_dump()
    settings = given | {"detector": detector, "hits": stated, "volume": volume}
    return StartingScene(settings, remarks, True)


def _unit_from_scene(
    levels: np.ndarray | None, planes: list[float] | None, numbers_strips: bool
) -> str | None:
    if levels is None:
        return "mm" if numbers_strips else None  # such a file holds no length at all
    if planes is None:
        return None
    ratio = np.ptp(planes) / np.ptp(levels)
    return min(MM_PER_UNIT, key=lambda name: abs(math.log(MM_PER_UNIT[name] / ratio)))


def _likely_unit(levels: np.ndarray | None, width: float) -> str:
    length, units = (width, _WIDTH_UNITS) if levels is None else (np.ptp(levels), _DEPTH_UNITS)
    return next(name for name, least in units.items() if length >= least)


def _counted_outline(
    head: Head, stated: HitFormat, rig: Detector
) -> tuple[float, dict[str, list[float]]]:
    """The first strip's number, and the size of planes that hold all the strips that were hit."""
    across, first = head.across(), stated.first_strip
    first = float(not (across == 0).any()) if first is None else first
    count = np.ceil(np.nanquantile(across, 0.9995, axis=1)) - first + 1
    return first, _outline_keys(count * rig.pitches, np.zeros(2))


def _numbers_strips(contents: Contents, head: Head, stated: HitFormat, rig: Detector) -> bool:
    """Whether x and y are strips' numbers. Nothing in the hits tells how wide a strip is."""
    told = stated.numbers_strips
    if told is None:
        told = not contents.names_its_unit and look_like_numbers(head.across())
        if not rig.pitch and stated.unit:
            return False
    if told and not rig.pitch:
        raise refusal_without_a_scene(contents.source.label)
    return told


def _levels(contents: Contents, head: Head) -> np.ndarray | None:
    """Each plane's z. Hits with no plane number are grouped by z, from the top down."""
    if len(head.z) > 1:
        levels = head.levels
        return levels if levels is not None and np.isfinite(levels).all() else None
    levels = levels_among(head.z)
    if len(levels) < (contents.events.planes.fewest if contents.events else MIN_PLANES):
        raise InputError(
            f"{contents.source.label}: neither plane numbers nor heights sort its hits into four "
            "or more planes. Name the column as `plane` under [hits], and pass it with --scene."
        )
    return levels


def _proportions(contents: Contents, head: Head) -> np.ndarray:
    """The planes' heights from 1 down to 0, by the spacing that keeps the tracks straight."""
    shares = spacing_shares(np.concatenate([head.x, head.y], axis=1))
    if contents.events or not len(shares) or not ((shares > 0) & (shares < 1)).all():
        raise InputError(
            f"{contents.source.label} has {contents.naming}, but not a height for each plane. "
            "Give them in mm, in the order of the file's plane numbers, with --planes."
        )
    gaps = np.cumprod([1, *((1 - shares) / shares)])
    return 1 - np.r_[0, np.cumsum(gaps)] / gaps.sum()


def _outline(low: np.ndarray, high: np.ndarray) -> dict[str, list[float]]:
    """The planes' size and centre, in round numbers."""
    width = np.maximum(high - low, max(max(high - low), 1) / 100)
    step = 10 ** np.floor(np.log10(width) - 1.3)
    center = np.where(
        abs(high + low) / 2 < _CENTRED * width, 0, np.round((high + low) / 2 / step) * step
    )
    size = np.ceil(np.maximum(2 * np.maximum(high - center, center - low), width) / step) * step
    return _outline_keys(size, center)


def with_strips(
    start: StartingScene, positions: np.ndarray, given: dict[str, Any]
) -> StartingScene:
    """Add the pitch of the strips, if the first hits' `positions` are the middles of any.

    A `resolution` that is `given` alone may already stand for the strips, and is left to do so.
    """
    detector, own = start.settings["detector"], given.get("detector", {})
    steps = grid_steps(positions)
    on_strips = (steps * MOST_STRIPS > detector["size"]).all()
    if not on_strips or "first_strip" in start.settings["hits"] or "resolution" in own:
        return start
    x, y = pitches = np.array([float(f"{step:.5g}") for step in steps])
    detector = {**detector, "pitch": own.get("pitch", float(x) if x == y else pitches.tolist())}
    if "size" not in own:
        across = positions.swapaxes(0, 1).reshape(2, -1).astype(float)
        first, last = np.nanquantile(across, [0.002, 0.998], axis=1, method="nearest")
        if (abs(first + last) < _CENTRED * (last - first)).all():
            widest = np.maximum(last, -first)
            mirrored = abs(((first + last) / pitches + 0.5) % 1 - 0.5) < 0.01
            first, last = np.where(mirrored, [-widest, widest], [first, last])
        size = (np.round((last - first) / pitches) + 1) * pitches
        center = (first + (size - pitches) / 2).round(3) + 0
        detector = {key: value for key, value in detector.items() if key != "center"}
        detector |= _outline_keys(size, center)
    return replace(start, settings=start.settings | {"detector": detector})


def _outline_keys(size: np.ndarray, center: np.ndarray) -> dict[str, list[float]]:
    outline = {"size": size.round(6).tolist()}
    return outline | {"center": center.round(6).tolist()} if center.any() else outline
