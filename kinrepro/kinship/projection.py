"""PCA to the reduced time series R (section 3.3): from AUs, or from landmarks as in the earlier paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.linalg import block_diag

from kinrepro.kinship.dataset import Clip, Indices, Series

Variant = Literal["aus", "landmarks"]
WHOLE_FACE = "face"
# Landmark indices. The mouth is first, so that component 0 of R is the expression's amplitude.
REGIONS = {"mouth": np.r_[31:49], "eyes": np.r_[0:10, 19:31], "nose": np.r_[10:19]}


@dataclass(frozen=True)
class PcaProjection:
    """Principal components, oriented so that a neutral face is near 0 and the apex is positive."""

    origin: Series  # (measures,): the mean first frame
    axes: Series  # (measures, components)
    explained: Series  # (components,): the fraction of its region's variance
    region: Indices  # (components,): the index in REGIONS; all 0 for AUs

    def project_clip(self, clip: Clip) -> Series:
        """R, of shape (frames, components). Only a projection of landmarks has several regions."""
        variant: Variant = "landmarks" if self.region.any() else "aus"
        return (np.hstack(_extract_measures(clip, variant)) - self.origin) @ self.axes

    def get_component_indices(self, face_region: str) -> Indices:
        """The components that describe WHOLE_FACE or one of REGIONS."""
        region_index = [*REGIONS, WHOLE_FACE].index(face_region)
        return np.flatnonzero((face_region == WHOLE_FACE) | (self.region == region_index))


def fit_projection(
    clips: Sequence[Clip], variant: Variant, variance: float, landmark_components: int
) -> PcaProjection:
    """Keep the fraction `variance` of the AUs' variance, or `landmark_components` for each region."""
    from sklearn.decomposition import PCA  # slow to import, and a fitted projection does not need it

    origins, axes, fractions = [], [], []
    for series in zip(*(_extract_measures(clip, variant) for clip in clips), strict=True):
        with np.errstate(invalid="ignore"):  # the variance ratio of constant measures is 0 / 0
            pca = PCA(svd_solver="covariance_eigh").fit(np.vstack(series))
        variance_ratios, component_count = np.nan_to_num(pca.explained_variance_ratio_), landmark_components
        if variant == "aus":
            component_count = int(np.searchsorted(np.cumsum(variance_ratios), variance)) + 1
        components, origin = (
            pca.components_[:component_count].T,
            np.mean([measures[0] for measures in series], axis=0),
        )
        origins.append(origin)
        axes.append(components * np.where((pca.mean_ - origin) @ components < 0, -1, 1))
        fractions.append(variance_ratios[:component_count])
    region_indices = np.repeat(np.arange(len(fractions)), [*map(len, fractions)])
    return PcaProjection(
        np.concatenate(origins), block_diag(*axes), np.concatenate(fractions), region_indices
    )


def _extract_measures(clip: Clip, variant: Variant) -> list[Series]:
    """For each region, (frames, measures): AU probabilities, or distances between its landmarks."""
    if variant == "aus":
        return [clip.aus]
    distance_changes = []
    for landmark_indices in REGIONS.values():
        start_points, end_points = (
            clip.points[:, landmark_indices[index]] for index in np.triu_indices(len(landmark_indices), 1)
        )
        distances = np.linalg.norm(start_points - end_points, axis=2)
        distance_changes.append(distances - distances[0])  # removes the static face shape
    return distance_changes
