"""An active appearance model of the normalised face (Cootes, Edwards and Taylor 2001). Not in the paper.

Only the mesh and the mean colour of an input image are encoded, so the output has no other detail of it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans
from scipy.linalg import block_diag
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import ConvexHull, Delaunay
from scipy.spatial.distance import cdist
from scipy.special import softmax

from kinrepro.core.arrays import Floats
from kinrepro.core.settings import FaceModelSettings
from kinrepro.face.frontalization import NORMALISED_SIZE
from kinrepro.face.normalisation import warp_mesh
from kinrepro.io.image import Image
from kinrepro.kinship.dataset import Clip, Indices, Series

ROLES = "mother", "father", "daughter", "son"
NEUTRAL_FRAMES = np.array([0, 1, -2, -1])
CHIN_VERTEX, INNER_LIP_VERTICES = 152, [13, 14]
OUTLINE_OFFSETS = -2.2, -1.2, -0.4, 0.4, 1.2, 2.2  # in SDs of mode 0; wide, since children also vary with age
SKIN_WINDOW = np.s_[40:100, 40:88]
FACE_SHAPE = NORMALISED_SIZE, NORMALISED_SIZE, 3
BATCH_SIZE = 32
FRAMES_PER_CLIP = 6  # for fitting: neighbouring frames add little
RIDGE_PENALTY = 1e-3


@dataclass(frozen=True)
class FaceModel:
    """An *identity* is a face's neutral shape and then its colour, in SDs from the mean of its role.

    An *expression* is the mesh's displacement from neutral. Textures share one mesh, so means stay sharp.
    """

    means: Series  # (roles, 936 + 3): the mesh and the colour
    modes: Series  # (identity, 936 + 3), each one SD long
    movements: Series  # (expression, 936), of unit length
    anchors: Series  # (anchors, expression): cluster centres, each with a texture
    reach: Series  # the squared radius of an anchor
    smoothing: Series  # seconds
    feather: Series  # pixels
    template: Series  # (468, 2), with the mouth open so that the texture includes teeth
    textures: NDArray[np.float16]  # (features, 128 * 128 * 3)

    @property
    def lightness_index(self) -> int:
        return len(self.modes) - 3

    def encode_identity(self, clip: Clip, role: str) -> Series:
        offset = _measure_neutral_face(clip) - self.means[ROLES.index(role)]
        return np.asarray(self.modes @ offset / np.sum(self.modes**2, axis=1))

    def encode_expression(self, clip: Clip) -> Series:
        """The expression coefficients (frames, expression) of `clip`, smoothed in time."""
        coefficients = _measure_displacements(clip) @ self.movements.T
        return np.asarray(gaussian_filter1d(coefficients, self.smoothing * clip.fps, axis=0, mode="nearest"))

    def render_faces(self, identity: Series, role: str, expression: Series) -> Image:
        """Render one face for each row of `expression`, giving (frames, 128, 128, 3)."""
        neutral_mesh = (self.means[ROLES.index(role)] + identity @ self.modes)[:-3]
        meshes = (neutral_mesh + expression @ self.movements).reshape(len(expression), -1, 2)
        faces = np.empty((len(meshes), *FACE_SHAPE), np.uint8)
        features = self.compute_texture_features(identity, role, expression)
        for start in range(0, len(faces), BATCH_SIZE):
            textures = (
                np.rint(features[start : start + BATCH_SIZE] @ self._textures).clip(0, 255).astype(np.uint8)
            )
            for index, texture in enumerate(textures.reshape(-1, *FACE_SHAPE), start):
                faces[index] = self._render_face(texture, meshes[index])
        return faces

    def compute_texture_features(self, identity: Series, role: str, expression: Series) -> Floats:
        """The texture's regressors. Teeth and furrows interact with skin lightness and with age."""
        weights = softmax(-cdist(expression, self.anchors, "sqeuclidean") / self.reach, axis=1)
        constants = np.tile([1, *identity, *(role == name for name in ROLES)], (len(expression), 1))
        interactions = weights * identity[self.lightness_index], weights * (role in ROLES[2:])
        return np.hstack([constants, weights, *interactions], dtype=np.float32)

    @cached_property
    def triangles(self) -> NDArray[np.int32]:
        return np.asarray(Delaunay(self.template).simplices)

    @cached_property
    def _textures(self) -> Floats:
        return self.textures.astype(np.float32)

    @cached_property
    def _outline_vertices(self) -> NDArray[np.int32]:
        return np.asarray(ConvexHull(self.template).vertices)

    def _render_face(self, texture: Image, mesh: Series) -> Image:
        """Warp `texture` to `mesh`, and feather the uncertain outline over OUTLINE_OFFSETS of mode 0."""
        chin_mode = self.modes[0, :-3].reshape(-1, 2)
        chin_mode = chin_mode * np.sign(chin_mode[CHIN_VERTEX, 1])
        masks = [
            _fill_outline((mesh + offset * chin_mode)[self._outline_vertices]) for offset in OUTLINE_OFFSETS
        ]
        alpha = cv2.GaussianBlur(np.mean(masks, axis=0), (0, 0), float(self.feather))
        face, elongated_face = (
            warp_mesh(texture, self.template, mesh + offset * chin_mode, self.triangles, cubic=True)
            for offset in (0, OUTLINE_OFFSETS[-1])
        )
        interior_mask = cv2.blur(
            cv2.erode(_fill_outline(mesh[self._outline_vertices]), np.ones((5, 5))), (3, 3)
        )
        blended_face = cv2.blendLinear(face, _dilate_face(elongated_face), interior_mask, 1 - interior_mask)
        return np.asarray(cv2.blendLinear(blended_face, np.zeros_like(blended_face), alpha, 1 - alpha))


