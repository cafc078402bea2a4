import pandas as pd

from kinrepro.core.files import get_project_root
from kinrepro.runner.kernel import execute_notebooks


def test_tutorial_writes_anova_codings_and_overlay(tmp_path):
    execute_notebooks([get_project_root() / "docs/your_own_study.ipynb"], tmp_path, {"out": str(tmp_path)})
    anova = pd.read_csv(tmp_path / "study/tables/infant_anova.csv")
    assert len(anova) == 6 and anova["F"].notna().all()
    assert len(list(tmp_path.glob("codes/*.eaf"))) == 24 and list(tmp_path.glob("overlay/*.overlay.mp4"))
