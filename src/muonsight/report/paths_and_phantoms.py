"""Figures of paths, their residuals, and images side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from muonsight.imaging.quality import gradient_magnitude
from muonsight.report.digits import units_of
from muonsight.report.space import colour

_PANEL = 4.8, 3.8  # inches


def _panels(rows: int, columns: int, **options: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure((_PANEL[0] * columns, _PANEL[1] * rows), dpi=120, layout="constrained")
    return figure, list(np.ravel(figure.subplots(rows, columns, **options)))


def example_paths(depths: np.ndarray, departures: Mapping[str, np.ndarray]) -> Figure:
    """The first five muons' departures from their incoming tracks, as (depth, x or y, muon)."""
    figure, panels = _panels(1, 2, sharey=True)
    for axis, axes in enumerate(panels):
        for (name, paths), style in zip(departures.items(), ("-", "."), strict=True):
            for muon in range(5):
                axes.plot(paths[:, axis, muon], depths, style, color=colour(muon))
            axes.plot([], [], style, color="black", label=name)
        axes.set_xlabel(f"{'xy'[axis]} from the incoming track (mm)")
    panels[0].set(ylabel="depth (mm)", ylim=(1.04 * depths[-1], -0.04 * depths[-1]))
    panels[0].legend()
    return figure


def residual_peaks(
    residuals: np.ndarray, fitted: Sequence[float], published: Sequence[float]
) -> Figure:
    """A histogram for x and for y, in µm, with Gaussians of the fitted and published widths."""
    figure, panels = _panels(1, 2, sharey=True)
    edges = np.linspace(-5, 5, 81) * max(fitted)
    middles = (edges[1:] + edges[:-1]) / 2
    for axis, axes in enumerate(panels):
        counts = np.histogram(residuals[axis], edges)[0]
        axes.stairs(counts, edges, fill=True, color="0.8", label="simulated")
        shapes = {
            f"{name}, σ = {sigma:.1f} µm": np.exp(-0.5 * (middles / sigma) ** 2)
            for name, sigma in (("fitted", fitted[axis]), ("published", published[axis]))
        }
        fit = next(iter(shapes.values()))
        for number, (label, shape) in enumerate(shapes.items()):
            axes.plot(
                middles, shape * (counts @ fit) / (fit @ fit), color=colour(number), label=label
            )
        axes.set(
            xlabel=f"residual in {'xy'[axis]} at mid-depth (µm)", ylim=(0, 1.35 * counts.max())
        )
        axes.legend(fontsize="small", loc="upper right")
    panels[0].set_ylabel("muons")
    return figure


def width_curves(tables: Mapping[str, pl.DataFrame]) -> Figure:
    """A panel for each table, with every other column against its first."""
    figure, panels = _panels(1, len(tables), sharey=True)
    for axes, (title, table) in zip(panels, tables.items(), strict=True):
        along, *curves = table.get_columns()
        for number, curve in enumerate(curves):
            style = ("o-", "x--", "s-", "+:", "d-")[number]
            axes.plot(along.to_list(), curve, style, color=colour(number), ms=4, label=curve.name)
        axes.set(title=title, xlabel=along.name)
        axes.grid(color="0.9")
    panels[0].set(ylabel="68% width of the residuals (µm)", ylim=(0, None))
    figure.legend(handles=panels[0].lines, loc="outside lower center", ncols=3, fontsize="small")
    return figure


def phantom_views(images: Mapping[str, xr.Dataset]) -> Figure:
    """A row for each image: the view from above, the slice through the middle, and its gradient."""
    figure, panels = _panels(len(images), 3, sharex=True, sharey=True)
    places = iter(panels)
    for method, image in images.items():
        density, units = image["density"], units_of(image["density"])
        section = density.sel(z=0, method="nearest")
        for title, values, colours, label in (
            ("mean from above", density.mean("z"), "gray", units),
            (f"slice at z = {float(section.z):g} mm", section, "inferno", units),
            ("gradient magnitude", gradient_magnitude(section), "viridis", f"{units} per mm"),
        ):
            axes, top = next(places), float(values.quantile(0.998))
            shown = axes.pcolormesh(image.x, image.y, values.T, cmap=colours, vmin=0, vmax=top)
            axes.set(title=f"{method}: {title}", xlabel="x (mm)", ylabel="y (mm)", aspect=1)
            axes.label_outer()
            figure.colorbar(shown, label=label)
    return figure


def region_histograms(
    sections: Mapping[str, xr.DataArray], regions: Mapping[str, np.ndarray]
) -> Figure:
    """A panel for each slice, with the spread of its values in each region."""
    figure, panels = _panels(1, len(sections))
    for axes, (title, section) in zip(panels, sections.items(), strict=True):
        values = {name: section.values[mask] for name, mask in regions.items()}
        edges = np.linspace(0, 1.05 * max(np.nanquantile(v, 0.99) for v in values.values()), 41)
        for number, (name, inside) in enumerate(values.items()):
            shares = np.histogram(inside, edges)[0] / len(inside)
            axes.stairs(shares, edges, fill=True, alpha=0.55, color=colour(number), label=name)
        quantity = f"{section.attrs['long_name']} ({units_of(section)})"
        axes.set(title=title, xlabel=quantity, ylabel="share of the region's voxels")
        axes.legend()
    return figure
