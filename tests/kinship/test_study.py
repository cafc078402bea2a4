import shutil
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from layouts import write_kinfacew, write_uva_nemo
from media import create_blank_image, render_face, write_untagged_video
from sklearn.linear_model import LogisticRegression

import kinrepro
from kinrepro import UserError, load_settings
from kinrepro.au.detector import Detector
from kinrepro.core.cache import is_complete
from kinrepro.core.cached_step import CachedStep
from kinrepro.core.errors import NotComputable
from kinrepro.io.video_reader import read_frames, read_header
from kinrepro.kinship import cross_validation, face_model_generator, generator
from kinrepro.kinship.dataset import count_pairs, get_subject_ids
from kinrepro.kinship.generator_comparison import compare_generators
from kinrepro.kinship.model_files import save_models
from kinrepro.kinship.steps import appearance_training, fold_verification
from kinrepro.kinship.study import (
    KinshipStudy,
    change_design,
    check_inputs,
    list_excluded_videos,
    load_family_data,
    prepare_study,
)
from kinrepro.kinship.verification import fit_generators, prepare_fold, verify_kinship
from kinrepro.pipeline.sources import Sources, parse_sources

SHORT_TRAINING = ["appearance.max_samples=16"]


class SubjectIdFeature:
    """A feature whose value is the subject ID, to identify the vectors passed to a verifier."""

    def fit(self, clips):
        pass

    def transform(self, clips):
        return [[int(clip.subject)] for clip in clips]


@pytest.fixture(scope="module")
def uva_nemo_arguments(family_sheet, tmp_path_factory):
    directory = tmp_path_factory.mktemp("uva")
    return [f"uva-nemo={directory}", f"aus={write_uva_nemo(family_sheet, directory)}"]


@pytest.fixture
def sheet_path(family_sheet, tmp_path):
    """The sheet path in a copy of the simulated family directory, which the test may modify."""
    return shutil.copytree(family_sheet.parent, tmp_path / "copy") / family_sheet.name


@pytest.fixture
def sheet_rows(family_sheet):
    return pd.read_csv(family_sheet, dtype=str)


def write_sources(sheet_path, sheet_rows):
    sheet_rows.to_csv(sheet_path, index=False)
    return Sources([sheet_path])


def get_coding_paths(sheet_rows):
    return sheet_rows["video"].str.replace("videos", "truth").str.replace("mp4", "csv")


def install_fitting_spies(monkeypatch):
    """Return a dict that collects the subjects passed to each fitting function after AU detection."""
    subjects_by_function = defaultdict(set)
    subjects_by_series = {}

    def install_spy(target, name, get_subjects):
        original_function = getattr(target, name)

        def record_call(*arguments):
            subjects_by_function[name].update(get_subjects(*arguments))
            return original_function(*arguments)

        monkeypatch.setattr(target, name, record_call)

    def record_series(projection, clip, project_clip=cross_validation.PcaProjection.project_clip):
        series = project_clip(projection, clip)
        subjects_by_series[series.tobytes()] = clip.subject
        return series

    def get_clip_subjects(clips, *_):
        return {clip.subject for clip in clips}

    def get_match_subjects(matches, *_):
        return {clip.subject for match in matches for clip in (match.parent, match.child)}

    def get_series_subjects(series_pairs, *_):
        return {subjects_by_series[series.tobytes()] for pair in series_pairs for series in pair}

    def get_vector_subjects(verifier, inner_folds, *_):
        vector_sets = [
            vector_set
            for fold in inner_folds
            for dataset in fold
            for vector_set in (dataset.parents, dataset.children)
        ]
        return {f"{value:03.0f}" for vectors in vector_sets for value in vectors["SubjectIdFeature"].ravel()}

    monkeypatch.setattr(cross_validation.PcaProjection, "project_clip", record_series)
    install_spy(cross_validation, "fit_projection", get_clip_subjects)
    install_spy(generator, "fit_dynamics_network", get_series_subjects)
    install_spy(appearance_training, "fit_appearance_network", get_match_subjects)
    install_spy(face_model_generator, "fit_face_model", get_clip_subjects)
    install_spy(fold_verification, "predict_kinship", get_vector_subjects)
    install_spy(SubjectIdFeature, "fit", lambda feature, clips: get_clip_subjects(clips))
    return subjects_by_function


