"""Verification of real pairs in simulated cohorts with other heritabilities. Not in the paper."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from kinrepro.au.detector import DetectorFile
from kinrepro.core.cache import load_table, save_table, use_temporary_cache
from kinrepro.core.cached_step import cached_step
from kinrepro.core.errors import NotComputable
from kinrepro.core.plugins import Component, get_component
from kinrepro.core.settings import FamilySettings, KinshipSettings, Settings
from kinrepro.kinship.accuracy import bootstrap_accuracies
from kinrepro.kinship.study import KinshipStudy, get_feature_components, list_feature_sets, prepare_study
from kinrepro.kinship.verification import verify_kinship


def create_heritability_settings(study: KinshipStudy, heritability: float) -> Settings:
    """Settings for new families. Age and ancestry, which relatives also share, are drawn independently."""
    if study.sources:
        raise NotComputable("heritability can be set only in the built-in simulated families")
    heritabilities = dict.fromkeys(("appearance_heritability", "dynamics_heritability"), heritability)
    return study.settings.replace("families", **heritabilities, shared_background=False, others=0)


def sweep_heritability(study: KinshipStudy) -> pd.DataFrame:
    """Real-to-real `accuracy` on spontaneous smiles, by `heritability`, `cohort` and `features`."""
    control_settings, calls = study.settings.controls, {}
    for heritability in control_settings.heritabilities:
        settings = create_heritability_settings(study, heritability)
        settings = settings.replace(
            "families", posed=False, fps=control_settings.cohort_fps, height=control_settings.cohort_height
        )
        settings = settings.replace("kinship", draws=control_settings.cohort_draws, generator="paper")
        verifier = get_component("verifier", settings.kinship.verifier, settings)
        components = study.get_detection().detector_file, verifier, get_feature_components(settings)
        for cohort in range(1, control_settings.cohorts + 1):
            calls[heritability, cohort] = (
                settings.families,
                settings.kinship,
                settings.seed + cohort,
                *components,
            )
    directories = _verify_cohort.map(calls.values(), "Cohorts", study.jobs)
    tables = {
        key: load_table(directory, "accuracies") for key, directory in zip(calls, directories, strict=True)
    }
    return pd.concat(tables, names=["heritability", "cohort"]).reset_index([0, 1]).reset_index(drop=True)


def summarize_sweep(sweep: pd.DataFrame) -> pd.DataFrame:
    """The mean and the standard deviation of the accuracy over cohorts."""
    groups = sweep.groupby(["features", "heritability"], sort=False)["accuracy"]
    return (
        groups.agg(cohorts="count", accuracy="mean", sd="std").loc[sweep["features"].unique()].reset_index()
    )


@cached_step("heritabilities")
def _verify_cohort(
    output_directory: Path,
    family_settings: FamilySettings,
    kinship_settings: KinshipSettings,
    seed: int,
    detector_file: DetectorFile,
    verifier: Component,
    features: Sequence[Component],
) -> None:
    """Save one cohort's accuracies, but not its large videos. `features` is used only in the cache key."""
    settings = Settings(families=family_settings, kinship=kinship_settings, seed=seed)
    settings = settings.model_copy(update={"verifier": verifier.settings or settings.verifier})
    with use_temporary_cache(output_directory):
        results = verify_kinship(prepare_study(settings, model=detector_file, jobs=1), children=None)
    accuracies = bootstrap_accuracies(results, 0, 0)[0].droplevel(["expression", "train", "test"])
    save_table(
        output_directory, accuracies[list_feature_sets(settings)].reset_index(name="accuracy"), "accuracies"
    )
