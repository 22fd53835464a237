"""Timing commands in processes of their own, and printing tables of the results."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from tempfile import TemporaryFile

PYTHON_CALLS = """
import json, time
from muonsight import *
{warm_up}
times = []
for call in {calls!r}:
    cpu, wall = time.process_time(), time.perf_counter()
    eval(call)
    times.append((time.process_time() - cpu, time.perf_counter() - wall))
print(json.dumps(times))
"""


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float = 0.0
    printed: str = ""


def measure(*command: object, threads: int = 1, **settings: str) -> Cost:
    """`settings` are for its environment."""
    pools = dict.fromkeys(
        ("NUMBA_NUM_THREADS", "POLARS_MAX_THREADS", "OMP_NUM_THREADS"), str(threads)
    )
    environment = os.environ | pools | {"OPENBLAS_NUM_THREADS": "1"} | settings
    start = time.perf_counter()
    with TemporaryFile("w+") as out, TemporaryFile("w+") as errors:
        process = subprocess.Popen([*map(str, command)], stdout=out, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        cpu, wall = usage.ru_utime + usage.ru_stime, time.perf_counter() - start
        out.seek(0), errors.seek(0)
        if os.waitstatus_to_exitcode(status) not in (0, 3, 4):  # the last two are verdicts
            sys.exit(f"{command} failed:\n{errors.read()}")
        return Cost(cpu, wall, usage.ru_maxrss / 1024, out.read())


def python(*arguments: object, threads: int = 1, **settings: str) -> Cost:
    return measure(sys.executable, *arguments, threads=threads, **settings)


def command(*arguments: object, threads: int = 1, **settings: str) -> Cost:
    return python("-m", "muonsight", *arguments, threads=threads, **settings)


def in_python(warm_up: str, *calls: str, threads: int = 1) -> list[Cost]:
    """The cost of each call, once imports and kernels are loaded."""
    script = PYTHON_CALLS.format(warm_up=warm_up, calls=calls)
    return [Cost(*times) for times in json.loads(python("-c", script, threads=threads).printed)]


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))
