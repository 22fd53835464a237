"""A trained network as a model that `identify` can use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn

from muonsight.identification.model import Model, Verdict
from muonsight.identification.network import layers
from muonsight.identification.network.inputs import as_vector, scaled_angles
from muonsight.rig.scans import Measured, Scan
from muonsight.runtime.errors import InputError
from muonsight.tracking.tracks import Tracks


@dataclass(frozen=True)
class NetworkModel(Model):
    method: ClassVar[str] = "network"
    length: int  # muons in a scan
    extractor: nn.Module  # both on the CPU, in evaluation mode
    classifier: nn.Module
    source_features: np.ndarray  # of labelled scans: what adaptation aligns to
    adapted_by: str | None = None

    def __str__(self) -> str:
        adapted = f", adapted by {self.adapted_by}" if self.adapted_by else ""
        return f"{super().__str__()}, for scans of {self.length:,} muons{adapted}"

    def measure(self, tracks: Tracks) -> Measured:
        return scaled_angles(tracks, self.specimen, self.momentum)

    def features(self, vectors: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return self.extractor(layers.tensor(vectors)).numpy()

    def logits(self, vectors: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return self.classifier(self.extractor(layers.tensor(vectors))).numpy()

    def judge(self, scans: Sequence[Scan], confidence: float | None = None) -> Verdict:
        if confidence is not None:
            raise InputError(
                "--confidence needs a likelihood model, since a network reads only whole scans."
            )
        measured = [angles for angles in map(angles_of, scans) if len(angles)]
        muons, logits = sum(map(len, measured)), np.zeros(len(self.candidates))
        if muons:
            # Precision review is the mean of two scans' vectors.
            vector = np.mean([as_vector(angles, self.length) for angles in measured], axis=0)
            # The network knows only full scans; evidence shrinks with the number of muons.
            logits += self.logits(vector[None])[0] * min(muons / self.length, 1)
        odds = np.exp(logits - logits.max())
        return self._verdict(scans[0], odds / odds.sum(), muons)

    def contents(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        both = nn.ModuleDict({"extractor": self.extractor, "classifier": self.classifier})
        arrays = {name: values.numpy() for name, values in both.state_dict().items()}
        arrays["source_features"] = self.source_features.astype(np.float16)
        return {"adapted_by": self.adapted_by}, arrays

    @classmethod
    def restore(
        cls,
        common: Mapping[str, Any],
        settings: Mapping[str, Any],
        arrays: Mapping[str, np.ndarray],
    ) -> "NetworkModel":
        """The inverse of `contents`. torch raises RuntimeError if an array is the wrong size."""
        state = {name: torch.from_numpy(values) for name, values in arrays.items()}
        features = state.pop("source_features").reshape(-1, layers.FEATURES).float().numpy()
        length = len(arrays["extractor.0.mean"])
        with layers.seeded_device(0):
            parts = {
                "extractor": layers.extractor(length),
                "classifier": layers.classifier(len(common["candidates"])),
            }
        nn.ModuleDict(parts).eval().load_state_dict(state)
        return cls(
            **common,
            **parts,
            length=length,
            source_features=features,
            adapted_by=settings["adapted_by"],
        )


def angles_of(scan: Scan) -> np.ndarray:
    return np.concatenate([np.empty(0, np.float32), *(angles for _, angles in scan.parts)])
