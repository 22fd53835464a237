"""Naming the columns of a table that has no header, from the straight tracks in it."""

from collections.abc import Iterator

import numpy as np

from muonsight.hits.formats.source import MOST_UNNAMED, Source
from muonsight.hits.layouts.frame import are_levels, spacing_shares
from muonsight.hits.remarks import lines_to_add
from muonsight.runtime.errors import InputError
from muonsight.scene.detector import MAX_PLANES, MIN_PLANES
from muonsight.scene.hit_format import SKIP

_ROWS_JUDGED = 2000
_MOST_LEADING = 3  # columns before the hits: an index, a time, an energy
_MOST_BEND = 0.2  # a hit's typical distance from its neighbours' line, over the spread of hits


def with_stated_names(source: Source, names: tuple[str, ...]) -> Source:
    """Apply the scene's `columns`."""
    spare = source.names[len(names) :]  # a trailing separator makes an empty last column
    if len(names) > len(source.names) or (
        spare and np.isfinite([*source.head(spare, _ROWS_JUDGED).values()]).any()
    ):
        raise InputError(
            f"{source.label} has {len(source.names)} columns, but `columns` under [hits] names "
            f'{len(names)}. Give a name or "{SKIP}" for each.'
        )
    if repeated := [name for name in names if name != SKIP and names.count(name) > 1]:
        raise InputError(f"`columns` under [hits] names {repeated[0]!r} twice. Rename one.")
    padded = [*names, *[SKIP] * len(spare)]
    return source.renamed(
        [SKIP * (i + 1) if name == SKIP else name for i, name in enumerate(padded)]
    )


def guess_names(source: Source, planes: int | None) -> tuple[str, ...]:
    """The one usual order of columns in which the rows are tracks through `planes` planes."""
    width, fitting = len(source.names), []
    counts = [planes] if planes else range(min(width // 2, MAX_PLANES), MIN_PLANES - 1, -1)
    if width <= MOST_UNNAMED and planes != 2:
        values = np.array([*source.head(source.names, _ROWS_JUDGED).values()])
        for axes, count in ((axes, count) for axes in (3, 2) for count in counts):
            fitting = [o for o in _orders(width, count, axes) if _holds_tracks(values[o])]
            if fitting:
                break
    if len(fitting) == 1:
        return _names(fitting[0], width)
    example = _names(fitting[0], width) if fitting else _example(source, planes)
    if not example:
        raise InputError(
            f"{source.label} has no header, and its {width} columns cannot be hits"
            f"{f' on {planes} planes' if planes else ''}. A row needs x and y on each of four or "
            "more planes, or a position and a direction on two, or one hit with its event's "
            "number. Points of closest approach are not enough: give the hits that they came from."
        )
    raise InputError(
        f"{source.label} has no header, and its numbers do not settle what its {width} columns "
        f'are. Name them in the scene, with "{SKIP}" for one to skip, for example:'
        + lines_to_add(columns=example)
    )


def _example(source: Source, planes: int | None) -> tuple[str, ...]:
    """A name for each column, in a usual layout that the table could have, if there is one."""
    width = len(source.names)
    if width > MOST_UNNAMED:
        return ()
    head = source.head(source.names[:_MOST_LEADING], _ROWS_JUDGED).values()
    counting = [i for i, values in enumerate(head) if len(values) > 1 and _counts_events(values)]
    along = ["x", "y", "z", *(["px", "py", "pz"] if planes == 2 else [])]
    if counting:
        options = [[*[SKIP] * counting[0], "event", *plane, *along] for plane in (["plane"], [])]
    elif planes == 2:
        options = [[f"{name}{plane}" for plane in (0, 1) for name in along]]
        options.append([f"{n}{plane}" for plane in (0, 1) for n in ("x", "y", "theta", "phi")])
    else:
        count = planes or max(min(width // 3, MAX_PLANES), MIN_PLANES)
        options = [[f"{a}{p}" for p in range(count) for a in axes] for axes in ("xyz", "xy")]
    names = next((names for names in options if len(names) <= width), None)
    return (*names, *[SKIP] * (width - len(names))) if names else ()


def _counts_events(values: np.ndarray) -> bool:
    """Whether whole numbers each stay for a few rows."""
    steps = np.diff(values)
    return bool((values % 1 == 0).all() and np.mean(steps == 0) > 0.3 and (steps > 0).any())


def _orders(width: int, planes: int, axes: int) -> Iterator[np.ndarray]:
    """Column numbers as (axis, plane): plane after plane, or axis after axis."""
    for first in range(min(width - axes * planes, _MOST_LEADING) + 1):
        columns = first + np.arange(axes * planes)
        yield columns.reshape(planes, axes).T
        yield columns.reshape(axes, planes)


def _holds_tracks(values: np.ndarray) -> bool:
    values = values[..., np.isfinite(values).all(axis=(0, 1))]
    if values.shape[-1] < 10:
        return False
    across = [axis for axis in values if not are_levels(axis)]
    heights = next(filter(are_levels, values), None)
    return len(across) == 2 and all(_lines_up(hits, heights) for hits in across)


def _lines_up(hits: np.ndarray, heights: np.ndarray | None) -> bool:
    """Whether each plane's hits lie on the line between its neighbours'."""
    shares = spacing_shares(hits if heights is None else heights)
    misses = hits[1:-1] - hits[:-2] - shares[:, None] * (hits[2:] - hits[:-2])
    between = heights is not None or ((shares > 0) & (shares < 1)).all()
    near = (
        _spread(miss) < _MOST_BEND * _spread(row)
        for miss, row in zip(misses, hits[1:-1], strict=True)
    )
    return bool(between) and all(near)


def _spread(values: np.ndarray) -> float:
    return float(np.median(abs(values - np.median(values))))


def _names(order: np.ndarray, width: int) -> tuple[str, ...]:
    names = [SKIP] * width
    for (axis, plane), index in np.ndenumerate(order):
        names[index] = f"{'xyz'[axis]}{plane}"
    return tuple(names)
