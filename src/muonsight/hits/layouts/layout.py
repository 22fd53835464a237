"""All that was found out about a table, and saying so."""

from collections.abc import Sequence
from dataclasses import dataclass

from muonsight.hits.layouts.contents import Contents
from muonsight.hits.layouts.directions import Directions
from muonsight.hits.layouts.frame import Frame
from muonsight.hits.layouts.momentum import MomentumColumn, note_on_absence
from muonsight.hits.layouts.strips import Strips
from muonsight.hits.remarks import Remarks, listed


@dataclass(frozen=True)
class Layout:
    """All that it takes to turn a table's rows into hits."""

    contents: Contents
    frame: Frame
    # The scene's x and y are the file's times `gains`, plus `offsets`. A gain is negative for an
    # axis that points the other way in the file.
    gains: tuple[float, ...]
    offsets: tuple[float, ...]
    has_heights: bool
    by_number: bool  # whether columns or plane numbers tell the planes apart, rather than heights
    strips: Strips | None
    directions: Directions | None = None
    momentum: MomentumColumn | None = None
    doubts: tuple[str, ...] = ()  # warnings about what could also be read another way
    skipped: tuple[str, ...] = ()  # the run's empty files

    @property
    def columns(self) -> list[str]:
        """Those to read, but for the ones that number events and planes."""
        naming = self.contents.naming
        names = naming.lengths if self.has_heights else [*naming.x, *naming.y]
        names += self.directions.columns.all if self.directions else []
        return names + (self.momentum.columns if self.momentum else [])

    @property
    def notes(self) -> list[str]:
        contents, frame = self.contents, self.frame
        parts = [str(contents.naming), f"lengths in {frame.unit}"]
        if contents.guessed_columns:
            parts.insert(0, f"no header, read as {' '.join(contents.guessed_columns)}")
        if self.strips:
            parts.append(f"x and y number the strips, from {self.strips.first:g}")
        if self.directions:
            parts.append(str(self.directions))
        parts.append("heights from the file" if self.has_heights else "heights from the scene")
        if frame.up < 0:
            parts.append("the z axis points down")
        if frame.origin:
            parts.append(f"its z = 0 is at {frame.origin:g} mm in the scene")
        if frame.order:
            parts.append("planes matched to the scene's by place")
        if contents.sentinels:
            parts.append(f"{' or '.join(f'{mark:g}' for mark in contents.sentinels)} means no hit")
        momentum = str(self.momentum) if self.momentum else note_on_absence(contents.source)
        skipped = [f"Skipped, for having no rows: {listed(self.skipped)}."] if self.skipped else []
        return [*skipped, f"Layout: {'; '.join(parts)}.", momentum]


def describe_layouts(layouts: Sequence[Layout]) -> Remarks:
    """How a run's tables are read, with each thing said once."""
    notes = dict.fromkeys(note for layout in layouts for note in layout.notes)
    return Remarks([*notes], [*dict.fromkeys(text for layout in layouts for text in layout.doubts)])
