"""Typed settings and the three profiles. The defaults are the `laptop` profile.

Cache keys hold the values and not this module's code, so it must compute nothing that a result depends on.
"""

import copy
import difflib
import json
from collections.abc import Iterable, Iterator
from functools import partial
from operator import attrgetter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainSerializer, ValidationError

from kinrepro.core.errors import UserError
from kinrepro.core.plugins import get_source_name, validate_source

Count = Annotated[int, Field(ge=1)]
NonNegative = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Height = Annotated[int, Field(ge=96, le=1080, multiple_of=24)]
OpenFraction = Annotated[float, Field(ge=0, lt=1)]
Schedule = Literal["constant", "step", "one-cycle"]
StreamName = Literal["picture", "hog"]
_AS_NAME = PlainSerializer(get_source_name)
DetectorSource = Annotated[Any, AfterValidator(partial(validate_source, "detector")), _AS_NAME]
FeatureSource = Annotated[Any, AfterValidator(partial(validate_source, "feature")), _AS_NAME]
VerifierSource = Annotated[Any, AfterValidator(partial(validate_source, "verifier")), _AS_NAME]
GeneratorSource = Annotated[Any, AfterValidator(partial(validate_source, "generator")), _AS_NAME]


def _remove_duplicates(values: tuple[Any, ...]) -> tuple[Any, ...]:
    object_names = [get_source_name(value) for value in values if not isinstance(value, str)]
    if len(set(object_names)) < len(object_names):
        raise ValueError(f"the class names label the tables and must differ, but are {object_names}")
    return tuple({get_source_name(value): value for value in values}.values())


