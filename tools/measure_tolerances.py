"""Measure `check`'s tolerances from runs that differ only in rounding, and write them to reference/.

python tools/measure_tolerances.py PROFILE RUN RUN RUN...

A run may contain only some of the tables. Each run is also compared with the first under tolerances that
were measured without it, which estimates how often `check` rejects a correct run.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from kinrepro.runner.checking import get_tolerances_path, read_result_table
from kinrepro.runner.tolerances import Tolerances, measure_tolerances


def read_tables(runs: Sequence[Path]) -> dict[str, list[pd.DataFrame]]:
    """Each table of the first run, with its copies in all `runs` that have it."""
    return {
        path.stem: [read_result_table(copy) for run in runs if (copy := run / "tables" / path.name).exists()]
        for path in sorted(runs[0].glob("tables/*.csv"))
    }


def list_rejected_columns(run: Path, other_runs: Sequence[Path]) -> list[str]:
    tables = {name: copies for name, copies in read_tables(other_runs).items() if len(copies) > 1}
    tolerances = Tolerances(measure_tolerances(tables))
    return [
        f"{name}.{column}"
        for name, [actual] in read_tables([run]).items()
        for column in (actual if name in tables else [])
        if not tolerances.match_cells(
            name, column, actual[column].to_numpy(), tables[name][0][column].to_numpy()
        ).all()
    ]


if __name__ == "__main__":
    profile, runs = sys.argv[1], [Path(argument) for argument in sys.argv[2:]]
    for run in runs[1:]:
        rejected = list_rejected_columns(run, [other for other in runs if other != run])
        print(f"Without {run.name}, its rejected columns: {', '.join(rejected) or 'none'}")
    measured = measure_tolerances(read_tables(runs)).query("runs > 1")
    measured.to_csv(get_tolerances_path(profile), index=False, float_format="%.3g", lineterminator="\n")
