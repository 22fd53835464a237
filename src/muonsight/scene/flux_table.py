"""A user's table of muon intensity, as a spectrum."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from muonsight.physics import spectra
from muonsight.runtime.errors import InputError


def read_flux_table(path: Path) -> spectra.Spectrum:
    """Interpolate a table of intensity: as a power law in momentum, and linearly in cos zenith."""
    table = _read_numbers(path, required=["momentum", "flux"], optional=["cos_zenith"])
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

    return spectra.from_intensity(intensity, momentum.min(), momentum.max())


def _read_numbers(
    path: Path, required: Sequence[str], optional: Sequence[str]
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
