"""A plan's tables, as text and as a figure."""

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from muonsight.report.space import GREY, colour
from muonsight.runtime.feedback import duration

_ROUND_SECONDS = (0.1, 1, 10, 60, 600, 3600, 36_000, 432_000, 4_320_000, 43_200_000)
_ROC_CURVES = 5
SEARCHED = "found by a search"


def describe_plan(title: str, error_rate: float, times: pl.DataFrame, masses: pl.DataFrame) -> str:
    lines = [f"Exposure for {title}, at an error rate of {100 * error_rate:g}%"]
    width = max(map(len, times["question"]))
    for (design,), rows in times.group_by("design", maintain_order=True):
        lines += ["", f"With {design}:"]
        for _, question, hours, muons, remark in rows.iter_rows():
            answer = remark or f"{duration(hours):>9}  ({muons:,.0f} muons through it)"
            lines.append(f"  {question:<{width}}  {answer:>9}")
        lumps = masses.filter(design=design)["mass", "hours"].rows()
        listed = ", ".join(f"{mass:g} kg in {duration(hours)}" for mass, hours in lumps)
        lines += [f"  Without it, `screen` rules out {listed}."] * bool(lumps)
    return "\n".join(lines)


def draw_plan(
    title: str,
    error_rate: float,
    times: pl.DataFrame,
    accuracy: pl.DataFrame,
    roc: pl.DataFrame,
    masses: pl.DataFrame,
) -> Figure:
    """The first design's accuracy and ROC curves, time against mass, and every design's times."""
    designs = times["design"].unique(maintain_order=True)
    heights = [4.2, 0.9 + 0.4 * len(designs)][: len(designs)]
    figure = Figure((15, 0.4 + sum(heights)), dpi=130, layout="constrained")
    rows = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    rows[0].suptitle(f"{title}, with {designs[0]}", parse_math=False, weight="bold")
    left, middle, right = rows[0].subplots(1, 3)
    first_times = times.filter(design=designs[0])
    _draw_accuracy(left, accuracy.filter(design=designs[0]), first_times, error_rate)
    _draw_roc(middle, roc.filter(design=designs[0]), first_times)
    _draw_masses(right, masses)
    if len(designs) > 1:
        _draw_designs(rows[1].subplots(), times, error_rate)
    for axes in figure.axes:
        axes.grid(color="0.9")
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_accuracy(
    axes: Axes, accuracy: pl.DataFrame, times: pl.DataFrame, error_rate: float
) -> None:
    for number, (question, hours) in enumerate(times["question", "hours"].iter_rows()):
        curve = accuracy.filter(question=question)  # a search has only its point
        style = "-" if number < 7 else "--"
        axes.plot(curve["hours"], curve["accuracy"], style, color=colour(number), label=question)
        if hours:
            axes.plot(hours, 1 - error_rate, "o", color=colour(number))
    axes.axhline(1 - error_rate, color=GREY, linestyle=":")
    axes.set(title="Accuracy", xlabel="exposure", ylabel="right answers")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _time_axis(axes)
    axes.legend(loc="lower right", fontsize="small")


def _draw_roc(axes: Axes, roc: pl.DataFrame, times: pl.DataFrame) -> None:
    """For the pair that takes longest, at the exposures that lead up to its time."""
    pairs = times.filter(pl.col("question").is_in(roc["question"].to_list()))
    slowest = pairs.sort("hours", descending=True, nulls_last=True).row(0, named=True)
    curves = roc.filter(question=slowest["question"])
    exposures = curves["hours"].unique().sort()
    exposures = exposures.filter(exposures < 2 * (slowest["hours"] or np.inf)).tail(_ROC_CURVES)
    shades = colormaps["viridis"](np.linspace(0.8, 0, len(exposures)))
    for hours, shade in zip(exposures, shades, strict=True):
        curve = curves.filter(hours=hours)
        axes.plot(curve["false_alarms"], curve["detections"], color=shade, label=duration(hours))
    axes.set(xscale="log", xlabel="false alarms", ylabel="detections", ylim=(0, 1.02))
    axes.set_title(f"ROC: {slowest['question']}")
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower right", fontsize="small", reverse=True)


def _draw_masses(axes: Axes, masses: pl.DataFrame) -> None:
    for number, ((design,), rows) in enumerate(masses.group_by("design", maintain_order=True)):
        axes.plot(rows["hours"], rows["mass"], "o-", color=colour(number), label=design)
    axes.set(title="The lump that `screen` rules out", xlabel="exposure", ylabel="mass (kg)")
    if len(masses):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        _time_axis(axes)
        axes.legend(fontsize="x-small")


def _draw_designs(axes: Axes, times: pl.DataFrame, error_rate: float) -> None:
    for number, (_, rows) in enumerate(times.group_by("question", maintain_order=True)):
        axes.plot(rows["hours"].to_numpy(), rows["design"].to_list(), "o", color=colour(number))
    axes.set_title(f"Exposure for an error rate of {100 * error_rate:g}%, coloured as above")
    axes.set_ylim(times["design"].n_unique() - 0.5, -0.5)
    if times["hours"].count():
        _time_axis(axes)


def _time_axis(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    marks = np.array(_ROUND_SECONDS) / 3600
    marks = marks[(low <= marks) & (marks <= high)]
    if len(marks) < 3:
        marks = np.geomspace(low, high, 5)
    axes.set_xticks(marks, map(duration, marks))
    axes.minorticks_off()
