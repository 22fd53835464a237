"""The door to the code that needs the extra `neural`."""

from importlib import import_module
from types import ModuleType

from muonsight.runtime.errors import needs_extra


def network_module(module: str) -> ModuleType:
    """A module of `muonsight.identification.network`."""
    with needs_extra("neural", "the paper's network"):
        return import_module(f".{module}", f"{__package__}.network")
