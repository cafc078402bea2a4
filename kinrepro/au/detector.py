"""The interface of every AU detector, and its model file.

A detector's class is imported only to fit or predict, so reading a model file needs neither torch nor Numba.
"""

import pickle
import uuid
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol, Self, get_args, get_origin

import numpy as np

from kinrepro.au.dataset import FaceDataset, Probabilities
from kinrepro.core.errors import UserError
from kinrepro.core.files import StrPath
from kinrepro.core.plugins import Component, list_built_ins
from kinrepro.face.registration import Faces
from kinrepro.ml.model_file import Arrays, read_model, write_model

STARTER = Path(__file__).with_name("starter.safetensors")
THRESHOLD = 0.5  # the lowest probability at which an AU is present

_loaded_detectors: dict[object, Detector] = {}  # the last result of `DetectorFile.load` in this process


class Estimator(Protocol):
    """What a detector class implements, whether it is built in or a plug-in.

    Its constructor receives `rng`, `threads`, `temporary_directory` and `show_progress`, if it declares
    them. They need defaults, since they are passed only before `fit`.

    To be saved, it adds `state_dict() -> dict[str, ndarray]` and `load_state_dict(arrays)`. An optional
    attribute `training_summary`, a dict of JSON values, is stored as `ModelCard.training`.
    """

    def fit(self, dataset: FaceDataset) -> object: ...

    def predict_proba(self, faces: Faces) -> Probabilities:
        """Shape (len(faces), len(dataset.aus))."""
        ...


@dataclass(frozen=True)
class ModelCard:
    """A model's metadata. The field names are keys of the stored format."""

    detector: str  # the component's name
    aus: list[int]
    settings: dict[str, Any]
    simulated: bool  # trained on simulated faces only
    seen: list[str]  # SHA-256 of the training and validation videos
    data: str = ""  # the name of the training data
    training: dict[str, Any] = field(default_factory=dict)
    agreement: list[dict[str, Any]] = field(default_factory=list)  # on the test subjects
    carries_over: bool = False  # simulated, but validated on real faces: only the starter
    caveat: str = ""  # displayed with its results

    def require_compatible_videos(self, real_videos: Iterable[Path]) -> None:
        """Raise if there are any `real_videos` and the model is valid for simulated faces only."""
        if self.simulated and not self.carries_over and (video := next(iter(real_videos), None)):
            raise UserError(
                f"{video}: not made by the simulator, and the model was trained on simulated faces alone, "
                "so its predictions would be wrong. Use --model starter, or `kinrepro train` on real faces"
            )


@dataclass(frozen=True, eq=False)
class Detector:
    """A fitted detector and its card."""

    card: ModelCard
    arrays: Arrays = field(repr=False)  # the estimator's `state_dict()`
    component: Component | None = None  # by default, the built-in that `card.detector` names
    unsaved_estimator: Estimator | None = None  # replaces `arrays` if the class has no `state_dict`

    @classmethod
    def fit(
        cls,
        component: Component,
        dataset: FaceDataset,
        rng: np.random.Generator,
        threads: int = 1,
        temporary_directory: Path | None = None,
        show_progress: bool = False,
    ) -> Self:
        """Fit a new instance of `component`. The caller sets `simulated` and `seen` in the card."""
        estimator = component.create(
            rng=rng, threads=threads, temporary_directory=temporary_directory, show_progress=show_progress
        )
        estimator.fit(dataset)
        settings = component.settings.model_dump() if component.settings else {}
        summary = getattr(estimator, "training_summary", {})
        card = ModelCard(component.name, dataset.aus, settings, simulated=False, seen=[], training=summary)
        if hasattr(estimator, "state_dict") and hasattr(estimator, "load_state_dict"):
            arrays = {name: np.asarray(array) for name, array in estimator.state_dict().items()}
            return cls(card, arrays, component)
        return cls(card, {}, component, estimator)

    @classmethod
    def load(cls, path: StrPath, detector: object = None) -> Self:
        """Read a model file. For a plug-in's file, `detector` is its `module:name`, class or object."""
        card_values, arrays = read_model(Path(path), "detector")
        card = _parse_card(path, card_values)
        component = _select_component(path, card, detector)
        for name, array in arrays.items():
            if array.dtype.kind not in "fiub" or not np.isfinite(array).all():
                raise UserError(
                    f"{path}: the model is damaged: array {name!r} has values that are not finite"
                )
        return cls(card, arrays, component)

    def save(self, path: StrPath) -> None:
        if self.unsaved_estimator is not None:
            raise UserError(
                f"Cannot save {path}: detector={self.card.detector!r} needs the methods "
                "state_dict and load_state_dict"
            )
        write_model(Path(path), "detector", asdict(self.card), self.arrays)

    def probabilities(self, faces: Faces) -> Probabilities:
        """Shape (faces, AUs), in the order of `card.aus`."""
        probabilities = np.asarray(self.estimator.predict_proba(faces), np.float32)
        if probabilities.shape != (expected_shape := (len(faces), len(self.card.aus))):
            raise UserError(
                f"detector={self.card.detector!r}: predict_proba returned shape {probabilities.shape}, "
                f"expected (faces, AUs) = {expected_shape}"
            )
        if not ((probabilities >= 0) & (probabilities <= 1)).all():
            raise UserError(f"detector={self.card.detector!r}: predict_proba returned values outside [0, 1]")
        return probabilities

    def require_compatible_videos(self, real_videos: Iterable[Path]) -> None:
        self.card.require_compatible_videos(real_videos)

    @cached_property
    def estimator(self) -> Estimator:
        """The fitted instance of the detector class, restored from `arrays` on first use."""
        if self.unsaved_estimator is not None:
            return self.unsaved_estimator
        component = self.component or _select_component("The model", self.card, None)
        # Not the pydantic class: that is slow to import, and stored settings need not be valid for training.
        settings = SimpleNamespace(self.card.settings) if self.card.settings else None
        estimator = replace(component, settings=settings).create()
        try:
            estimator.load_state_dict(self.arrays)
            np.reshape(estimator.predict_proba(Faces.create_blank(1)), (1, len(self.card.aus)))
        except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise UserError(
                f"The model is damaged: its weights do not match detector={self.card.detector!r} "
                f"with {len(self.card.aus)} AUs ({type(error).__name__}: {error})"
            ) from error
        return estimator


