"""Frame matching (section 3.4, equation 1), and the re-ordering of frames (section 3.5, Algorithm 1)."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.distance import cdist

from kinrepro.io.image import Image
from kinrepro.kinship.dataset import Clip, ClipPair, Indices, Series
from kinrepro.kinship.projection import WHOLE_FACE, PcaProjection

MIN_RESCALED_FRAMES = 4  # the minimum for an onset and an offset


def match_frames(parent_series: Series, child_series: Series) -> Indices:
    """Equation 1: for each parent frame, the index of the nearest child frame. Both are (frames, d)."""
    return np.argmin(cdist(parent_series, child_series, "sqeuclidean"), axis=1)


def rescale_child_dynamics(parent_series: Series, child_series: Series, rng: np.random.Generator) -> Series:
    """Algorithm 1, lines 1-8. Both series have shape (frames, d).

    If the child's peak in component 0 exceeds the parent's, the child's amplitude and length are multiplied
    by `parent_peak / child_peak * U(0.6, 1)`.
    """
    parent_peak, child_peak = parent_series[:, 0].max(), child_series[:, 0].max()
    if not child_peak > parent_peak > 0:
        return child_series
    scale, length = parent_peak / child_peak * rng.uniform(0.6, 1), len(child_series)
    times = np.linspace(0, length - 1, max(round(scale * length), MIN_RESCALED_FRAMES))
    return np.asarray(scale * CubicSpline(np.arange(length), child_series)(times))


def reorder_parent_frames(parent_series: Series, child_series: Series, explained_variance: Series) -> Indices:
    """Algorithm 1, lines 9-12: for each child frame, the index of the nearest parent frame.

    The squared distance weights each of the d components by its `explained_variance` (d,).
    """
    weights = np.sqrt(explained_variance)
    return match_frames(child_series * weights, parent_series * weights)


@dataclass(frozen=True)
class MatchedClips:
    parent: Clip
    child: Clip
    child_frame_indices: Indices  # one for each parent frame

    def read_face_pairs(self, frame_indices: Indices) -> Image:
        """(n, 2, 128, 128, 3): the parent's faces at `frame_indices`, and the matching child faces."""
        child_faces = self.child.read_faces(self.child_frame_indices[frame_indices])
        return np.stack([self.parent.read_faces(frame_indices), child_faces], axis=1)


def match_clips(
    pairs: Iterable[ClipPair], projections: Mapping[str, PcaProjection], face_region: str = WHOLE_FACE
) -> list[MatchedClips]:
    """Apply `match_frames` to each pair whose expression is in `projections`."""
    matches = []
    for parent, child, _ in pairs:
        if projection := projections.get(parent.expression):
            component_indices = projection.get_component_indices(face_region)
            series = (projection.project_clip(clip)[:, component_indices] for clip in (parent, child))
            matches.append(MatchedClips(parent, child, match_frames(*series)))
    return matches


def compute_mean_faces(matches: Sequence[MatchedClips]) -> Image:
    """(2, 128, 128, 3): the mean parent and the mean child, over six frames of each match."""
    face_sum = sum(
        match.read_face_pairs(np.linspace(0, len(match.parent) - 1, 6).astype(int)).mean(axis=0)
        for match in matches
    )
    return np.rint(np.divide(face_sum, len(matches))).astype(np.uint8)
