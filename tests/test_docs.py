import pkgutil
import re
import tomllib

import pytest
import yaml

import kinrepro
from kinrepro.cli import app
from kinrepro.core.files import get_project_root

ROOT = get_project_root()
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def read_text(path):
    return (ROOT / path).read_text("utf-8")


def list_anchors(page_path):
    headings = re.findall(r"(?m)^#+ (.*)", read_text(page_path))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "page_path", [*PAGES, ROOT / "docs/your_own_study.ipynb"], ids=lambda page_path: page_path.stem
)
def test_links_resolve_to_file_and_heading(page_path):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read_text(page_path)):
        target_path = page_path.parent / path if path else page_path
        assert target_path.exists(), path
        if anchor:
            assert anchor in list_anchors(target_path)


def test_map_links_each_function_to_its_defining_module():
    links = re.findall(r"\[`(\w+\.[\w.]+)`\]\(\.\./(.*?)\)", read_text("docs/map.md"))
    assert len(links) > 35
    for name, path in links:
        function = pkgutil.resolve_name(f"kinrepro.{name}")
        assert callable(function) and path == f"{function.__module__.replace('.', '/')}.py"


@pytest.mark.parametrize("study_name", ["kinship", "infant"])
def test_map_links_each_table_and_figure_to_its_notebook(study_name):
    section = read_text("docs/map.md").split(f"\n## {study_name.capitalize()} paper")[1].split("\n## ")[0]
    paths = [*ROOT.glob(f"tables/{study_name}_table?.csv"), *ROOT.glob(f"figures/{study_name}_figure?.png")]
    assert paths
    for path in paths:
        kind, item_number = path.stem.split("_")[1][:-1], path.stem[-1]
        link = re.search(rf"(?s){kind.capitalize()} {item_number}\b.*?\(\.\./(notebooks/.*?)\)", section)
        assert link and path.stem in read_text(link[1]), path.stem


def test_docs_list_every_page_command_and_function():
    assert all(f"(docs/{page_path.name})" in read_text("README.md") for page_path in ROOT.glob("docs/*.md"))
    assert all(f"`{name}`" in read_text("docs/commands.md") for name in app.commands)
    assert all(re.search(rf"\b{name}[(`]", read_text("docs/api.md")) for name in kinrepro.__all__)


def test_citation_has_package_version():
    version = tomllib.loads(read_text("pyproject.toml"))["project"]["version"]
    assert yaml.safe_load(read_text("CITATION.cff"))["version"] == version
