"""How a text table is written: its separator, decimal mark and header."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest

from muonsight.hits.formats.source import numbered
from muonsight.runtime.errors import InputError

NO_NUMBER = ("", "nan", "NaN", "NAN", "-nan", "NA", "N/A", "n/a", "null", "NULL", "None", "-")
_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_UNIT = re.compile(r"[\[(]?([uµμcm]?m|[kmg]ev(/c)?|[nuµm]?s)[\])]?", re.IGNORECASE)
COMMENT = re.compile(r"\s*#(?!DIV/0|N/A|VALUE|REF|NUM|NAME)")  # but not a spreadsheet's error
_SEPARATORS = ";\t,| "  # a space stands for any run of blanks
_LINES_JUDGED = 200


@dataclass(frozen=True)
class Dialect:
    separator: str
    decimal_comma: bool
    names: tuple[str, ...]
    header: str | None  # the line that holds the names
    first_row: int  # the number of lines above the data


def cells_of(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def find_dialect(label: str, lines: list[str]) -> Dialect:
    """Judge a table by its first lines."""
    if any("\0" in line for line in lines[:3]):
        raise InputError(
            f"{label} is not UTF-8 text, Parquet, ROOT, HDF5 or npy, or it is corrupt. "
            "Save the hits in one of these formats."
        )
    content = [line for line in lines if line.strip() and not COMMENT.match(line)]
    judged = content[-_LINES_JUDGED:]
    separator = max(
        _SEPARATORS, key=lambda mark: sum(_numbers(cells_of(line, mark)) for line in judged)
    )
    rows = [cells for line in judged if _is_data(cells := cells_of(line, separator))]
    if not rows:
        raise InputError(f"{label} has no rows of numbers. Check that it is the file of hits.")
    widths = Counter(map(len, rows))
    width = max(count for count in widths if 4 * widths[count] >= max(widths.values()))
    first_row = next(
        number
        for number, line in enumerate(lines)
        if not COMMENT.match(line)
        and _is_data(cells := cells_of(line, separator))
        and 2 * len(list(filter(None, cells))) > min(len(list(filter(None, r))) for r in rows)
    )
    if cells_of(lines[first_row], separator)[-3:] == [*map(str, range(width - 3, width))]:
        first_row += 1  # pandas numbers the columns that have no names
    decimal_comma = any("," in cell and _NUMBER.fullmatch(cell) for row in rows for cell in row)
    header, names = _header(lines[:first_row], separator, width)
    if len(names) < width:  # R leaves its row names unnamed; a trailing separator adds a cell
        names = ["", *names] if header and any(row[-1] for row in rows) else names
    names = [*names, *[""] * width][:width]
    names = [name or stand_in for name, stand_in in zip(names, numbered(width), strict=True)]
    return Dialect(separator, decimal_comma, tuple(names), header, first_row)


def _numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _is_data(cells: list[str]) -> bool:
    numbers = _numbers(cells)
    return numbers >= 3 and 2 * numbers >= sum(cell not in NO_NUMBER for cell in cells)


def _header(above: list[str], separator: str, width: int) -> tuple[str | None, list[str]]:
    """The nearest line above the data with a name for each column, and those names."""
    if geant4 := [line for line in above if line.startswith("#column ")]:
        return geant4[0], [line.split()[-1] for line in geant4]
    units: list[str] = []
    for line in reversed(above):
        text = line.strip(" \r").lstrip("#% ")
        if separator == " ":
            text = re.sub(r"(?<=\w)\s+(?=[\[(])", "", text)  # "x0 [mm]" is one name
        options = (cells_of(text, mark) for mark in separator + _SEPARATORS)
        cells = next((cells for cells in options if abs(len(cells) - width) <= 1), [])
        filled = list(filter(None, cells))
        if filled and 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in filled) > len(filled):
            units = [f" [{cell.strip('[]()')}]" if _UNIT.fullmatch(cell) else "" for cell in cells]
        elif 2 * len({cell for cell in filled if re.search(r"[^\W\d]", cell)}) > width:
            return line, [name + unit for name, unit in zip_longest(cells, units, fillvalue="")]
    return None, []
