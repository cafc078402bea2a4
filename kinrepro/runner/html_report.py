"""A run as one self-contained HTML file: verdicts, the notebooks without their code, and provenance."""

import base64
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import jinja2
import mistune
import pandas as pd
import PIL.Image
from markupsafe import Markup

from kinrepro.reporting.claims import Verdict

METADATA_KEY = "kinrepro"  # in the metadata of a cell's output
PAPERS = {
    "kinship": {
        "title": "Synthesizing a child's expression from a parent's",
        "authors": "Önal Ertuğrul, Jeni and Dibeklioğlu, 2018",
    },
    "infant": {
        "title": "Detecting facial action units (AUs) in infants",
        "authors": "Hammal, Chu, Cohn, Heike and Speltz, 2017",
    },
}
TAG_REPLACEMENTS = {
    "h2>": "h3>",
    "<table": '<div class="wide" tabindex="0"><table',
    "</table>": "</table></div>",
}
TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_render_markdown = mistune.create_markdown(plugins=["table"])


def render_claims(claims: pd.DataFrame) -> str:
    """Render `claims` as HTML paragraphs, since their cells are too long for a table."""
    return TEMPLATES.get_template("claims.html").render(claims=claims.to_dict("records"))


def summarize_verdicts(claims: pd.DataFrame) -> str:
    count_texts = {
        verdict: f"{(claims['verdict'] == verdict).sum()} {verdict}" for verdict in get_args(Verdict)
    }
    if planted_count := (claims["planted"] & (claims["verdict"] == "held")).sum():
        count_texts["held"] += f" ({planted_count} of them planted)"
    return f"Of {len(claims)} claims: {', '.join(count_texts.values())}."


def render_report(
    notebook_paths: Sequence[Path], table_directory: Path, provenance: Mapping[str, Any]
) -> str:
    claims = _read_text_table(table_directory / "claims.csv")
    claims = claims.assign(headline=claims["headline"] == "True", planted=claims["planted"] == "True")
    studies = [
        {
            "name": name,
            **PAPERS[name],
            **provenance["studies"][name],
            "summary": summarize_verdicts(rows),
            "headlines": rows[rows["headline"]].to_dict("records"),
            "claims": Markup(render_claims(rows)),
        }
        for name, rows in claims.groupby("study", sort=False)
    ]
    return TEMPLATES.get_template("report.html").render(
        studies=studies,
        simulated=all(study["simulated"] for study in studies),
        sections=[_render_section(path, table_directory) for path in notebook_paths],
        provenance=provenance,
        settings=pd.json_normalize(dict(provenance["settings"])).iloc[0].to_dict(),
    )


def _render_section(notebook_path: Path, table_directory: Path) -> dict[str, str]:
    cells = json.loads(notebook_path.read_bytes())["cells"]
    title, _, cells[0]["source"] = "".join(cells[0]["source"]).partition("\n")
    body = "\n".join(fragment for cell in cells for fragment in _render_cell(cell, table_directory))
    for tag, replacement in TAG_REPLACEMENTS.items():  # user input is already escaped, so it cannot match
        body = body.replace(tag, replacement)
    return {"name": notebook_path.stem, "title": title.lstrip("# "), "body": Markup(body)}


def _render_cell(cell: Mapping[str, Any], table_directory: Path) -> Iterator[str]:
    if cell["cell_type"] == "markdown":
        yield str(_render_markdown("".join(cell["source"])))
    for output in cell.get("outputs", ()):
        metadata, bundle = output.get("metadata", {}).get(METADATA_KEY, {}), output.get("data", {})
        if "figure" in metadata:
            data_url = _encode_webp(bundle.get("image/png") or bundle["image/jpeg"])
            yield Markup('<img src="{}" alt="{}">').format(data_url, metadata["figure"])
        elif "saved" in metadata:
            table = _read_text_table(table_directory / metadata["saved"]).drop(columns="data")
            yield Markup("<details><summary>{}</summary>{}</details>").format(
                "".join(bundle["text/plain"]), Markup(table.to_html(index=False, border=0))
            )
        elif "opening" not in metadata:
            yield "".join(bundle.get("text/html", ""))


def _read_text_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def _encode_webp(base64_image: str) -> str:
    """A WebP data URL. It is a fifth of the size of `base64_image`, which lets the report be emailed."""
    buffer = io.BytesIO()
    PIL.Image.open(io.BytesIO(base64.b64decode(base64_image))).save(buffer, "WEBP", quality=58, method=6)
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"
