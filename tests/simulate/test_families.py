from collections import Counter
from operator import attrgetter

import numpy as np
import pytest

from kinrepro.core.settings import FamilySettings
from kinrepro.io.datasets import KINSHIP_AUS
from kinrepro.io.kin_sheet import RELATIONS
from kinrepro.kinship.descriptors import find_phases
from kinrepro.simulate.expressions import EXPRESSIONS, draw_expression, draw_training_sequence
from kinrepro.simulate.families import draw_families


def draw_kin_pairs(**settings):
    members, links = draw_families(FamilySettings(**settings), 0)
    member_by_subject = {member.subject: member for member in members}
    return [(member_by_subject[link.parent], member_by_subject[link.child], link.relation) for link in links]


def test_draw_families_matches_published_design():
    pairs = draw_kin_pairs()
    assert [sum(relation == name for *_, relation in pairs) for name in RELATIONS] == [16, 12, 9, 12]
    for parent, child, relation in pairs:
        assert (parent.person.sex, child.person.sex) == RELATIONS[relation]
        assert 8 <= child.person.age < parent.person.age - 20 and parent.person.age <= 74
    for role_index in (0, 1):
        assert max(Counter(pair[role_index].subject for pair in pairs).values()) == 2


@pytest.mark.parametrize(("appearance_heritability", "dynamics_heritability"), [(0, 1), (0.6, 0)])
def test_draw_families_gives_parent_child_correlation_of_half_heritability(
    appearance_heritability, dynamics_heritability
):
    pairs = draw_kin_pairs(
        pairs=(150,) * 4,
        appearance_heritability=appearance_heritability,
        dynamics_heritability=dynamics_heritability,
    )
    for get_trait, heritability in (
        (attrgetter("person.identity"), appearance_heritability),
        (attrgetter("dynamics_scores"), dynamics_heritability),
    ):
        parent_traits, child_traits = (
            np.ravel([get_trait(pair[role_index]) for pair in pairs]) for role_index in (0, 1)
        )
        assert np.corrcoef(parent_traits, child_traits)[0, 1] == pytest.approx(heritability / 2, abs=0.025)
        assert child_traits.std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("shared_background", "minimum", "maximum"), [(True, 0.6, 1), (False, -0.12, 0.12)])
def test_shared_background_controls_age_and_ancestry_correlation(shared_background, minimum, maximum):
    pairs = draw_kin_pairs(pairs=(150,) * 4, shared_background=shared_background)
    for get_trait in (lambda person: person.age, lambda person: person.ancestry[0]):
        traits = [(get_trait(parent.person), get_trait(child.person)) for parent, child, _ in pairs]
        assert minimum < np.corrcoef(traits, rowvar=False)[0, 1] < maximum


@pytest.mark.parametrize(("expression", "kind"), EXPRESSIONS)
def test_draw_expression_has_onset_apex_and_offset(expression, kind):
    for parent, *_ in draw_kin_pairs()[:8]:
        intensities = draw_expression(np.random.default_rng(0), parent.dynamics_scores, expression, kind, 25)
        primary_intensity = intensities[12 if expression == "smile" else 9].to_numpy()
        phases = find_phases(primary_intensity, 25)
        assert not intensities.iloc[[0, -1]].to_numpy().any()
        assert primary_intensity[list(phases.apex)].min() > 0.8 * primary_intensity.max() > 0.1
        assert phases.offset[1] > phases.offset[0]


def test_draw_training_sequence_activates_all_19_aus():
    intensities = draw_training_sequence(np.random.default_rng(0), draw_kin_pairs()[0][0].dynamics_scores, 4)
    assert len(KINSHIP_AUS) == 19 and (intensities[list(KINSHIP_AUS)].max() > 0.3).all()
