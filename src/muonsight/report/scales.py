"""A colour scale whose marks are text, so that they keep their size on any screen."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.colors import Colormap, Normalize, to_hex

from muonsight.report.markup import Html, tag

Mark = tuple[float, str]  # a value, and the text that stands at it
_STOPS = 17
_LETTER = 0.03  # its width, as a share of the scale's on a phone


class Row(NamedTuple):
    marks: Sequence[Mark]
    unit: str = ""


def colour_scale(
    title: str, colours: Colormap, norm: Normalize, above: Sequence[Mark], below: Sequence[Row]
) -> Html:
    """Of the marks `above`, those that would run into earlier ones are left out."""

    def row(marks: Iterable[Mark], side: str) -> Html:
        spans = (tag("span", text, style=f"left: {norm(value):.1%}") for value, text in marks)
        return tag(f"div.marks.{side}", *spans)

    stops = ", ".join(map(to_hex, colours(np.linspace(0, 1, _STOPS))))
    ramp = tag("div.ramp", style=f"background: linear-gradient(to right, {stops})")
    rows = [Html(row(marks, "below") + tag("span.unit", unit)) for marks, unit in below]
    return tag("div.scale", tag("p", title), row(_apart(above, norm), "above"), ramp, *rows)


def round_values(norm: Normalize) -> list[float]:
    """Round numbers above zero, far enough apart on the scale for four letters each."""
    top = float(norm.vmax or 1)
    values = np.outer(10.0 ** (np.floor(np.log10(top)) - np.arange(4)), [5, 3, 2, 1]).ravel()
    marks = [(value, "0000") for value in (0, *values[values <= top])]
    return [value for value, _ in _apart(marks, norm)[1:]]


def _apart(marks: Iterable[Mark], norm: Normalize) -> list[Mark]:
    kept: list[Mark] = []
    for value, text in marks:
        gaps = (
            abs(norm(value) - norm(at)) - _LETTER * (len(text + own) + 1) / 2 for at, own in kept
        )
        if norm(value) <= 1 and min(gaps, default=1) > 0:
            kept.append((value, text))
    return kept
