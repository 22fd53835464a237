"""What every table of a scene file shares."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from muonsight.runtime.errors import suggestion

MAX_LENGTH = 1e6  # mm
MAX_DENSITY = 30.0  # g/cm³; osmium has 22.6


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false.")
    return value


def _not_in_kilograms(density: float) -> float:
    if density > MAX_DENSITY:
        raise ValueError(
            f"is in g/cm³, and no matter has {density:g}. For kg/m³, write {density / 1e3:g}."
        )
    return density


Number = Annotated[float, BeforeValidator(_not_a_flag)]
Coordinate = Annotated[Number, Field(ge=-MAX_LENGTH, le=MAX_LENGTH)]
Length = Annotated[Number, Field(gt=0, le=MAX_LENGTH)]
Width = Annotated[Number, Field(ge=0, le=MAX_LENGTH)]
Positive = Annotated[Number, Field(gt=0)]
Density = Annotated[Positive, AfterValidator(_not_in_kilograms)]
Point = tuple[Coordinate, Coordinate, Coordinate]
Extent = tuple[Length, Length, Length]


class Table(BaseModel):
    """A frozen TOML table that refuses a key it does not know, and offers the nearest."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in keys and key not in cls.model_fields:
                    hint = suggestion(str(key), keys) or f" The keys are {', '.join(keys)}."
                    raise ValueError(f"unknown key {key!r}.{hint}")
        return data
