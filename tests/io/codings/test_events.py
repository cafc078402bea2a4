import pytest
from formats import read_code_string, write_boris, write_eaf
from media import write_text_file

from kinrepro import UserError
from kinrepro.io.codings.facs import parse_facs
from kinrepro.io.codings.options import CodingReadOptions
from kinrepro.io.codings.reader import read_coding


def test_parse_facs_accepts_common_spellings():
    assert {
        parse_facs(text) for text in ("12", "AU12", "au 12", "AU012", "12B", "L12", "R12C", " Au_12 ")
    } == {(12,)}
    assert parse_facs("6+12") == parse_facs("AU06 + R12d") == parse_facs("6, 12") == (6, 12)
    assert parse_facs("0") == ()
    assert {parse_facs(text) for text in ("smile", "12?", "no AU12", "1.2", "123", "6+", "")} == {None}


def test_au_tier_value_marks_absent_or_unknown(tmp_path):
    path = write_eaf(
        tmp_path / "a.eaf", {"AU12": [("C", 0, 0.2), ("0", 0.2, 0.4), ("?", 0.4, 0.6)], "AU6": []}
    )
    assert read_code_string(path) == "1100..0000" and read_code_string(path, 6) == "0" * 10


@pytest.mark.parametrize(
    ("names", "tier_attributes", "select"),
    [
        (("AU12@infant", "AU12@mother"), {}, "Infant"),
        (("infant_AU12", "mother_AU6"), {}, "infant"),
        (("infant", "mother"), {}, "infant"),
        (("AU12", "notes"), {}, "AU tiers"),
        (("AU12 infant", "AU6 mother"), {}, "infant"),
        (("R1", "R2"), {}, "R1"),
        (("a", "b"), {"a": {"part": "Baby"}, "b": {"part": "Mum"}}, "baby"),
        (("a", "b"), {"a": {"ann": "Ann"}, "b": {"ann": "Bob"}}, "ann"),
    ],
)
def test_tiers_of_two_subjects_require_select(tmp_path, names, tier_attributes, select):
    path = write_eaf(
        tmp_path / "a.eaf",
        {names[0]: [("12", 0, 0.2)], names[1]: [("6+12", 0.5, 0.7)], "coded": [("", 0, 0.9)]},
        **tier_attributes,
    )
    with pytest.raises(UserError, match=rf"(?i)more than one.*'{select}'.*select"):
        read_code_string(path)
    assert read_code_string(path, select=select) == "110000000."
    with pytest.raises(UserError, match="no match for select='father'"):
        read_code_string(path, select=f"{select}; father")


def test_tiers_of_one_subject_are_merged(tmp_path):
    path = write_eaf(
        tmp_path / "a.eaf", {"upper": [("6", 0, 0.2)], "lower": [("12", 0.1, 0.3)], "speech": [("oh", 0, 1)]}
    )
    assert (
        read_code_string(path, select="upper;lower") == read_code_string(path, select="all") == "0110000000"
    )
    assert (
        read_code_string(
            write_eaf(
                tmp_path / "a.eaf", {"AU6 cheek raiser": [], "AU12 - lip corner puller": [("", 0, 0.1)]}
            )
        )
        == "1000000000"
    )


def test_point_event_marks_displayed_frame_and_invalid_span_is_rejected(tmp_path):
    assert read_code_string(write_boris(tmp_path / "b.tsv", [("v", "", "12", 0.25, 0.25)])) == "0010000000"
    with pytest.raises(UserError, match="ends before it starts"):
        read_code_string(write_boris(tmp_path / "b.tsv", [("v", "", "12", 0.5, 0.25)]))
    log_template = "Time_Relative_sf;Duration_sf;Behavior;Event_Type\n0,200;{};AU12;State {}\n"
    assert (
        read_code_string(write_text_file(tmp_path / "o.txt", log_template.format("0,300", "start")))
        == "0011100000"
    )
    for event_type, message in {
        "start": r"'AU12' starts at 0\.2 s, but never stops",
        "stop": "never started",
    }.items():
        with pytest.raises(UserError, match=message):
            read_code_string(write_text_file(tmp_path / "o.txt", log_template.format("", event_type)))


