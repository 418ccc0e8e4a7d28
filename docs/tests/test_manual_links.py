"""The manual's links and anchors."""

import re
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from docs.generator.sections import DOCS

PAGES = sorted([*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")])


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page):
    """As GitHub makes them."""
    found = tokens(page)
    headings = [found[at + 1] for at, token in enumerate(found) if token.type == "heading_open"]
    titles = ["".join(span.content for span in heading.children) for heading in headings]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    spans = [span for token in tokens(page) for span in token.children or ()]
    for link in filter(None, (span.attrs.get("href") or span.attrs.get("src") for span in spans)):
        address = urlsplit(unquote(link))
        target = page.parent / (address.path or page.name)
        if not address.scheme and not (target.exists() and has_anchor(target, address.fragment)):
            yield link


def has_anchor(page, anchor):
    return not anchor or anchor in anchors(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `lane`'s end\n[a](#a-lanes-end) [b](page.md#gone) ![c](gone.png) `[d](code)`")
    assert list(broken_links(page)) == ["page.md#gone", "gone.png"]
