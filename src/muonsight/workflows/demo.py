"""`demo`: simulate a built-in scene, and analyze its hits as if it were unknown."""

from pathlib import Path

from muonsight.runtime.feedback import log
from muonsight.runtime.outputs import Output, PathLike
from muonsight.scene.builtin import builtin_scene, builtin_text
from muonsight.simulation.run import simulate
from muonsight.workflows.analysis import Analysis, analysis_outputs, analyze

HOURS = 12


def demo(output: PathLike = "demo") -> Analysis:
    """Simulate a scan of a waste drum, and analyze it.

    Args:
        output: A folder for the scene, its hits and all that `analyze` writes.
    """
    scene, hits = Path(output, "demo.toml"), Path(output, "demo.parquet")
    text = builtin_text("demo")
    # Every name is checked before the first file is written.
    Output(hits, kind="hits")
    analysis_outputs(output, builtin_scene("demo"), [])
    with Output(scene).writing_file() as scratch:
        scratch.write_bytes(text.encode())
    log.info(f"Simulating {HOURS} hours of muons. {text.splitlines()[0].strip('# ')}")
    simulate(scene, hours=HOURS, output=hits)
    return analyze(hits, scene, hours=HOURS, output=output)
