import subprocess
import sys

import pandas as pd
import pytest
from media import write_text_file

from kinrepro.cli import main


def run_command(*arguments, cwd=None):
    command = [sys.executable, "-m", "kinrepro", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_commands_run_from_simulation_to_agreement(tmp_path):
    steps = [
        ("simulate infant --profile smoke --out lab", "recordings.csv"),
        ("validate lab/recordings.csv", "Subjects: 8"),
        ("track lab/videos/001_positive.mp4 --out tracks", "001_positive.csv"),
        ("train lab/recordings.csv --detector hog-svm --out model", "2 held-out subjects"),
        ("code lab/videos/001_positive.mp4 --model model --out codes --elan", "001_positive.csv"),
        ("code lab/videos/001_positive.mp4", "No AU has been measured on real infants"),
        ("agree lab/truth/001_positive.csv codes/001_positive.csv --out agreement.csv", "cohen_kappa"),
        ("agree codes/001_positive.eaf codes/001_positive.csv --fps 4 --aus 12", "mean"),
        ("sheet lab/videos --pattern {subject}_{task} --out draft.csv", "draft.csv"),
        ("validate draft.csv", "Tasks: positive, negative"),
        ("cache", "tables"),
    ]
    for command, expected in steps:
        result = run_command(*command.split(), cwd=tmp_path)
        assert result.returncode == 0 and expected in result.stdout, result.stderr
    assert pd.read_csv(tmp_path / "agreement.csv")["acc"].iloc[-1] > 0.8


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("reproduce --set cnn.epoch=2", "cnn.epoch"),
        ("reproduce --profile lapop", "lapop"),
        ("reproduce --data missing.csv", "missing.csv"),
        ("reproduce --data sheet.csv", "sex 'x'"),
        ("reproduce --model sheet.csv", "not a kinrepro model"),
        ("reproduce --out sheet.csv/run", "sheet.csv"),
        ("track sheet.csv --out out --face middle", "middle"),
        ("train sheet.csv --out model --detector svm", "svm"),
        ("train sheet.csv --out model --detector hog-svm --from-starter", "Only the best detector"),
        ("train sheet.csv --out model --detector missing_module:Detector", "missing_module"),
        ("agree sheet.csv sheet.csv --coded some", "--coded 'some'"),
        ("sheet . --out new.csv", "not a directory with videos"),
        ("check .", "not a finished run"),
    ],
)
def test_user_error_prints_one_line_and_writes_nothing(tmp_path, monkeypatch, capfd, command, expected):
    write_text_file(tmp_path / "sheet.csv", "video,subject,sex\nsheet.csv,1,x\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr(sys, "argv", ["kinrepro", *command.split()])
    with pytest.raises(SystemExit) as exit_info:
        main()
    message = exit_info.value.code  # Python prints a string code to stderr, and exits with status 1
    assert expected in message and len(message.splitlines()) == 1 and not capfd.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["sheet.csv"]


def test_main_exits_with_empty_stderr_after_torch_optimizer_import():
    script = "import torch, kinrepro.cli; torch.optim.SGD([torch.ones(1)]); kinrepro.cli.main()"
    result = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True)
    assert "Usage" in result.stdout and not result.stderr


def test_cli_and_settings_import_no_slow_library():
    script = "import sys, kinrepro.cli, kinrepro.core.settings; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert "kinrepro.cli" in modules and not {"numpy", "pandas", "torch"} & set(modules)
