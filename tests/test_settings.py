import re

import pytest

from kinrepro import UserError, load_settings
from kinrepro.core.files import PACKAGE_DIRECTORY
from kinrepro.core.settings import TrainingSettings, list_setting_names


def test_paper_profile_has_published_network_and_optimiser():
    cnn_settings = load_settings("paper").cnn
    assert (cnn_settings.widths, cnn_settings.hidden) == ((96, 256, 384, 384, 256), 4096)
    assert (
        cnn_settings.optimiser,
        cnn_settings.learning_rate,
        cnn_settings.momentum,
        cnn_settings.weight_decay,
    ) == ("sgd", 1e-3, 0.9, 0.005)
    assert (
        cnn_settings.batch_size,
        cnn_settings.schedule,
        cnn_settings.step_epochs,
        cnn_settings.max_samples,
    ) == (512, "step", 5, None)


def test_overrides_change_one_setting_and_keep_the_profile():
    overrides = ["cnn.epochs = 3", "infant.split=8,1,1", "infant.detector=hog-svm", "cnn.augment=False"]
    settings = load_settings("smoke", 7, overrides)
    assert (settings.seed, settings.cnn.epochs, settings.cnn.augment) == (7, 3, False)
    assert (settings.infant.split, settings.infant.detector) == ((8, 1, 1), "hog-svm")
    assert settings.cnn.hidden == load_settings("smoke").cnn.hidden


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("cnn.epoch=3", "'cnn.epoch'. Did you mean 'cnn.epochs'"),
        ("cnn.epochs=many", "cnn.epochs cannot be 'many'"),
        ("cnn.epochs=0", "cnn.epochs cannot be 0"),
        ("cnn.epochs", "has no value"),
        ("cnn=3", "Unknown setting 'cnn'"),
        ("infant.detector=svm", "hog-svm"),
        ("cohort.task_effect=NaN", "cohort.task_effect"),
    ],
)
def test_invalid_override_error_names_the_setting(override, message):
    with pytest.raises(UserError, match=message):
        load_settings(overrides=[override])


@pytest.mark.parametrize("name", list(list_setting_names()))
def test_each_setting_is_documented_and_read(name):
    documentation = (PACKAGE_DIRECTORY.parent / "docs/settings.md").read_text(encoding="utf-8")
    field = name.rpartition(".")[2]
    assert f"`{name}`" in documentation or (
        field in TrainingSettings.model_fields and f"`*.{field}`" in documentation
    )
    source_paths = [*PACKAGE_DIRECTORY.rglob("*.py"), *PACKAGE_DIRECTORY.parent.glob("notebooks/*.ipynb")]
    pattern = re.compile(rf"[.\"]{name.rpartition('.')[2]}\b")
    assert any(pattern.search(path.read_text(encoding="utf-8")) for path in source_paths)
