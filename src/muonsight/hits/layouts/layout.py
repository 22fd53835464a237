"""Fitting a table's contents to a scene, and saying what was found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from muonsight.hits.layouts.contents import HEAD_ROWS, Contents, Head
from muonsight.hits.layouts.frame import (
    TOO_NARROW,
    Frame,
    frame_from_depths,
    frame_from_heights,
    unit_from_extent,
)
from muonsight.hits.layouts.momentum import MomentumColumn, find_momentum, note_on_absence
from muonsight.hits.remarks import Remarks, lines_to_add
from muonsight.runtime.errors import InputError
from muonsight.scene.model import Scene

_MOST_OUTSIDE = 0.2  # a larger share of hits beyond the planes is a mistake, not noise


@dataclass(frozen=True)
class Layout:
    """All that it takes to turn a table's rows into hits."""

    contents: Contents
    frame: Frame
    mirror: tuple[float, float]  # −1 for an axis that points the other way in the file
    has_heights: bool
    by_number: bool  # whether columns or plane numbers tell the planes apart, rather than heights
    momentum: MomentumColumn | None
    doubts: tuple[str, ...]  # warnings about what could also be read another way

    @property
    def notes(self) -> list[str]:
        contents, frame = self.contents, self.frame
        parts = [str(contents.naming), f"lengths in {frame.unit}"]
        if contents.guessed_columns:
            parts.insert(0, f"no header, read as {' '.join(contents.guessed_columns)}")
        parts.append("heights from the file" if self.has_heights else "heights from the scene")
        if frame.up < 0:
            parts.append("the z axis points down")
        if frame.origin:
            parts.append(f"its z = 0 is at {frame.origin:g} mm in the scene")
        if frame.order:
            parts.append("planes matched to the scene's by height")
        if contents.sentinels:
            parts.append(f"{' or '.join(f'{mark:g}' for mark in contents.sentinels)} means no hit")
        momentum = str(self.momentum) if self.momentum else note_on_absence(contents.source)
        return [f"Layout: {'; '.join(parts)}.", momentum]


def describe_layouts(layouts: Sequence[Layout]) -> Remarks:
    """How a run's tables are read, with each thing said once."""
    notes = dict.fromkeys(note for layout in layouts for note in layout.notes)
    return Remarks([*notes], [*dict.fromkeys(text for layout in layouts for text in layout.doubts)])


def find_layout(contents: Contents, head: Head, scene: Scene) -> Layout:
    detector, stated, label = scene.detector, scene.hits, contents.source.label
    signs = stated.signs.tolist()
    up = signs[2] if stated.axes else None
    across = head.across(stated.signs)
    by_number, levels = len(head.x) == len(detector.planes), head.levels
    if by_number and levels is not None:
        frame = frame_from_heights(label, levels, detector, contents.unit, up)
    elif by_number:
        frame = Frame(contents.unit or unit_from_extent(label, across, detector))
    elif contents.events and np.isfinite(head.z).any():
        z = head.z[np.isfinite(head.z)]
        frame = frame_from_depths(label, z, detector, contents.unit, up)
    elif len(head.x) == 1:
        raise InputError(
            f"{label}: no column says which plane a hit is on. Name it, or a column of heights "
            "as `z`, in the scene:" + lines_to_add(plane="NAME")
        )
    else:
        raise InputError(
            f"{label} has columns for {len(head.x)} planes, and {scene.label} lists "
            f"{len(detector.planes)}. Check for a missing column, or correct `planes`. To use "
            "only some of the file's planes, list their columns as `x` and `y` under [hits]."
        )
    _check_extent(label, across * frame.scale, frame.unit, scene)
    if isinstance(stated.y_offset, tuple) and len(stated.y_offset) != len(detector.planes):
        raise InputError(f"{scene.label}: `y_offset` must be one number, or one for each plane.")
    momentum = find_momentum(contents.source, stated, HEAD_ROWS)
    if momentum and momentum.kind == "momentum bin" and not detector.momentum_edges:
        raise InputError(
            f"{label} has a column {momentum.name}, but {scene.label} does not say what the bins "
            "mean. Add their edges in MeV/c under [detector], as in `momentum_edges = [1000, "
            '2000, 3700, 7800]`, or ignore them with `momentum = "-"` under [hits].'
        )
    has_heights = levels is not None or not by_number
    doubts = tuple(_doubts(across, frame, scene))
    return Layout(contents, frame, (signs[0], signs[1]), has_heights, by_number, momentum, doubts)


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
    spans = np.ptp(np.nanquantile(across, [0.005, 0.995], axis=1), axis=0) * frame.scale
    if (spans < TOO_NARROW * np.array(scene.detector.size)).all():
        yield (
            f"Read in {frame.unit}, the hits cover only a small part of the planes. Unless they "
            "are a beam's, check `size`, and the unit of x and y."
        )
