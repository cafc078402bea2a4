"""The commands. Each is a thin wrapper over a function in `kinrepro`."""

import gc
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import argument, option

import kinrepro
from kinrepro.core.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

Strings = tuple[str, ...]
Command = Callable[..., None]
PATH = click.Path(path_type=Path, readable=False)  # the API functions validate paths
FILES_ARGUMENT = argument("files", nargs=-1, required=True, type=PATH)
OUTPUT_DIRECTORY_OPTION = option(
    "--out", "output_directory", required=True, type=PATH, metavar="DIR", help="The output directory."
)
FACE_OPTION = option(
    "--face", default="", metavar="left|right|largest|X,Y", help="Which of several faces to track."
)
SEED_OPTION = option("--seed", default=0, metavar="N", help="The random seed.")


def add_settings_options(command: Command) -> Command:
    profile_option = option(
        "--profile",
        default="laptop",
        metavar="smoke|laptop|paper",
        help="The preset of data and model sizes.",
    )
    overrides_option = option(
        "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a setting. Repeatable."
    )
    return profile_option(SEED_OPTION(overrides_option(command)))


def add_worker_options(command: Command) -> Command:
    def connect_cluster(context: click.Context, _: object, address: str | None) -> None:
        if address:
            context.with_resource(kinrepro.cluster(address))

    jobs_option = option(
        "--jobs", type=click.IntRange(1), metavar="N", help="Worker processes. Default: one for each core."
    )
    scheduler_option = option(
        "--scheduler",
        metavar="ADDRESS",
        expose_value=False,
        callback=connect_cluster,
        help="Run on this Dask cluster.",
    )
    return jobs_option(scheduler_option(command))


