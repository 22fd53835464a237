"""How a text table is written: its separator, decimal mark and header."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import takewhile, zip_longest

from muonsight.hits.formats.source import NoRowsError, numbered
from muonsight.runtime.errors import InputError

NO_NUMBER = ("", "nan", "NaN", "NAN", "-nan", "NA", "N/A", "n/a", "null", "NULL", "None", "-")
_NUMBER = re.compile(r"[-+−]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_UNIT = re.compile(r"[\[(]?([uµμcm]?m|[kmg]ev(/c)?|[nuµm]?s|m?rad|deg)[\])]?", re.IGNORECASE)
HASH = "#(?!DIV/0|N/A|VALUE|REF|NUM|NAME)"  # that starts a comment, not a spreadsheet's error
COMMENT = re.compile(rf"\s*{HASH}")
_GEANT4_COLUMN = re.compile(r"#column (?P<type>\S+) +(?P<name>.*\S)\s*")
_GEANT4_MARK = re.compile(r"#(\w*separator) (\d{1,3})\b")
_WORD = re.compile(r"\w")
_SEPARATORS = ";\t,| "  # a space stands for any run of blanks
_LINES_JUDGED = 200


@dataclass(frozen=True)
class Dialect:
    separator: str
    decimal_comma: bool
    names: tuple[str, ...]
    header: str | None  # the line that holds the names
    first_row: int  # the number of lines above the data
    lists: tuple[str, ...] = ()  # the columns whose cells hold several numbers
    list_separator: str = ";"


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
    if stated := _geant4_dialect(lines):
        return stated
    content = [line for line in lines if _WORD.search(line) and not COMMENT.match(line)]
    judged = content[-_LINES_JUDGED:]
    separator = max(_SEPARATORS, key=lambda mark: sum(_votes(line, mark) for line in judged))
    rows = [cells for line in judged if _is_data(cells := cells_of(line, separator))]
    if not rows:
        error = NoRowsError if len(content) <= 1 else InputError
        raise error(f"{label} has no rows of numbers. Check that it is the file of hits.")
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


def _geant4_dialect(lines: list[str]) -> Dialect | None:
    """Geant4 states its separators, and each column's type and name, above the rows."""
    above = list(takewhile(lambda line: line.startswith("#") or not line.strip(), lines))
    above = above[: next((n for n in range(1, len(above)) if above[n].startswith("#class")), None)]
    columns = [found for line in above if (found := _GEANT4_COLUMN.fullmatch(line))]
    if not columns:
        return None
    marks = {"separator": ",", "vector_separator": ";"}
    marks |= {key: chr(int(code)) for key, code in _GEANT4_MARK.findall("\n".join(above))}
    names = tuple(found["name"] for found in columns)
    lists = tuple(found["name"] for found in columns if found["type"].endswith(("]", ">")))
    return Dialect(
        marks["separator"], False, names, above[0], len(above), lists, marks["vector_separator"]
    )


def _numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _votes(line: str, separator: str) -> int:
    """The numbers that a separator sets free. Those in a name such as `layer 0` do not count."""
    cells = cells_of(line, separator)
    numbers = _numbers(cells)
    return numbers if separator != " " or 2 * numbers > _filled(cells) else 0


def _filled(cells: list[str]) -> int:
    return sum(cell not in NO_NUMBER for cell in cells)


def _is_data(cells: list[str]) -> bool:
    numbers = _numbers(cells)
    return numbers >= 3 and 2 * numbers >= _filled(cells)


def _header(above: list[str], separator: str, width: int) -> tuple[str | None, list[str]]:
    """The nearest line above the data with a name for each column, and those names."""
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
