"""The two decorators behind every hot loop.

Compiled code never allocates: callers pass in outputs and scratch space. That lets Numba drop
reference counting, whose atomic operations would otherwise cost more than the physics.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "error_model": "numpy",
    # Everything but "nnan" and "ninf": a missing hit is a NaN, and a missed solid is at infinity.
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
    "_nrt": False,
}


def inline(function: Function) -> Function:
    """Compile a small per-muon function into the kernels that call it."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls. It releases the GIL and is cached on disk."""
    # Numba picks a function's cache folder as it decorates; other code keeps the user's setting.
    users_folder = numba.config.CACHE_DIR
    root = Path(users_folder) if users_folder else user_cache_path("muonsight")
    numba.config.CACHE_DIR = str(root / _fingerprint())
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = users_folder


@cache
def _fingerprint() -> str:
    """A hash of all compiled source. Numba's own check misses edits to a callee's file."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if b"from muonsight.compiled import" in source or path.parent.name == "physics":
            digest.update(source)
    return digest.hexdigest()[:16]
