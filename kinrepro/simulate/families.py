"""Simulated families with the design of Önal Ertuğrul et al. (2018), section 4, and their recordings."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kinrepro.core.seeds import create_rng
from kinrepro.core.settings import FamilySettings
from kinrepro.io.datasets import KINSHIP_AUS
from kinrepro.io.image import Image
from kinrepro.io.kin_sheet import RELATIONS, KinLink
from kinrepro.io.tables import write_coding
from kinrepro.io.video_writer import write_video
from kinrepro.simulate.arrays import Array
from kinrepro.simulate.behaviour import PRESENCE_THRESHOLD, draw_smooth_noise
from kinrepro.simulate.expressions import (
    DYNAMICS_SCORE_COUNT,
    EXPRESSIONS,
    draw_expression,
    draw_training_sequence,
)
from kinrepro.simulate.person import APPEARANCE_SCORE_COUNT, SEXES, Person, build_person, draw_ancestry
from kinrepro.simulate.scene import Pose, draw_scene

if TYPE_CHECKING:
    from kinrepro.simulate.render import Renderer

PARENT_ROLES = "mother", "father"
SEX_BY_ROLE = {"mother": "female", "father": "male", "daughter": "female", "son": "male"}
MIN_AGE, MAX_AGE = 8, 74
SHARED_ANCESTRY_PROBABILITY = 0.8  # that both parents have the same ancestry
TRAINING_FPS = 4  # adjacent frames at the full rate are nearly redundant for training


@dataclass(frozen=True, eq=False)
class Member:
    """A subject of the cohort: a family member, or an unrelated subject who trains the AU detector."""

    subject: str
    person: Person
    dynamics_scores: Array  # (DYNAMICS_SCORE_COUNT,) standard normal


@dataclass(frozen=True)
class RecordingPlan:
    """One recording before it is rendered. `expression` and `kind` are empty for a training sequence."""

    stem: str
    intensities: pd.DataFrame  # (frames, AUs)
    fps: int
    expression: str = ""
    kind: str = ""


def plan_recordings(
    settings: FamilySettings, seed: int
) -> tuple[dict[Member, list[RecordingPlan]], list[KinLink]]:
    """Each subject's recordings (family members, then training subjects) and the parent-child links."""
    members, links = draw_families(settings, seed)
    plans_by_member = {
        member: list(_plan_expression_recordings(member, settings, seed)) for member in members
    }
    for index in range(settings.others):
        member = _draw_training_subject(index, f"{len(members) + index + 1:03}", seed)
        rng = create_rng(seed, "drill", member.subject)
        intensities = draw_training_sequence(rng, member.dynamics_scores, TRAINING_FPS)
        plans_by_member[member] = [RecordingPlan(f"{member.subject}_aus", intensities, TRAINING_FPS)]
    return plans_by_member, links


def draw_families(settings: FamilySettings, seed: int) -> tuple[list[Member], list[KinLink]]:
    """The recorded members of all families, and their parent-child links."""
    members: list[Member] = []
    links: list[KinLink] = []
    for family_index, roles in enumerate(_iter_family_roles(settings.pairs, settings.whole)):
        role_by_subject = {f"{len(members) + index + 1:03}": role for index, role in enumerate(roles)}
        members += _draw_family(create_rng(seed, "family", family_index), role_by_subject, settings)
        for parent, child in itertools.combinations(role_by_subject, 2):
            if (relation := f"{role_by_subject[parent]}-{role_by_subject[child]}") in RELATIONS:
                links.append(KinLink(parent, child, relation))
    return members, links


def write_recordings(
    member: Member, plans: Sequence[RecordingPlan], height: int, seed: int, output_directory: Path
) -> pd.DataFrame:
    """Write a subject's videos and ground-truth AUs, and return the subject's sheet rows.

    Only a training sequence lists its ground truth in the `coding` column.
    """
    rows, renderer = [], create_renderer(member, height, seed)
    for plan in plans:
        video_path, truth_path = f"videos/{plan.stem}.mp4", f"truth/{plan.stem}.csv"
        labels = plan.intensities.reindex(columns=KINSHIP_AUS, fill_value=0) >= PRESENCE_THRESHOLD
        frames = render_recording(renderer, plan, seed)
        write_video(output_directory / video_path, frames, plan.fps, simulated=True)
        write_coding(output_directory / truth_path, labels)
        rows.append(
            {
                "video": video_path,
                "subject": member.subject,
                "sex": member.person.sex,
                "age": int(member.person.age),
                "expression": plan.expression,
                "kind": plan.kind,
                "coding": "" if plan.expression else truth_path,
            }
        )
    return pd.DataFrame(rows)


def create_renderer(member: Member, height: int, seed: int) -> Renderer:
    """Create a renderer with a per-subject random scene, so lighting and background do not encode kinship."""
    from kinrepro.simulate.render import Renderer  # Numba is slow to import

    return Renderer(member.person, draw_scene(create_rng(seed, "room", member.subject)), (height, height))