@dataclass(frozen=True)
class DetectorFile:
    """A model file and the component that reads it. It is cheap to send to a worker or a cached step."""

    path: Path
    component: Component = field(hash=False)
    pickle_path: Path | None = None  # in the private cache, for a class with no `state_dict`
    _instance_id: uuid.UUID = field(default_factory=uuid.uuid4, init=False, repr=False, compare=False)

    @property
    def card(self) -> ModelCard:
        return read_model_card(self.path)

    @property
    def can_save(self) -> bool:
        return self.pickle_path is None

    def load(self) -> Detector:
        """Repeated calls in one process share one `Detector`, until the file changes."""
        file_stat = self.path.stat()
        key = self._instance_id, file_stat.st_mtime_ns, file_stat.st_ctime_ns
        if (detector := _loaded_detectors.get(key)) is None:
            if self.pickle_path:
                detector = Detector(
                    self.card, {}, self.component, pickle.loads(self.pickle_path.read_bytes())
                )
            else:
                detector = Detector.load(self.path, self.component.source)
            _loaded_detectors.clear()
            _loaded_detectors[key] = detector
        return detector


def open_detector_file(model: StrPath, detector: object = None) -> DetectorFile:
    """`model` is a path or `starter`, and `detector` is as in `Detector.load`. The weights are not read."""
    path = resolve_model_path(model)
    return DetectorFile(path, _select_component(path, read_model_card(path), detector))


def resolve_model_path(model: StrPath) -> Path:
    """`starter` is the packaged model, unless a file of that name is in the working directory."""
    path = Path(model).absolute()
    return STARTER if str(model).lower() == "starter" and not path.is_file() else path


def read_model_card(model: StrPath) -> ModelCard:
    """The card of a model file or of `starter`. Neither the weights nor a plug-in is loaded."""
    path = resolve_model_path(model)
    return _parse_card(path, read_model(path, "detector", read_arrays=False)[0])


def _parse_card(path: StrPath, values: Any) -> ModelCard:
    card_fields = fields(ModelCard)
    try:
        card = ModelCard(
            **{
                card_field.name: values[card_field.name]
                for card_field in card_fields
                if card_field.name in values
            }
        )
    except TypeError:
        raise UserError(
            f"{path}: the model's card is damaged: a required key is missing "
            "(detector, aus, settings, simulated or seen)"
        ) from None
    for card_field in card_fields:
        if not _has_type(value := getattr(card, card_field.name), card_field.type) or (
            card_field.name == "aus" and not value
        ):
            raise UserError(f"{path}: the model's card is damaged: {card_field.name}={value!r:.80}")
    return card


def _has_type(value: object, annotation: Any) -> bool:
    """Whether the JSON `value` matches `annotation`. It avoids pydantic, which is slow to import."""
    if get_origin(annotation) is list:
        return isinstance(value, list) and all(_has_type(item, *get_args(annotation)) for item in value)
    return isinstance(value, get_origin(annotation) or annotation)


def _select_component(path: StrPath, card: ModelCard, detector: object) -> Component:
    """The built-in named by `card.detector`, or else `detector`. Only `detector` can name a plug-in."""
    built_in_names = list_built_ins("detector")
    if detector is None or (isinstance(detector, str) and detector in built_in_names):
        if card.detector not in built_in_names:
            raise UserError(
                f"{path}: this kinrepro has no detector called {card.detector!r}. If it is a plug-in that "
                "you trust, name it as MODULE:NAME in --detector, infant.detector or kinship.detector"
            )
        return Component("detector", card.detector)
    component = Component("detector", detector)
    # A class is recorded with its module if it was given as text, and without it if given as an object.
    if component.name.rpartition(":")[2] != card.detector.rpartition(":")[2]:
        raise UserError(f"{path}: trained with detector={card.detector!r}, not with {component.name!r}")
    return component