def test_no_test_family_reaches_any_fitting_function(sheet_path, sheet_rows, monkeypatch):
    """The worst case: the families' own codings train the detector, and one parent is in two relations."""
    sources = write_sources(
        sheet_path, sheet_rows.query("expression == 'smile'").assign(coding=get_coding_paths)
    )
    links = pd.read_csv(sheet_path.with_name("kin.csv"), dtype=str)
    links.loc[len(links)] = links["parent"][0], links["child"].iloc[-1], "mother-son"
    links.to_csv(sheet_path.with_name("kin.csv"), index=False)
    settings = load_settings("smoke", overrides=SHORT_TRAINING)
    settings = settings.replace(
        "kinship", equal_blur=True, features=[*settings.kinship.features, SubjectIdFeature]
    )
    subjects_by_entry = {}

    def record_detector(component, dataset, rng, threads, directory, fit=Detector.fit, **options):
        subjects_by_entry[directory.stem] = set(dataset.subject_ids)  # training and validation
        return fit(component, dataset, rng, threads, directory, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Detector, "fit", record_detector)
        study = prepare_study(settings, sources, jobs=1)
    subjects_by_function = install_fitting_spies(monkeypatch)
    family_ids, has_other_relatives = study.family_data.family_ids, False
    for fold in study.folds:
        monkeypatch.setattr(KinshipStudy, "folds", [fold])
        test_families = {pair.family for pair in fold.test_pairs}
        test_subjects = {subject for subject, family in family_ids.items() if family in test_families}
        has_other_relatives |= test_subjects != get_subject_ids(fold.test_pairs)
        subjects_by_function.clear()
        detector_directory = prepare_fold(study, fold).detector_file.path.parent
        subjects_by_function["Detector.fit"] = subjects_by_entry[detector_directory.name]
        assert set(verify_kinship(study)["family"]) == test_families
        verify_kinship(study, children="unrelated")
        verify_kinship(change_design(study, generator="best"))
        assert len(subjects_by_function) == 7
        for name, subjects in subjects_by_function.items():
            assert len(subjects) > 1 and not subjects & test_subjects, name
    assert has_other_relatives


def test_posed_smiles_do_not_affect_real_to_real_results(sheet_path, sheet_rows, smoke_settings):
    results_without_posed, results_with_posed = (
        verify_kinship(prepare_study(smoke_settings, write_sources(sheet_path, table)), children=None)
        for table in (sheet_rows.query("not (expression == 'smile' and kind == 'posed')"), sheet_rows)
    )
    pd.testing.assert_frame_equal(results_with_posed, results_without_posed)


def test_plug_in_verifier_and_feature_classify_same_pairs_as_built_ins(family_sheet, smoke_settings):
    study = prepare_study(smoke_settings, Sources([family_sheet]))
    plug_in_study = change_design(study, verifier=LogisticRegression(), features=["static", SubjectIdFeature])
    expected, actual = (
        verify_kinship(study_variant, None, ["smile"]) for study_variant in (study, plug_in_study)
    )
    assert set(actual["features"]) == {"static", "SubjectIdFeature", "all"}
    expected, actual = (
        results.query("features == 'all'").drop(columns="correct").reset_index(drop=True)
        for results in (expected, actual)
    )
    pd.testing.assert_frame_equal(actual, expected)


def test_overlapping_rows_yield_one_clip(sheet_path, sheet_rows, smoke_settings):
    clip_count = len(prepare_study(smoke_settings, Sources([sheet_path])).clip_set.clips)
    overlapping_rows = pd.concat(
        [sheet_rows, sheet_rows[:1].assign(stop="2"), sheet_rows[:1].assign(expression="")]
    )
    study = prepare_study(smoke_settings, write_sources(sheet_path, overlapping_rows))
    assert len(study.clip_set.clips) == clip_count and list_excluded_videos(study).empty
    sources = write_sources(sheet_path, pd.concat([sheet_rows, sheet_rows[:1].assign(expression="disgust")]))
    with pytest.raises(UserError, match="another expression"):
        check_inputs(smoke_settings, sources, None)


def test_video_shared_by_two_subjects_merges_their_families(sheet_path, smoke_settings):
    shutil.copy(
        *(sheet_path.parent / f"videos/{subject}_spontaneous_smile_1.mp4" for subject in ("001", "003"))
    )
    family_ids = load_family_data(smoke_settings, Sources([sheet_path])).family_ids
    assert family_ids["002"] == family_ids["004"] != family_ids["005"]


