"""The manual's pages, read as Markdown."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@dataclass(frozen=True)
class Block:
    """A fenced block of code."""

    page: Path
    line: int
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def _spans(page):
    return [span for token in _tokens(page) for span in token.children or ()]


def blocks(*languages, pages=PAGES):
    return [
        Block(page, token.map[0] + 1, token.content)
        for page in pages
        for token in _tokens(page)
        if token.type == "fence" and token.info in languages
    ]


def links(page):
    """Where the page's links and images point."""
    return [span.attrs[name] for span in _spans(page) for name in ("href", "src") if name in span.attrs]


def code_spans(page):
    return [span.content for span in _spans(page) if span.type == "code_inline"]


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = _tokens(page)
    headings = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    slugs = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{slug}-{repeat}" if repeat else slug for slug, count in slugs.items() for repeat in range(count)}