def fit_face_model(
    clips: Sequence[Clip], roles: Mapping[str, str], settings: FaceModelSettings, rng: np.random.Generator
) -> FaceModel:
    """Fit to the clips of both parents and children. `roles` maps each subject to one of ROLES."""
    sampled_frames = {clip: rng.choice(len(clip), FRAMES_PER_CLIP, replace=False) for clip in clips}
    meshes = np.vstack([clip.read_meshes()[frame_indices] for clip, frame_indices in sampled_frames.items()])
    displacements = np.vstack(
        [_measure_displacements(clip)[frame_indices] for clip, frame_indices in sampled_frames.items()]
    )
    movements = _compute_modes(displacements, settings.movements)
    movements /= np.linalg.norm(movements, axis=1, keepdims=True)
    anchors, mean_distance = kmeans(
        displacements @ movements.T, min(settings.anchors, len(clips)), 3, rng=rng
    )
    lip_gaps = np.diff(meshes[:, INNER_LIP_VERTICES, 1]).ravel()
    model = FaceModel(
        *_fit_identity_modes(clips, roles, settings.shapes),
        movements,
        anchors,
        reach=np.array(mean_distance**2 + 1e-9),
        smoothing=np.array(settings.smoothing),
        feather=np.array(settings.feather),
        template=meshes[lip_gaps >= np.quantile(lip_gaps, 0.9)].mean(axis=0),
        textures=np.empty(0, np.float16),
    )
    # Unsharp masking, since a mean of many faces is blurred however well they are aligned.
    sharpened_textures = [
        texture + settings.crispness * (texture - cv2.GaussianBlur(texture, (0, 0), 1))
        for texture in _fit_textures(model, sampled_frames, roles).reshape(-1, *FACE_SHAPE)
    ]
    return replace(
        model, textures=np.reshape(sharpened_textures, (len(sharpened_textures), -1)).astype(np.float16)
    )


