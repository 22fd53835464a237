"""What a file or a table holds, as far as can be told without a scene's planes."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from muonsight.hits.formats.files import table_in_memory, tables_in_file
from muonsight.hits.formats.source import NoRowsError, Source
from muonsight.hits.layouts.events import Events, study_events
from muonsight.hits.layouts.frame import are_levels, find_sentinels
from muonsight.hits.layouts.headerless import guess_names, with_stated_names
from muonsight.hits.layouts.names import Naming, find_naming
from muonsight.hits.layouts.spelling import split_unit
from muonsight.hits.layouts.track_table import format_for
from muonsight.hits.remarks import lines_to_add, listed
from muonsight.runtime.errors import InputError, suggestion
from muonsight.scene.detector import MAX_PLANES
from muonsight.scene.hit_format import MM_PER_UNIT, HitFormat

HEAD_ROWS = 5000
_FINGERPRINTED = 32  # hits a plane: no two runs have so many in the same order by chance
_OTHER_AXES = ("xzy", "yzx")  # y vertical; x vertical


class OtherAxisError(InputError):
    """The vertical axis is not z. Which way the others then point is for the user to say."""

    def __init__(self, label: str, axes: str) -> None:
        self.axes = tuple(axes)
        super().__init__(
            f"{label}: the vertical axis is {axes[2]}, not z. Say which of the file's axes are the "
            'scene\'s x, y and z, with a minus sign ("-z") for one that points the other way:'
            + lines_to_add(axes=self.axes)
        )


@dataclass(frozen=True)
class Contents:
    source: Source
    naming: Naming
    guessed_columns: tuple[str, ...] | None  # of a table with no header
    events: Events | None  # where a row is a hit
    sentinels: tuple[float, ...]
    unit: str | None  # as the scene or the header states it
    stated: HitFormat  # the scene's, unless `tracks` wrote the table

    @property
    def names_its_unit(self) -> bool:
        """Whether the header says that x is a length."""
        return split_unit(self.naming.x[0])[1] in MM_PER_UNIT


@dataclass(frozen=True)
class Head:
    """The first rows as (plane, hit), in the file's unit, with NaN for no hit.

    Hits that carry no plane number count as one plane.
    """

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray

    def across(self) -> np.ndarray:
        """All the hits as (x or y, hit)."""
        return np.array([self.x.ravel(), self.y.ravel()])

    @property
    def fingerprint(self) -> bytes:
        """The same for two tables that begin with the same hits, in any unit or format."""
        first = np.nan_to_num([self.x[:, :_FINGERPRINTED], self.y[:, :_FINGERPRINTED]])
        is_varied = len(np.unique(first)) > _FINGERPRINTED
        mark = np.argsort(first, kind="stable") if is_varied else np.nan_to_num([self.x, self.y])
        return hashlib.sha256(mark.tobytes()).digest()

    @property
    def levels(self) -> np.ndarray | None:
        """Each plane's z, if the file's z tells the planes apart."""
        if not are_levels(self.z):
            return None
        return np.array([np.nanmedian(z) if np.isfinite(z).any() else np.nan for z in self.z])


def examine(
    hits: Path | Any, stated: HitFormat, planes: int | None = None, is_level: bool = True
) -> tuple[Contents, Head]:
    """Find the table of hits and its columns. `planes` is how many the scene has, if known."""
    tables = tables_in_file(hits) if isinstance(hits, Path) else [table_in_memory(hits)]
    label = str(hits) if isinstance(hits, Path) else tables[0].label
    stated = format_for(tables[0].names, stated) if tables else stated
    source, naming, guessed = _choose(label, _stated_tables(label, tables, stated), stated, planes)
    if len(naming.x) > MAX_PLANES:
        raise InputError(f"{label} has {len(naming.x)} planes, past the limit of {MAX_PLANES}.")
    events = None
    if naming.event:
        events, (x, y, z) = study_events(source, naming, planes)
    else:
        head = source.head(naming.lengths, HEAD_ROWS)
        absent = np.full_like(head[naming.x[0]], np.nan)
        x, y, z = (
            np.array([head[name] if name else absent for name in names])
            for names in (naming.x, naming.y, naming.z_of_x)
        )
    sentinels = find_sentinels(x, y) if stated.missing is None else stated.missing
    for values in (x, y):
        values[np.isin(values, sentinels)] = np.nan
    z[np.isnan(x) & np.isnan(y)] = np.nan
    if np.isnan(x).all() or np.isnan(y).all():
        raise InputError(f"{label}: {listed(naming.lengths, 4)} hold no numbers in the first rows.")
    if is_level and not stated.axes and not stated.x and not are_levels(z):
        for axes, values in zip(_OTHER_AXES, (y, x), strict=True):
            if are_levels(values) and np.isfinite(z).any():
                raise OtherAxisError(label, axes)
    unit = stated.length_unit or _header_unit(source, naming)
    return Contents(source, naming, guessed, events, sentinels, unit, stated), Head(x, y, z)


def _stated_tables(label: str, tables: list[Source], stated: HitFormat) -> list[Source]:
    names = [table.table for table in tables if table.table]
    if not tables:
        raise NoRowsError(f"{label} holds no tree or table. Check that it is the file of hits.")
    if stated.table is None or not names:
        return tables
    if chosen := [t for t in tables if str(t.table).strip("/") == stated.table.strip("/")]:
        return chosen
    hint = suggestion(stated.table, names) or f" It has {listed(names)}."
    raise InputError(f"{label} has no table {stated.table!r}, which [hits] asks for.{hint}")


def _choose(
    label: str, tables: list[Source], stated: HitFormat, planes: int | None
) -> tuple[Source, Naming, tuple[str, ...] | None]:
    """The one table that holds hits."""
    found, complaints = [], []
    for table in tables:
        try:
            guessed = None if table.has_header or stated.columns else guess_names(table, planes)
            names = guessed or stated.columns
            source = with_stated_names(table, names) if names else table
            if naming := find_naming(source, stated, stated.letters, planes):
                found += [] if naming.x[0] in source.repeated else [(source, naming, guessed)]
            elif other := [a for a in _OTHER_AXES if find_naming(source, stated, a, planes)]:
                raise OtherAxisError(source.label, other[0])
        except InputError as error:
            complaints.append(error)
    best = min((naming.rank(planes) for _, naming, _ in found), default=0)
    found = [entry for entry in found if entry[1].rank(planes) == best]
    found = [entry for entry in found if entry[0].repeated] or found
    found = [entry for entry in found if len(entry[1].x) == planes] or found
    if len(found) > 1:
        choices = [str(source.table) for source, _, _ in found]
        raise InputError(
            f"{label} has hits in several tables: {listed(choices)}. Choose one in the scene:"
            + lines_to_add(table=choices[0])
        )
    if found:
        return found[0]
    if complaints:
        raise complaints[0]
    widest = max(tables, key=lambda table: len(table.names))
    raise InputError(
        f"{widest.label} has no columns of x and y positions on four or more planes, nor of a "
        f"position and a direction on two, so no image can be made. It has "
        f"{listed(stated.columns or widest.names, 8)}. Raw channels or times must first be turned "
        "into positions with the detector's channel map, and points of closest approach are not "
        "enough. A table with one row a hit needs a column of event numbers, named as `event`. If "
        "the positions go by other names, list them in the scene, one for each plane:"
        + lines_to_add(x=["NAME", "..."], y=["NAME", "..."])
    )


def _header_unit(source: Source, naming: Naming) -> str | None:
    units = {split_unit(name)[1] for name in naming.lengths} & set(MM_PER_UNIT)
    if len(units) > 1:
        raise InputError(
            f"{source.label} mixes lengths in {' and '.join(sorted(map(str, units)))}. "
            "Save them all in one unit."
        )
    return units.pop() if units else None