class CommandGroup(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except KeyboardInterrupt:  # Click would exit with 1, as if a file had failed
            sys.exit(130)


@click.group(cls=CommandGroup, context_settings={"show_default": True, "max_content_width": 110})
def app() -> None:
    """Reproduce kinship synthesis and infant action unit (AU) detection, on simulated or real faces."""


@app.command("reproduce")
@argument("study", required=False)
@option("--data", multiple=True, metavar="SHEET|NAME=DIR", help="Default: simulated.")
@option("--aus", type=PATH, metavar="DIR", help="OpenFace or py-feat tables, for kinship.")
@option("--model", metavar="FILE|starter", help="Use this detector, and train none.")
@option("--out", "output_directory", type=PATH, metavar="DIR", help="Default: a directory under runs/.")
@option("--show-faces", is_flag=True, help="Let figures show real faces.")
@option("--dry-run", is_flag=True, help="Print the expected time and disk use, and stop.")
@add_settings_options
@add_worker_options
def reproduce_study(
    overrides: Strings, show_faces: bool, dry_run: bool, output_directory: Path | None, **options: Any
) -> None:
    """Run the notebooks, and write every table and figure.

    STUDY is infant or kinship. Default: both, or the one that --data is for.
    """
    options["overrides"] = [*overrides, *(["show_faces=true"] if show_faces else [])]
    if dry_run:
        print(kinrepro.forecast(**options))
    else:
        run_directory = kinrepro.reproduce(out=output_directory, **options)
        print(f"Wrote the run to {run_directory}. Start with {run_directory / 'report.html'}")


@app.command("check")
@argument("run_directory", type=PATH, metavar="RUN")
def check_run(run_directory: Path) -> None:
    """Compare a run's directory with the committed tables."""
    print(f"All {kinrepro.check(run_directory)} tables match the committed run")


@app.command("sheet")
@argument("directory", type=PATH, metavar="DIR")
@option("--out", "output_path", required=True, type=PATH, metavar="FILE.csv", help="The sheet to write.")
@option("--pattern", default="{subject}", help="How files are named, such as {subject}_{task}.")
def draft_sheet(directory: Path, output_path: Path, pattern: str) -> None:
    """Write a draft recording sheet, for you to complete.

    DIR holds videos, and optionally codings with the same stems.
    """
    rows = kinrepro.draft_sheet(directory, output_path, pattern)
    print(
        f"Wrote {output_path}. Videos: {len(rows)}, "
        f"of which {rows['subject'].isna().sum()} do not match --pattern."
    )
    print(
        f"Subjects: {rows['subject'].nunique()}. Tasks: {rows['task'].nunique()}. Give each subject one id."
    )


@app.command("validate")
@argument("sheet", type=PATH)
def validate_sheet(sheet: Path) -> None:
    """List every problem in a recording sheet and its files."""
    recordings = kinrepro.validate(sheet)
    print(f"{sheet}: no problems. Rows: {len(recordings.rows)}. Subjects: {len(recordings.people)}.")
    print(f"Frames: {len(recordings.frames):,}, of which {len(recordings.manual):,} are coded.")
    names_by_label = {
        "AUs": recordings.manual.columns,
        "Tasks": recordings.tasks,
        "Coders": recordings.codings,
    }
    for label, names in names_by_label.items():
        print(f"{label}: {', '.join(filter(None, map(str, names))) or 'none named'}")
    for note in recordings.notes:
        print(note)


@app.command("simulate")
@argument("cohort", type=click.Choice(["infant", "kinship"]))
@OUTPUT_DIRECTORY_OPTION
@add_settings_options
@add_worker_options
def simulate_cohort(cohort: str, output_directory: Path, jobs: int | None, **settings_options: Any) -> None:
    """Write a simulated cohort's videos, codings and sheet."""
    write_cohort = kinrepro.simulate_infants if cohort == "infant" else kinrepro.simulate_families
    print(f"Wrote {write_cohort(output_directory, kinrepro.load_settings(**settings_options), jobs)}")


@app.command("track")
@FILES_ARGUMENT
@OUTPUT_DIRECTORY_OPTION
@FACE_OPTION
@add_worker_options
def track_files(output_directory: Path, **options: Any) -> None:
    """Write the head pose and 49 landmarks of each frame.

    FILES are videos, photos or recording sheets.
    """
    _print_table_paths(kinrepro.track(out=output_directory, **options), output_directory)


@app.command("train")
@argument("sheet", type=PATH)
@option("--out", "output_path", required=True, type=PATH, metavar="MODEL", help="The model file to write.")
@option("--detector", metavar="best|paper-cnn|hog-svm|MODULE:NAME", help="Default: best.")
@option("--from-starter", is_flag=True, help="Start from the starter detector: for little data.")
@add_settings_options
@add_worker_options
def train_detector(
    sheet: Path,
    output_path: Path,
    detector: str | None,
    from_starter: bool,
    jobs: int | None,
    **settings_options: Any,
) -> None:
    """Train an AU detector on a recording sheet's coded subjects."""
    if from_starter:
        settings_options["overrides"] += ("best.from_starter=true",)
    study = kinrepro.train(sheet, output_path, kinrepro.load_settings(**settings_options), jobs, detector)
    for caveat in study.caveats():
        print(caveat)
    print(f"Agreement on {(study.split == 'test').sum()} held-out subjects of {study.data_name}:")
    _print_agreement(study.agreement("test"))
    print(f"Wrote {output_path}")


@app.command("code")
@FILES_ARGUMENT
@option(
    "--model", default="starter", metavar="FILE|starter", help="From train, or a run's models/ directory."
)
@option("--detector", metavar="MODULE:NAME", help="The plug-in that trained --model, if one did.")
@option("--out", default="coded", type=PATH, metavar="DIR", help="The output directory.")
@FACE_OPTION
@option("--overlay", is_flag=True, help="Also write each video with landmarks and AUs.")
@option("--elan", is_flag=True, help="Also write ELAN tiers, for a coder to correct.")
@add_worker_options
def code_files(**options: Any) -> None:
    """Write the AUs of each frame, and a summary.

    FILES are videos, photos or recording sheets.
    """
    from kinrepro.au.detector import read_model_card

    _print_table_paths(kinrepro.code(**options), options["out"])
    for suffix in [".overlay.mp4"] * options["overlay"] + [".eaf"] * options["elan"]:
        print(f"Each table has a {suffix} file in the same directory")
    print(f"The summary is in {options['out'] / 'summary'}")
    if caveat := read_model_card(options["model"]).caveat:
        print(caveat)


@app.command("agree")
@argument("reference", type=PATH)
@argument("other", type=PATH)
@option("--out", type=PATH, metavar="FILE", help="The CSV file to write.")
@option("--video", type=PATH, metavar="FILE", help="The video that was coded.")
@option("--fps", type=float, metavar="N", help="Its frame rate, instead of --video.")
@option("--coded", default="", metavar="all|START-STOP", help="The segment that was coded, in seconds.")
@option(
    "--select", multiple=True, metavar="NAME", help="A subject, coder or observation. Once, or once for each."
)
@option(
    "--offset",
    multiple=True,
    type=float,
    metavar="SECONDS",
    help="Coding time minus video time. Once, or once for each.",
)
@option("--code-map", type=PATH, metavar="FILE", help="A table of code and au.")
@option("--aus", default="", metavar="6,12", help="Compare only these AUs.")
@option(
    "--min-intensity",
    default=1,
    type=click.IntRange(1, 5),
    metavar="N",
    help="The lowest DISFA intensity that counts as present.",
)
def measure_agreement(select: Strings, offset: tuple[float, ...], **options: Any) -> None:
    """Measure the agreement between two codings, in any formats.

    REFERENCE gives the base rates. OTHER is another coding, or a table from code.
    """
    table = kinrepro.agree(select=list(select) or "", offset=list(offset) or 0.0, **options)
    _print_agreement(table)
    for note in table.attrs["notes"]:
        print(note)


@app.command("synthesize")
@argument("video", nargs=-1, required=True, type=PATH, metavar="VIDEO [OTHER]")
@option("--run", required=True, type=PATH, metavar="DIR", help="The directory of a kinship run.")
@option("--relation", required=True, metavar="NAME", help="Such as mother-daughter or father-son.")
@option("--expression", required=True, metavar="smile|disgust", help="What the video shows.")
@option("--out", required=True, type=PATH, metavar="FILE.mp4", help="The video to write.")
@option("--generator", metavar="best|paper", help="Default: best.")
@option("--detector", metavar="MODULE:NAME", help="The plug-in that was the run's detector, if one was.")
@option("--face", multiple=True, metavar="left|right|largest|X,Y", help="Once, or once for each video.")
@SEED_OPTION
def synthesize_child(**options: Any) -> None:
    """Write a video of a parent beside the estimated child.

    VIDEO shows the parent's expression, from neutral to neutral. OTHER shows the other parent's.
    """
    print(f"Wrote {kinrepro.synthesize(**options)}")


@app.command("cache")
@argument("action", type=click.Choice(["show", "clear"]), default="show")
def manage_cache(action: str) -> None:
    """Show or clear the cache, which holds face images."""
    from kinrepro.core.cache import get_cache_directory

    if action == "clear" and (locked_count := kinrepro.clear_cache()):
        print(f"Kept {locked_count} entries that a running command is writing")
    bytes_by_step = kinrepro.cache_usage()
    print(f"{get_cache_directory()}: {sum(bytes_by_step.values()) / 1e6:,.1f} MB")
    for step_name, byte_count in bytes_by_step.items():
        print(f"  {step_name:<16}{byte_count / 1e6:>10,.1f} MB")


def _print_table_paths(table_paths: list[Path], output_directory: Path) -> None:
    if len(table_paths) == 1:
        print(f"Wrote {table_paths[0]}")
    else:
        print(f"Wrote {len(table_paths)} tables to {output_directory}")


def _print_agreement(table: pd.DataFrame) -> None:
    from kinrepro.stats.agreement_table import AGREEMENT_COLUMNS

    print(table[AGREEMENT_COLUMNS].to_string(index=False, float_format="{:.3f}".format, na_rep="-"))


def main() -> None:
    try:
        app()
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
    finally:
        # Skip the final garbage collection over torch and Numba. Triton, which torch's optimizers
        # import, would then print its objects as leaks.
        if "triton" not in sys.modules:
            gc.freeze()
