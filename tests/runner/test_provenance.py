from kinrepro.runner import provenance


def test_hash_sources_ignores_comments_and_detects_nested_code_and_assets(tmp_path, monkeypatch):
    def write_and_hash_source(name, text):
        path = tmp_path / "io" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return provenance.hash_sources()["io"]

    monkeypatch.setattr(provenance, "PACKAGE_DIRECTORY", tmp_path)
    monkeypatch.setattr(provenance, "list_notebooks", list)
    write_and_hash_source("__init__.py", "")
    original_hash = write_and_hash_source("codings/elan.py", "VERSION = 1")
    assert (
        write_and_hash_source("codings/elan.py", '"""A docstring."""\nVERSION = 1  # a comment')
        == original_hash
    )
    assert write_and_hash_source("codings/__pycache__/elan.pyc", "bytecode") == original_hash
    edited_hash = write_and_hash_source("codings/elan.py", "VERSION = 2")
    assert len({original_hash, edited_hash, write_and_hash_source("codings/template.xml", "<a/>")}) == 3
