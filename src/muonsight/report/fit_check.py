"""The check of the fit as a figure: the angles that were seen, against those that it predicts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from muonsight.report.digits import significant
from muonsight.report.markup import Html, tag

_MOST_CHARTS = 12
_LEFT, _RIGHT, _TOP, _BOTTOM, _HEIGHT = 26, 298, 6, 106, 142  # a chart is 300 wide
_WIDEST = 3.0  # the ratio at its top
_MRAD = 1000
_CAPTION = (
    "The muons that were seen at each angle, over those that the fit predicts. The bars are "
    "counting errors."
)
_BAND = " A dot beyond the band, which allows for the model's own errors too, fails the check."


def fit_check(check: Mapping[str, Any]) -> list[Html]:
    groups = sorted(
        check["deflections"], key=lambda each: (not each.get("fault"), each["through"] or "~")
    )
    outcome = "It passed." if check["passed"] else "It did not pass: see the warnings at the top."
    if not groups:
        return [
            tag("p", f"{outcome} There were too few muons to compare their angles with the fit.")
        ]
    caption = _CAPTION + _BAND * ("allowed" in groups[0])
    if (rest := len(groups) - _MOST_CHARTS) > 0:
        caption += f" {rest} more groups of muons are in results.json."
    charts = tag("div.charts", *map(_chart, groups[:_MOST_CHARTS]))
    return [tag("p", outcome), tag("figure.check", charts, tag("figcaption", caption))]


def _chart(group: Mapping[str, Any]) -> Html:
    seen, expected = np.array(group["seen"]), np.clip(group["expected"], 0.1, None)
    sides = np.linspace(_LEFT, _RIGHT, len(seen) + 1).round(1)
    middles = (sides[1:] + sides[:-1]) / 2
    marks, (least, most) = [], group.get("allowed", np.outer([0, np.inf], expected))
    if "allowed" in group:
        rims = [
            np.c_[sides.repeat(2)[1:-1], _y(each / expected).repeat(2)] for each in (least, most)
        ]
        marks.append(
            tag("polygon.band", points=" ".join(map(str, np.r_[rims[0], rims[1][::-1]].flat)))
        )
    for ratio, text in ((0.5, "½"), (1, "1"), (2, "2")):
        marks.append(tag("path.rule", d=f"M{_LEFT} {_y(ratio)}H{_RIGHT}"))
        marks.append(tag("text", text, x=_LEFT / 2, y=_y(ratio) + 4))
    for x, edge in zip(sides[1:], group["edges"], strict=False):
        marks.append(tag("path.rule", d=f"M{x} {_TOP}V{_BOTTOM + 4}"))
        marks.append(tag("text", significant(_MRAD * edge), x=x, y=_BOTTOM + 16))
    lows, dots, highs = _y((seen + np.outer([-1, 0, 1], np.sqrt(seen))) / expected)
    for x, low, y, high, passes in zip(
        middles, lows, dots, highs, (least <= seen) & (seen <= most), strict=True
    ):
        dot = tag("path", d=f"M{x} {low}V{high}"), tag("circle", cx=x, cy=y, r=3 if passes else 5)
        marks.append(tag("g.passes" if passes else "g.fails", *dot))
    marks.append(tag("text", "angle of scattering (mrad)", x=sides.mean(), y=_HEIGHT - 4))

    title = "Beside the objects" if group["through"] is None else f"Through {group['through']}"
    title += f": {seen.sum():,} muons" + (f", {group['fault']}" if group.get("fault") else "")
    counts = ", ".join(f"{a:,} for {b:,.0f}" for a, b in zip(seen, expected, strict=True))
    words = f"Muons seen for those predicted, from small angles to large: {counts}"
    chart = tag("svg", *marks, viewBox=f"0 0 300 {_HEIGHT}", role="img", aria_label=words)
    return tag("div", tag("p", title), chart)


def _y(ratio: Any) -> np.ndarray:
    """On a logarithmic scale, at whose ends anything beyond them is drawn."""
    share = np.log(np.clip(ratio, 1 / _WIDEST, _WIDEST)) / np.log(_WIDEST)
    return np.round((_TOP + _BOTTOM) / 2 - share * (_BOTTOM - _TOP) / 2, 1)