class SettingsGroup(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class CohortSettings(SettingsGroup):
    """The simulated infants (Hammal et al. 2017, sections 2.1-2.3). Fractions hold at any cohort size."""

    infants: Count = 86
    girls: Fraction = 37 / 86
    asymmetric: Fraction = 49 / 86
    double_coded: Fraction = 68 / 86
    seconds: Annotated[float, Field(ge=1)] = 20
    fps: Annotated[int, Field(ge=3)] = 6
    height: Height = 240
    task_effect: Annotated[float, Field(ge=-3, le=3)] = 1.0


class FamilySettings(SettingsGroup):
    """The simulated families (Önal Ertuğrul et al. 2018, section 4)."""

    pairs: tuple[NonNegative, NonNegative, NonNegative, NonNegative] = (16, 12, 9, 12)
    # Both were fixed from the twin studies in docs/simulator.md before any result was seen.
    appearance_heritability: Fraction = 0.6
    dynamics_heritability: Fraction = 0.4
    whole: bool = False
    shared_background: bool = True
    posed: bool = True
    second_take: Fraction = 0.75
    others: NonNegative = 60
    fps: Annotated[int, Field(ge=3)] = 12
    height: Height = 240


class TrainingSettings(SettingsGroup):
    """One run of the training loop."""

    optimiser: Literal["sgd", "adamw"] = "adamw"
    learning_rate: Positive = 2e-3
    schedule: Schedule = "one-cycle"
    step_epochs: Count = 5
    step_factor: Positive = 0.1
    momentum: OpenFraction = 0.9
    weight_decay: OpenFraction = 0.05
    batch_size: Annotated[int, Field(ge=2)] = 64
    epochs: Count = 40
    max_samples: Count | None = 120_000


class CnnSettings(TrainingSettings):
    """The multi-label network (section 2.4.2)."""

    widths: tuple[Count, Count, Count, Count, Count] = (24, 48, 64, 64, 48)
    hidden: Count = 256
    normalisation: Literal["local-response", "batch"] = "batch"
    dropout: OpenFraction = 0.2
    augment: bool = True
    mixed_precision: bool = True


class SvmSettings(SettingsGroup):
    """HOG with a linear SVM (Önal Ertuğrul et al. 2018, section 3.2)."""

    c: Positive = 1e-4
    folds: Annotated[int, Field(ge=2)] = 3
    iterations: Count = 100


class MultiStreamSettings(TrainingSettings):
    """The multi-stream detector, which is in neither paper."""

    towers: Annotated[tuple[StreamName, ...], Field(min_length=1), AfterValidator(_remove_duplicates)] = (
        "picture",
        "hog",
    )
    from_starter: bool = False
    roughness: Fraction = 0
    mixed_precision: bool = True
    learning_rate: Positive = 4e-3
    weight_decay: OpenFraction = 0.3
    epochs: Count = 200
    max_samples: Count | None = 260_000


class InfantSettings(SettingsGroup):
    """The design and analysis of the infant study (section 3)."""

    detector: DetectorSource = "paper-cnn"
    split: tuple[Count, Count, Count] = (61, 7, 18)
    sums_of_squares: Literal[2, 3] = 3
    equivalence_margin: Positive = 0.2
    resamples: Count = 2000
    curve_people: Annotated[tuple[Count, ...], Field(min_length=1)] = (4, 8, 16, 64)
    curve_shares: Annotated[tuple[Annotated[float, Field(gt=0, le=1)], ...], Field(min_length=1)] = (0.25, 1)
    curve_samples: Count = 30_000


class DynamicsSettings(TrainingSettings):
    """The network from a parent's expression dynamics to the child's (section 3.3)."""

    hidden: Count = 16
    optimiser: Literal["sgd", "adamw"] = "sgd"
    learning_rate: Positive = 0.05
    schedule: Schedule = "constant"
    momentum: OpenFraction = 0
    weight_decay: OpenFraction = 0.001
    batch_size: Annotated[int, Field(ge=2)] = 16
    epochs: Count = 60
    max_samples: Count | None = None


class AppearanceSettings(TrainingSettings):
    """The encoder-decoder from a parent's face to the child's (section 3.4)."""

    widths: tuple[Count, Count, Count] = (8, 16, 16)
    hidden: Count = 32
    dense_rate: Positive = 0.15
    from_mean_face: bool = True
    motion_weight: Annotated[float, Field(ge=0)] = 10
    augment: bool = True
    learning_rate: Positive = 3e-3
    weight_decay: OpenFraction = 0
    batch_size: Annotated[int, Field(ge=2)] = 4
    max_samples: Count | None = 2200


class FaceModelSettings(SettingsGroup):
    """The face-model generator, which is not in the paper. `shapes` and `movements` size its bottleneck."""

    shapes: Count = 12
    movements: Count = 8
    anchors: Count = 12
    smoothing: Positive = 0.06
    crispness: Annotated[float, Field(ge=0)] = 0.6
    feather: Positive = 1.2
    prior_pairs: Positive = 40
    validation_families: Annotated[int, Field(ge=2)] = 16


class PaperGeneratorSettings(SettingsGroup):
    """The settings that the paper's generator reads, gathered by `Settings.generator_settings`."""

    dynamics: DynamicsSettings
    appearance: AppearanceSettings
    polynomial_degree: int


class VerifierSettings(SettingsGroup):
    """The hyperparameter grid that the inner folds search for each feature set (section 5)."""

    candidates: Count = 500
    features: Annotated[tuple[Count, ...], Field(min_length=1)] = (20, 80)
    kernels: Annotated[tuple[Literal["linear", "poly", "rbf"], ...], Field(min_length=1)] = (
        "linear",
        "poly",
        "rbf",
    )
    c: Annotated[tuple[Positive, ...], Field(min_length=1)] = (1, 10)


class KinshipSettings(SettingsGroup):
    """The design of the kinship study."""

    detector: DetectorSource = "hog-svm"
    generator: GeneratorSource = "paper"
    features: Annotated[
        tuple[FeatureSource, ...], Field(min_length=1), AfterValidator(_remove_duplicates)
    ] = ("static", "dynamics", "temporal")
    verifier: VerifierSource = "paper"
    min_movement: Annotated[float, Field(ge=0)] = 0.012
    variance: Annotated[float, Field(gt=0, le=1)] = 0.9
    landmark_components: Count = 4
    polynomial_degree: Annotated[int, Field(ge=1, le=9)] = 5
    equal_blur: bool = False
    folds: Literal["families", "pairs"] = "families"
    compare_folds: bool = False
    outer_folds: Annotated[int, Field(ge=2)] | None = 3
    inner_folds: Annotated[int, Field(ge=2)] | None = 3
    draws: Count = 50
    resamples: Count = 2000


class ControlSettings(SettingsGroup):
    """The kinship study's control conditions, which the paper does not have."""

    blur: Positive = 1.5
    retiming: Annotated[float, Field(ge=1, le=2)] = 1.25
    heritabilities: Annotated[tuple[Fraction, ...], Field(min_length=1)] = (0, 0.5, 1)
    cohorts: Count = 3
    cohort_fps: Annotated[int, Field(ge=3)] = 5
    cohort_height: Height = 168
    cohort_draws: Count = 10


class Settings(SettingsGroup):
    profile: str = "laptop"
    seed: NonNegative = 0
    threads: Count = 2
    show_faces: bool = False
    forecast: bool = False
    cohort: CohortSettings = CohortSettings()
    cnn: CnnSettings = CnnSettings()
    svm: SvmSettings = SvmSettings()
    best: MultiStreamSettings = MultiStreamSettings()
    infant: InfantSettings = InfantSettings()
    families: FamilySettings = FamilySettings()
    kinship: KinshipSettings = KinshipSettings()
    dynamics: DynamicsSettings = DynamicsSettings()
    appearance: AppearanceSettings = AppearanceSettings()
    best_generator: FaceModelSettings = FaceModelSettings()
    verifier: VerifierSettings = VerifierSettings()
    controls: ControlSettings = ControlSettings()

    @property
    def generator_settings(self) -> PaperGeneratorSettings:
        degree = self.kinship.polynomial_degree
        return PaperGeneratorSettings(
            dynamics=self.dynamics, appearance=self.appearance, polynomial_degree=degree
        )

    def replace(self, group_name: str, **values: object) -> Self:
        """A copy with other `values` in one group, such as `replace("kinship", verifier=SVC())`."""
        group = getattr(self, group_name)
        explicit_values = {name: getattr(group, name) for name in group.model_fields_set}
        return self.model_copy(
            update={group_name: _validate_group(type(group), explicit_values | values, group_name)}
        )


PROFILES: dict[str, dict[str, Any]] = {
    "smoke": {
        "threads": 1,
        "cohort": {"infants": 8, "seconds": 6, "fps": 4, "height": 168},
        "cnn": {"widths": (8, 16, 16, 16, 16), "hidden": 64, "batch_size": 32, "max_samples": 3000},
        "best": {"batch_size": 32, "max_samples": 2000},
        "infant": {"resamples": 200, "curve_people": (2, 4), "curve_shares": (1,), "curve_samples": 300},
        "families": {"pairs": (4, 0, 0, 4), "second_take": 0.2, "others": 6, "fps": 5, "height": 168},
        "kinship": {"draws": 1, "resamples": 200},
        "dynamics": {"epochs": 10},
        "appearance": {"widths": (4, 4, 4), "hidden": 8, "max_samples": 80},
        "best_generator": {"anchors": 4, "validation_families": 2},
        "verifier": {"features": (10,), "c": (1,)},
        "controls": {"heritabilities": (1,), "cohorts": 2, "cohort_fps": 4, "cohort_draws": 1},
    },
    "laptop": {},
    "paper": {
        "threads": 8,
        "forecast": True,
        "cohort": {"seconds": 45, "fps": 30, "height": 480},
        "cnn": {
            "widths": (96, 256, 384, 384, 256),
            "hidden": 4096,
            "normalisation": "local-response",
            "dropout": 0.5,
            "mixed_precision": False,
            "augment": False,
            "optimiser": "sgd",
            "learning_rate": 1e-3,
            "schedule": "step",
            "weight_decay": 0.005,
            "batch_size": 512,
            "epochs": 15,
            "max_samples": None,
        },
        "svm": {"iterations": 1000},
        "best": {"max_samples": 2_000_000},
        "infant": {"resamples": 10_000, "curve_samples": 400_000},
        "families": {"others": 120, "fps": 50, "height": 480},
        "kinship": {
            "compare_folds": True,
            "outer_folds": None,
            "inner_folds": None,
            "draws": 10,
            "resamples": 10_000,
        },
        "appearance": {
            "widths": (32, 64, 64),
            "hidden": 256,
            "dense_rate": 1,
            "from_mean_face": False,
            "motion_weight": 0,
            "augment": False,
            "optimiser": "sgd",
            "learning_rate": 0.01,
            "schedule": "constant",
            "batch_size": 16,
            "epochs": 50,
            "max_samples": None,
        },
        "verifier": {"features": (20, 50, 100, 200), "c": (0.1, 1, 10, 100)},
        "controls": {
            "heritabilities": (0, 0.25, 0.5, 0.75, 1),
            "cohorts": 10,
            "cohort_fps": 12,
            "cohort_height": 240,
        },
    },
}


def load_settings(profile: str = "laptop", seed: int = 0, overrides: Iterable[str] = ()) -> Settings:
    """A profile, changed by `KEY=VALUE` strings in `overrides`, such as `cnn.epochs=10`."""
    if profile not in PROFILES:
        raise UserError(f"Unknown profile '{profile}': choose from {', '.join(PROFILES)}")
    values = copy.deepcopy(PROFILES[profile]) | {"profile": profile, "seed": seed}
    for override in overrides:
        _apply_override(values, override)
    return _validate_group(Settings, values)


def list_setting_names(group_type: type[SettingsGroup] = Settings) -> Iterator[str]:
    """Every key that an override may name."""
    for name, field in group_type.model_fields.items():
        if isinstance(field.default, SettingsGroup):
            yield from (f"{name}.{nested_name}" for nested_name in list_setting_names(type(field.default)))
        elif name not in {"profile", "seed"}:
            yield name


def _validate_group[G: SettingsGroup](group_type: type[G], values: dict[str, Any], *prefix: str) -> G:
    try:
        return group_type.model_validate(values)
    except ValidationError as error:
        first_error = error.errors()[0]
        key = ".".join(part for part in (*prefix, *first_error["loc"]) if isinstance(part, str))
        reason = first_error["msg"].removeprefix("Value error, ")
        raise UserError(f"The setting {key} cannot be {first_error['input']!r}: {reason}") from None


def _apply_override(values: dict[str, Any], override: str) -> None:
    key, separator, text = (part.strip() for part in override.partition("="))
    if key not in list_setting_names():
        matches = difflib.get_close_matches(key, list(list_setting_names()), n=1)
        raise UserError(f"Unknown setting '{key}'" + (f". Did you mean '{matches[0]}'?" if matches else ""))
    if not separator:
        raise UserError(f"The setting {key} has no value: write {key}=VALUE")
    *group_names, name = key.split(".")
    for group_name in group_names:
        values = values.setdefault(group_name, {})
    is_sequence = isinstance(attrgetter(key)(Settings()), tuple)
    values[name] = (
        [_parse_value(part) for part in text.strip("[]()").split(",")] if is_sequence else _parse_value(text)
    )


def _parse_value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text.strip()
