"""Telling from their names which columns hold the hits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from muonsight.hits.formats.source import Source
from muonsight.hits.layouts.directions import DirectionColumns, direction_columns
from muonsight.hits.layouts.spelling import Family, bare, column, families_of, matching
from muonsight.hits.remarks import lines_to_add
from muonsight.runtime.errors import InputError
from muonsight.scene.detector import MIN_PLANES
from muonsight.scene.hit_format import SKIP, HitFormat, Names

_NOT_A_POSITION = re.compile(
    r"err|sig|unc|resid|dir|mom|slope|ang|theta|cos|size|width|charge|adc|time|edep|poca"
    r"|(^|[_#])([pdtvuenqszc]|tan)_?@|@_?[pz]($|[_#])"
)
_LAST_RESORTS = ("pad|strip|chan|loc|raw|vert|vt|prim|init", "tru|gen|mc|sim|fit")  # worst first
_EVENT = re.compile(r"(i|f|n)?(event|evt|ev|entry|trigger|muon)(id|no|nr|nb|num|number|index|n)?")
_PLANE = re.compile(
    r"(hit|i|f)?(station|det|detector|chamber|module|panel|plane|layer|copy|dut)"
    r"(id|no|nr|nb|num|number|index)?"
)


@dataclass(frozen=True)
class Naming:
    """The columns along the scene's axes: one for each plane or, where a row is a hit, just one."""

    x: tuple[str, ...]
    y: tuple[str, ...]
    z_of_x: tuple[str | None, ...]
    z_of_y: tuple[str | None, ...]
    event: str | None = None  # only where a row is a hit
    plane: tuple[str, ...] = ()
    directions: tuple[DirectionColumns, ...] = ()  # they count only if there are two planes

    @property
    def lengths(self) -> list[str]:
        names = (*self.x, *self.y, *self.z_of_x, *self.z_of_y)
        return list(dict.fromkeys(filter(None, names)))

    def rank(self, planes: int | None) -> int:
        """Lower for the layout to prefer, where a file could be read in several."""
        if self.event:
            return 1 if self.plane and planes != 2 else 3
        if len(self.x) == 2:
            return 2 if planes in (2, None) else 4
        return 4 if planes == 2 else 0

    def __str__(self) -> str:
        def span(names: Sequence[str | None]) -> str:
            return f"{names[0]} … {names[-1]}" if len(names) > 1 else str(names[0])

        groups = dict.fromkeys((self.x, self.y, self.z_of_x, self.z_of_y))
        columns = ", ".join(span(names) for names in groups if all(names))
        if self.event:
            return f"one row a hit ({', '.join([self.event, *self.plane, columns])})"
        return f"one row a muon, {len(self.x)} planes ({columns})"


def find_naming(source: Source, stated: HitFormat, axes: str, planes: int | None) -> Naming | None:
    """The columns of hits, if there are any.

    `axes` are the file's letters for x, y and z, and `planes` is how many the scene has, if known.
    """
    families = families_of([name for name in source.names if name not in source.repeated])

    def with_directions(naming: Naming) -> Naming:
        if len(naming.x) > 2:
            return naming
        columns = direction_columns(source, stated, families, axes, len(naming.x))
        return replace(naming, directions=columns)

    if stated.x:
        return with_directions(_stated_naming(source, stated))
    found = {
        stem: with_directions(naming)
        for stem in families
        if not _NOT_A_POSITION.search(stem)
        and (naming := _family_naming(source, stated, families, stem, axes))
    }
    found = {stem: n for stem, n in found.items() if len(n.x) != 2 or n.directions}

    def rank(stem: str) -> tuple[int, ...]:
        doubts = (bool(re.search(words, stem)) for words in _LAST_RESORTS)
        return found[stem].rank(planes), *doubts, bare(stem) != "@"

    best = [found[stem] for stem in found if rank(stem) == min(map(rank, found))]
    if len(best) > 1:
        raise InputError(
            f"{source.label}: the hits could be in {' or in '.join(n.x[0] for n in best)} and the "
            "columns like it. Say which in the scene, for example:"
            + lines_to_add(x=best[0].x, y=best[0].y)
        )
    return best[0] if best else None


def _family_naming(
    source: Source, stated: HitFormat, families: dict[str, Family], stem: str, axes: str
) -> Naming | None:
    xs, ys, zs = (dict(sorted(families[stem][axis].items())) for axis in axes)
    if len(xs) == len(ys) == 1:
        event = _event(source, stated)
        z = (next(iter(zs.values()), None),)
        return Naming((*xs.values(),), (*ys.values(),), z, z, *event) if event else None
    counts = {len(xs), len(ys)}
    if counts != {2} and (max(counts) < MIN_PLANES or min(counts) < 2):
        return None
    if len(xs) != len(ys):
        more, fewer, axis = (xs, ys, axes[1]) if len(xs) > len(ys) else (ys, xs, axes[0])
        alone = next(name for place, name in more.items() if place not in fewer)
        absent = re.sub("(?i)[xyz](?!.*[xyz])", axis if alone.islower() else axis.upper(), alone)
        raise InputError(
            f"{source.label} has no column {absent} to go with {alone}. Each plane needs both."
        )
    z_of_x, z_of_y = zs, zs
    for other, family in families.items():  # heights named like zx0 and zy0
        if axes[2] in other and bare(other).replace(axes[2], "", 1) == bare(stem):
            z_of_x, z_of_y = zs | family[axes[0]], zs | family[axes[1]]
    return Naming(
        (*xs.values(),), (*ys.values(),), (*map(z_of_x.get, xs),), (*map(z_of_y.get, ys),)
    )


def _event(source: Source, stated: HitFormat) -> tuple[str, tuple[str, ...]] | None:
    """The columns that number a hit's event and its plane."""
    events = [column(source, stated.event, "event")] if stated.event else matching(source, _EVENT)
    planes = _columns(source, stated.plane, "plane") if stated.plane else matching(source, _PLANE)
    return (events[0], tuple(filter(None, planes))) if events else None


def _columns(source: Source, names: Names, key: str) -> list[str | None]:
    names = (names,) if isinstance(names, str) else names
    return [None if name == SKIP else column(source, name, key) for name in names]


def _stated_naming(source: Source, stated: HitFormat) -> Naming:
    x, y = (tuple(map(str, _columns(source, getattr(stated, key), key))) for key in "xy")
    z = tuple(_columns(source, stated.z or (SKIP,) * len(x), "z"))
    z_of_y = tuple(_columns(source, stated.z_of_y, "z_of_y")) if stated.z_of_y else z
    if len(x) > 1:
        return Naming(x, y, z, z_of_y)
    if not (event := _event(source, stated)):
        raise InputError(
            f"{source.label}: no column says which hits belong to one muon. Name it in the scene:"
            + lines_to_add(event="NAME")
        )
    return Naming(x, y, z, z_of_y, *event)
