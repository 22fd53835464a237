"""The muons that fall on the detector."""

import math
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from muonsight.physics import spectra
from muonsight.scene.fields import Number, Positive, Table
from muonsight.scene.flux_table import read_flux_table

_OWN_KEYS = {"table": {"file"}, "beam": {"momentum", "zenith", "azimuth", "rate"}}


class Source(Table):
    kind: Literal["cry", "ecomug", "table", "beam"] = "cry"
    momentum_scale: Annotated[Number, Field(ge=0.1, le=10)] = 1.0
    momentum_scale_error: Annotated[Number, Field(ge=0, le=1)] = 0.1  # relative
    electrons: Annotated[Number, Field(ge=0, le=10)] = 0.0  # for each muon, in a simulation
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
            spectrum = read_flux_table(self.file)
        elif self.momentum:
            direction = math.radians(self.zenith), math.radians(self.azimuth)
            spectrum = spectra.beam(self.momentum, *direction, self.rate)
        else:
            spectrum = spectra.cry() if self.kind == "cry" else spectra.ecomug()
        return spectrum.scaled(self.momentum_scale)
