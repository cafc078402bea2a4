from synthetic_clips import RELATION, create_clip, create_subject_pairs

from kinrepro.kinship.dataset import count_pairs


def test_count_pairs_counts_every_combination_except_posed_smiles():
    clips = [
        *(create_clip("f0p", name=name) for name in "ab"),
        *(create_clip(subject) for subject in ("f0c0", "f0c1")),
        *(create_clip(subject, kind="posed") for subject in ("f0p", "f0c0")),
        create_clip("f0p", expression="disgust"),
    ]
    table = count_pairs(create_subject_pairs([2]), clips).set_index(["expression", "relation"])
    assert table.loc["smile", RELATION].tolist() == table.loc["smile", "all"].tolist() == [2, 4, 80, 2]
    assert not table.loc["disgust"].to_numpy().any()
