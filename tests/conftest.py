import os
from pathlib import Path

import hypothesis
import pytest

import kinrepro
from kinrepro.io.downloads import download_missing_files, load_manifest

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None
)
hypothesis.settings.load_profile("seeded")

# The workers share one cache. The slowest files start first, and the one that reuses the smoke run is last.
FILE_ORDER = {
    "runner/test_notebooks.py": -3,
    "test_real_faces.py": -2,
    "runner/test_tutorial.py": -1,
    "kinship/test_study.py": 1,
}


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: FILE_ORDER.get(item.path.relative_to(Path(__file__).parent).as_posix(), 0))


@pytest.fixture(scope="session", autouse=True)
def isolated_directories(tmp_path_factory, pytestconfig, worker_id):
    """Redirect the cache and the model directory, so that tests never modify the user's."""
    base_directory = tmp_path_factory.getbasetemp()
    session_directory = base_directory if worker_id == "master" else base_directory.parent
    os.environ["KINREPRO_CACHE"] = str(session_directory / "cache")
    os.environ["KINREPRO_JOBS"] = "1"  # the tests already run in parallel
    if "KINREPRO_MODELS" not in os.environ:
        model_directory = pytestconfig.cache.mkdir("models")
        download_missing_files(load_manifest()["tracker"], model_directory)
        os.environ["KINREPRO_MODELS"] = str(model_directory)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("KINREPRO_TEST_DATA"):
        pytest.skip("KINREPRO_TEST_DATA does not name a directory of real faces")
    return Path(os.environ["KINREPRO_TEST_DATA"]).absolute()


@pytest.fixture(scope="session")
def smoke_settings():
    return kinrepro.load_settings("smoke")


@pytest.fixture(scope="session")
def cohort_sheet(tmp_path_factory, smoke_settings):
    """The sheet of the smoke profile's cohort."""
    return kinrepro.simulate_infants(tmp_path_factory.mktemp("cohort"), smoke_settings)


@pytest.fixture(scope="session")
def family_sheet(tmp_path_factory, smoke_settings):
    return kinrepro.simulate_families(tmp_path_factory.mktemp("families"), smoke_settings)


@pytest.fixture(scope="session")
def svm_model_path(tmp_path_factory, cohort_sheet):
    path = tmp_path_factory.mktemp("model") / "svm.safetensors"
    kinrepro.train(cohort_sheet, path, kinrepro.load_settings("smoke", overrides=["infant.detector=hog-svm"]))
    return path
