"""`synthesize`: a video of one parent, or both, beside the estimated child, from a run's models."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kinrepro.au.detector import DetectorFile, open_detector_file
from kinrepro.core.errors import UserError
from kinrepro.core.files import StrPath, require_writable, to_string_list
from kinrepro.core.plugins import call_with_accepted_keywords
from kinrepro.core.seeds import create_rng
from kinrepro.io.fields import parse_expression, parse_face, parse_option
from kinrepro.io.kin_sheet import parse_relation
from kinrepro.io.sheet import Recording
from kinrepro.io.video_writer import write_video
from kinrepro.kinship.clip_extraction import MAX_SECONDS, detect_clip_aus, extract_clips
from kinrepro.kinship.dataset import OTHER_PARENT, Clip
from kinrepro.kinship.model_files import DETECTOR_FILE_NAME, load_generator
from kinrepro.pipeline.recordings import Recordings
from kinrepro.pipeline.tracking import track_videos
from kinrepro.reporting.face_videos import tile_videos


def synthesize(
    video: StrPath | Sequence[StrPath],
    run: StrPath,
    relation: str,
    expression: str,
    out: StrPath,
    face: str | Sequence[str] = "",
    seed: int = 0,
    generator: str | None = None,
    detector: object = None,
) -> Path:
    """Write an MP4 of the parent's normalised face beside the estimated child's.

    `video` shows one expression, from neutral to neutral. A second video shows the parent that `relation`
    omits, and `face` may then be one selector per video. `run` is the directory of a kinship run.
    `generator` is `paper` or `best` (the default, if the run has it). `detector` names the run's plug-in.
    """
    videos = [*map(Path, to_string_list(video))]
    output_path = Path(out)
    model_directory = Path(run) / "models"
    parent_role, child_role = parse_option("relation", relation, parse_relation).split("-")
    expression = parse_option("expression", expression, parse_expression)
    face_selectors = [
        parse_option("face", text, parse_face) for text in ([face] if isinstance(face, str) else face)
    ]
    if len(videos) not in {1, 2} or len(face_selectors) > len(videos):
        raise UserError(
            f"Expected 1 or 2 parent videos and at most one --face for each, got {len(videos)} videos "
            f"and {len(face_selectors)} --face values"
        )
    if output_path.suffix.lower() != ".mp4":
        raise UserError(f"{output_path}: the video is an MP4, so its name must end in .mp4")
    roles = [parent_role, OTHER_PARENT[parent_role]][: len(videos)]
    card, model = load_generator(model_directory, [f"{role}-{child_role}" for role in roles], generator)
    if expression not in model.expressions:
        raise UserError(f"{run}: the generator was trained on no {expression} videos")
    require_writable(output_path, videos)
    recordings = [
        Recordings("", [Recording(0, path, role, face=selector, expression=expression)])
        for path, role, selector in zip(videos, roles, (face_selectors or [""]) * 2, strict=False)
    ]
    detector_file = open_detector_file(model_directory / DETECTOR_FILE_NAME, detector)
    clips = [_extract_clip(parent_recordings, card, detector_file) for parent_recordings in recordings]
    keywords = {"other_parent": clips[1] if len(clips) > 1 else None, "rng": create_rng(seed, "synthesis")}
    panels = {role.capitalize(): clip.read_all_faces() for role, clip in zip(roles, clips, strict=True)}
    panels[f"Estimated {child_role}"] = call_with_accepted_keywords(
        model.synthesize_child, clips[0], **keywords
    ).faces
    write_video(
        output_path,
        tile_videos(panels),
        card["fps"],
        simulated=all(parent_recordings.simulated for parent_recordings in recordings),
    )
    return output_path


def _extract_clip(recordings: Recordings, card: Mapping[str, Any], detector_file: DetectorFile) -> Clip:
    [row] = recordings.rows
    if card["simulated"] and not recordings.simulated:
        raise UserError(
            f"{row.video}: not made by the simulator, and the run was trained on simulated families alone, "
            "so the output would be invalid. Train on real families: `kinrepro reproduce kinship` with "
            "`--data uva-nemo=DIR --aus DIR`, or with your own sheet and kin.csv"
        )
    if np.ptp(next(recordings.iter_segments())[1].times) > MAX_SECONDS:
        raise UserError(f"{row.video}: over {MAX_SECONDS} s long. Trim it to one {row.expression}")
    tracks = track_videos(recordings.videos, normalised=True)
    clip_set = extract_clips(recordings, tracks, {row.subject}, card["min_movement"], card["fps"])
    if clip_set.excluded:
        raise UserError(f"{row.video}: {clip_set.excluded[0][1]}")
    return detect_clip_aus(clip_set, detector_file)[0]
