import pandas as pd
import pytest
from media import write_text_file

from kinrepro import UserError, draft_sheet


def test_draft_sheet_parses_file_names_and_never_overwrites(tmp_path):
    video_names = ["007/a_play.MP4", "007/a_rest.mts", "008/a_play.mp4", "unmatched.mov"]
    for name in [*video_names, "007/._a_play.MP4", "007/a_play.eaf", "codings/a_rest.opf"]:
        write_text_file(tmp_path / "lab" / name, "")
    draft_sheet(tmp_path / "lab", sheet_path := tmp_path / "work/s.csv", "{subject}/*_{task}")
    table = pd.read_csv(sheet_path, dtype=str, keep_default_na=False)
    assert table[["video", "subject", "task", "coding"]].to_numpy().tolist() == [
        ["../lab/007/a_play.MP4", "007", "play", "../lab/007/a_play.eaf"],
        ["../lab/007/a_rest.mts", "007", "rest", "../lab/codings/a_rest.opf"],
        ["../lab/008/a_play.mp4", "008", "play", ""],
        ["../lab/unmatched.mov", "", "", ""],
    ]
    with pytest.raises(UserError, match="may have been filled in"):
        draft_sheet(tmp_path / "lab", sheet_path)
