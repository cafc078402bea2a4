"""The `best` generator, which is not in the paper: a child from one parent or both, through a face model."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import asdict

import numpy as np
from scipy.interpolate import make_interp_spline

from kinrepro.core.seeds import create_rng
from kinrepro.core.settings import FaceModelSettings
from kinrepro.io.image import Image
from kinrepro.kinship.cross_validation import FoldContext
from kinrepro.kinship.dataset import EXPRESSIONS, OTHER_PARENT, Clip, ClipPair, Series, Synthesis
from kinrepro.kinship.face_model import FaceModel, fit_face_model
from kinrepro.ml.model_file import Arrays

LIGHTNESS_SLOPE = 0.7  # under 1, since the lighting of a parent's video is not inherited


class FaceModelGenerator:
    """Regresses the child's identity on the parents' identities, and averages their expressions."""

    model: FaceModel
    slopes: Series  # (2, identity): on one parent, and on the mean of two
    expressions: list[str]  # in the training clips

    def __init__(self, settings: FaceModelSettings, context: FoldContext) -> None:
        self.settings, self.context = settings, context
        self.parent_role, self.child_role = context.relation.split("-")

    def fit(self, pairs: Sequence[ClipPair]) -> None:
        """Fit to `pairs` of all relations. A member is a (subject, role): a subject may have two roles."""
        member_pairs = [
            tuple(zip((pair.parent, pair.child), pair.relation.split("-"), strict=True))
            for pair in dict.fromkeys(pair.subjects for pair in pairs)
        ]
        members = sorted({member for member_pair in member_pairs for member in member_pair})
        clips_by_subject = {
            subject: [clip for clip in self.context.training_clips if clip.subject == subject]
            for subject, _ in members
        }
        clips = list(itertools.chain(*clips_by_subject.values()))
        self.model = fit_face_model(
            clips, dict(members), self.settings, create_rng(self.context.seed, "best")
        )
        identities = {
            (subject, role): np.mean(
                [self.model.encode_identity(clip, role) for clip in clips_by_subject[subject]], axis=0
            )
            for subject, role in members
        }
        couples = sorted({(a[0], b[0]) for a, b in itertools.permutations(member_pairs, 2) if a[1] == b[1]})
        kin_identities, couple_identities = (
            np.reshape(
                [identities[member] for member_pair in group for member in member_pair],
                (-1, 2, len(self.model.modes)),
            )
            for group in (member_pairs, couples)
        )
        self.slopes = fit_inheritance_slopes(
            kin_identities, couple_identities, self.model.lightness_index, self.settings.prior_pairs
        )
        self.expressions = sorted({clip.expression for clip in clips})

    def synthesize_child(self, parent: Clip, other_parent: Clip | None = None) -> Synthesis:
        frame_count = (len(parent) + len(other_parent or parent)) // 2
        frame_indices = np.rint(np.linspace(0, len(parent) - 1, frame_count)).astype(np.int64)
        faces, expression = self._render_child(parent, other_parent, frame_count)
        return Synthesis(faces, frame_indices, self.model.encode_expression(parent), expression)

    def synthesize_aligned_frames(self, parent: Clip, other_parent: Clip | None = None) -> Image:
        """The child's face for each frame of `parent`."""
        return self._render_child(parent, other_parent, len(parent))[0]

    def fit_reconstruction(self, pairs: Sequence[ClipPair]) -> Callable[[Clip], Image]:
        """Return a function that encodes and renders a parent clip. It needs no fit, so ignores `pairs`."""
        model, role = self.model, self.parent_role
        return lambda clip: model.render_faces(
            model.encode_identity(clip, role), role, model.encode_expression(clip)
        )

    def state_dict(self) -> Arrays:
        return asdict(self.model) | {"slopes": self.slopes, "known": np.isin(EXPRESSIONS, self.expressions)}

    def load_state_dict(self, arrays: Arrays) -> None:
        fields = dict(arrays)
        self.slopes = fields.pop("slopes")
        self.expressions = list(itertools.compress(EXPRESSIONS, fields.pop("known")))
        self.model = FaceModel(**fields)

    def _render_child(
        self, parent: Clip, other_parent: Clip | None, frame_count: int
    ) -> tuple[Image, Series]:
        """The child's faces and expression, over `frame_count` frames."""
        identities, expressions = [], []
        for clip, role in ((parent, self.parent_role), (other_parent, OTHER_PARENT[self.parent_role])):
            if clip:
                identities.append(self.model.encode_identity(clip, role))
                spline = make_interp_spline(
                    np.linspace(0, 1, len(clip)), self.model.encode_expression(clip), k=1
                )
                expressions.append(spline(np.linspace(0, 1, frame_count)))
        identity = self.slopes[len(identities) - 1] * np.mean(identities, axis=0)
        expression = np.mean(expressions, axis=0)
        return self.model.render_faces(identity, self.child_role, expression), expression


def fit_inheritance_slopes(
    kin_identities: Series, couple_identities: Series, lightness_index: int, prior_pairs: float
) -> Series:
    """(2, identity): a child's slopes on one parent and on the mean of two. Inputs are (pairs, 2, identity).

    Each slope is shrunk toward their pooled value with the weight of `prior_pairs`, and that of lightness
    toward LIGHTNESS_SLOPE. The two-parent slope falls as the couples' correlation rises (Spearman-Brown).
    The prior for couples is the parent-child slope, since they share ancestry.
    """

    def fit_slopes(pairs: Series, prior: Series) -> Series:
        x, y = pairs.swapaxes(0, 1)
        slopes = (np.sum(x * y, axis=0) + prior_pairs * prior) / (np.sum(x * x, axis=0) + prior_pairs)
        return np.asarray(slopes).clip(0, 1)

    prior = np.full(
        kin_identities.shape[2],
        np.sum(kin_identities[:, 0] * kin_identities[:, 1]) / (np.sum(kin_identities[:, 0] ** 2) + 1e-9),
    )
    prior[lightness_index] = LIGHTNESS_SLOPE
    one_parent_slopes = fit_slopes(kin_identities, prior)
    return np.array(
        [one_parent_slopes, 2 * one_parent_slopes / (1 + fit_slopes(couple_identities, one_parent_slopes))]
    ).clip(0, 1)