def test_check_inputs_rejects_too_few_coded_relatives(sheet_path, sheet_rows, smoke_settings):
    codings = get_coding_paths(sheet_rows).where(sheet_rows["subject"].isin(["001", "003", "005"]))
    with pytest.raises(UserError, match="Too few subjects are coded"):
        check_inputs(smoke_settings, write_sources(sheet_path, sheet_rows.assign(coding=codings)), None)


def test_check_inputs_rejects_subject_id_without_leading_zeros(
    sheet_path, sheet_rows, uva_nemo_arguments, smoke_settings
):
    write_sources(sheet_path, sheet_rows.assign(subject=sheet_rows["subject"].str.lstrip("0")))
    with pytest.raises(UserError, match="subject '1' is spelled '001'"):
        check_inputs(smoke_settings, parse_sources([uva_nemo_arguments[0], sheet_path]), None)


def test_uva_nemo_layout_and_sheet_give_same_table_1(family_sheet, uva_nemo_arguments, smoke_settings):
    studies = (
        prepare_study(smoke_settings, parse_sources(data_arguments))
        for data_arguments in (family_sheet, uva_nemo_arguments)
    )
    expected, actual = (
        count_pairs(study.pairs, study.clip_set.clips).query("expression == 'smile'") for study in studies
    )
    pd.testing.assert_frame_equal(actual, expected)
    assert expected["subject_pairs"].tolist() == [4, 0, 0, 4, 8]


