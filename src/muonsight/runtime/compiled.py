"""The decorators behind every hot loop.

Compiled code never allocates: callers pass in outputs and scratch space. That lets Numba drop
reference counting, whose atomic operations would otherwise cost more than the physics.
"""

import hashlib
import tempfile
import threading
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import overload, register_jitable
from platformdirs import user_cache_path

from muonsight.runtime.feedback import log

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "error_model": "numpy",
    # Everything but "nnan" and "ninf": a missing hit is a NaN, and a missed solid is at infinity.
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
    "_nrt": False,  # Numba documents this, despite its name, under `register_jitable`
}
_first_call, _warm = threading.Lock(), threading.Event()


def inline(function: Function) -> Function:
    """Compile a small per-muon function into the kernels that call it."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


def formula(function: Function) -> Function:
    """Like `inline`, but it stays plain Python when Python calls it, and so also takes arrays."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls. It releases the GIL and is cached on disk."""
    # Numba picks a function's cache folder as it decorates; other code keeps the user's setting.
    users_folder, folder = numba.config.CACHE_DIR, _cache_folder()
    numba.config.CACHE_DIR = folder
    try:
        compiled = numba.njit(cache=bool(folder), nogil=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder

    @wraps(compiled, updated=())
    def call(*arguments: Any, **named: Any) -> Any:
        if _warm.is_set():
            return _mending_the_cache(compiled, arguments, named)
        # Numba fills its tables on first use, and a second thread could find them half full.
        with _first_call:
            result = _mending_the_cache(compiled, arguments, named)
            _warm.set()
            return result

    overload(call, jit_options=_OPTIONS, strict=False)(lambda *_, **__: function)  # for kernels
    return cast(Function, call)


def _mending_the_cache(compiled: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """A crash or a full disk can cut a cached file short. The kernel then never started."""
    try:
        return compiled(*arguments, **named)
    except (EOFError, UnpicklingError):
        for index in Path(_cache_folder()).rglob("*.nbi"):
            index.unlink(missing_ok=True)
        return compiled(*arguments, **named)


@cache
def _cache_folder() -> str:
    """A folder of the user's own, since the install may be read-only. Empty if there is none."""
    folder = Path(numba.config.CACHE_DIR or user_cache_path("muonsight"), _fingerprint())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        log.warning(
            f"{folder.parent} cannot be written, so every run compiles its kernels again. "
            "Set NUMBA_CACHE_DIR to a folder that can."
        )
        return ""
    return str(folder)


@cache
def _fingerprint() -> str:
    """A hash of all compiled source. Numba's own check misses edits to a callee's file."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"from muonsight.runtime.compiled import" in source or path.parent.name == "physics":
            digest.update(source)
    return digest.hexdigest()[:16]


class _Announcer(event.Listener):
    """Explains the wait, once. Numba sends this event only for what its cache lacks."""

    told = False

    def on_start(self, compilation: event.Event) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("muonsight.") and not self.told:
            self.told = True
            log.info("Compiling kernels for this machine. Later runs will start at once.")

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
