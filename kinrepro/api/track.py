"""`track`: the head pose and landmarks of each frame."""

from pathlib import Path

from kinrepro.api.batch import InputFiles, TableJob, create_table_jobs, raise_if_jobs_failed, run_table_jobs
from kinrepro.api.frame_tables import write_landmark_table
from kinrepro.core.files import StrPath


def track(files: InputFiles, out: StrPath, face: str = "", jobs: int | None = None) -> list[Path]:
    """Write each video's or photo's head pose and 49 landmarks to `out/<stem>.csv`, and return the paths.

    A file that fails does not stop the others: a `UserError` lists the failures at the end.
    """
    table_jobs = create_table_jobs(files, Path(out), face, jobs)
    results = run_table_jobs(table_jobs.values(), compute_landmark_table, jobs)
    raise_if_jobs_failed(results)
    return [job.table_path for job in results]


def compute_landmark_table(job: TableJob) -> Path:
    return job.run_step(write_landmark_table)
