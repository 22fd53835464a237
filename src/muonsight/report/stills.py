"""Pictures for a reader whose browser runs no script, as in the preview of a mail."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d import Axes3D, art3d, proj3d

Pill = tuple[str, tuple[float, float], str]  # its text, place and colour
_MOST_LABELS, _LONGEST_LABEL = 52, 24
_PILL = 15  # points across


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
    pills = [
        (each["short"], proj3d.proj_transform(*each["at"], axes.get_proj())[:2], each["colour"])
        for each in labels[:_MOST_LABELS]
    ]
    write_pills(axes, pills)
    if len(labels) > _MOST_LABELS:
        figure.text(0.02, 0.96, f"Only {_MOST_LABELS} of the {len(labels):,} labels are shown.")
    return figure


def write_pills(axes: Axes, pills: Sequence[Pill]) -> None:
    """Each is lowered until it covers no earlier one."""
    axes.apply_aspect()
    taken: list[np.ndarray] = []
    for text, at, colour in pills:
        spot, drop = axes.transData.transform(at) * 72 / axes.figure.dpi, np.zeros(2)
        while any(abs(spot - drop - other).max() < _PILL for other in taken):
            drop[1] += _PILL / 3
        taken.append(spot - drop)
        write_pill(axes, text, at, colour, rise=4 - drop[1])


def write_pill(axes: Axes, text: str, at: tuple[float, float], colour: str, rise: float) -> None:
    """White letters on a colour, `rise` points above a place."""
    latin = text[:_LONGEST_LABEL].encode("latin-1", "replace").decode("latin-1")  # as the font has
    frame = {"boxstyle": "round", "facecolor": colour, "edgecolor": "white", "linewidth": 0.6}
    pill = axes.annotate(latin, at, (0, rise), textcoords="offset points", bbox=frame)
    pill.set(color="white", weight="bold", size=9, ha="center", va="bottom", parse_math=False)


def _rgba(drawn: Mapping[str, Any]) -> tuple[float, float, float, float]:
    return to_rgba(drawn["colour"], drawn["opacity"])
