import pympi
from formats import read_code_string, to_milliseconds, write_eaf
from media import write_text_file

from kinrepro.io.codings.elan import read_elan
from kinrepro.io.codings.options import CodingReadOptions, Selector


def test_read_elan_resolves_time_origin_references_and_unaligned_slots(tmp_path):
    assert (
        read_code_string(write_eaf(tmp_path / "a.eaf", {"AU12": [("", 0.3, 0.5)]}, origin_ms=200))
        == "0001100000"
    )
    document = pympi.Eaf()
    document.add_annotation("default", 200, 800, "a look")
    document.add_tier("face", parent="default")
    document.add_ref_annotation("face", "default", 300, "6+12")
    document.to_file(str(path := tmp_path / "b.eaf"))
    assert read_code_string(path) == "0011111100"
    text = write_eaf(tmp_path / "a.eaf", {"face": [("6", 0.2, 0.3), ("12", 0.4, 0.8)]}).read_text()
    [second_slot, third_slot] = (
        text.split(f'" TIME_VALUE="{value}"')[0].rpartition('"')[2] for value in (300, 400)
    )
    text = text.replace(' TIME_VALUE="300"', "").replace(f'REF1="{third_slot}"', f'REF1="{second_slot}"')
    assert read_code_string(write_text_file(path, text)) == "0000011100"


def test_read_elan_matches_pympi_on_real_file(real_data):
    path = real_data / "codings/elan.eaf"
    events, reference_document = read_elan(path, Selector(path, CodingReadOptions())), pympi.Eaf(str(path))
    for tier in ("text", "gestures", "gest_included", "words-symsub", "words-pos"):
        actual = [
            (*map(to_milliseconds, event.span), event.values[""])
            for event in events
            if event.tier == tier and event.span
        ]
        expected = [
            (start, stop, text.strip())
            for start, stop, text, *_ in reference_document.get_annotation_data_for_tier(tier)
        ]
        assert actual == expected
    assert all(event.span[0] < event.span[1] for event in events if event.span)
