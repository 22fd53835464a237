"""A study's tables and figures as files, with a Markdown page that shows them all."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from muonsight.runtime.outputs import whole_file


def save_write_up(
    folder: Path,
    paragraphs: Sequence[str],
    tables: Mapping[str, pl.DataFrame],
    figures: Mapping[str, Figure],
    decimals: int,
) -> Path:
    """Write a CSV for each table and a PNG for each figure, and return the page's path."""
    text = list(paragraphs)
    for name, table in tables.items():
        with whole_file(folder / f"{name}.csv") as scratch:
            table.write_csv(scratch, float_precision=decimals)
        text += [f"## {name.replace('_', ' ').capitalize()}", _markdown(table, decimals)]
    text.append("## Figures")
    for name, figure in figures.items():
        with whole_file(folder / f"{name}.png") as scratch:
            figure.savefig(scratch)
        text.append(f"![{name}]({name}.png)")
    with whole_file(summary := folder / "summary.md") as scratch:
        scratch.write_text("\n\n".join(text) + "\n", encoding="utf-8")
    return summary


def _markdown(table: pl.DataFrame, decimals: int) -> str:
    def cell(value: object) -> str:
        if value is None:
            return ""
        return f"{value:.{decimals}f}" if isinstance(value, float) else str(value)

    rows = (table.columns, ["---"] * table.width, *table.rows())
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)
