"""The command line: arguments, progress and exit codes. A command imports its stage as it runs."""

import argparse
import atexit
import gc
import os
import re
import sys
from collections.abc import Sequence

from muonsight import __version__
from muonsight.cli import analysis, images, materials, rig, screening, simulation, studies
from muonsight.cli.console import console_feedback
from muonsight.runtime.errors import InputError

_COMMAND_MODULES = (analysis, screening, images, materials, simulation, rig, studies)
_OUT_OF_MEMORY = (
    "out of memory. Use a larger `voxel`, a smaller [volume] or fewer muons, or give the job more."
)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="muonsight",
        description="Muon scattering tomography: what is inside, where, which material, how sure.",
    )
    parser.add_argument("--version", action="version", version=f"muonsight {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMAND_MODULES:
        module.register(commands)
    options = parser.parse_args(
        _with_poses_joined(sys.argv[1:] if arguments is None else arguments)
    )

    if arguments is None:
        _tune_process()
    try:
        with console_feedback():
            code = options.run(options)
    except InputError as error:
        return _fail(str(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    except MemoryError:
        return _fail(_OUT_OF_MEMORY)
    except KeyboardInterrupt:
        _fail("interrupted. Earlier outputs are untouched.")
        return 130
    return code or 0


def _with_poses_joined(words: Sequence[str]) -> list[str]:
    """argparse would take the value in `--pose -90,0,0` for an option."""
    joined: list[str] = []
    for word in words:
        if joined[-1:] == ["--pose"] and re.match(r"-[\d.]", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _tune_process() -> None:
    """Settings for a process that runs one command."""
    # Our matrices are tiny, and BLAS's idle threads would spin on the cores that kernels need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make a million lasting objects, which the collector would search again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _fail(message: str) -> int:
    print(f"muonsight: {message}", file=sys.stderr)
    return 1
