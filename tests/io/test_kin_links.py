"""Tests of the two sources of kin links: `kin.csv` and UvA-NEMO's label file."""

import pytest
from layouts import UVA_NEMO_HEADER
from media import write_text_file

from kinrepro import UserError
from kinrepro.io.datasets import read_uva_nemo
from kinrepro.io.kin_sheet import KinLink, read_kin_sheet

SEXES = {"001": "female", "002": "male", "003": ""}


def test_read_kin_sheet_accepts_relation_spellings(tmp_path):
    text = "Parent;Child;Relation\n001;002;Mother Son\n001;003;M-D\n002;999;sibling\n001;002;ms\n"
    expected = [
        KinLink("001", "002", "mother-son"),
        KinLink("001", "003", "mother-daughter"),
        KinLink("002", "999", "other"),
    ]
    assert read_kin_sheet(write_text_file(tmp_path / "kin.csv", text), SEXES) == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("001,002,mother", "row 2: relation 'mother'"),
        ("1,002,mother-son", "subject '1' has no recording"),
        ("002,001,mother-son", "'002' is male"),
        ("003,003,mother-son", "both parent and child"),
        ("001,003,mother-son\n001,003,mother-daughter", "row 3: an earlier row"),
    ],
)
def test_read_kin_sheet_reports_invalid_link(tmp_path, rows, message):
    with pytest.raises(UserError, match=message):
        read_kin_sheet(write_text_file(tmp_path / "kin.csv", f"parent,child,relation\n{rows}\n"), SEXES)


def test_read_uva_nemo_orders_links_by_age_and_keeps_other_relations(tmp_path):
    stem = tmp_path / "UvA-NEMO_Smile_Database"
    write_text_file(
        stem.with_name(f"{stem.name}_Subject_Details.txt"),
        UVA_NEMO_HEADER + "001\tfemale\t9\n002\tfemale\t40\n003\tmale\t70\n",
    )
    labels_path = stem.with_name(f"{stem.name}_Kinship_Labels.txt")
    write_text_file(
        labels_path, UVA_NEMO_HEADER + "001-002\tmother,daughter\n001/003\tgranddaughter,grandfather\n"
    )
    for name in ("001_deliberate_smile_2.mp4", "videos/002_spontaneous_smile_1.mp4", "notes.txt"):
        write_text_file(tmp_path / name, "")
    recordings, links = read_uva_nemo(tmp_path)
    assert [(row.subject, row.kind) for row in recordings] == [("001", "posed"), ("002", "spontaneous")]
    assert links == [KinLink("002", "001", "mother-daughter"), KinLink("001", "003", "other")]
    write_text_file(labels_path, UVA_NEMO_HEADER + "1 and 2\n")
    with pytest.raises(UserError, match="line 6"):
        read_uva_nemo(tmp_path)
