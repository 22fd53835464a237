import json
import logging
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest
import tomli_w
from scenes import box, rig

import muonsight
from muonsight.cli import main
from muonsight.workflows import watching

SCENE = rig(box("W", [100, 100, 100]), voxel=40)


@pytest.fixture(scope="module")
def hits():
    return muonsight.simulate(SCENE, muons=12_000)


class Clock:
    """Stands for time. Each time that the watch sleeps, the next thing happens."""

    def __init__(self):
        self.now, self.events = 0.0, iter(())

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        next(self.events, lambda: None)()


@pytest.fixture(autouse=True)
def clock(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(watching, "time", clock := Clock())
    Path("s.toml").write_text(tomli_w.dumps(SCENE))
    return clock


def appending(text, name="h.csv"):
    def append():
        with Path(name).open("a") as file:
            file.write(text)

    return append


def interrupt():
    raise KeyboardInterrupt


def test_a_half_written_line_and_rows_that_come_during_a_look_wait_for_the_next(hits, clock):
    text = hits[:3000].write_csv()
    cut = text.index("\n", len(text) // 2) - 3  # within a row's last number
    clock.events = iter([appending(text[:20]), appending(text[20:cut])])
    writers = iter([appending(text[cut:])])

    def job(files, scene):
        next(writers, lambda: None)()
        return muonsight.tracks(files, scene)

    first, last = muonsight.watch(job, "h.csv", SCENE, idle=5)
    whole = muonsight.tracks("h.csv", SCENE)
    assert last.equals(whole)
    assert first.equals(whole[: text[:cut].count("\n") - 1])


def test_a_file_that_always_grows_does_not_keep_the_machine_busy(clock):
    def write():
        Path("h.csv").write_text("\n" * int(min(clock.now, 1000)))

    def job(files, scene):
        size = files[0].stat().st_size
        clock.now += size / 50
        return size

    clock.events = iter([write] * 2000)
    sizes = list(muonsight.watch(job, "h.csv", SCENE, idle=100))
    assert sizes[-1] == 1000
    assert max(later - 1.3 * earlier for earlier, later in pairwise(sizes)) < 2
    assert sum(sizes) / 50 < 0.25 * 1000


def test_a_folder_takes_in_each_file_once_it_is_whole(hits, clock, caplog):
    Path("run").mkdir()
    hits[:2000].write_parquet("run/a.parquet")
    hits[2000:5000].write_parquet("b.parquet")
    whole, second = Path("b.parquet").read_bytes(), Path("run/b.parquet")
    clock.events = (lambda n=n: second.write_bytes(whole[:n]) for n in (0, 900, 9000, None))
    with caplog.at_level(logging.WARNING):
        assert list(map(len, muonsight.watch(muonsight.tracks, "run", SCENE, idle=9))) == [
            2000,
            5000,
        ]
    assert caplog.text.count("until its writer has finished") == 1


def test_a_mistake_ends_the_watch(hits):
    hits.write_csv("h.csv")
    wrong = rig(detector={"planes": [400, 300, -300, -400]})
    with pytest.raises(muonsight.InputError, match="planes"):
        next(muonsight.watch(muonsight.tracks, "h.csv", wrong))
    with pytest.raises(muonsight.InputError, match="no hits"):
        next(muonsight.watch(muonsight.tracks, "absent.csv", SCENE, idle=1))
    with pytest.raises(muonsight.InputError, match="only files"):
        muonsight.watch(muonsight.tracks, hits, SCENE)


def test_analyze_ends_on_the_answer_for_the_whole_file(hits, clock, capsys):
    hits[:3000].write_csv("h.csv")
    clock.events = iter([appending(hits[3000:].write_csv(include_header=False)), interrupt])
    assert main(["analyze", "h.csv", "--scene", "s.toml", "--watch", "-o", "out"]) == 0
    printed = capsys.readouterr()
    assert printed.out.index("3,000 muons") < printed.out.index("12,000 muons")
    assert printed.err.count("Layout:") == 1
    results = json.loads(Path("out/results.json").read_text())
    assert (results["settings"]["hits"], results["data"]["rows_read"]) == (["h.csv"], 12_000)
    history = pl.read_csv("out/settling.csv").filter(object="A")
    assert history["muons"].to_list() == [3000, 12_000]
    assert history["mass"][1] == pytest.approx(results["objects"][0]["mass"])
    assert Path("out/settling.png").exists()


def test_screen_settles_and_exits_with_its_verdict(hits, clock, capsys):
    hits[:60].write_csv("h.csv")
    clock.events = iter([appending(hits[60:].write_csv(include_header=False)), interrupt])
    assert main(["screen", "h.csv", "--scene", "s.toml", "--watch", "--json", "-o", "out"]) == 3
    verdicts = [json.loads(line)["verdict"] for line in capsys.readouterr().out.splitlines()]
    assert verdicts == pl.read_csv("out/settling.csv")["verdict"].to_list()
    assert verdicts == ["inconclusive", "alarm"]


def test_each_scan_is_announced_once_when_it_is_full(hits, clock, capsys):
    hits[:900].write_csv("h.csv")
    clock.events = (
        appending(hits[n : n + 900].write_csv(include_header=False)) for n in (900, 1800)
    )
    main(
        [
            "screen",
            "h.csv",
            "--scene",
            "s.toml",
            "--watch",
            "--idle",
            "3",
            "--scan",
            "1000",
            "--json",
        ]
    )
    rows = [json.loads(line)["first_row"] for line in capsys.readouterr().out.splitlines()]
    assert rows == [0, 1000]


def test_an_interruption_before_any_answer_is_not_taken_for_clear(clock):
    clock.events = iter([interrupt])
    assert main(["screen", "h.csv", "--scene", "s.toml", "--watch"]) == 130


def test_poses_wait_for_their_files_and_may_begin_with_a_minus(hits, clock, capsys):
    hits[:2000].write_csv("h.csv")
    turned = muonsight.simulate(SCENE, muons=2000, seed=1, pose="-90,0,0").write_csv()
    clock.events = iter([appending(turned, "t.csv")])
    command = (
        "screen h.csv t.csv --scene s.toml --pose 0,0,0 --pose -90,0,0 --watch --idle 3 --json"
    )
    assert main(command.split()) == 3
    assert len(capsys.readouterr().out.splitlines()) == 1
