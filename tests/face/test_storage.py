import os

import numpy as np
import pytest
from media import create_blank_image, render_face, write_untagged_video

from kinrepro.face.normalisation import normalise_face
from kinrepro.face.normalised_storage import (
    FRONTAL_MESHES_FILE,
    NormalisedFaceReader,
    read_frontal_meshes,
    write_normalised_faces,
)
from kinrepro.face.storage import FaceStore, write_track
from kinrepro.face.tracker import track_video


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "a.mp4"
    return list(
        track_video(
            write_untagged_video(path, [render_face(), create_blank_image(), render_face(aus={26: 1})])
        )
    )


@pytest.fixture
def track_directory(frames, tmp_path):
    write_track(tmp_path, write_normalised_faces(tmp_path, frames))
    return tmp_path


def test_face_store_reads_faces_in_any_order(frames, track_directory):
    store = FaceStore((track_directory, track_directory))
    assert store.track["frame"].tolist() == [0, 2, 0, 2]
    assert store.directory_indices.tolist() == [0, 0, 1, 1] and len(store) == 4
    for image, frame in zip(store.read(np.array([3, 0])).images, (frames[2], frames[0]), strict=True):
        assert np.abs(image.astype(int) - frame.register_face().image).mean() < 1.5


def test_normalised_face_reader_reads_only_its_rows(frames, track_directory):
    reader = NormalisedFaceReader(track_directory, np.array([1, 0]))
    np.testing.assert_array_equal(reader.read_meshes(), read_frontal_meshes(track_directory)[::-1])
    np.testing.assert_array_equal(
        reader(np.array([0]))[0], normalise_face(frames[2].frame.image, frames[2].mesh)
    )

    os.truncate(track_directory / FRONTAL_MESHES_FILE, 4 * 468 * 2)  # keeps row 0
    assert NormalisedFaceReader(track_directory, np.array([0])).read_meshes().shape == (1, 468, 2)
    with pytest.raises(OSError, match=r"truncated.*cache clear"):
        reader.read_meshes()
