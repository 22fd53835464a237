"""A rig's hit maps and angles."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from muonsight.rig.performance import KINK_EDGES, ZENITH_EDGES

_PANEL = 3.4  # inches


def draw_rig(
    titles: Sequence[str],
    limits: Sequence[np.ndarray],
    maps: np.ndarray,
    angles: tuple[np.ndarray, np.ndarray] | None,
) -> Figure:
    """One map a plane and, if the planes' heights are known, the zenith angles and the kinks."""
    panels = len(maps) + (2 if angles else 0)
    columns = 4 if panels % 3 else 3
    rows = math.ceil(panels / columns)
    figure = Figure((columns * _PANEL * 1.15, rows * _PANEL), dpi=90, layout="constrained")
    for plane, counts in enumerate(maps):
        axes = figure.add_subplot(rows, columns, plane + 1, xlabel="x (mm)", ylabel="y (mm)")
        shown = axes.imshow(counts.T, origin="lower", extent=tuple(limits[plane].T.ravel()), vmin=0)
        axes.set_title(titles[plane])
        figure.colorbar(shown, label="hits", shrink=0.8)
    if angles:
        zeniths, kinks = angles
        axes = figure.add_subplot(
            rows, columns, panels - 1, xlabel="zenith angle (°)", ylabel="muons"
        )
        axes.stairs(zeniths, ZENITH_EDGES, fill=True)
        axes.set_xlim(0, ZENITH_EDGES[np.flatnonzero(zeniths)[-1] + 1] * 1.1)
        axes = figure.add_subplot(rows, columns, panels, xlabel="kink (mrad)", ylabel="muons")
        axes.stairs(kinks, KINK_EDGES, fill=True)
        axes.set_xscale("log")
    return figure
