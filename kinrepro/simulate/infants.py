"""A simulated infant cohort and its coders, with the design of Hammal et al. (2017), sections 2.1-2.3."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kinrepro.core.seeds import create_rng
from kinrepro.core.settings import CohortSettings
from kinrepro.io.image import Image
from kinrepro.io.tables import write_coding
from kinrepro.io.video_writer import write_video
from kinrepro.simulate.behaviour import (
    CODED_AUS,
    PRESENCE_THRESHOLD,
    TASKS,
    Movement,
    Signal,
    draw_intensities,
    draw_movement,
    draw_rate_factors,
    draw_smooth_noise,
)
from kinrepro.simulate.person import Person, draw_person
from kinrepro.simulate.scene import draw_scene

AGE_MONTHS_MEAN, AGE_MONTHS_SD = 13.06, 0.62
LOG_THRESHOLD_SD = 0.25  # drift of a coder's threshold over time


@dataclass(frozen=True)
class Infant:
    subject: str
    sex: str
    age_months: float
    asymmetric: bool
    double_coded: bool
    cohort: CohortSettings
    seed: int

    def create_rng(self, name: str) -> np.random.Generator:
        return create_rng(self.seed, "infant", self.subject, name)

    @property
    def person(self) -> Person:
        rng = self.create_rng("face")
        return draw_person(rng, age=self.age_months / 12, sex=self.sex, asymmetric=self.asymmetric)


@dataclass(frozen=True)
class Coder:
    threshold: float  # minimum intensity coded as present
    reaction_seconds: float

    def code_frames(
        self,
        rng: np.random.Generator,
        times: Signal,
        intensities: pd.DataFrame,
        occlusion_mask: NDArray[np.bool_],
    ) -> pd.DataFrame:
        """Codes of shape (frames, AUs): 1 for present, 0 for absent, and NaN in occluded frames."""
        delayed = np.array(
            [np.interp(times - self.reaction_seconds, times, intensities[au]) for au in CODED_AUS]
        )
        thresholds = self.threshold * np.exp(
            LOG_THRESHOLD_SD * draw_smooth_noise(rng, times, 3, len(CODED_AUS))
        )
        return pd.DataFrame(np.where(occlusion_mask, np.nan, delayed >= thresholds).T, columns=CODED_AUS)


CODERS = {"simulated-a": Coder(0.2, 0.0), "simulated-b": Coder(0.3, 0.08), "simulated-c": Coder(0.4, 0.16)}


@dataclass(frozen=True)
class TaskBehaviour:
    """One infant's behaviour in one task, and its codings by coder name, the reference coder's first."""

    task: str
    intensities: pd.DataFrame
    movement: Movement
    codings: dict[str, pd.DataFrame]


def draw_infants(cohort: CohortSettings, seed: int) -> list[Infant]:
    rng = create_rng(seed, "cohort")
    female_mask, asymmetric_mask, double_coded_mask = (
        (rng.permutation(cohort.infants) < round(fraction * cohort.infants)).tolist()
        for fraction in (cohort.girls, cohort.asymmetric, cohort.double_coded)
    )
    return [
        Infant(
            subject=f"{index + 1:03}",
            sex="female" if female_mask[index] else "male",
            age_months=age_months,
            asymmetric=asymmetric_mask[index],
            double_coded=double_coded_mask[index],
            cohort=cohort,
            seed=seed,
        )
        for index, age_months in enumerate(rng.normal(AGE_MONTHS_MEAN, AGE_MONTHS_SD, cohort.infants))
    ]


def simulate_tasks(infant: Infant) -> Iterator[TaskBehaviour]:
    """Yield each task's behaviour and codings. A second coder codes a third of one task (15 s of 45)."""
    cohort, rng = infant.cohort, infant.create_rng("behaviour")
    times = np.arange(round(cohort.seconds * cohort.fps)) / cohort.fps
    rate_factors, camera_yaw_sign = draw_rate_factors(rng), int(rng.choice((-1, 1)))
    first_coder, second_coder, _ = map(str, rng.permutation(list(CODERS)))
    double_coded_task, segment_length = rng.choice(TASKS), len(times) // 3
    segment_start = rng.integers(len(times) - segment_length + 1)
    for task in TASKS:
        intensities = draw_intensities(rng, times, rate_factors, task, cohort.task_effect)
        movement = draw_movement(rng, times, camera_yaw_sign, task, cohort.task_effect)
        occlusion_mask = movement.occlusion_mask
        codings = {first_coder: CODERS[first_coder].code_frames(rng, times, intensities, occlusion_mask)}
        if infant.double_coded and task == double_coded_task:
            full_coding = CODERS[second_coder].code_frames(rng, times, intensities, occlusion_mask)
            codings[second_coder] = full_coding.iloc[segment_start : segment_start + segment_length]
        yield TaskBehaviour(task, intensities, movement, codings)


def render_task(infant: Infant, task_behaviour: TaskBehaviour) -> Iterator[Image]:
    from kinrepro.simulate.render import Renderer  # Numba is slow to import, and codings do not need it

    height = infant.cohort.height
    renderer = Renderer(infant.person, draw_scene(infant.create_rng("scene")), (height * 4 // 3, height))
    for frame_index, aus in enumerate(task_behaviour.intensities.to_dict("records")):
        yield renderer.frame(aus, *task_behaviour.movement.get_pose_and_hand(frame_index))


def write_infant(infant: Infant, output_directory: Path) -> pd.DataFrame:
    """Write an infant's videos, codings and ground-truth AUs, and return the infant's sheet rows."""
    rows, fps = [], infant.cohort.fps
    for task_behaviour in simulate_tasks(infant):
        stem = f"{infant.subject}_{task_behaviour.task}"
        video_path, frames = f"videos/{stem}.mp4", render_task(infant, task_behaviour)
        write_video(output_directory / video_path, frames, fps, simulated=True)
        write_coding(
            output_directory / f"truth/{stem}.csv",
            task_behaviour.intensities[list(CODED_AUS)] >= PRESENCE_THRESHOLD,
        )
        for coder, coding in task_behaviour.codings.items():
            coding_path = f"codings/{stem}_{coder}.csv"
            write_coding(output_directory / coding_path, coding)
            rows.append(
                {
                    "video": video_path,
                    "subject": infant.subject,
                    "sex": infant.sex,
                    "task": task_behaviour.task,
                    "coding": coding_path,
                    "coder": coder,
                    "start": round(coding.index[0] / fps, 4),
                    "stop": round((coding.index[-1] + 1) / fps, 4),
                }
            )
    return pd.DataFrame(rows).assign(
        age_months=round(infant.age_months, 1),
        asymmetry="mild" if infant.asymmetric else "none",
        skin_tone=round(infant.person.skin_tone, 2),
    )
