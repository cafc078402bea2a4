"""Fitting a generator or a feature on a fold's training data."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from kinrepro.core.cache import load_arrays, save_arrays
from kinrepro.core.cached_step import cached_step
from kinrepro.core.plugins import Component
from kinrepro.kinship.cross_validation import FoldContext
from kinrepro.kinship.dataset import Clip, ClipPair

FitArguments = tuple[Component, FoldContext, Sequence[ClipPair] | Sequence[Clip]]
PICKLE_NAME = "component.pickle"  # of a fitted plug-in. It never leaves the private cache


@dataclass(frozen=True)
class FittedComponent:
    component: Component
    context: FoldContext
    directory: Path

    def load(self) -> Any:
        instance = self.component.create(context=self.context, random_state=self.context.seed)
        if not self.component.is_built_in:
            return pickle.loads((self.directory / PICKLE_NAME).read_bytes())
        instance.load_state_dict(load_arrays(self.directory))
        return instance


def fit_components(calls: Sequence[FitArguments], label: str, jobs: int | None) -> list[FittedComponent]:
    directories = _fit_component.map(calls, label, jobs)
    return [FittedComponent(*call[:2], directory) for call, directory in zip(calls, directories, strict=True)]


@cached_step("components")
def _fit_component(
    output_directory: Path,
    component: Component,
    context: FoldContext,
    data: Sequence[ClipPair] | Sequence[Clip],
) -> None:
    instance = component.create(context=context, random_state=context.seed)
    instance.fit(data)
    if component.is_built_in:
        save_arrays(output_directory, instance.state_dict())
    else:
        (output_directory / PICKLE_NAME).write_bytes(cloudpickle.dumps(instance))
