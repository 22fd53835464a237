"""How a watched answer has changed with exposure, as a figure."""

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_MOST_CURVES = 10
_WIDE = 50  # a range of values that needs a logarithmic axis


def draw_settling(looks: pl.DataFrame) -> Figure:
    """Each object's mass or each scan's p-value, and the lump that could have been missed."""
    figure = Figure((10, 4), dpi=110, layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True)
    if "verdict" in looks.columns:
        scans = looks.partition_by("source", "first_row", maintain_order=True)[-_MOST_CURVES:]
        for scan in scans:
            label = f"{scan['source'][0]}: {scan['verdict'][-1]}"
            left.plot(scan["muons"], scan["p_value"].clip(1e-12), "o-", label=label)
            _draw_limit(right, scan)
        left.set_ylabel("p-value of the search")
    else:
        for found in looks.drop_nulls("object").partition_by("object")[:_MOST_CURVES]:
            label = f"{found['object'][0]}: {found['claim'][-1]}"
            left.errorbar(found["muons"], found["mass"], found["mass_error"], fmt="o-", label=label)
        left.set_ylabel("mass (kg)")
        _draw_limit(right, looks.unique("look", maintain_order=True))
    if left.get_legend_handles_labels()[1]:
        for text in left.legend(fontsize="small").get_texts():
            text.set_parse_math(False)
    right.set_ylabel("heavy metal that could have been missed (kg)")
    for axes in (left, right):
        axes.set(xlabel="muons", xlim=(0, None))
        if 0 < _WIDE * axes.dataLim.minposy < axes.dataLim.y1:
            axes.set_yscale("log")
        else:
            axes.set_ylim(bottom=0)
        axes.grid(color="0.9")
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_limit(axes: Axes, looks: pl.DataFrame) -> None:
    axes.plot(looks["muons"], looks["limit_kg"].cast(float), "o-")
