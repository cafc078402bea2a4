"""The `best` detector, which is not in the papers: an ensemble of small networks on different inputs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from kinrepro.au.dataset import FaceDataset, Probabilities
from kinrepro.au.streams import load_stream
from kinrepro.core.arrays import sigmoid
from kinrepro.face.registration import Faces
from kinrepro.ml.model_file import Arrays

if TYPE_CHECKING:
    from kinrepro.core.settings import MultiStreamSettings


@dataclass(eq=False)
class MultiStreamDetector:
    """The weighted mean of the logits of the streams in `settings.towers`.

    It has no model selection, so it trains on the validation rows too.
    """

    settings: MultiStreamSettings
    rng: np.random.Generator | int = 0
    threads: int = 1
    show_progress: bool = False

    def fit(self, dataset: FaceDataset) -> Self:
        from kinrepro.au.stream_training import train_streams  # imports torch, which prediction does not need

        rng = np.random.default_rng(self.rng)
        arrays, history = train_streams(dataset, self.settings, rng, self.threads, self.show_progress)
        self.training_summary = {"history": history}
        self.load_state_dict(arrays)
        return self

    def predict_proba(self, faces: Faces) -> Probabilities:
        logits = [compute_logits(faces) for compute_logits in self._streams]
        return sigmoid(np.average(logits, axis=0, weights=self._stream_weights)).astype(np.float32)

    def state_dict(self) -> Arrays:
        return self._arrays

    def load_state_dict(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._streams = [load_stream(name, arrays) for name in self.settings.towers]
        self._stream_weights = [arrays[f"{name}.share"].item() for name in self.settings.towers]