def _fit_identity_modes(
    clips: Sequence[Clip], roles: Mapping[str, str], shape_count: int
) -> tuple[Series, Series]:
    """The mean of each role, and the modes of shape and of colour about those means."""
    role_indices = np.array([ROLES.index(roles[clip.subject]) for clip in clips])
    neutral_faces = np.array([*map(_measure_neutral_face, clips)])
    means = np.tile(neutral_faces.mean(axis=0), (len(ROLES), 1))
    for index in np.unique(role_indices):  # in colour, roles differ only by sampling error
        means[index, :-3] = neutral_faces[role_indices == index, :-3].mean(axis=0)
    offsets = neutral_faces - means[role_indices]
    return means, block_diag(_compute_modes(offsets[:, :-3], shape_count), _compute_modes(offsets[:, -3:], 3))


def _compute_modes(samples: Series, mode_count: int) -> Series:
    """The first `mode_count` uncentred principal directions, each scaled by the RMS of `samples` along it."""
    variances, directions = (array[..., ::-1] for array in np.linalg.eigh(samples.T @ samples / len(samples)))
    return np.asarray((directions * np.sqrt(variances.clip(0) + 1e-6)).T[:mode_count])


def _fit_textures(
    model: FaceModel, sampled_frames: Mapping[Clip, Indices], roles: Mapping[str, str]
) -> Floats:
    """Ridge regression, with the faces of one clip in memory at a time."""
    features = []
    for clip, frame_indices in sampled_frames.items():
        identity = model.encode_identity(clip, role := roles[clip.subject])
        features.append(
            model.compute_texture_features(identity, role, model.encode_expression(clip)[frame_indices])
        )
    x = np.vstack(features).astype(float)
    penalty = RIDGE_PENALTY * len(x) * np.diag(np.arange(x.shape[1]) > 0)  # feature 0 is the intercept
    solution = np.linalg.solve(x.T @ x + penalty, x.T).astype(np.float32)
    textures = np.zeros((x.shape[1], np.prod(FACE_SHAPE)), np.float32)
    for weights, (clip, frame_indices) in zip(
        np.hsplit(solution, len(sampled_frames)), sampled_frames.items(), strict=True
    ):
        aligned_faces = [
            _dilate_face(warp_mesh(_dilate_face(face), mesh, model.template, model.triangles, cubic=True))
            for face, mesh in zip(
                clip.read_faces(frame_indices), clip.read_meshes()[frame_indices], strict=True
            )
        ]
        textures += weights @ np.reshape(aligned_faces, (FRAMES_PER_CLIP, -1)).astype(np.float32)
    return textures


def _fill_outline(outline: Series) -> Floats:
    mask, radial_vectors = np.zeros(FACE_SHAPE[:2], np.float32), outline - outline.mean(axis=0)
    # Inset by 0.8 pixels, since OpenCV fills the boundary too.
    outline = outline - 0.8 * radial_vectors / np.linalg.norm(radial_vectors, axis=1, keepdims=True)
    cv2.fillPoly(mask, [np.rint(16 * (outline - 0.5)).astype(np.int32)], (1,), shift=4)
    return mask


def _dilate_face(face: Image) -> Image:
    """Extend the face past its outline, so that a warp or blend does not sample the black background."""
    background_mask = cv2.inRange(face, (0, 0, 0), (0, 0, 0))
    # Opening excludes the pupils.
    background_mask = cv2.morphologyEx(background_mask, cv2.MORPH_OPEN, np.ones((5, 5)))
    return np.asarray(cv2.copyTo(cv2.dilate(face, np.ones((7, 7))), background_mask, face.copy()))


def _measure_neutral_face(clip: Clip) -> Series:
    """(936 + 3,): the mesh, then the skin colour."""
    colour = clip.read_faces(NEUTRAL_FRAMES % len(clip))[:, *SKIN_WINDOW].mean(axis=(0, 1, 2))
    return np.r_[clip.read_meshes()[NEUTRAL_FRAMES].mean(axis=0).ravel(), colour]


def _measure_displacements(clip: Clip) -> Series:
    meshes = clip.read_meshes()
    return (meshes - meshes[NEUTRAL_FRAMES].mean(axis=0)).reshape(len(meshes), -1)
