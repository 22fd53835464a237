"""Reading a few named columns of numbers from a short text table."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from muonsight.errors import InputError


def read_numbers(
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, np.ndarray]:
    """Columns by lower-case name. The header is the first line that has the required names."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").lower().splitlines()
    for start, header in enumerate(lines, 1):
        separator = next((mark for mark in ";\t," if mark in header), None)
        names = [name.strip(' "#') for name in header.split(separator)]
        if set(required) <= set(names):
            body = list(enumerate(lines[start:], start + 1))
            break
    else:
        raise InputError(f"{path}: no header line has the columns {' and '.join(required)}.")
    wanted = [name for name in (*required, *optional) if name in names]
    rows = []
    for number, line in body:
        if not re.search(r"\w", line.partition("#")[0]):
            continue
        try:
            cells = dict(zip(names, line.split(separator), strict=True))
            rows.append([float(cells[name].strip(' "').replace(",", ".")) for name in wanted])
        except ValueError:
            raise InputError(f"{path}, line {number}: expected a number for each column.") from None
    if not rows or not np.isfinite(rows).all():
        raise InputError(f"{path}: needs rows of finite numbers below its header.")
    return dict(zip(wanted, np.array(rows).T, strict=True))
