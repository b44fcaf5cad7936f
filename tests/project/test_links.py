"""Every link in the Markdown leads to a file and a heading, and the README leads to every page."""

import re

from helpers import ROOT

PAGES = [path for pattern in ("*.md", "docs/*.md", "rt/**/*.md", "train/**/*.md") for path in ROOT.glob(pattern)]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def links(page):
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_no_link_is_broken():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(ROOT.glob("docs/*.md")) - {target for target, _ in links(ROOT / "README.md")} == set()


def test_every_module_that_the_docs_run_exists():
    named = {name for page in PAGES for name in re.findall(r"-m (?:sordino\.)?((?:bench|train)[\w.]*\w)", prose(page))}
    paths = [ROOT.joinpath(*name.split(".")) for name in named]
    assert paths
    assert [path for path in paths if not (path.with_suffix(".py").exists() or (path / "__main__.py").exists())] == []