def test_non_facs_codes_are_mapped_or_listed(tmp_path):
    path = write_eaf(
        tmp_path / "a.eaf",
        {"face": [("Smile", 0, 0.2), ("yawn", 0.2, 0.4), ("away", 0.4, 0.6), ("12", 0.8, 1)]},
    )
    assert "'face=Smile', 'face=yawn', 'face=away'" in read_coding(path).notes[0]
    code_map_path = write_text_file(tmp_path / "map.csv", "Code;AU\nsmile;6+12\naway;uncodable\ncry;20\n")
    assert (
        read_code_string(path, code_map=code_map_path) == "1100..0011"
        and read_code_string(path, 6, code_map=code_map_path) == "1100..0000"
    )
    coding = read_coding(path, CodingReadOptions(code_map=code_map_path))
    assert coding.aus == {6, 12, 20} and coding.notes[0].endswith("no AU: 'face=yawn'.")
    assert (
        read_code_string(
            write_text_file(tmp_path / "t.csv", "frame,Smile,AU12\n0,1,0\n1,0,0\n"), code_map=code_map_path
        )
        == "10........"
    )


@pytest.mark.parametrize(
    ("tiers", "select", "expected"),
    [
        ({"AU12": [], "cannot be coded": "", "coded by": "Ann"}, "", "0000000000"),
        ({"FACS": []}, "", "0000000000"),
        ({"AU12": "neutral"}, "", "0000000000"),
        ({"AU12": "unscorable"}, "", "00...00000"),
        ({"AU12": [], "AU12 absent": ""}, "", "0000000000"),
        ({"AU12": [], "AU12 uncodable": ""}, "", "00...00000"),
        ({"AU12": [], "subject id": "12"}, "", "0000000000"),
        ({"AU6+12 Duchenne": ""}, "", "0011100000"),
        ({"AU12_L": "", "AU12_R": []}, "", "0011100000"),
        ({"face": "6 12(B)+AD19", "facs": []}, "face", "00...00000"),
        ({"face": "AU6 AU12L"}, "", "0011100000"),
        ({"face": "74", "AU12": []}, "", "00...00000"),
        ({"infant_face": [], "mother_face": "12"}, "infant_face", "0000000000"),
        ({"infant_face": "12", "mother_face": [], "mother_uncodable": ""}, "infant_face", "0011100000"),
        (
            {"ann_FACS": "12", "bob_FACS": "6", "ann_coded": [("", 0, 1)], "bob_coded": ""},
            "bob_FACS",
            "..000.....",
        ),
    ],
)
def test_tier_names_are_parsed_as_aus_and_markers(tmp_path, tiers, select, expected):
    """A string in `tiers` is the value of one annotation, from 0.2 to 0.5 s."""
    tiers = {
        name: [(content, 0.2, 0.5)] if isinstance(content, str) else content
        for name, content in tiers.items()
    }
    tiers |= {"face": [*tiers["face"], ("6", 0.9, 1)]} if "face" in tiers else {}
    assert read_code_string(write_eaf(tmp_path / "a.eaf", tiers), select=select) == expected


def test_trial_and_rating_tiers_are_not_aus_unless_selected(tmp_path):
    path = write_eaf(
        tmp_path / "a.eaf", {"AU12": [], "T1": [("", 0, 0.5)], "affect": [("1", 0, 0.2), ("4", 0.2, 0.4)]}
    )
    assert read_coding(path).aus == {12} and read_coding(path, CodingReadOptions("affect")).aus == {1, 4, 12}


def test_ambiguous_subject_or_value_is_rejected(tmp_path):
    with pytest.raises(UserError, match="'infant_face', 'mother_face'"):
        read_code_string(write_eaf(tmp_path / "a.eaf", {"infant_face": [], "mother_face": [("12", 0, 1)]}))
    with pytest.raises(UserError, match="different subject: it contains 'Mother'"):
        read_code_string(
            write_eaf(tmp_path / "a.eaf", {"AU12": [("", 0, 1)]}, AU12={"part": "Mother"}),
            sheet_values={"subject": "007"},
        )
    path = write_eaf(tmp_path / "a.eaf", {"AU12": [("fading", 0, 0.2), ("hand", 0.2, 0.4)]})
    with pytest.raises(UserError, match="AU presence is ambiguous in 'AU12=fading', 'AU12=hand'"):
        read_code_string(path)
    assert (
        read_code_string(
            path, code_map=write_text_file(tmp_path / "m.csv", "code,au\nAU12,12\nhand,uncodable\n")
        )
        == "11..000000"
    )


def test_subject_names_are_case_insensitive(tmp_path):
    rows = [("v", "infant", "12", 0, 0.2), ("v", "INFANT", "12", 0.5, 0.7)]
    assert read_code_string(write_boris(tmp_path / "b.tsv", rows)) == "1100011000"
