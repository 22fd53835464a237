"""A study's tables and figures as files, with a Markdown page that shows them all."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from muonsight.runtime.outputs import Outputs

SUMMARY = "summary.md"


def save_write_up(
    folder: Path,
    paragraphs: Sequence[str],
    tables: Mapping[str, pl.DataFrame],
    figures: Mapping[str, Figure],
    decimals: int,
) -> Path:
    """Write a CSV for each table and a PNG for each figure, and return the page's path."""
    # The study is over, so a name that is taken must not cost it: that file gets another.
    text, outputs = list(paragraphs), Outputs(folder, [SUMMARY], editable=[SUMMARY])
    summary = outputs.destination(SUMMARY)
    with outputs.writing() as scratch:
        for name, table in tables.items():
            table.write_csv(scratch / f"{name}.csv", float_precision=decimals)
            text += [f"## {name.replace('_', ' ').capitalize()}", _markdown(table, decimals)]
        text.append("## Figures")
        for name, figure in figures.items():
            figure.savefig(scratch / f"{name}.png")
            text.append(f"![{name}]({outputs.destination(f'{name}.png').name})")
        (scratch / SUMMARY).write_text("\n\n".join(text) + "\n", encoding="utf-8")
    return summary


def _markdown(table: pl.DataFrame, decimals: int) -> str:
    def cell(value: object) -> str:
        if value is None:
            return ""
        return f"{value:.{decimals}f}" if isinstance(value, float) else str(value)

    rows = (table.columns, ["---"] * table.width, *table.rows())
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)