def render_recording(renderer: Renderer, plan: RecordingPlan, seed: int) -> Iterator[Image]:
    """Yield the frames of `plan`. The head pose is drawn independently for each recording."""
    rng, times = create_rng(seed, "pose", plan.stem), np.arange(len(plan.intensities)) / plan.fps
    pose_scores = rng.standard_normal(7) + 0.5 * draw_smooth_noise(rng, times, 3, 7).T
    poses = pose_scores * (4, 3, 2, 0.012, 0.008, 2, 1.5)
    for aus, pose in zip(plan.intensities.to_dict("records"), poses, strict=True):
        yield renderer.frame(aus, Pose(*pose))


def _iter_family_roles(pair_counts: tuple[int, ...], complete: bool) -> Iterator[tuple[str, ...]]:
    """The recorded roles of each family, parents first, giving `pair_counts` pairs of each of RELATIONS.

    Some families have both parents or two children. With `complete`, as many as possible have all four.
    """
    complete_roles = (*PARENT_ROLES, "daughter", "son")
    mixed_roles = [(*PARENT_ROLES, "daughter"), (*PARENT_ROLES, "son"), ("mother", "daughter", "son")]
    same_sex_roles = [("mother", "daughter", "daughter"), ("father", "son", "son")]
    if complete:
        large_families: list[tuple[str, ...]] = [complete_roles] * min(pair_counts)
    else:
        repeat_count = min(pair_counts) // 4
        large_families = [complete_roles, *mixed_roles] * repeat_count
        large_families += same_sex_roles * (repeat_count // 2)
    remaining_counts = Counter(dict(zip(RELATIONS, pair_counts, strict=True)))
    for roles in large_families:
        remaining_counts.subtract("-".join(pair) for pair in itertools.combinations(roles, 2))
        yield roles
    for relation in RELATIONS:
        yield from [tuple(relation.split("-"))] * remaining_counts[relation]


def _draw_family(
    rng: np.random.Generator, role_by_subject: dict[str, str], settings: FamilySettings
) -> Iterator[Member]:
    """Additive genetic model: a child's genetic value is the mid-parent value plus segregation noise.

    Heritability is the genetic fraction of a score's variance; the parent-child correlation is half of it.
    """
    heritability = np.repeat(
        [settings.appearance_heritability, settings.dynamics_heritability],
        [APPEARANCE_SCORE_COUNT, DYNAMICS_SCORE_COUNT],
    )
    parent_values = dict(zip(PARENT_ROLES, rng.standard_normal((2, len(heritability))), strict=True))
    parent_ancestries = {role: draw_ancestry(rng) for role in PARENT_ROLES}
    if rng.random() < SHARED_ANCESTRY_PROBABILITY and settings.shared_background:
        parent_ancestries["father"] = parent_ancestries["mother"]
    eldest_child_age = MIN_AGE + 3 + 34 * rng.random() ** 2
    for subject, role in role_by_subject.items():
        segregation_noise, environmental_noise = rng.standard_normal((2, len(heritability)))
        if role in PARENT_ROLES:
            genetic_values, ancestry = parent_values[role], parent_ancestries[role]
            age = min(eldest_child_age + rng.uniform(22, 38), MAX_AGE)
        else:
            midparent_values = (parent_values["mother"] + parent_values["father"]) / 2
            genetic_values = midparent_values + np.sqrt(0.5) * segregation_noise
            ancestry = (parent_ancestries["mother"] + parent_ancestries["father"]) / 2
            age = max(eldest_child_age - rng.uniform(0, 6), MIN_AGE)
        if not settings.shared_background:
            ancestry = draw_ancestry(rng)
            age = rng.uniform(30, MAX_AGE) if role in PARENT_ROLES else rng.uniform(MIN_AGE, 29)
        scores = np.sqrt(heritability) * genetic_values + np.sqrt(1 - heritability) * environmental_noise
        yield _build_member(rng, subject, age, SEX_BY_ROLE[role], ancestry, scores)


def _draw_training_subject(index: int, subject: str, seed: int) -> Member:
    rng = create_rng(seed, "other", index)
    age = rng.uniform(MIN_AGE, MAX_AGE)
    scores = rng.standard_normal(APPEARANCE_SCORE_COUNT + DYNAMICS_SCORE_COUNT)
    return _build_member(rng, subject, age, SEXES[index % 2], draw_ancestry(rng), scores)


def _build_member(
    rng: np.random.Generator, subject: str, age: float, sex: str, ancestry: Array, scores: Array
) -> Member:
    person = build_person(age, sex, ancestry, scores[:APPEARANCE_SCORE_COUNT], 0, int(rng.integers(2**32)))
    return Member(subject, person, scores[APPEARANCE_SCORE_COUNT:])


def _plan_expression_recordings(
    member: Member, settings: FamilySettings, seed: int
) -> Iterator[RecordingPlan]:
    """Yield `member`'s recordings: one posed smile, and one or two of every other expression and kind."""
    for expression, kind in EXPRESSIONS:
        if kind == "posed" and not settings.posed:
            continue
        rng = create_rng(seed, "takes", member.subject, expression, kind)
        has_repetition = rng.random() < settings.second_take and (expression, kind) != ("smile", "posed")
        for index in range(1 + has_repetition):
            intensities = draw_expression(rng, member.dynamics_scores, expression, kind, settings.fps)
            stem = f"{member.subject}_{kind}_{expression}_{index + 1}"
            yield RecordingPlan(stem, intensities, settings.fps, expression, kind)
