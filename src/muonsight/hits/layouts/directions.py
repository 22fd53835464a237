"""Columns that give a muon's direction, and the ways in which people write one.

Names seldom say which way an angle counts, or in what unit. The hits do: read rightly, the two
directions of a muon lead from its one hit to the other.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from muonsight.hits.formats.source import Source
from muonsight.hits.layouts.spelling import Family, Place, bare, column, split_place, split_unit
from muonsight.hits.table import Hits
from muonsight.runtime.table_files import Columns
from muonsight.scene.hit_format import HitFormat

DIRECTION = re.compile(
    r"dir|mom|slope|ang|theta|cos|tan|(^|[_#])[pdtvunc]_?@|@_?p($|[_#])|^#?_?[sa]_?@_?#?$"
)
UNCERTAINTY = re.compile(r"err|sig|unc|resid")
_OWN_NAMES: dict["Kind", tuple[str, ...]] = {
    "vector": ("u|l", "v|m", "w|n"),
    "polar": ("theta|zenith|zen|polar", "phi|azimuth|azi|az"),
}
_RADIANS_PER_UNIT = {"radians": 1.0, "degrees": np.pi / 180, "mrad": 1e-3}
_FLATTEST = 50.0  # a slope
_NEAR = 0.5  # how far a right direction may lead from the other hit, over how far off plumb that is
_NEGLIGIBLE = 1e-3  # as a slope

Kind = Literal["vector", "projections", "polar"]


@dataclass(frozen=True)
class DirectionColumns:
    kind: Kind
    names: tuple[tuple[str, ...], ...]  # for each plane; for both at once where a row is a hit

    @property
    def all(self) -> list[str]:
        return [name for names in self.names for name in names]


@dataclass(frozen=True)
class Directions:
    """Columns, with one way to read them."""

    columns: DirectionColumns
    way: str
    gains: Callable[[np.ndarray], np.ndarray]  # from (column, row) to slopes as (x or y, row)
    sign: float

    def slopes(self, batch: Columns, plane: int) -> np.ndarray:
        """Along the file's axes, with NaN for what is no direction."""
        with np.errstate(all="ignore"):
            values = np.array([batch[name] for name in self.columns.names[plane]], float)
            slopes = self.sign * self.gains(values)
        return np.where((abs(slopes) < _FLATTEST).all(axis=0), slopes, np.nan)

    def __str__(self) -> str:
        return f"directions from {', '.join(self.columns.names[0])}, as {self.way}"


def direction_columns(
    source: Source, stated: HitFormat, families: dict[str, Family], axes: str, planes: int
) -> tuple[DirectionColumns, ...]:
    """The sets of columns that may hold a direction on each of `planes`, the likeliest first."""
    if stated.direction:
        lists = [stated.direction] if isinstance(stated.direction[0], str) else stated.direction
        names = tuple(tuple(column(source, name, "direction") for name in own) for own in lists)
        kinds: dict[frozenset[int], list[Kind]] = {
            frozenset([3]): ["vector"],
            frozenset([2]): ["projections", "polar"],
        }
        found = [DirectionColumns(k, names) for k in kinds.get(frozenset(map(len, names)), [])]
    else:
        found = [*_named_by_axis(families, axes), *_named_by_role(source.names)]
        found.sort(key=lambda columns: columns.kind != "vector")
    return tuple(columns for columns in found if len(columns.names) == planes)


def _named_by_axis(families: dict[str, Family], axes: str) -> Iterator[DirectionColumns]:
    for stem in sorted(families, key=len):
        if DIRECTION.search(stem) and not UNCERTAINTY.search(stem):
            parts = [families[stem][axis] for axis in axes]
            if names := _by_plane(parts):
                yield DirectionColumns("vector", names)
            elif names := _by_plane(parts[:2]):
                yield DirectionColumns("projections", names)


def _named_by_role(names: Sequence[str]) -> Iterator[DirectionColumns]:
    for kind, roles in _OWN_NAMES.items():
        groups: dict[str, list[dict[Place, str]]] = defaultdict(list)
        for name in names:
            stem, place = split_place(split_unit(name)[0])
            for index, role in enumerate(roles):
                rest, count = re.subn(rf"(?<![a-z])({role})(?![a-z])", "", stem)
                if count == 1 and not UNCERTAINTY.search(rest):
                    groups[bare(rest)] = groups[bare(rest)] or [{} for _ in roles]
                    groups[bare(rest)][index].setdefault(place, name)
        for rest in sorted(groups, key=len):
            if found := _by_plane(groups[rest]):
                yield DirectionColumns(kind, found)


def _by_plane(parts: Sequence[dict[Place, str]]) -> tuple[tuple[str, ...], ...]:
    places = sorted(set(parts[0]).intersection(*parts[1:]))
    return tuple(tuple(part[place] for part in parts) for place in places)


def ways_to_read(columns: DirectionColumns, axes: str) -> list[Directions]:
    ways: dict[str, Callable[[np.ndarray], np.ndarray]] = {"a vector": _from_vector}
    units = _RADIANS_PER_UNIT.items()
    if columns.kind == "projections":
        ways = {"slopes": np.asarray, "cosines": _from_cosines}
        ways |= {f"projected angles in {name}": partial(_from_angles, unit) for name, unit in units}
    elif columns.kind == "polar":
        ways = {f"polar angles in {name}": partial(_from_polar, unit, axes) for name, unit in units}
    return [Directions(columns, way, ways[way], sign) for way in ways for sign in (-1.0, 1.0)]


def _from_vector(vector: np.ndarray) -> np.ndarray:
    return vector[:2] / vector[2]


def _from_cosines(cosines: np.ndarray) -> np.ndarray:
    return cosines / np.sqrt(1 - (cosines**2).sum(axis=0))


def _from_angles(unit: float, angles: np.ndarray) -> np.ndarray:
    return np.tan(unit * angles)


def _from_polar(unit: float, axes: str, angles: np.ndarray) -> np.ndarray:
    """The angles are about the file's own z, whichever axis is vertical."""
    theta, phi = unit * angles
    parts = {"x": np.sin(theta) * np.cos(phi), "y": np.sin(theta) * np.sin(phi), "z": np.cos(theta)}
    return _from_vector(np.array([parts[axis] for axis in axes]))


def judge(hits: Hits) -> tuple[bool, float]:
    """Whether the directions lead from hit to hit at all, and a measure of how badly.

    However a muon scatters, the chord between its hits has nearly some mean of its two slopes.
    """
    assert hits.slopes is not None
    with np.errstate(all="ignore"):
        chord = np.diff(hits.positions, axis=0)[0] / -np.diff(hits.heights, axis=0)[0]
    crossing = np.isfinite(chord).all(axis=0)
    usable = crossing & np.isfinite(hits.slopes).all(axis=(0, 1))
    if 2 * usable.sum() <= crossing.sum():
        return False, np.inf
    chord, (first, last) = chord[:, usable], hits.slopes[..., usable].astype(float)
    kink, lead = last - first, chord - first
    share = ((lead * kink).sum(axis=0) / ((kink**2).sum(axis=0) + 1e-30)).clip(0, 1)
    least_miss = np.median(np.hypot(*(lead - share * kink)))
    leads = least_miss < max(_NEAR * np.median(np.hypot(*chord)), _NEGLIGIBLE)
    return bool(leads), float(np.sqrt(np.hypot(*(lead - kink / 2))).mean())
