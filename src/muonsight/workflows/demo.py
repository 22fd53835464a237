"""`demo`: simulate a built-in scene, and analyze its hits as if it were unknown."""

from pathlib import Path

from muonsight.runtime.errors import InputError
from muonsight.runtime.feedback import log
from muonsight.runtime.outputs import PathLike, checked_output, whole_file
from muonsight.scene.builtin import builtin_text
from muonsight.simulation.run import simulate
from muonsight.workflows.analysis import Analysis, analyze

HOURS = 20


def demo(output: PathLike = "demo") -> Analysis:
    """Write a scene, its hits and their analysis to a folder."""
    scene, hits = Path(output, "demo.toml"), Path(output, "demo.parquet")
    text = builtin_text("demo")
    if Path(output).is_file() or (scene.exists() and scene.read_bytes() != text.encode()):
        raise InputError(
            f"{output} holds work that the demo would overwrite. Choose another folder."
        )
    with whole_file(checked_output(scene, (), ())) as scratch:
        scratch.write_bytes(text.encode())
    log.info(f"Simulating {HOURS} hours of muons. {text.splitlines()[0].strip('# ')}")
    simulate(scene, hours=HOURS, output=hits)
    return analyze(hits, scene, output=output)
