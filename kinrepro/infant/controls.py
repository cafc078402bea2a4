"""Controls for the agreement of section 3.3: baseline coders, and agreement by group. Not in the paper."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from kinrepro.core.errors import NotComputable
from kinrepro.core.seeds import create_rng
from kinrepro.infant.expressiveness import stack_tables
from kinrepro.infant.study import InfantStudy, compare_codes, compute_coder_agreement, retrain_study
from kinrepro.io.fields import is_blank, parse_name
from kinrepro.io.sheet import Recording
from kinrepro.ml.splits import SPLIT_NAMES
from kinrepro.stats.agreement import ConfusionCounts, MeasureValues

PUBLISHED_DETECTORS = "paper-cnn", "hog-svm"
TRAITS = "skin tone", "asymmetry"  # optional columns of the sheet
ANGLE_BINS = {"under 10°": 10, "10° to 20°": 20, "over 20°": np.inf}  # upper bounds, in degrees
MIN_FRAME_COUNT = 30  # with fewer frames, a group's confidence interval can be too narrow
MAX_LEVEL_COUNT = 6  # a numeric trait with more values than Fitzpatrick's scale is binned into tertiles


def create_baseline_codes(
    codes: pd.DataFrame, base_rates: pd.Series, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """Three codings of the frames and AUs of `codes`. `chance` draws each AU at its rate in `base_rates`."""
    baselines = {
        "always absent": np.zeros(codes.shape),
        "always present": np.ones(codes.shape),
        "chance": rng.random(codes.shape) < base_rates.reindex(codes.columns).to_numpy(),
    }
    return {name: pd.DataFrame(array, codes.index, codes.columns, float) for name, array in baselines.items()}


def compute_expected_counts(
    base_rates: MeasureValues, hit_rate: MeasureValues | float, false_alarm_rate: MeasureValues | float
) -> ConfusionCounts:
    """A coder's expected confusion matrix at each base rate, as fractions of shape (rates, 2, 2)."""
    absent_row = [(1 - base_rates) * (1 - false_alarm_rate), (1 - base_rates) * false_alarm_rate]
    present_row = [base_rates * (1 - hit_rate), base_rates * hit_rate]
    return np.moveaxis(np.array([absent_row, present_row]), -1, 0)


def compute_hit_and_false_alarm_rates(
    reference: pd.DataFrame, predicted: pd.DataFrame
) -> tuple[float, float]:
    """The true positive and false positive rates of `predicted` against `reference`, averaged over AUs."""
    reference, predicted = reference.align(predicted, join="inner")
    return predicted.where(reference == 1).mean().mean(), predicted.where(reference == 0).mean().mean()


def get_test_reference(study: InfantStudy) -> pd.DataFrame:
    """The manual codes of the test subjects. Raises `NotComputable` if there are none."""
    codes = study.get_manual_codes("test")
    if codes.empty:
        raise NotComputable("no coded subject has split='test'")
    return codes


def create_test_baselines(study: InfantStudy) -> dict[str, pd.DataFrame]:
    """Baseline codes of the tracked test frames. `chance` uses the training and validation base rates."""
    codes = study.get_manual_codes("train", "validation")
    if codes.empty:  # a given model may have been trained on none of these subjects
        codes = get_test_reference(study)
    test_codes = study.recordings.sort_codes(study.get_automatic_codes("test"))
    return create_baseline_codes(test_codes, codes.mean(), create_rng(study.settings.seed, "chance"))


def compare_with_baselines(study: InfantStudy) -> pd.DataFrame:
    """The agreement table of each `coder`: the second coder, the detectors and the baselines.

    Includes the study's detector and, if `study.model` is None, trains and includes `PUBLISHED_DETECTORS`.
    """
    codings = {study.detector_file.card.detector: study.get_automatic_codes("test")}
    for name in () if study.model else PUBLISHED_DETECTORS:
        codings[name] = retrain_study(study, name).get_automatic_codes("test")
    tables = {}
    with suppress(NotComputable):  # the sheet may have no second coder
        tables["second coder"] = compute_coder_agreement(study)
    reference = get_test_reference(study)
    for name, codes in (codings | create_test_baselines(study)).items():
        tables[name] = compare_codes(study, reference, codes)
    return stack_tables(tables, "coder")


