"""Time muonsight against its targets, with the peers measured in the same run.

    python benchmarks/speed.py [PART ...] [--reference FOLDER] [--muograph PYTHON] [--work FOLDER]

The reference folder holds generate.py (Geant4), run_muograph.py and scenes/. Without a peer, its
ratios are left out. Times are CPU time with the kernels cached; only `threads` uses the clock on
the wall, and needs an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import speed_scenes
import tomli_w

METHODS = ("poca", "mutea", "asr", "bca", "mlsd", "map")
# Each method's like in muograph, and the ratio to reach.
PEERS = {"poca": ("poca", 2000), "mutea": ("poca", 2000), "asr": ("asr", 2000)}
PEERS |= {"bca": ("bca", 2000), "map": ("poca", 100)}
SCENES = {"standard": speed_scenes.bench(10), "small": speed_scenes.bench(30)}
SCENES |= {"large": speed_scenes.bench(4), "crowd": speed_scenes.crowd()}
SCENES |= {"cargo": speed_scenes.cargo()}
FEW, MILLION = 10_000, 1_000_000
LIBRARIES = (
    "import numba, pydantic, pyarrow.parquet, scipy.ndimage, xarray, h5netcdf, h5py, "
    "matplotlib.figure, matplotlib.backends.backend_agg"
)
PYTHON_CALL = """
import time
from muonsight import image, simulate
{warm_up}
cpu, wall = time.process_time(), time.perf_counter()
{call}
print(time.process_time() - cpu, time.perf_counter() - wall)
"""
FOR_MUOGRAPH = """
import sys, polars as pl
hits = pl.read_parquet(sys.argv[1]).rename(str.upper)
hits.with_columns(E=(pl.col("P") ** 2 + 105.66**2).sqrt() - 105.66).write_csv("peer.csv")
"""


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float
    printed: str


def measure(*command: object, threads: int = 1) -> Cost:
    limits = {"NUMBA_NUM_THREADS": str(threads), "POLARS_MAX_THREADS": str(threads)}
    environment, start = os.environ | limits | {"OPENBLAS_NUM_THREADS": "1"}, time.perf_counter()
    with Path("out.txt").open("w") as out, Path("errors.txt").open("w") as errors:
        process = subprocess.Popen([*map(str, command)], stdout=out, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{Path('errors.txt').read_text()}")
    cpu, wall = usage.ru_utime + usage.ru_stime, time.perf_counter() - start
    return Cost(cpu, wall, usage.ru_maxrss / 1024, Path("out.txt").read_text())


def python(*arguments: object, threads: int = 1) -> Cost:
    return measure(sys.executable, *arguments, threads=threads)


def simulate(
    scene: object, muons: int, *more: str, to: str = "x.parquet", threads: int = 1
) -> Cost:
    arguments = ("simulate", scene, "--muons", muons, *more, "-o", to)
    return python("-m", "muonsight", *arguments, threads=threads)


def hits(muons: int, scene: str = "standard") -> str:
    name = f"{scene}-{muons}.parquet"
    if not Path(name).exists():
        simulate(f"{scene}.toml", muons, to=name, threads=os.cpu_count() or 1)
    return name


def image(method: str, files: list[str], scene: str = "standard", threads: int = 1) -> Cost:
    arguments = ("image", *files, "--scene", f"{scene}.toml", "--method", method)
    return python("-m", "muonsight", *arguments, "-o", f"{scene}.nc", threads=threads)


def in_python(warm_up: str, call: str, threads: int = 1) -> tuple[float, float]:
    """The CPU and wall seconds of one call, once imports and kernels are loaded."""
    script = PYTHON_CALL.format(warm_up=warm_up, call=call)
    cpu, wall = map(float, python("-c", script, threads=threads).printed.split())
    return cpu, wall


def image_calls(method: str, muons: int, scene: str = "standard") -> tuple[str, str]:
    call = "image({!r}, '{}.toml', method={!r})".format
    return call(hits(FEW), "small", method), call(hits(muons), scene, method)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def start(options: argparse.Namespace) -> None:
    heading("Start-up, in CPU seconds", "command", "ours", "imports alone", "ratio", "target")
    for name, ours, imports in (
        ("--help", lambda: python("-m", "muonsight", "--help"), "import numpy"),
        ("mutea, 10,000 muons", lambda: image("mutea", [hits(FEW)]), LIBRARIES),
    ):
        pairs = [(ours().cpu, python("-c", imports).cpu) for _ in range(4)]
        mine, theirs = map(min, zip(*pairs, strict=True))
        row(name, f"{mine:.2f}", f"{theirs:.2f}", f"{mine / theirs:.2f}", "≤ 2")


def simulation(options: argparse.Namespace) -> None:
    heading("simulate, in rows a CPU-second", "scene", "ours", "Geant4", "ratio", "target")
    scenes = sorted(options.reference.glob("scenes/*.toml")) if options.reference else []
    for scene in [*scenes, Path("standard.toml"), Path("crowd.toml")]:
        rate, peer = options.muons / simulate(scene, options.muons).cpu, ["", ""]
        if options.reference:
            run = python(options.reference / "generate.py", scene, "x.parquet", "--muons", 30_000)
            facts = json.loads(run.printed)
            theirs = facts["geant4_muons_per_cpu_second"] * facts["detected"] / facts["sent"]
            peer = [f"{theirs:,.0f}", f"{rate / theirs:.0f}"]
        row(scene.stem, f"{rate:,.0f}", *peer, "≥ 100" if scene.stem == "cube" else "≥ 50")


def muograph_rates(options: argparse.Namespace) -> dict[str, float]:
    """Muons a CPU-second for loading, tracking and each method, without muograph's imports."""
    if not (options.reference and options.muograph):
        return {}
    python("-c", FOR_MUOGRAPH, hits(FEW))
    script, methods = options.reference / "run_muograph.py", ("poca", "asr", "bca")
    report = json.loads(
        measure(options.muograph, script, "peer.csv", "--methods", *methods).printed.splitlines()[
            -1
        ]
    )
    cpu = report["cpu_s"]
    return {name: FEW / (cpu["load"] + cpu["tracking"] + cpu[name]) for name in methods}


