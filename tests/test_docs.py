"""The manual's examples run, and its links lead somewhere."""

import json
import re
import runpy
import shlex
from pathlib import Path

import pytest

import verify

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") or blocks(page, "console")], ids=name
)
def test_examples_run(page, cli, tmp_path, monkeypatch):
    """Python blocks run as one script; then each `$ verify …` line of a console block."""
    program = "\n".join(blocks(page, "python"))
    if "import torch" in program:
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text(program, "utf-8")
    runpy.run_path("example.py")
    for line in re.findall(r"^\$ verify (.*)", "".join(blocks(page, "console")), re.M):
        assert cli(*shlex.split(line, comments=True)).code == 0, line


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`|^    .*?$", "", page.read_text("utf-8"), flags=re.S | re.M)
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_published_schema_is_current():
    def plain(pairs):  # only some releases of Pydantic spell out this default
        return dict(pair for pair in pairs if pair != ("additionalProperties", True))

    texts = (ROOT / "docs" / "certificate.schema.json").read_text(), json.dumps(verify.schema())
    published, current = (json.loads(text, object_pairs_hook=plain) for text in texts)
    assert published == current


def test_the_citation_names_this_release():
    assert f"version: {verify.__version__}" in (ROOT / "CITATION.cff").read_text().splitlines()
