"""The docs' links lead somewhere, and the README leads to every page and defines its terms."""

import re

import pytest

from samebits.resources import ROOT

README = ROOT / "README.md"
PAGES = [ROOT / "CONTRIBUTING.md", ROOT / "SECURITY.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def links(page):
    for target in re.findall(r"\]\((?!https://)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / (path or page.name)).resolve(), anchor


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def broken(page):
    return [
        (path.name, anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_no_link_is_broken(page):
    assert not broken(page)


def test_a_broken_link_is_seen(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`, c\n[x](#a-b-c) [y](#d) [z](gone.md)", encoding="utf-8")
    assert broken(page) == [("page.md", "d"), ("gone.md", "")]


def test_the_readme_links_to_every_page():
    assert set(PAGES) <= {path for path, _ in links(README)}


@pytest.mark.parametrize(
    "term", ["adapter", "bundle", "case", "control", "gate", "pin", "receipt", "replay", "suite"]
)
def test_a_term_is_defined_where_the_readme_first_uses_it_and_in_the_glossary(term):
    first = re.search(rf"(?i)(\*\*)?\b{term}s?\b", README.read_text(encoding="utf-8"))
    assert first[1], "a term is in bold where it is defined"
    assert f"\n| {term.title()} |" in prose(ROOT / "docs" / "glossary.md")
