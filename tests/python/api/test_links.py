"""Every relative link in the Markdown files leads to a file, and every anchor to a heading."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[3]
PAGES = [
    *ROOT.glob("*.md"),
    *(page for top in ("bench", "docs", "examples", "src", "tests") for page in (ROOT / top).rglob("*.md")),
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them: in lower case, without punctuation, and with hyphens for spaces."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def relative_links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links_resolve():
    links = [(page, link) for page in PAGES for link in relative_links(page)]
    assert links
    assert [f"{page.relative_to(ROOT)}: {link}" for page, link in links if not resolves(page, link)] == []


def test_the_readme_links_every_page_of_the_manual():
    pages = {f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")}
    assert pages - set(relative_links(ROOT / "README.md")) == set()
