"""Numbers as a page gives them."""

from collections.abc import Iterable

import xarray as xr


def number(value: float) -> str:
    return (f"{value:,.0f}" if abs(value) >= 10 else f"{round(value, 1) + 0:g}").replace("-", "−")


def significant(value: float, digits: int = 2) -> str:
    return f"{float(f'{value:.{digits}g}'):,.12g}".replace("-", "−")


def lengths(values: Iterable[float]) -> str:
    return (" × ".join(map(number, values)) + " mm").replace(" ", "\N{NO-BREAK SPACE}")


def place(point: Iterable[float]) -> str:
    return f"({', '.join(map(number, point))}) mm"


def percent(share: float) -> str:
    """Never 0% or 100%, which no measurement earns."""
    return "< 0.1%" if share < 0.001 else "> 99.9%" if share > 0.999 else f"{share:.1%}"


def units_of(variable: xr.DataArray) -> str:
    return str(variable.attrs.get("units", "")).replace("^2", "²").replace("1/m", "m⁻¹")
