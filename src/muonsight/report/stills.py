"""Pictures for a reader whose browser runs no script, as in the preview of a mail."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d import Axes3D, art3d, proj3d

_MOST_LABELS, _LONGEST_LABEL = 52, 24


def space_still(content: Mapping[str, Any]) -> Figure:
    """Of what `assets/space.js` would draw."""
    figure, bounds = Figure((5.2, 4.2), dpi=150), np.array(content["bounds"])
    axes: Axes3D = figure.add_axes(
        (0, 0, 1, 1), projection="3d", proj_type="ortho", computed_zorder=False
    )
    camera = content["camera"]
    axes.view_init(np.degrees(camera["elevation"]), np.degrees(camera["azimuth"]) - 90)
    for name, span in zip("xyz", bounds.T, strict=True):
        axes.set(**{f"{name}lim": span, f"{name}label": f"{name} (mm)"})
    axes.set_box_aspect(np.ptp(bounds, axis=0), zoom=0.85)
    axes.locator_params(nbins=4)

    if paths := [(path, _rgba(each)) for each in content["lines"] for path in each["paths"]]:
        lines, colours = zip(*paths, strict=True)
        axes.add_collection(art3d.Line3DCollection(lines, colors=colours, lw=0.6), False)
    for each in content["lines"]:
        if each["dots"] and each["paths"]:
            axes.plot(*np.concatenate(each["paths"]).T, ".", ms=2, color=each["colour"])
    if surfaces := [each for each in content["surfaces"] if each["faces"]]:
        faces = np.concatenate([np.array(each["points"])[each["faces"]] for each in surfaces])
        fills = np.repeat([*map(_rgba, surfaces)], [len(each["faces"]) for each in surfaces], 0)
        axes.add_collection(art3d.Poly3DCollection(faces, facecolors=fills, shade=True), False)
    labels = content["labels"]
    for label in labels[:_MOST_LABELS]:
        at = proj3d.proj_transform(*label["at"], axes.get_proj())[:2]
        write_pill(axes, label["short"], at, label["colour"])
    if len(labels) > _MOST_LABELS:
        figure.text(0.02, 0.96, f"Only {_MOST_LABELS} of the {len(labels):,} labels are shown.")
    return figure


def write_pill(
    axes: Axes, text: str, at: tuple[float, float], colour: str, rise: float = 4
) -> None:
    """White letters on a colour, `rise` points above a place."""
    latin = text[:_LONGEST_LABEL].encode("latin-1", "replace").decode("latin-1")  # as the font has
    frame = {"boxstyle": "round", "facecolor": colour, "edgecolor": "white", "linewidth": 0.6}
    pill = axes.annotate(latin, at, (0, rise), textcoords="offset points", bbox=frame)
    pill.set(color="white", weight="bold", size=9, ha="center", va="bottom", parse_math=False)


def _rgba(drawn: Mapping[str, Any]) -> tuple[float, float, float, float]:
    return to_rgba(drawn["colour"], drawn["opacity"])
