"""Tables for a terminal."""

from collections.abc import Sequence


def aligned_text(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells as lines, with each column set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)
