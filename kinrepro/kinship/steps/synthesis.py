"""Synthesizing a fold's children, then tracking, describing and evaluating them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import pandas as pd

from kinrepro.au.detector import DetectorFile
from kinrepro.core.cache import save_arrays, save_table
from kinrepro.core.cached_step import cached_step
from kinrepro.core.errors import UserError
from kinrepro.core.plugins import call_with_accepted_keywords
from kinrepro.kinship.cross_validation import FoldContext
from kinrepro.kinship.dataset import Clip, ClipPair, Synthesis
from kinrepro.kinship.frame_matching import compute_mean_faces, match_clips
from kinrepro.kinship.steps.description import save_feature_vectors
from kinrepro.kinship.steps.fitting import FittedComponent
from kinrepro.kinship.synthesis_metrics import measure_au_similarity, measure_quality, track_faces


class SynthesisCase(NamedTuple):
    """A parent clip to synthesize a child from. The child is evaluated against those of `test_pairs`."""

    parent: Clip
    test_pairs: Sequence[ClipPair] = ()
    other_parent: Clip | None = None


@cached_step("descriptions")
def describe_synthesized_children(
    output_directory: Path,
    features: Sequence[FittedComponent],
    generator: FittedComponent,
    cases: Sequence[SynthesisCase],
    detector_file: DetectorFile | None,
    training_pairs: Sequence[ClipPair],
) -> None:
    """Write the children's feature vectors, `quality`, `similarity`, and one evaluated `example`.

    `training_pairs` are the true pairs of the relation, whose mean child is a baseline for the error.
    """
    model, context = generator.load(), generator.context
    detector = detector_file.load() if detector_file else None
    mean_child = compute_mean_faces(match_clips(training_pairs, context.projections))[1]
    quality_rows, similarity_rows, example = [], [], dict[str, Any]()

    def iter_children() -> Iterator[Clip]:
        for parent, test_pairs, other_parent in cases:
            keywords = {"other_parent": other_parent, "rng": context.create_rng("synthesis", parent.name)}
            output = call_with_accepted_keywords(model.synthesize_child, parent, **keywords)
            synthesis = _validate_synthesis(output, parent, generator.component.name)
            tracking = track_faces(synthesis.faces, parent.fps, detector)
            yield tracking.to_clip(parent)
            if not (detector and (matches := match_clips(test_pairs, context.projections))):
                continue
            # The error is measured on every parent frame if the generator can render them all.
            frame_indices, aligned_synthesis = synthesis.parent_frame_indices, synthesis
            if hasattr(model, "synthesize_aligned_frames") and not np.array_equal(
                frame_indices, range(len(parent))
            ):
                faces = call_with_accepted_keywords(model.synthesize_aligned_frames, parent, **keywords)
                aligned_synthesis = Synthesis(faces, np.arange(len(parent)))
            subjects, child = test_pairs[0].subjects, matches[0].child
            row_labels = {
                "expression": parent.expression,
                "relation": subjects.relation,
                "family": subjects.family,
            }
            row_labels["clips"] = f"{parent.name} {child.name}"
            quality_rows.append(
                row_labels | measure_quality(synthesis, aligned_synthesis, tracking, matches, mean_child)
            )
            similarity = measure_au_similarity(parent.aus, frame_indices, tracking.aus)
            similarity_rows.extend(similarity.assign(au=detector.card.aus, **row_labels).to_dict("records"))
            if not example:
                series = context.projections[parent.expression].project_clip(parent)
                example.update(parent_series=series, child_series=series[frame_indices])
                example.update(
                    {name: value for name, value in synthesis._asdict().items() if value is not None}
                )
                example.update(
                    parent_faces=parent.read_all_faces(),
                    matched_child_faces=child.read_faces(matches[0].child_frame_indices[frame_indices]),
                    real_child_faces=child.read_all_faces(),
                    clips=np.array(row_labels["clips"]),
                )

    save_feature_vectors(output_directory, features, iter_children())
    save_arrays(output_directory, example, "example")
    save_table(output_directory, pd.DataFrame(quality_rows), "quality")
    save_table(output_directory, pd.DataFrame(similarity_rows), "similarity")


@cached_step("descriptions")
def describe_blurred_parents(
    output_directory: Path,
    features: Sequence[FittedComponent],
    context: FoldContext,
    parents: Sequence[Clip],
    detector_file: DetectorFile | None,
    blur_sigma: float,
    max_retiming: float,
) -> None:
    """Control condition with no training: each parent clip, blurred and resampled to a random length."""
    detector = detector_file.load() if detector_file else None

    def blur_and_resample_clip(parent: Clip) -> Clip:
        frame_count = round(
            len(parent) * max_retiming ** context.create_rng("copy", parent.name).uniform(-1, 1)
        )
        faces = parent.read_faces(np.rint(np.linspace(0, len(parent) - 1, frame_count)).astype(np.int64))
        faces = np.stack([cv2.GaussianBlur(face, (0, 0), blur_sigma) for face in faces])
        return track_faces(faces, parent.fps, detector).to_clip(parent)

    save_feature_vectors(output_directory, features, map(blur_and_resample_clip, parents))


def _validate_synthesis(output: Any, parent: Clip, generator_name: str) -> Synthesis:
    is_valid_tuple = isinstance(output, tuple | list) and 2 <= len(output) <= len(Synthesis._fields)
    faces, indices = output[:2] if is_valid_tuple else (None, None)
    if not (
        isinstance(faces, np.ndarray)
        and isinstance(indices, np.ndarray)
        and indices.ndim == 1
        and (faces.dtype.name, faces.shape) == ("uint8", (len(indices), 128, 128, 3))
        and np.issubdtype(indices.dtype, np.integer)
        and len(indices) > 2
        and np.isin(indices, range(len(parent))).all()
    ):
        raise UserError(
            f"The generator '{generator_name}' must return two arrays: uint8 faces of shape (n, 128, 128, 3) "
            f"with n > 2, and n integer parent frame indices from 0 to {len(parent) - 1}"
        )
    return Synthesis(*output)