def images(options: argparse.Namespace) -> None:
    rates, counts = muograph_rates(options), (FEW, options.muons // 10, options.muons)
    heading(
        "image on the standard grid: the whole command",
        *("method", *(f"CPU s, {count:,}" for count in counts), "growth (≤ 11)", "peak MB"),
        *("muons a CPU-second", "muograph", "ratio", "target"),
    )
    for method in options.methods:
        costs = [image(method, [hits(count)]) for count in counts]
        rate, peer = options.muons / costs[-1].cpu, ["", "", ""]
        if rates and method in PEERS:
            like, target = PEERS[method]
            peer = [f"{rates[like]:,.0f}", f"{rate / rates[like]:,.0f}", f"≥ {target:,}"]
        growth, peak = f"{costs[2].cpu / costs[1].cpu:.1f}", f"{costs[2].megabytes:.0f}"
        row(method, *(f"{cost.cpu:.1f}" for cost in costs), growth, peak, f"{rate:,.0f}", *peer)


def grids(options: argparse.Namespace) -> None:
    names, muons = ("small", "standard", "large"), options.muons // 10
    voxels = (f"{SCENES[name]['volume']['voxel']} mm voxels" for name in names)
    heading(f"muonsight.image in Python, {muons:,} muons, in CPU seconds", "method", *voxels)
    for method in options.methods:
        row(method, *(f"{in_python(*image_calls(method, muons, name))[0]:.2f}" for name in names))


def reading(options: argparse.Namespace) -> None:
    table = python(Path(__file__).with_name("reading.py"), options.muons // 10).printed
    print(f"\n## Reading (target: a ratio of at most 1.5)\n\n```\n{table}```")


def threads(options: argparse.Namespace) -> None:
    heading("Two threads in Python, in seconds on the wall", "call", "one", "two", "gain", "target")
    simulation = "simulate('standard.toml', muons={}, output='x.parquet')".format
    jobs = {
        "simulate": (simulation(FEW), simulation(options.muons // 2)),
        "mutea": image_calls("mutea", options.muons),
        "map": image_calls("map", options.muons // 10),
    }
    for name, calls in jobs.items():
        one, two = (in_python(*calls, threads=count)[1] for count in (1, 2))
        row(name, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}", "≥ 1.8")


def memory(options: argparse.Namespace) -> None:
    heading(f"One pass over {10 * options.muons:,} muons", "method", "CPU s", "peak MB", "target")
    for method in (method for method in METHODS[:4] if method in options.methods):
        cost = image(method, [hits(options.muons)] * 10, threads=2)
        row(method, f"{cost.cpu:.0f}", f"{cost.megabytes:.0f}", "< 1,000 MB")


def cargo(options: argparse.Namespace) -> None:
    heading("map on a cargo container", "muons", "CPU s", "peak MB")
    cost = image("map", [hits(2 * options.muons, "cargo")], "cargo", os.cpu_count() or 1)
    row(f"{2 * options.muons:,}", f"{cost.cpu:.0f}", f"{cost.megabytes:.0f}")


PARTS = {
    part.__name__: part
    for part in (start, simulation, images, grids, reading, threads, memory, cargo)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--reference", type=lambda name: Path(name).absolute())
    parser.add_argument("--muograph", type=lambda name: Path(name).absolute(), metavar="PYTHON")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--muons", type=int, default=10 * MILLION, help="scales every part")
    parser.add_argument("--work", type=Path, help="a folder that keeps the hits for the next run")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}")

    with tempfile.TemporaryDirectory() as scratch:
        folder = options.work or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        for name, tables in SCENES.items():
            Path(f"{name}.toml").write_text(tomli_w.dumps(tables))
        simulate("small.toml", FEW)  # these runs fill the cache of kernels
        image("poca", [hits(options.muons // 10)], "small")  # rare rows have kernels of their own
        for method in options.methods:
            image(method, [hits(FEW)], "small")
        for part in options.parts or PARTS:
            PARTS[part](options)


if __name__ == "__main__":
    main()
