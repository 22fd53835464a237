"""Figures of how well materials are told apart."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_PANEL = 5.0, 4.4  # inches

# A value and its spread at each place along the axis; NaN where there is none.
Series = tuple[Sequence[float], Sequence[float]]


def _panels(titles: Sequence[str]) -> tuple[Figure, list[Axes]]:
    figure = Figure((_PANEL[0] * len(titles), _PANEL[1]), dpi=110, layout="constrained")
    return figure, [
        figure.add_subplot(1, len(titles), number, title=title)
        for number, title in enumerate(titles, 1)
    ]


def draw_confusions(counts: Mapping[str, np.ndarray], names: Sequence[str]) -> Figure:
    """A matrix for each title, of scans by true and by named material, in percent of each row."""
    figure, panels = _panels(list(counts))
    for axes, matrix in zip(panels, counts.values(), strict=True):
        percent = 100 * matrix / matrix.sum(axis=1, keepdims=True)
        axes.imshow(percent, "Blues", vmin=0, vmax=100)
        for true, named in np.argwhere(percent >= 0.5):
            value = percent[true, named]
            colour = "white" if value > 55 else "black"
            axes.text(named, true, f"{value:.0f}", color=colour, ha="center", va="center")
        axes.set_xticks(range(len(names)), names)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="named (% of scans)", ylabel="true")
    return figure


def draw_clouds(clouds: Mapping[str, Sequence[np.ndarray]], names: Sequence[str]) -> Figure:
    """Each material's scans on two principal components. A second set is drawn as crosses."""
    figure, panels = _panels(list(clouds))
    for axes, sets in zip(panels, clouds.values(), strict=True):
        for number, points in enumerate(sets):
            second, kind = divmod(number, len(names))
            axes.plot(*points.T, f"C{kind}{'x' if second else '.'}", markersize=3.5, alpha=0.6)
        axes.set(xlabel="first principal component", ylabel="second principal component")
    figure.legend(panels[0].lines[: len(names)], names, loc="outside right center", markerscale=3)
    return figure


def draw_comparisons(
    panels: Mapping[str, Mapping[str, Series]], places: Sequence[str], along: str, joined: bool
) -> Figure:
    """A panel for each quantity, in which several series are set side by side at each place."""
    figure, all_axes = _panels(list(panels))
    for axes, series in zip(all_axes, panels.values(), strict=True):
        shifts = np.linspace(-0.2, 0.2, len(series)) * (not joined)
        for shift, (label, (values, spreads)) in zip(shifts, series.items(), strict=True):
            known = np.flatnonzero(np.isfinite(values))
            if len(known):
                style = "o-" if joined else "o"
                y, error = np.array(values)[known], np.nan_to_num(spreads)[known]
                axes.errorbar(known + shift, y, error, fmt=style, capsize=3, label=label)
        axes.set_xticks(range(len(places)), places)
        axes.set(xlabel=along, xlim=(-0.5, len(places) - 0.5))
        axes.grid(axis="y", alpha=0.3)
        axes.legend(fontsize="small")
    return figure
