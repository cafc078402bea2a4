from pathlib import Path
from unittest.mock import Mock

import pytest

from kinrepro import UserError
from kinrepro.core.files import require_file


def test_require_file_distinguishes_inaccessible_directory_from_missing_file(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="no such file"):
        require_file(tmp_path / "a.mp4")
    with monkeypatch.context() as patch, pytest.raises(UserError, match="no permission to enter"):
        patch.setattr(Path, "stat", Mock(side_effect=PermissionError))  # root can enter any directory
        require_file(tmp_path / "a.mp4")