def test_reproduce_without_detector_fails_before_writing(uva_nemo_arguments, tmp_path):
    with pytest.raises(UserError, match=r"needs an AU detector.*--model.*--aus"):
        kinrepro.reproduce(data=uva_nemo_arguments[0], out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_reproduce_on_smiles_with_imported_aus_writes_tables_and_lists_excluded_videos(
    family_sheet, tmp_path
):
    au_directory = write_uva_nemo(family_sheet, directory := tmp_path / "uva")
    write_untagged_video(directory / "videos/001_spontaneous_smile_8.mp4", [create_blank_image()] * 15, 5)
    write_untagged_video(
        directory / "videos/001_spontaneous_smile_9.mp4",
        [render_face(yaw=index / 2) for index in range(15)],
        5,
    )
    data_arguments = [f"uva-nemo={directory}", f"kinfacew-1={write_kinfacew(tmp_path / 'photos')}"]
    run_directory = kinrepro.reproduce(
        profile="smoke", data=data_arguments, aus=au_directory, out=tmp_path / "run", overrides=SHORT_TRAINING
    )
    tables = {
        path.stem.removeprefix("kinship_"): pd.read_csv(path) for path in run_directory.glob("tables/*")
    }
    assert tables["left_out"]["reason"].tolist() == ["no face", "no expression"]
    for name in ("table2", "table3", "table4", "table5"):
        assert tables[name]["accuracy"].notna().tolist() == [True] * 6 + [False] * 6
        assert tables[name]["note"][6:].str.contains("disgust").all()
    detected_rows = tables["table6"].dropna(subset="base_rate")
    assert set(detected_rows["au"]) == {6, 7, 12}
    assert tables["table6"].drop(detected_rows.index)["note"].notna().all()
    mean_rows = tables["kinfacew"].query("relation == 'mean'").set_index("features")
    assert mean_rows["accuracy"]["colour"] > 85 > 70 > mean_rows["accuracy"]["lbp"]
    assert mean_rows["published"]["lbp"] == 69.2
    controls = tables["controls"].groupby("control", sort=False)
    assert controls["accuracy"].count().tolist() == [24, 0, 24, 24, 24, 24]
    assert "simulated families" in controls["note"].first()["no-heritability"]
    assert set(tables["claims"]["scope"].dropna()) == {"On real data"}
    assert not tables["claims"]["planted"].any()
    # Two videos lack the simulator's tag, so the data counts as real and no face is shown.
    assert not (run_directory / "figures/kinship_animation.gif").exists() and not list(
        run_directory.glob("tables/infant*")
    )


def test_compare_generators_is_not_computable_with_only_photos(tmp_path, smoke_settings):
    study = prepare_study(smoke_settings, parse_sources(f"kinfacew-1={write_kinfacew(tmp_path)}"))
    with pytest.raises(NotComputable, match="no family videos"):
        compare_generators(change_design(study, generator="best"))


def test_changing_polynomial_degree_reuses_appearance_networks(family_sheet, smoke_settings, monkeypatch):
    def fit_first_generator(degree):
        study = prepare_study(
            smoke_settings.replace("kinship", polynomial_degree=degree), Sources([family_sheet])
        )
        fit_generators(study, [prepare_fold(study, study.folds[0])])

    def record_cache_miss(step, directory, *arguments, compute=CachedStep._compute):
        if not is_complete(directory):
            computed_steps.append(directory.parent.name)
        return compute(step, directory, *arguments)

    fit_first_generator(3)
    computed_steps = []
    monkeypatch.setattr(CachedStep, "_compute", record_cache_miss)
    fit_first_generator(7)
    assert computed_steps == ["components"]


def test_synthesize_accepts_new_simulated_parent_and_rejects_real_parent(smoke_settings, tmp_path):
    save_models(prepare_study(smoke_settings), tmp_path / "models")
    settings = load_settings("smoke", 9, ["families.pairs=1,0,0,0", "families.others=0", "families.fps=15"])
    new_sheet_path = kinrepro.simulate_families(tmp_path / "new", settings)
    parent_path = new_sheet_path.parent / "videos/001_spontaneous_smile_1.mp4"
    output_path = kinrepro.synthesize(parent_path, tmp_path, "M-D", "smile", tmp_path / "child.mp4")
    frames = [frame.image.to_rgb() for frame in read_frames(output_path)]
    parent_image, child_image = np.split(frames[len(frames) // 2][60:].astype(int), 2, axis=1)
    assert len(frames) >= 10 and read_header(output_path).simulated
    assert min(parent_image.mean(), child_image.mean()) > 15 and np.abs(parent_image - child_image).mean() > 2

    invalid_inputs = [
        (
            write_untagged_video(tmp_path / "real.mp4", [render_face()] * 12),
            "mother-daughter",
            "Train on real families",
        ),
        (parent_path, "mother-son", "no mother-son generator"),
    ]
    for path, relation, message in invalid_inputs:
        with pytest.raises(UserError, match=message):
            kinrepro.synthesize(path, tmp_path, relation, "smile", tmp_path / "rejected.mp4")
    assert not (tmp_path / "rejected.mp4").exists()


def test_synthesize_accepts_two_parents_and_falls_back_to_paper_generator(tmp_path):
    overrides = ["families.pairs=4,4,4,4", "families.whole=true", "families.posed=false", *SHORT_TRAINING]
    study = prepare_study(load_settings("smoke", overrides=overrides))
    save_models(study, tmp_path / "models")
    video_paths_by_subject = {row.subject: row.video for row in study.family_data.recordings.rows}

    def synthesize_first_frame(*subjects, relation="mother-son", **options):
        paths, output_path = [video_paths_by_subject[subject] for subject in subjects], tmp_path / "child.mp4"
        kinrepro.synthesize(paths, tmp_path, relation, "smile", output_path, **options)
        frames = np.array([frame.image.to_rgb() for frame in read_frames(output_path)], int)
        assert frames.shape[2] == 384 * (len(subjects) + 1)
        return frames[0, 60:, -384:]

    two_parent_image, one_parent_image = synthesize_first_frame("001", "002"), synthesize_first_frame("001")
    assert np.abs(two_parent_image - synthesize_first_frame("002", "001", relation="father-son")).mean() < 1
    for other_image in (one_parent_image, synthesize_first_frame("001", "006")):
        assert np.abs(two_parent_image - other_image).mean() > 1.5
    paper_generator_image = synthesize_first_frame("001", generator="paper")
    assert np.abs(paper_generator_image - one_parent_image).mean() > 1.5
    with pytest.raises(UserError, match="takes one parent"):
        synthesize_first_frame("001", "002", generator="paper")
    (tmp_path / "models/kinship_best.safetensors").unlink()
    np.testing.assert_array_equal(synthesize_first_frame("001"), paper_generator_image)
    with pytest.raises(UserError, match="no best generator"):
        synthesize_first_frame("001", "002")


def test_save_models_keeps_given_model_in_its_own_directory(smoke_settings, tmp_path):
    save_models(prepare_study(smoke_settings), tmp_path)
    model_path = tmp_path / "kinship_detector.safetensors"
    original_bytes = model_path.read_bytes()
    save_models(prepare_study(smoke_settings, model=model_path), tmp_path)
    assert model_path.read_bytes() == original_bytes
