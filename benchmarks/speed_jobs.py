"""Each feature as a command and as a Python call, for some `hits` of so many `muons`."""

METHODS = ("poca", "mutea", "asr", "bca", "mlsd", "map")
_SCAN = "{hits} --scene standard.toml"
_ARGUMENTS = "'{hits}', 'standard.toml'"

JOBS = {
    "simulate": (
        "simulate standard.toml --muons {muons} -o x.parquet",
        "simulate('standard.toml', muons={muons}, output='x.parquet')",
    ),
    **{
        method: (
            f"image {_SCAN} --method {method} -o x.nc",
            f"image({_ARGUMENTS}, method={method!r})",
        )
        for method in METHODS
    },
    "analyze": (f"analyze {_SCAN} -o analysis", f"analyze({_ARGUMENTS})"),
    "screen": (f"screen {_SCAN}", f"screen({_ARGUMENTS})"),
    "verify": (f"verify {_SCAN}", f"verify({_ARGUMENTS})"),
    "paths": (
        f"paths {_SCAN} --z 0 -o paths.parquet",
        f"paths({_ARGUMENTS}, 0, output='paths.parquet')",
    ),
    "tracks": (
        f"tracks {_SCAN} -o tracks.parquet",
        f"tracks({_ARGUMENTS}, output='tracks.parquet')",
    ),
    "train": (
        "train --scene standard.toml --object iron --hits Fe={hits} -o x.model",
        "train('standard.toml', 'iron', hits=dict(Fe='{hits}'))",
    ),
    "identify": (
        f"identify {_SCAN} --object iron --model metals.model",
        f"identify({_ARGUMENTS}, model='metals.model')",
    ),
    "adapt": (
        f"adapt metals.model {_SCAN} --scan 5000 -o x.model",
        f"adapt('metals.model', {_ARGUMENTS}, scan=5000)",
    ),
    "inspect": ("inspect {hits} -o inspection", "inspect('{hits}')"),
    "align": (f"align {_SCAN} -o x.toml", f"align({_ARGUMENTS})"),
    "calibrate": (
        "calibrate {hits} --scene known.toml -o x.toml",
        "calibrate('{hits}', 'known.toml')",
    ),
    "show": (f"show {_SCAN} -o x.html", f"show({_ARGUMENTS})"),
}
# These read no hits.
FIXED_JOBS = {
    "train --candidates": (
        "train --scene standard.toml --object iron --candidates Al,Fe,Pb -o metals.model",
        "train('standard.toml', 'iron', candidates='Al,Fe,Pb')",
    ),
    "plan": (
        "plan standard.toml --object iron --candidates Al,Pb",
        "plan('standard.toml', 'iron', candidates='Al,Pb')",
    ),
}
