"""A user's table of muon intensity, as a spectrum."""

import csv
import math
import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from muonsight.physics import spectra
from muonsight.runtime.errors import InputError
from muonsight.scene.hit_format import MEV_PER_UNIT

_COLUMNS = ("momentum", "flux", "cos_zenith")
_MEDIANS = (50.0, 1e6)  # MeV/c: slower muons hardly cross a tracker, and no mine has faster ones
_NAME = re.compile(r"(?P<name>[a-z_ ]*[a-z])\s*(?:[\[(](?P<unit>.*)[\])])?")
_ENERGY_UNIT = re.compile("|".join(MEV_PER_UNIT))
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")  # as 1.000 or 1,000 may be


def read_flux_table(path: Path) -> spectra.Spectrum:
    """Interpolate a table of intensity: as a power law in momentum, and linearly in cos zenith."""
    table = _read_columns(path)
    momentum, flux = table["momentum"], table["flux"]
    cos = table.get("cos_zenith", np.ones_like(momentum))
    if (
        momentum.min() <= 0
        or flux.min() < 0
        or not flux.any()
        or not 0 <= cos.min() <= cos.max() <= 1
    ):
        raise InputError(
            f"{path}: momentum must be above 0, flux at least 0 and not all 0, and cos_zenith "
            "from 0 to 1."
        )
    levels = np.unique(cos)
    curves = [np.flatnonzero(cos == level) for level in levels]
    if any(len(rows) < 2 or len(np.unique(momentum[rows])) < len(rows) for rows in curves):
        raise InputError(f"{path}: give two or more momenta, each once, for each zenith angle.")
    curves = [rows[np.argsort(momentum[rows])] for rows in curves]
    log_momentum, log_flux = np.log(momentum), np.log(np.maximum(flux, flux.max() * 1e-30))

    def intensity(p: np.ndarray, c: np.ndarray) -> np.ndarray:
        total = np.zeros_like(p)
        for rows, weights in zip(curves, np.eye(len(levels)), strict=True):
            logs = np.interp(np.log(p), log_momentum[rows], log_flux[rows], -np.inf, -np.inf)
            total += np.exp(logs) * np.interp(c, levels, weights)
        # Towards the horizon from the last angle given, the usual cos² law takes over.
        return total * (c / np.maximum(c, levels[0])) ** 2

    spectrum = spectra.from_intensity(intensity, momentum.min(), momentum.max())
    median = spectrum.quantiles(np.array([0.5]))[0]
    if not _MEDIANS[0] < median < _MEDIANS[1]:
        unit = "GeV/c" if median <= _MEDIANS[0] else "keV/c"
        raise InputError(
            f"{path}: half of its muons have under {median:.3g} MeV/c, which no site has. If the "
            f"momenta are in {unit}, name their column `momentum [{unit}]`."
        )
    return spectrum


def _read_columns(path: Path) -> dict[str, np.ndarray]:
    """Columns by name, in our units. The header is the first line that has the needed names."""
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").lower().splitlines()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check `file` under [source].") from None
    start, separator, header = _find_header(path, lines)
    rows = {}
    for number, line in enumerate(lines[start + 1 :], start + 2):
        if re.search(r"\w", text := line.partition("#")[0]):
            cells = _cells(text, separator)
            if any(cells[len(header) :]):
                raise InputError(f"{path}, line {number}: it has more cells than the header.")
            rows[number] = cells + [""] * len(header)
    if not rows:
        raise InputError(f"{path}: needs rows of numbers below its header.")
    return {
        name: _numbers(path, name, {number: row[index] for number, row in rows.items()}, separator)
        * _factor(path, name, unit)
        for index, (name, unit) in enumerate(header)
        if name in _COLUMNS
    }


def _cells(line: str, separator: str) -> list[str]:
    text = " ".join(line.split()) if separator == " " else line
    return [c.strip() for c in next(csv.reader([text], delimiter=separator, skipinitialspace=True))]


def _find_header(path: Path, lines: Sequence[str]) -> tuple[int, str, list[tuple[str, str]]]:
    """The header's place, its separator, and each column's name and unit."""
    for (start, line), separator in product(enumerate(lines), ";\t,| "):
        if "momentum" not in line:
            continue
        text = re.sub(r"(?<=\w) +(?=[\[(])", "", line.strip(" #%"))
        cells = (_NAME.fullmatch(cell) for cell in _cells(text, separator))
        header = [(c["name"].replace(" ", "_"), c["unit"] or "") if c else ("", "") for c in cells]
        if {"momentum", "flux"} <= {name for name, _ in header}:
            return start, separator, header
    raise InputError(f"{path}: no header line has the columns momentum and flux.")


def _numbers(path: Path, name: str, cells: dict[int, str], separator: str) -> np.ndarray:
    """A point or a comma is a decimal mark only if some number in the column shows that it is."""
    values, marks = [], "," if separator == "," else ".,"
    plain = "".join(cell for cell in cells.values() if not _GROUPED.fullmatch(cell))
    for number, cell in cells.items():
        grouped = _GROUPED.fullmatch(cell)
        if grouped and grouped[1] in marks and grouped[1] not in plain and name != "cos_zenith":
            raise InputError(
                f"{path}, line {number}: {cell} could have decimals or thousands. Write numbers "
                "without thousands separators, and with more or fewer than three decimals."
            )
        try:
            values.append(float(cell.replace(",", ".").replace("−", "-")))
        except ValueError:
            values.append(math.nan)
        if not math.isfinite(values[-1]):
            raise InputError(
                f"{path}, line {number}: {name} is {cell[:40]!r}. Write a plain number, without a "
                "unit or thousands separators."
            )
    return np.array(values)


def _factor(path: Path, name: str, unit: str) -> float:
    """What takes a column from the unit in its name to MeV/c, or to 1/(m² s sr GeV/c)."""
    if not unit or name == "cos_zenith":
        return 1.0
    energy = _ENERGY_UNIT.search(unit)
    if energy and name == "momentum":
        return MEV_PER_UNIT[energy[0]]
    words = set(re.findall("[a-z]+", _ENERGY_UNIT.sub("", unit))) - {"c", "per", "muons"}
    if energy and name == "flux" and words in ({"m", "s", "sr"}, {"cm", "s", "sr"}):
        return MEV_PER_UNIT["gev"] / MEV_PER_UNIT[energy[0]] * (1e4 if "cm" in words else 1)
    raise InputError(
        f"{path}: the unit of {name}, {unit[:40]!r}, is not known. Give momentum in MeV/c, and "
        "flux per m², s, sr and GeV/c."
    )
