"""`Run`, a notebook's context: it loads the study, and saves and displays tables and figures."""

import base64
import html
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pandas as pd
from IPython import get_ipython
from IPython.display import Image, display
from matplotlib.figure import Figure

from kinrepro.au.detector import read_model_card
from kinrepro.core.errors import NotComputable
from kinrepro.core.files import write_atomically
from kinrepro.io.tables import write_table
from kinrepro.reporting.style import compress_for_notebook, create_placeholder_figure, render_png
from kinrepro.reporting.tables import format_table, join_published
from kinrepro.runner.html_report import METADATA_KEY, render_claims, summarize_verdicts
from kinrepro.runner.parameters import STUDIES_VARIABLE, Parameters, reject_unknown_parameters

if TYPE_CHECKING:
    from kinrepro.infant.study import InfantStudy
    from kinrepro.kinship.study import KinshipStudy

FIGURE_WIDTH = 760  # CSS pixels


class Run:
    """Created from a notebook's parameters. All text is HTML-escaped before it is displayed.

    Outputs are labelled with the data of the last study loaded, unless a method's `data` names other data.
    """

    def __init__(
        self,
        profile: str,
        data: str | Sequence[str],
        model: str,
        out: str,
        seed: int,
        overrides: str | Sequence[str],
    ) -> None:
        if shell := get_ipython():
            reject_unknown_parameters(shell.history_manager.input_hist_raw)
        self.parameters = Parameters(profile, data, model, out, seed, overrides)
        self.settings = self.parameters.settings
        self.output_directory = self.parameters.resolve_output_directory()
        self.data_name = ""
        override_text = ", ".join(self.parameters.override_list)
        suffix = f" Changed settings: {override_text}." if override_text else ""
        _display_paragraph(f"Profile: {profile}. Seed: {seed}.{suffix}", opening=True)

    def load_infant_study(self) -> InfantStudy:
        return self._load_study("infant")

    def load_kinship_study(self) -> KinshipStudy:
        return self._load_study("kinship")

    def load_studies(self) -> list[InfantStudy | KinshipStudy]:
        """Load the studies named in `STUDIES_VARIABLE`, or else those that the `data` parameter selects."""
        names = self.parameters.select_studies(os.environ.get(STUDIES_VARIABLE, "").split())
        return [self._load_study(name) for name in names]

    def display_text(self, *sentences: str) -> None:
        if sentences:
            _display_paragraph(" ".join(sentences))

    def display_table(
        self, table: pd.DataFrame, caption: str, columns: Sequence[str] | None = None, data: str = ""
    ) -> None:
        """Display `columns` of `table` without saving it."""
        _display_paragraph(self._append_data_name(caption, data), table=format_table(table, columns))

    def save_table(self, name: str, table: pd.DataFrame, data: str = "") -> None:
        """Save `tables/<name>.csv` without displaying it. The HTML report includes it, collapsed."""
        self._write_table(name, table, data)
        caption = f"Saved as tables/{name}.csv ({len(table)} rows)."
        _display_paragraph(self._append_data_name(caption, data), saved=f"{name}.csv")

    def report_table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        published: pd.DataFrame | None = None,
        columns: Sequence[str] | None = None,
        data: str = "",
    ) -> None:
        """Join `published` to `table`, save all of it as `tables/<name>.csv`, and display `columns`."""
        table = table if published is None else join_published(table, published)
        self._write_table(name, table, data)
        caption = self._append_data_name(caption, data)
        _display_paragraph(caption, _format_heading(name), format_table(table, columns))

    def report_claims(self, claims: pd.DataFrame) -> None:
        """Save and display `tables/claims.csv`. `claims` has its own `data` column."""
        write_table(self.output_directory / "tables" / "claims.csv", claims)
        for study_name, rows in claims.groupby("study", sort=False):
            caption = self._append_data_name(summarize_verdicts(rows), rows["data"].iloc[0])
            _display_paragraph(caption, f"The {study_name} paper. ")
            plain_text = "\n".join(rows["verdict"] + ": " + rows["claim"])
            display({"text/html": render_claims(rows), "text/plain": plain_text}, raw=True)

    def report_figure(self, name: str, figure: Figure, caption: str, data: str = "") -> None:
        """Save and display `figures/<name>.png`."""
        png = render_png(figure, data or self.data_name)
        self._write_figure(f"{name}.png", png)
        image = Image(compress_for_notebook(png), width=FIGURE_WIDTH, alt=caption)
        display(image, metadata={METADATA_KEY: {"figure": caption}})
        _display_paragraph(caption, _format_heading(name))

    def report_animation(self, name: str, gif: bytes, caption: str) -> None:
        """Save and display `figures/<name>.gif`. More viewers render an HTML image than a GIF output."""
        self._write_figure(f"{name}.gif", gif)
        data_url = f"data:image/gif;base64,{base64.b64encode(gif).decode()}"
        element = f'<img src="{data_url}" width="{FIGURE_WIDTH}" alt="{html.escape(caption)}">'
        display({"text/html": element, "text/plain": name}, raw=True)
        _display_paragraph(caption)

    @contextmanager
    def skip_if_not_computable(
        self, table: str = "", figure: str = "", placeholder: bool = True
    ) -> Iterator[None]:
        """Catch `NotComputable`, display its reason, and save that as the block's `table` and `figure`."""
        try:
            yield
        except NotComputable as error:
            note = f"This cannot be computed, because {error}."
            _display_paragraph(note, _format_heading(table or figure))
            if table:
                self._write_table(table, pd.DataFrame({"note": [note]}))
            if figure:
                (self.output_directory / "figures" / f"{figure}.gif").unlink(missing_ok=True)
            if figure and placeholder:
                png = render_png(create_placeholder_figure(note), self.data_name)
                self._write_figure(f"{figure}.png", png)

    def _load_study(self, study_name: str) -> Any:
        study = self.parameters.prepare_study(study_name)
        self.data_name = study.data_name
        _display_paragraph(f"Data: {self.data_name}.", opening=True)
        if (model := self.parameters.model_name) and (caveat := read_model_card(model).caveat):
            self.display_text(caveat)
        return study

    def _append_data_name(self, caption: str, data: str) -> str:
        return f"{caption} Data: {data or self.data_name}."

    def _write_table(self, name: str, table: pd.DataFrame, data: str = "") -> None:
        path = self.output_directory / "tables" / f"{name}.csv"
        write_table(path, table.assign(data=data or self.data_name))

    def _write_figure(self, file_name: str, content: bytes) -> None:
        with write_atomically(self.output_directory / "figures" / file_name) as temporary_path:
            temporary_path.write_bytes(content)


def _format_heading(name: str) -> str:
    """`infant_table2` gives "Table 2. ". A `name` without such a suffix gives an empty string."""
    match = re.search(r"(table|figure)(\d+)$", name)
    return f"{match[1].capitalize()} {match[2]}. " if match else ""


def _display_paragraph(
    text: str, heading: str = "", table: pd.DataFrame | None = None, **metadata: object
) -> None:
    """Display HTML and plain text. `metadata` tells `html_report` how to render the output."""
    bold_heading = f"<b>{heading}</b>" if heading else ""
    markup, plain_text = f"<p>{bold_heading}{html.escape(text, quote=False)}</p>", heading + text
    if table is not None:
        markup += table.to_html(index=False, border=0)
        plain_text += f"\n{table.to_string(index=False)}"
    bundle = {"text/html": markup, "text/plain": plain_text}
    display(bundle, raw=True, metadata={METADATA_KEY: metadata} if metadata else {})
