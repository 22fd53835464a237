"""The muons that fall on the detector."""

import math
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from muonsight.errors import InputError
from muonsight.physics import spectra
from muonsight.scene.fields import Number, Positive, Table

_OWN_KEYS = {"table": {"file"}, "beam": {"momentum", "zenith", "azimuth", "rate"}}


class Source(Table):
    kind: Literal["cry", "ecomug", "table", "beam"] = "cry"
    momentum_scale: Annotated[Number, Field(ge=0.1, le=10)] = 1.0
    file: Path | None = None
    momentum: Annotated[Number, Field(gt=0, le=1e7)] | None = None
    zenith: Annotated[Number, Field(ge=0, le=80)] = 0.0
    azimuth: Number = 0.0
    rate: Positive = spectra.CRY_RATE

    @model_validator(mode="after")
    def _check(self) -> Self:
        for kind, keys in _OWN_KEYS.items():
            if kind != self.kind and (stray := sorted(keys & self.model_fields_set)):
                raise ValueError(f'`{stray[0]}` is only for kind = "{kind}".')
        if self.kind == "table" and not self.file:
            raise ValueError("a table needs `file`, a CSV with the columns momentum and flux.")
        if self.kind == "beam" and not self.momentum:
            raise ValueError("a beam needs `momentum` in MeV/c.")
        return self

    def spectrum(self) -> spectra.Spectrum:
        if self.file:
            spectrum = _read_table(self.file)
        elif self.momentum:
            direction = math.radians(self.zenith), math.radians(self.azimuth)
            spectrum = spectra.beam(self.momentum, *direction, self.rate)
        else:
            spectrum = spectra.cry() if self.kind == "cry" else spectra.ecomug()
        return spectrum.scaled(self.momentum_scale)


def _read_table(path: Path) -> spectra.Spectrum:
    """Interpolate a table of intensity: as a power law in momentum, and linearly in cos zenith."""
    from muonsight.small_tables import read_numbers

    table = read_numbers(path, required=["momentum", "flux"], optional=["cos_zenith"])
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
