"""Reading hits in batches, from files or from a table in memory."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from muonsight.hits.formats.files import NOT_HITS
from muonsight.hits.formats.source import NoRowsError
from muonsight.hits.layouts.assembly import assemble, batches_of
from muonsight.hits.layouts.contents import examine
from muonsight.hits.layouts.layout import Layout
from muonsight.hits.layouts.matching import find_layout
from muonsight.hits.remarks import listed
from muonsight.hits.table import Hits
from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import report_progress
from muonsight.runtime.outputs import PathLike
from muonsight.scene.files import SceneLike, load_scene
from muonsight.scene.model import Scene

if TYPE_CHECKING:
    import polars as pl

HitsLike: TypeAlias = (
    "PathLike | Sequence[PathLike] | pl.DataFrame | Mapping[str, Any] | np.ndarray"
)
Found = TypeVar("Found")


def input_files(hits: HitsLike) -> list[Path]:
    """The files that `hits` names; none if it is a table in memory."""
    if isinstance(hits, str | os.PathLike):
        return [Path(hits)]
    if not isinstance(hits, Sequence):
        return []
    if hits and not any(isinstance(each, str | os.PathLike | Sequence | Real) for each in hits):
        return []  # a table in memory for each pose
    if not hits or not all(isinstance(file, str | os.PathLike) for file in hits):
        raise InputError(NOT_HITS)
    return [Path(file) for file in hits]


def label_of(hits: HitsLike) -> str:
    """What to call a run in a message."""
    return listed([str(file) for file in input_files(hits)], 4) or "the hit table"


def read_hits(hits: HitsLike, scene: SceneLike) -> Iterator[Hits]:
    """Yield hits in batches, in our units and axes, before any alignment or cleaning.

    Args:
        hits: Files of one run, or a table in memory.
        scene: The rig, with any `[hits]` table that says how to read the files.
    """
    scene = load_scene(scene)
    return read_layouts(find_layouts(hits, scene), scene)


def examined(hits: HitsLike, look: Callable[[Any], Found]) -> Iterator[Found | Path]:
    """What `look` finds in each of a run's tables, and the path of each file that has no rows."""
    tables: list[Any] = [*input_files(hits)] or [hits]
    empty = 0
    for table in tables:
        try:
            yield look(table)
        except NoRowsError:
            if (empty := empty + 1) == len(tables):
                raise
            yield Path(str(table))


def find_layouts(hits: HitsLike, scene: Scene) -> list[Layout]:
    """The layout of each table of a run. Every file is checked before any is read in full."""
    seen: dict[bytes, str] = {}

    def look(table: Any) -> Layout:
        contents, head = examine(table, scene.hits, scene.detector.count, scene.detector.is_level)
        if (mark := head.fingerprint) in seen:
            raise InputError(
                f"{seen[mark]} and {contents.source.label} begin with the same hits. Muons that "
                "are counted twice make every error too small, so give each file once."
            )
        seen[mark] = contents.source.label
        return find_layout(contents, head, scene)

    found = list(examined(hits, look))
    skipped = tuple(str(each) for each in found if isinstance(each, Path))
    layouts = [replace(each, skipped=skipped) for each in found if isinstance(each, Layout)]
    kinds = {
        layout.momentum and layout.momentum.kind: layout.contents.source.label for layout in layouts
    }
    if len(kinds) > 1:
        ways = ", and ".join(f"{label} has {kind or 'none'}" for kind, label in kinds.items())
        raise InputError(
            f"the files of one run must all give momentum in one way, but {ways}. "
            'Analyse them apart, or put `momentum = "-"` under [hits].'
        )
    return layouts


def row_count(layouts: Sequence[Layout]) -> int | None:
    """The rows of all the tables, if that is known without reading them."""
    sizes = [layout.contents.source.rows for layout in layouts]
    return None if None in sizes else sum(filter(None, sizes))


def read_layouts(layouts: Sequence[Layout], scene: Scene) -> Iterator[Hits]:
    total, first_row, lines = row_count(layouts), 0, 0
    for layout in layouts:
        for batch in batches_of(layout):
            hits = assemble(batch, layout, scene)
            hits = replace(hits, rows=hits.rows + first_row)
            first_row += len(hits) + hits.unread.rows
            lines += len(batch[layout.contents.naming.x[0]])
            report_progress("Reading", lines, total)
            yield hits
    report_progress("Reading", lines, lines)
