"""Write the reference face: the mean tracked mesh of frontal, neutral simulated people of all ages.

Run as `python tools/reference_face.py`. Stored models depend on this file, since faces are registered to it.
"""

from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from kinrepro.core.seeds import create_rng
from kinrepro.face.detection import find_faces
from kinrepro.face.landmarks import FACE_REGIONS, Points
from kinrepro.io.image import FrameImage, Image
from kinrepro.simulate.person import SEXES, draw_person
from kinrepro.simulate.render import Renderer
from kinrepro.simulate.scene import Scene

OUTPUT_PATH = Path(__file__).parent.parent / "kinrepro/face/reference.csv"
IMAGE_SIZE = 384


def detect_normalised_mesh(image: Image) -> Points:
    """The face mesh, centred between the eyes and scaled to an interocular distance of 1."""
    mesh = find_faces(FrameImage.from_image(image))[0].mesh
    right_eye, left_eye = (mesh[list(FACE_REGIONS[eye])].mean(axis=0) for eye in ("right eye", "left eye"))
    return (mesh - (right_eye + left_eye) / 2) / np.linalg.norm(left_eye - right_eye)


def main() -> None:
    rng, meshes = create_rng(0, "reference face"), []
    for age in (1, 1, 8, 25, 50) * 6:
        for sex in SEXES:
            image = Renderer(draw_person(rng, age=age, sex=sex), Scene(), (IMAGE_SIZE, IMAGE_SIZE)).frame({})
            meshes += [detect_normalised_mesh(image), detect_normalised_mesh(image[:, ::-1])]
    mean_mesh = np.mean(meshes, axis=0)
    mirrored_mesh = mean_mesh * [-1, 1, 1]
    mirror_indices = linear_sum_assignment(cdist(mean_mesh, mirrored_mesh, "sqeuclidean"))[1]
    np.savetxt(OUTPUT_PATH, (mean_mesh + mirrored_mesh[mirror_indices]) / 2, fmt="%.4f", delimiter=",")


if __name__ == "__main__":
    main()
