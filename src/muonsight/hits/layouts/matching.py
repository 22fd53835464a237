"""Matching a table's contents to a scene."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from muonsight.hits.layouts.assembly import assemble, batches_of
from muonsight.hits.layouts.contents import HEAD_ROWS, Contents, Head
from muonsight.hits.layouts.directions import Directions, judge, ways_to_read
from muonsight.hits.layouts.frame import (
    TOO_NARROW,
    Frame,
    frame_from_depths,
    frame_from_heights,
    frame_in_space,
    unit_from_extent,
)
from muonsight.hits.layouts.layout import Layout
from muonsight.hits.layouts.momentum import find_momentum
from muonsight.hits.layouts.strips import find_strips
from muonsight.hits.remarks import lines_to_add
from muonsight.runtime.errors import InputError
from muonsight.scene.hit_format import MM_PER_UNIT
from muonsight.scene.model import Scene

_MOST_OUTSIDE = 0.2  # a larger share of hits beyond the planes is a mistake, not noise


def find_layout(contents: Contents, head: Head, scene: Scene) -> Layout:
    scene = scene.model_copy(update={"hits": contents.stated})
    detector, stated, label = scene.detector, scene.hits, contents.source.label
    if isinstance(stated.y_offset, tuple) and len(stated.y_offset) != detector.count:
        raise InputError(f"{scene.label}: `y_offset` must be one number, or one for each plane.")
    by_number = len(head.x) == detector.count
    frame = _frame_from_z(contents, head, scene, by_number)
    has_heights, across = frame is not None, head.across()
    unit = frame.unit if frame else contents.unit
    strips = None
    if detector.is_level and (stated.numbers_strips or not contents.names_its_unit):
        strips = find_strips(label, across, MM_PER_UNIT[unit or "mm"], scene)
    if frame is None:
        frame = Frame(unit or ("mm" if strips else unit_from_extent(label, across, detector)))

    signs = stated.signs[:2]
    gains, offsets = signs * frame.scale, np.zeros(2)
    if strips:
        gains = signs * detector.pitches
        offsets = detector.center + gains * (0.5 - strips.first) - signs * detector.size / 2
        contents = replace(contents, sentinels=(*{*contents.sentinels, *strips.marks},))
    across = across * gains[:, None] + offsets[:, None]
    _check_extent(label, across, "strips" if strips else frame.unit, scene)
    layout = Layout(
        contents, frame, (*gains.tolist(),), (*offsets.tolist(),), has_heights, by_number, strips
    )
    directions = _find_directions(layout, scene) if detector.gives_directions else None
    momentum = find_momentum(contents.source, scene, directions, HEAD_ROWS)
    doubts = (*_doubts(across, frame, scene), *(contents.events.doubts if contents.events else ()))
    return replace(layout, directions=directions, momentum=momentum, doubts=doubts)


def _frame_from_z(contents: Contents, head: Head, scene: Scene, by_number: bool) -> Frame | None:
    """The frame that the file's heights show, if it has any."""
    detector, label = scene.detector, contents.source.label
    up = float(scene.hits.signs[2]) if scene.hits.axes else None
    if not detector.is_level and (by_number or len(head.x) == 1):
        points = np.array([head.x, head.y, head.z]) * scene.hits.signs[:, None, None]
        return frame_in_space(label, points, detector, contents.unit, up or 1.0)
    if by_number:
        levels = head.levels
        if levels is None:
            return None
        return frame_from_heights(label, levels, detector, contents.unit, up)
    if detector.is_level and contents.events and np.isfinite(head.z).any():
        return frame_from_depths(label, head.z[np.isfinite(head.z)], detector, contents.unit, up)
    if len(head.x) == 1:
        raise InputError(
            f"{label}: no column says which plane a hit is on. Name it, or a column of heights "
            "as `z`, in the scene:" + lines_to_add(plane="NAME")
        )
    raise InputError(
        f"{label} has columns for {len(head.x)} planes, and {scene.label} lists "
        f"{detector.count}. Check for a missing column, or correct `planes`. To use "
        "only some of the file's planes, list their columns as `x` and `y` under [hits]."
    )


def _find_directions(layout: Layout, scene: Scene) -> Directions:
    """The columns, and the way to read them, that lead best from one hit to the other."""
    label, naming = layout.contents.source.label, layout.contents.naming
    for columns in naming.directions:
        ways = ways_to_read(columns, scene.hits.letters)
        batches = batches_of(replace(layout, directions=ways[0]))
        batch = {name: values[:HEAD_ROWS] for name, values in next(batches).items()}
        verdicts = [judge(assemble(batch, replace(layout, directions=w), scene)) for w in ways]
        best = min(range(len(ways)), key=lambda way: (not verdicts[way][0], verdicts[way][1]))
        if verdicts[best][0] or not scene.detector.self_check:
            return ways[best]
    if naming.directions:
        raise InputError(
            f"{label}: read as a vector, cosines, slopes or angles, "
            f"{', '.join(naming.directions[0].all)} do not lead from a muon's one hit to its "
            "other. Check `planes`, and that directions and positions have the same axes. To take "
            "the way that fits best regardless, put `self_check = false` under [detector]."
        )
    example = ["NAME", "..."] if naming.event else [["NAME", "..."]] * 2
    raise InputError(
        f"{label} has no columns of directions, which the two planes of {scene.label} need. Name "
        "the three of a vector, or the two of cosines, slopes or angles:"
        + lines_to_add(direction=example)
    )


def _check_extent(label: str, across: np.ndarray, unit: str, scene: Scene) -> None:
    for name, values, (low, high) in zip("xy", across, scene.detector.limits.T, strict=True):
        values = values[np.isfinite(values)]
        outside = np.mean((values < low) | (values > high))
        if outside > _MOST_OUTSIDE:
            first, last = np.quantile(values, [0.01, 0.99])
            raise InputError(
                f"{label}: {outside:.0%} of its hits lie outside the planes of {scene.label}. "
                f"Read in {unit}, they span {name} = {first:.4g} to {last:.4g} mm. Correct `size` "
                "and `center` under [detector], or `unit` or `missing` under [hits]."
            )


def _doubts(across: np.ndarray, frame: Frame, scene: Scene) -> Iterator[str]:
    if frame.up < 0 and not scene.hits.axes:
        yield (
            "The file's z is the opposite of the scene's, so it is taken to point down. If it "
            "points up, and the planes are numbered from the other end, reverse `planes`."
        )
    spans = np.ptp(np.nanquantile(across, [0.005, 0.995], axis=1), axis=0)
    if (spans < TOO_NARROW * np.array(scene.detector.size)).all():
        yield (
            f"Read in {frame.unit}, the hits cover only a small part of the planes. Unless they "
            "are a beam's, check `size`, and the unit of x and y."
        )
