"""The ANOVA's false-positive rate on simulated cohorts with `task_effect=0`. No video is rendered.

python benchmarks/null_cohorts.py [COHORTS]
"""

import sys

import pandas as pd

from kinrepro.core.parallel import map_tasks
from kinrepro.core.settings import CohortSettings
from kinrepro.infant.expressiveness import compute_expressiveness, compute_task_anovas
from kinrepro.simulate.behaviour import TASKS
from kinrepro.simulate.infants import draw_infants, simulate_tasks


def compute_null_p_values(seed: int) -> pd.Series:
    """The p-value of each ANOVA effect, on the reference coder's codes of the cohort drawn from `seed`."""
    infants = draw_infants(CohortSettings(task_effect=0), seed)
    codings = {
        (infant.subject, task_behaviour.task): next(iter(task_behaviour.codings.values()))
        for infant in infants
        for task_behaviour in simulate_tasks(infant)
    }
    codes = pd.concat(codings, names=["subject", "task", "frame"])
    frames = codes.index.to_frame(index=False)
    scores = compute_expressiveness({"manual": codes.reset_index(drop=True)}, frames)
    scores["sex"] = scores["subject"].map({infant.subject: infant.sex for infant in infants})
    return compute_task_anovas(scores, TASKS).set_index("effect")["p"]


if __name__ == "__main__":
    cohort_count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    p_values = pd.DataFrame(map_tasks(compute_null_p_values, range(cohort_count), "Cohorts"))
    false_positive_rates = (p_values < 0.05).mean()
    print(f"Share of {cohort_count} cohorts with p < 0.05:\n{false_positive_rates.to_string()}")
    sys.exit(not 0.03 <= false_positive_rates["task"] <= 0.07)
