"""Small scenes as plain dicts."""

from pathlib import Path

from muonsight.forward import view
from muonsight.forward.site import Site

DATA = Path(__file__).parent / "data"
PLANES = [450, 350, 250, -250, -350, -450]


def view_of(run):
    return view.view_of(run, Site.of_run(run).rig)


def box(material, size, center=(0, 0, 0), **more):
    return {"shape": "box", "material": material, "center": center, "size": size, **more}


def rig(*objects, voxel=20, size=(240, 240, 200), resolution=0.1, **tables):
    detector = {"planes": PLANES, "size": [600, 600], "resolution": resolution}
    volume = {"center": [0, 0, 0], "size": size, "voxel": voxel}
    detector |= tables.pop("detector", {})
    # Simulated muons have the very spectrum that is assumed.
    source = {"momentum_scale_error": 0} | tables.pop("source", {})
    return {
        "detector": detector,
        "volume": volume,
        "source": source,
        "object": list(objects),
        **tables,
    }


def beam_line(*objects, momentum=3000, probes=(), width=2000, **source):
    """A beam, with perfect planes and no air."""
    return {
        "probes": list(probes),
        "detector": {
            "planes": [300, 200, -200, -300],
            "size": [width] * 2,
            "thickness": 0,
            "resolution": 0,
        },
        "source": {"kind": "beam", "momentum": momentum, **source},
        "object": [box("vacuum", [9000, 9000, 700]), *objects],
    }
