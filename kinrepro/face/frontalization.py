"""Removing rigid head motion from the mesh (Önal Ertuğrul et al. 2018, section 3.1)."""

import numpy as np

from kinrepro.face.landmarks import Points, estimate_head_rotation

# Geometry of the normalised face image, in pixels.
NORMALISED_SIZE = 128
EYE_DISTANCE = 40
EYE_MIDPOINT = 64, 48
# The patches of Figure 1, as (left, top, right, bottom).
PATCHES = {
    "eyes": [(24, 35, 104, 59)],
    "nose": [(49, 42, 78, 85)],
    "mouth and cheeks": [(40, 81, 88, 105), (27, 58, 49, 82), (78, 58, 100, 82)],
}
EYE_CORNER_VERTICES = [[33, 133], [362, 263]]  # right eye, left eye


def frontalize_mesh(mesh: Points) -> Points:
    """Rotate `mesh` (468, 3) to a frontal pose, and project it to (468, 2) in the normalised face image."""
    frontal_points = (mesh @ estimate_head_rotation(mesh))[:, :2]
    right_eye, left_eye = frontal_points[EYE_CORNER_VERTICES].mean(axis=1)
    centred_points = frontal_points - (right_eye + left_eye) / 2
    return centred_points * EYE_DISTANCE / np.linalg.norm(left_eye - right_eye) + EYE_MIDPOINT
