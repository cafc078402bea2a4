"""The appearance parameters of a simulated person, derived from heritable standard normal scores."""

from dataclasses import dataclass

import numpy as np

from kinrepro.simulate.arrays import Array

SEXES = ("female", "male")
ANCESTRIES = ("african", "asian", "caucasian")  # MakeHuman's three anchor shapes
IDENTITY_MODE_COUNT = 48
APPEARANCE_SCORE_COUNT = IDENTITY_MODE_COUNT + 10  # face shape, plus colouring, hair and brows


@dataclass(frozen=True, eq=False)
class Person:
    """One simulated person. Parameters are in [0, 1] unless noted."""

    age: float  # years
    sex: str
    ancestry: Array  # fractions of ANCESTRIES, summing to 1
    identity: Array  # (IDENTITY_MODE_COUNT,) standard normal coefficients of face shape
    skin_tone: float  # light to dark
    skin_warmth: float  # pink to olive
    flush: float  # redness of the cheeks and lips
    hair_tone: float  # blond to black
    hair_redness: float
    hair_amount: float  # relative to the person's age
    hair_curl: float
    iris_tone: float  # blue, through hazel, to dark brown
    brow_weight: float  # faint and thin to dark and thick
    brow_arch: float
    asymmetry: float  # in [-1, 1]: positive if the person's left side is smaller
    texture_seed: int  # for hair strands and skin mottling

    @property
    def maturity(self) -> float:
        """0 at age 1, rising to 1 at age 18."""
        return float(np.interp(self.age, (1, 5, 18), (0, 0.6, 1)))


def draw_person(rng: np.random.Generator, *, age: float, sex: str, asymmetric: bool = False) -> Person:
    """Draw a person aged `age` years. `asymmetric` adds mild craniofacial microsomia on a random side."""
    ancestry, scores = draw_ancestry(rng), rng.standard_normal(APPEARANCE_SCORE_COUNT)
    asymmetry = float(rng.choice((-1, 1)) * rng.uniform(0.5, 1)) * asymmetric
    return build_person(age, sex, ancestry, scores, asymmetry, int(rng.integers(2**32)))


def draw_ancestry(rng: np.random.Generator) -> Array:
    return rng.dirichlet((0.4, 0.4, 0.6))


def build_person(
    age: float, sex: str, ancestry: Array, scores: Array, asymmetry: float, texture_seed: int
) -> Person:
    """Map APPEARANCE_SCORE_COUNT standard normal `scores`, the heritable quantities, to a Person."""
    if sex not in SEXES:
        raise ValueError(f"sex must be one of {SEXES}, not {sex!r}")
    score_iterator = iter(scores)

    def scale_next_score(mean: float | Array, sd: float) -> float:
        return float(np.clip(mean + sd * next(score_iterator), 0, 1))

    mean_pigmentation = ancestry @ (1.1, 1.05, 0.35)
    return Person(
        age=age,
        sex=sex,
        ancestry=ancestry,
        skin_tone=scale_next_score(ancestry @ (0.88, 0.36, 0.1), 0.1),
        identity=np.fromiter(score_iterator, float, IDENTITY_MODE_COUNT).clip(-2.2, 2.2),
        skin_warmth=scale_next_score(ancestry @ (0.5, 0.7, 0.35), 0.2),
        flush=scale_next_score(0.5, 0.25),
        hair_tone=scale_next_score(mean_pigmentation, 0.18),
        hair_redness=scale_next_score(0.25, 0.25),
        hair_amount=scale_next_score(0.5, 0.25),
        hair_curl=scale_next_score(ancestry @ (0.95, 0.05, 0.25), 0.12),
        iris_tone=scale_next_score(mean_pigmentation, 0.2),
        brow_weight=scale_next_score(0.5, 0.22),
        brow_arch=scale_next_score(0.5, 0.25),
        asymmetry=asymmetry,
        texture_seed=texture_seed,
    )
