"""The manual is short, its links lead somewhere, and its reference is that of the source."""

import inspect
import re
import textwrap
from unittest.mock import MagicMock

import pytest

import reference
from dlbox import connections, deploys, facts
from dlbox.checks import codes
from dlbox.project import Project, _project
from shared import ROOT

PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
CALLS = [call for calls in reference.public_calls().values() for call in calls]


def test_the_reference_is_current():
    written = {path: path.read_text() for path in reference.FOLDER.iterdir()}
    assert written == reference.pages(), "run `make reference`"


def test_the_other_pages_have_at_most_ten_thousand_words():
    assert sum(len(page.read_text().split()) for page in (ROOT / "docs").glob("*.md")) <= 10_000


def test_exactly_the_findings_have_a_meaning():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    used = set(re.findall(r'\bFinding\(\s*"([\w-]+)"', source)) | set(re.findall(r'\("(slow-\w+)",', source))
    assert len(re.findall(r'(?<!class )\bFinding\(\s*[^"\s]', source)) == 1, "give each code as a literal"
    assert sorted(one.code for group in codes.groups() for one in group.codes) == sorted(used)


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.__qualname__)
def test_a_public_call_documents_its_arguments_and_its_example_runs(call, monkeypatch):
    text, _, example = inspect.getdoc(call).partition(".. code:: python")
    is_fact = call.__module__.startswith("dlbox.facts")
    arguments = [] if is_fact else list(inspect.signature(call).parameters)
    assert re.findall(r"(?m)^\+ (\w+): ", text) == [name for name in arguments if name not in ("self", "arguments")]
    assert call.__name__ in example

    for module in (deploys, _project):
        monkeypatch.setattr(module, "add", MagicMock())
    monkeypatch.setattr(deploys.operation, "is_managed", lambda: True)
    for name in ("patches", "passwords"):
        monkeypatch.setattr(connections, name, MagicMock())
    names = vars(facts) | vars(deploys) | {"Project": Project, "project": Project("demo"), "host": MagicMock()}
    exec(textwrap.dedent(example), names)


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    links = [
        (page, *link) for page in PAGES for link in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text())
    ]
    targets = [(page.parent / path if path else page, anchor) for page, path, anchor in links]
    broken = [
        (path, anchor) for path, anchor in targets if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert links and broken == []


def test_the_source_names_only_pages_that_exist():
    files = [
        path
        for top in ("src", "examples", "inventories")
        for path in (ROOT / top).rglob("*")
        if path.suffix in (".py", ".sh")
    ]
    named = {name for path in files for name in re.findall(r"docs/[\w/]+\.md", path.read_text())}
    assert [name for name in named if not (ROOT / name).exists()] == []
