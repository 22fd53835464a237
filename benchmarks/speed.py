"""Time muonsight against its targets, with the peers measured in the same run.

    python benchmarks/speed.py [PART ...] [--reference FOLDER] [--muograph PYTHON]
        [--parallelproj LIBRARY] [--release SRC] [--work FOLDER]

The reference folder holds generate.py (Geant4), draw.py and run_muograph.py. SRC is the src folder
of another release of muonsight. Without a peer, its ratios are left out. Times are CPU time with
the kernels cached; only `threads` uses the clock on the wall, and needs an idle machine.
"""

import argparse
import json
import os
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import polars as pl
import speed_scenes
import tomli_w
from speed_jobs import FIXED_JOBS, JOBS, METHODS
from timing import Cost, command, heading, in_python, measure, python, row

# Each method's like in muograph, and the ratio to reach.
PEERS = {"poca": ("poca", 2000), "mutea": ("poca", 2000), "asr": ("asr", 2000)}
PEERS |= {"bca": ("bca", 2000), "map": ("poca", 100)}
SCENES = {"standard": speed_scenes.bench(10), "small": speed_scenes.bench(30)}
SCENES |= {"large": speed_scenes.bench(4), "crowd": speed_scenes.crowd()}
SCENES |= {"cargo": speed_scenes.cargo(), "known": speed_scenes.bench(10, known=True)}
SCENES |= {"portal": speed_scenes.portal()}
KINDS = ("blocks", "bricks", "drum", "rebar", "pallet", "cask")  # of draw.py
LONG_JOBS = ("simulate", "mutea", "asr", "map", "analyze", "screen", "verify")
FEW, MILLION = 10_000, 1_000_000
ROUNDS = 2  # the best of so many counts, where a figure is a ratio of two of our own
LIBRARIES = (
    "import numba, pydantic, pyarrow.parquet, scipy.ndimage, xarray, h5netcdf, h5py, "
    "matplotlib.figure, matplotlib.backends.backend_agg"
)
FOR_MUOGRAPH = """
import sys, polars as pl
hits = pl.read_parquet(sys.argv[1]).rename(str.upper)
hits.with_columns(E=(pl.col("P") ** 2 + 105.66**2).sqrt() - 105.66).write_csv("peer.csv")
"""


def simulate(scene: object, muons: int, to: str = "x.parquet", threads: int = 1) -> Cost:
    return command("simulate", scene, "--muons", muons, "-o", to, threads=threads)


def hits(muons: int, scene: str = "standard") -> str:
    name = f"{scene}-{muons}.parquet"
    if not Path(name).exists():
        simulate(f"{scene}.toml", muons, to=name, threads=os.cpu_count() or 1)
    with Path(name).open("rb") as file:  # so that no job pays for the disk
        while file.read(2**24):
            pass
    return name


def image(method: str, files: list[str], scene: str = "standard", threads: int = 1) -> Cost:
    arguments = ("image", *files, "--scene", f"{scene}.toml", "--method", method)
    return command(*arguments, "-o", f"{scene}.nc", threads=threads)


def job(name: str, muons: int) -> list[str]:
    return [text.format(hits=hits(muons), muons=muons) for text in JOBS[name]]


@cache
def whole_command(name: str, muons: int) -> Cost:
    return command(*job(name, muons)[0].split())


def start(options: argparse.Namespace) -> None:
    heading("Start-up, in CPU seconds", "command", "ours", "imports alone", "ratio", "target")
    for name, ours, imports in (
        ("--help", lambda: command("--help"), "import numpy"),
        ("mutea, 10,000 muons", lambda: image("mutea", [hits(FEW)]), LIBRARIES),
    ):
        pairs = [(ours().cpu, python("-c", imports).cpu) for _ in range(ROUNDS)]
        mine, theirs = map(min, zip(*pairs, strict=True))
        row(name, f"{mine:.2f}", f"{theirs:.2f}", f"{mine / theirs:.2f}", "≤ 2")


def drawn(options: argparse.Namespace, kind: str) -> str:
    """A scene of draw.py, less the [source] that release 0.2.0 cannot read."""
    tables = tomllib.loads(python(options.reference / "draw.py", kind, options.seed).printed)
    del tables["source"]
    Path(f"{kind}.toml").write_text(tomli_w.dumps(tables))
    return f"{kind}.toml"


