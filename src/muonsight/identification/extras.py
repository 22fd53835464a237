"""The door to the code that needs the extra `neural`."""

from importlib import import_module
from types import ModuleType

from muonsight.errors import InputError


def network_module(module: str) -> ModuleType:
    """A module of `muonsight.identification.network`."""
    try:
        return import_module(f".{module}", f"{__package__}.network")
    except ModuleNotFoundError as error:
        raise InputError(
            f"the paper's network needs {error.name}, which is in the extra `neural`. "
            "Run: pip install 'muonsight[neural]'"
        ) from None