def compute_agreement_by_split(study: InfantStudy) -> pd.DataFrame:
    """Mean agreement over AUs on the training, validation and test subjects, which Table 3 pools."""
    split_names = study.recordings.subjects.map(study.split).astype(pd.CategoricalDtype(SPLIT_NAMES))
    table = _compute_group_agreement(study, study.get_manual_codes(), {"split": split_names})
    return table.drop(columns="by")


def compute_agreement_by_condition(study: InfantStudy) -> pd.DataFrame:
    """Mean agreement over AUs on the test subjects, by yaw, pitch and each of `TRAITS` in the sheet."""
    tracks = study.tracks
    angles = pd.DataFrame(
        np.abs(tracks.store.track["pose"][:, :2]), tracks.face_indices.index, ["yaw", "pitch"]
    )
    groupings = {
        name: pd.cut(degrees, [0, *ANGLE_BINS.values()], labels=list(ANGLE_BINS), right=False)
        for name, degrees in angles.items()
    }
    for trait in TRAITS:
        if len(levels := parse_trait_levels(study.recordings.rows, trait)):
            groupings[trait] = study.recordings.subjects.map(levels).astype(levels.dtype)
    table = _compute_group_agreement(study, get_test_reference(study), groupings)
    small_group_mask = table["n"] < MIN_FRAME_COUNT
    table.loc[small_group_mask, table.columns.difference(["by", "group", "people", "n"])] = np.nan
    return table.assign(note=np.where(small_group_mask, "too few frames", ""))


def parse_trait_levels(rows: Iterable[Recording], trait: str) -> pd.Series:
    """Each subject's level, as a categorical. `skin tone` matches `skin_tone`, `Skin tone` and `skintone`."""
    texts_by_subject = {
        row.subject: parse_name(text).lower()
        for row in rows
        for column, text in row.extra_columns.items()
        if re.sub(r"[\W_]", "", column) == trait.replace(" ", "")
        and (text.lower() == "none" or not is_blank(text))  # "none" is a level of asymmetry
    }
    texts = pd.Series(texts_by_subject, dtype=str)
    values = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
    if values.isna().any():
        return texts.astype("category")
    if values.nunique() <= MAX_LEVEL_COUNT:
        return values.astype("category").cat.rename_categories("{:g}".format)
    tertiles = pd.qcut(values, 3, labels=False, duplicates="drop")
    labels = {tertile: f"{group.min():g} to {group.max():g}" for tertile, group in values.groupby(tertiles)}
    return tertiles.astype("category").cat.rename_categories(labels)


def _compute_group_agreement(
    study: InfantStudy, reference: pd.DataFrame, groupings: Mapping[str, pd.Series]
) -> pd.DataFrame:
    """Mean agreement with `reference` for each level of each of `groupings`, which map frames to levels."""
    automatic_codes, rows = study.get_automatic_codes(), []
    reference = reference[reference.index.isin(automatic_codes.index)]
    for name, levels in groupings.items():
        for level, codes in reference.groupby(levels.reindex(reference.index), observed=True):
            with suppress(NotComputable):  # a group in which none of the detector's AUs is coded
                mean_row = compare_codes(study, codes, automatic_codes).iloc[-1].drop("au")
                subject_count = study.recordings.subjects[codes.index].nunique()
                rows.append({"by": name, "group": level, "people": subject_count, **mean_row})
    if not rows:
        raise NotComputable("no frame is both coded and tracked")
    return pd.DataFrame(rows)