def simulation(options: argparse.Namespace) -> None:
    heading("simulate, in rows a CPU-second", "scene", "ours", "Geant4", "ratio", "target")
    scenes = [drawn(options, kind) for kind in KINDS] if options.reference else []
    for scene in [*scenes, "standard.toml", "crowd.toml"]:
        muons = options.muons // (10 if scene == "cask.toml" else 1)
        simulate(scene, FEW)
        rate, peer = muons / simulate(scene, muons).cpu, ["", ""]
        if options.reference:
            run = python(
                options.reference / "generate.py", scene, "peer.parquet", "--muons", 40_000
            )
            facts = json.loads(run.printed)
            theirs = facts["geant4_muons_per_cpu_second"] * facts["detected"] / facts["sent"]
            peer = [f"{theirs:,.0f}", f"{rate / theirs:.0f}"]
        row(Path(scene).stem, f"{rate:,.0f}", *peer, "≥ 100" if scene in scenes else "")


def answers(options: argparse.Namespace) -> None:
    heading("Whole commands, in CPU seconds", "job", "ours", "the other release", "ratio", "target")
    jobs = {
        "analyze, the most muons": (["analyze", hits(options.muons), "standard.toml"], "≥ 2"),
        "map, a fine grid": (["image", hits(options.muons // 10), "large.toml"], "≥ 3"),
    }
    if options.reference:
        scene, drum = drawn(options, "drum"), f"drum-{options.seed}.parquet"
        if not Path(drum).exists():
            python(options.reference / "generate.py", scene, drum, "--hours", 12)
        jobs["analyze, a drum in 12 hours"] = ["analyze", without_momentum(drum), scene], "≥ 1"
    releases = [{}, {"PYTHONPATH": str(options.release)}][: 1 + bool(options.release)]
    for release in releases:
        for file in (hits(FEW), without_momentum(hits(FEW))):
            command("analyze", file, "--scene", "standard.toml", "-o", fresh(), **release)
    for name, ((verb, file, scene), target) in jobs.items():
        ending = ".nc" if verb == "image" else ""
        ours, *other = (
            command(verb, file, "--scene", scene, "-o", fresh() + ending, **release).cpu
            for release in releases
        )
        peer = [f"{other[0]:.1f}", f"{other[0] / ours:.2f}"] if other else ["", ""]
        row(name, f"{ours:.1f}", *peer, target)


def fresh() -> str:
    return tempfile.mkdtemp(dir=".") + "/out"


def without_momentum(name: str) -> str:
    pl.scan_parquet(name).drop("p").sink_parquet(f"bare-{name}")
    return f"bare-{name}"


def portal(options: argparse.Namespace) -> None:
    heading("screen on a 6 m container", "minutes", "muons", "CPU s", "target")
    for minutes, target in ((1, "≤ 10"), (5, "")):
        command("simulate", "portal.toml", "--hours", minutes / 60, "-o", "portal.parquet")
        file = without_momentum("portal.parquet")
        cost = min(command("screen", file, "--scene", "portal.toml").cpu for _ in range(ROUNDS))
        row(minutes, f"{len(pl.read_parquet(file)):,}", f"{cost:.1f}", target)


def demo(options: argparse.Namespace) -> None:
    heading("The demo, in CPU seconds", "release", "first run", "kernels cached")
    releases = {"ours": {}, "the other": {"PYTHONPATH": str(options.release)}}
    for name in [*releases][: 1 + bool(options.release)]:
        settings = releases[name] | {"NUMBA_CACHE_DIR": str(Path(fresh()).absolute())}
        row(name, *(f"{command('demo', '-o', fresh(), **settings).cpu:.1f}" for _ in range(2)))


def projector(options: argparse.Namespace) -> None:
    script, peer = Path(__file__).with_name("projector.py"), [options.parallelproj]
    for scene in ("standard.toml", "large.toml"):
        print(python(script, hits(options.muons // 10), scene, *filter(None, peer)).printed, end="")


def muograph_rates(options: argparse.Namespace) -> dict[str, float]:
    """Muons a CPU-second for loading, tracking and each method, without muograph's imports."""
    if not (options.reference and options.muograph):
        return {}
    python("-c", FOR_MUOGRAPH, hits(FEW))
    script, methods = options.reference / "run_muograph.py", ("poca", "asr", "bca")
    run = measure(options.muograph, script, "peer.csv", "--methods", *methods)
    cpu = json.loads(run.printed.splitlines()[-1])["cpu_s"]
    return {name: FEW / (cpu["load"] + cpu["tracking"] + cpu[name]) for name in methods}


def features(options: argparse.Namespace) -> None:
    counts = (FEW, options.muons // 10, options.muons)
    heading(
        "CPU seconds on one thread: the whole command / a call in a running Python",
        *(
            "feature",
            *(f"{count:,} muons" for count in counts),
            "peak MB",
            "its growth, bytes a muon",
        ),
    )
    for name in options.features:
        calls = [job(name, count)[1] for count in counts]
        inside, whole = in_python(calls[0], *calls), [whole_command(name, n) for n in counts]
        pairs = (f"{a.cpu:.1f} / {b.cpu:.2f}" for a, b in zip(whole, inside, strict=True))
        growth = (whole[2].megabytes - whole[1].megabytes) * 2**20 / (counts[2] - counts[1])
        row(name, *pairs, f"{whole[2].megabytes:.0f}", f"{growth:.0f}")
    heading("The same, for what reads no hits", "feature", "CPU s")
    for name, (words, call) in FIXED_JOBS.items():
        (inside,) = in_python(call, call)
        row(name, f"{command(*words.split()).cpu:.1f} / {inside.cpu:.2f}")


def images(options: argparse.Namespace) -> None:
    rates, counts = muograph_rates(options), (options.muons // 10, options.muons)
    heading(
        "image on the standard grid: the whole command, in muons a CPU-second",
        *("method", *(f"{count:,} muons" for count in counts), "muograph", "ratios", "target"),
    )
    for method in (name for name in options.features if name in PEERS):
        ours, peer = [count / whole_command(method, count).cpu for count in counts], ["", ""]
        like, target = PEERS[method]
        if rates:
            peer = [f"{rates[like]:,.0f}", " and ".join(f"{r / rates[like]:,.0f}" for r in ours)]
        row(method, *(f"{rate:,.0f}" for rate in ours), *peer, f"≥ {target:,}")


def grids(options: argparse.Namespace) -> None:
    names, muons = ("small", "standard", "large"), options.muons // 10
    voxels = (f"{SCENES[name]['volume']['voxel']} mm voxels" for name in names)
    heading(f"muonsight.image in Python, {muons:,} muons, in CPU seconds", "method", *voxels)
    for method in (name for name in options.features if name in METHODS):
        calls = [f"image({hits(muons)!r}, '{name}.toml', method={method!r})" for name in names]
        row(method, *(f"{cost.cpu:.2f}" for cost in in_python(calls[0], *calls)))


def reading(options: argparse.Namespace) -> None:
    table = python(Path(__file__).with_name("reading.py"), options.muons // 10).printed
    print(f"\n## Reading (target: a ratio of at most 1.5)\n\n```\n{table}```")


def threads(options: argparse.Namespace) -> None:
    """Two processes at once show what the machine's two cores can gain at best."""
    heading(
        "Two threads in Python, in seconds on the wall",
        *("call", "muons", "one", "two", "gain", "two processes gain", "target"),
    )
    many, fewer = options.muons, options.muons // 10
    for name in (name for name in options.features if name in LONG_JOBS):
        muons = many if name in ("simulate", "asr", "mutea") else fewer
        calls = job(name, FEW)[1], job(name, muons)[1].replace(", output='x.parquet'", "")
        one, two = (in_python(*calls, threads=count)[0].wall for count in (1, 2))
        with ThreadPoolExecutor(2) as pool:
            both = max(
                cost.wall for (cost,) in pool.map(in_python, *zip(calls, calls, strict=True))
            )
        row(
            name,
            f"{muons:,}",
            f"{one:.1f}",
            f"{two:.1f}",
            f"{one / two:.2f}",
            f"{2 * one / both:.2f}",
            "≥ 1.8",
        )


def cargo(options: argparse.Namespace) -> None:
    heading("map on a cargo container", "muons", "CPU s", "peak MB")
    cost = image("map", [hits(2 * options.muons, "cargo")], "cargo", os.cpu_count() or 1)
    row(f"{2 * options.muons:,}", f"{cost.cpu:.0f}", f"{cost.megabytes:.0f}")


_PARTS = start, answers, portal, demo, simulation, projector, features, images, grids, reading
PARTS = {part.__name__: part for part in (*_PARTS, threads, cargo)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--reference", type=lambda name: Path(name).absolute())
    parser.add_argument("--muograph", type=lambda name: Path(name).absolute(), metavar="PYTHON")
    parser.add_argument(
        "--parallelproj", type=lambda name: Path(name).absolute(), metavar="LIBRARY"
    )
    parser.add_argument("--release", type=lambda name: Path(name).absolute(), metavar="SRC")
    parser.add_argument("--seed", type=int, default=701, help="of the scenes from draw.py")
    parser.add_argument("--features", nargs="+", choices=JOBS, default=[*JOBS])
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
        command(*FIXED_JOBS["train --candidates"][0].split())
        # These runs fill the cache of kernels. Rare rows have kernels of their own.
        image("poca", [hits(options.muons // 10)], "small")
        for name in options.features:
            command(*job(name, FEW)[0].split())
        for part in options.parts or PARTS:
            PARTS[part](options)


if __name__ == "__main__":
    main()
