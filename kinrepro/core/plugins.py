"""Replaceable components: the registry of built-in ones, and the loading of plug-ins."""

import copy
import importlib
import inspect
import re
import sys
from annotationlib import Format
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinrepro.core.errors import UserError

if TYPE_CHECKING:
    from kinrepro.core.settings import Settings

# By kind and name: the import path, and the group of settings that the class takes as `settings`.
BUILT_INS = {
    "detector": {
        "paper-cnn": ("kinrepro.au.cnn_detector:CnnDetector", "cnn"),
        "hog-svm": ("kinrepro.au.hog_svm:HogSvmDetector", "svm"),
        "best": ("kinrepro.au.multi_stream:MultiStreamDetector", "best"),
    },
    "feature": {
        "static": ("kinrepro.kinship.descriptors:StaticAppearanceFeature", ""),
        "dynamics": ("kinrepro.kinship.descriptors:DynamicsFeature", ""),
        "temporal": ("kinrepro.kinship.descriptors:TemporalAppearanceFeature", ""),
    },
    "verifier": {"paper": ("kinrepro.kinship.verifier:MrmrSvmVerifier", "verifier")},
    "generator": {
        "paper": ("kinrepro.kinship.generator:EncoderDecoderGenerator", "generator_settings"),
        "best": ("kinrepro.kinship.face_model_generator:FaceModelGenerator", "best_generator"),
    },
}
# A component needs one method of each tuple.
REQUIRED_METHODS: dict[str, list[tuple[str, ...]]] = {
    "detector": [("fit",), ("predict_proba",)],
    "feature": [("fit",), ("transform",)],
    "verifier": [("fit",), ("decision_function", "predict_proba")],
    "generator": [("fit",), ("synthesize_child",)],
}
IMPORT_PATH = re.compile(r"\w+(\.\w+)*:\w+")


@dataclass(frozen=True)
class Component:
    """`source` is a built-in name, `module:name`, a class, a factory function or an unfitted instance."""

    kind: str
    source: Any
    settings: Any = None

    @property
    def name(self) -> str:
        return get_source_name(self.source)

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.source, str) and self.source in BUILT_INS[self.kind]

    @property
    def import_path(self) -> str:
        return BUILT_INS[self.kind][self.source][0] if self.is_built_in else self.name

    @property
    def module_name(self) -> str:
        return self.import_path.partition(":")[0]

    def load(self) -> Any:
        """The class, function or instance that `source` names."""
        if not isinstance(self.source, str):
            return self.source
        from kinrepro.core.source_hashing import find_dependencies, is_library_module  # imports NumPy

        if not self.is_built_in and str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))  # an installed command lacks the working directory
        try:
            if not (self.is_built_in or is_library_module(self.module_name)):
                find_dependencies(self.module_name)  # starts tracking its imports
            module = importlib.import_module(self.module_name)
        except ModuleNotFoundError as error:
            raise UserError(f"Cannot import {self.kind} '{self.source}': {error}") from None
        if not hasattr(module, attribute := self.import_path.partition(":")[2]):
            raise UserError(f"Cannot import {self.kind} '{self.source}': the module has no '{attribute}'")
        return getattr(module, attribute)

    def create(self, **context: Any) -> Any:
        """A new unfitted instance. A class or function receives the `context` keywords that it declares."""
        source = self.load()
        if inspect.isclass(source) or inspect.isfunction(source):
            settings = {} if self.settings is None else {"settings": self.settings}
            instance = call_with_accepted_keywords(source, **settings | context)
        else:
            instance = copy.deepcopy(source)
        self.check_methods(instance)
        return instance

    def check_methods(self, instance: Any) -> None:
        for method_names in REQUIRED_METHODS[self.kind]:
            if not any(hasattr(instance, name) for name in method_names):
                raise UserError(f"The {self.kind} '{self.name}' has no method {' or '.join(method_names)}")


def get_component(kind: str, source: Any, settings: Settings) -> Component:
    """Resolve `source`. A built-in is imported lazily, and a plug-in is imported and validated now."""
    try:
        component = Component(kind, validate_source(kind, source))
    except ValueError as error:
        raise UserError(f"Unknown {kind} '{source}': {error}") from None
    if component.is_built_in:
        group_name = BUILT_INS[kind][source][1]
        return Component(kind, source, getattr(settings, group_name) if group_name else None)
    if not inspect.isfunction(loaded_source := component.load()):
        component.check_methods(loaded_source)
    return component


def call_with_accepted_keywords(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    """Call `function`, leaving out the `keywords` that its signature does not name."""
    parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
    return function(*args, **{name: value for name, value in keywords.items() if name in parameters})


def list_built_ins(kind: str) -> list[str]:
    return list(BUILT_INS[kind])


def validate_source(kind: str, source: Any) -> Any:
    is_scalar = source is None or isinstance(source, str | int | float)
    if is_scalar and source not in BUILT_INS[kind] and not IMPORT_PATH.fullmatch(str(source)):
        raise ValueError(f"choose from {', '.join(BUILT_INS[kind])}, or give module:name")
    return source


def get_source_name(source: Any) -> str:
    """The label of a component in tables and settings."""
    return source if isinstance(source, str) else getattr(source, "__name__", type(source).__name__)
