"""How much of each muon's momentum a model looks at: all, its bin, its kinks, or nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np

from muonsight.rig.run import Run
from muonsight.runtime.errors import InputError
from muonsight.scene.detector import MAX_MOMENTUM_BINS
from muonsight.scene.model import Scene
from muonsight.tracking.kinks import kink_classes, kink_edges
from muonsight.tracking.momentum import MomentumKind
from muonsight.tracking.tracks import Tracks

Result = TypeVar("Result")

# Exact momenta are still put in classes, finer where energy loss and stopping matter.
_EXACT_CLASS_SHARES = (0.05, 0.15, 0.4)
# A muon that reads as too slow to come through was faster, the more so the slower it reads.
_MISREAD_CLASS_SHARES = (0.003, 0.008, 0.015, 0.03)
_FEWEST = 20  # muons that give a class its median
_SHARES = np.linspace(0.0005, 0.9995, 1000)


@dataclass(frozen=True)
class MomentumUse:
    kind: MomentumKind | Literal["kinks"]
    edges: tuple[float, ...]  # between the classes: in MeV/c, or in mm² for kinks
    medians: tuple[float, ...]  # MeV/c, of each class

    @property
    def measured(self) -> MomentumKind:
        """What it needs of the hits."""
        return "none" if self.kind == "kinks" else self.kind

    @property
    def bins(self) -> int | None:
        """The value of `--momentum-bins` that asks for this use."""
        return {"exact": None, "bins": len(self.medians), "none": 0}[self.measured]

    def __str__(self) -> str:
        if self.kind == "bins":
            edges = ", ".join(f"{edge:.0f}" for edge in self.edges)
            return f"{self.bins} momentum bins (parted at {edges} MeV/c)"
        if self.kind == "kinks":
            return "the momentum that each muon's kinks among the planes show"
        return "each muon's momentum" if self.kind == "exact" else "no momentum"

    def map(self, run: Run, work: Callable[[Tracks], Result]) -> Iterator[Result]:
        """`run.map`, after a `check`."""
        self.check(run)
        return run.map(work)

    def check(self, run: Run) -> None:
        """Refuse hits that say less about momentum than this needs."""
        if self.measured == "none":
            return
        if run.momentum == "none":
            raise InputError(
                f"{run.label} has no column `p` or `momentum_bin`, but the model uses {self}. Give "
                "hits with momentum, or train with --momentum-bins 0."
            )
        edges = np.array(run.scene.detector.momentum_edges)
        shared = (np.isclose(edges, edge, rtol=1e-3).any() for edge in self.edges)
        if run.momentum == "bins" and (self.kind == "exact" or not all(shared)):
            raise InputError(
                f"{run.label} has only `momentum_bin`, by the `momentum_edges` of "
                f"{run.scene.label}, but the model uses {self}. Train a model with this scene."
            )

    def encode(self, tracks: Tracks, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
        """Each muon's class, and the momentum that stands for it."""
        if self.kind == "kinks":
            classes = kink_classes(tracks, self.edges[1:])
            return classes, np.array(self.medians, np.float32)[classes]
        if self.kind == "none":
            momentum = np.zeros(len(tracks))
        elif tracks.momentum is not None:
            momentum = tracks.momentum
        else:
            assert tracks.momentum_bin is not None
            edges = scene.detector.momentum_edges
            middles = (np.r_[0, edges] + np.r_[edges, 2 * edges[-1]]) / 2
            momentum = middles[tracks.momentum_bin.astype(np.intp)]
        classes = np.searchsorted(np.array(self.edges, np.float32), momentum, side="right")
        if self.kind == "exact":
            return classes, momentum
        return classes, np.array(self.medians, np.float32)[classes]


def check_bins(bins: int | None) -> None:
    if bins is not None and bins not in range(MAX_MOMENTUM_BINS + 1):
        raise InputError(f"--momentum-bins must be from 0 to {MAX_MOMENTUM_BINS}, not {bins}.")


def choose_momentum_use(
    bins: int | None, scene: Scene, momenta: np.ndarray | None, run: Run | None
) -> MomentumUse:
    """What `--momentum-bins` means for the hits of `run`, or for those that the scene gives.

    Bins are equally likely among `momenta` or, for want of those, in the source's spectrum.
    """
    check_bins(bins)
    own_edges = scene.detector.momentum_edges
    has_exact = run is None or run.momentum == "exact"
    has_bins = bool(own_edges) if run is None else run.momentum == "bins"
    if momenta is None:
        momenta = scene.source.spectrum().quantiles(_SHARES)
    else:
        momenta = np.quantile(momenta, _SHARES)
    if bins in (0, 1) or (bins is None and not has_exact and not has_bins):
        return _with_medians("none", (), momenta)
    if has_bins and bins in (None, len(own_edges) + 1):
        return _with_medians("bins", own_edges, momenta)
    if run and not has_exact:
        cure = f"{len(own_edges) + 1}, its own number of bins" if has_bins else "0"
        raise InputError(
            f"{run.label} has no column `p` to part into {bins} bins. Leave out --momentum-bins, "
            f"or give {cure}."
        )
    if bins is None:
        shares = _MISREAD_CLASS_SHARES * bool(scene.detector.momentum_resolution)
        edges = np.quantile(momenta, shares + _EXACT_CLASS_SHARES)
        return _with_medians("exact", tuple(edges), momenta)
    return _with_medians("bins", tuple(np.quantile(momenta, np.arange(1, bins) / bins)), momenta)


def from_kinks(scene: Scene, simulated: Tracks) -> MomentumUse:
    """The first class, below an edge of zero, is that of the muons which lack a hit."""
    edges, momenta = kink_edges(scene), simulated.momentum
    assert momenta is not None
    classes, every = kink_classes(simulated, edges), np.arange(1, len(edges) + 2)
    filled = [number for number in every if (classes == number).sum() >= _FEWEST]
    medians = np.interp(every, filled, [np.median(momenta[classes == number]) for number in filled])
    return MomentumUse("kinks", (0.0, *edges), (float(np.median(momenta)), *medians.tolist()))


def _with_medians(kind: MomentumKind, edges: tuple[float, ...], momenta: np.ndarray) -> MomentumUse:
    below = np.r_[0, np.interp(edges, momenta, _SHARES), 1]
    medians = np.interp((below[1:] + below[:-1]) / 2, _SHARES, momenta)
    medians = medians.clip(np.r_[0, edges], np.r_[edges, np.inf])
    return MomentumUse(kind, tuple(map(float, edges)), tuple(medians.tolist()))
