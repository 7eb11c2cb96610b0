"""The manual stays short enough to finish. Words are counted as `wc -w` counts them, code and tables included."""

from tests.docs.manual import PAGES, README, ROOT

DOCS = ROOT / "docs"


def words(pages):
    return sum(len(page.read_text("utf-8").split()) for page in pages)


def test_what_a_newcomer_reads_is_under_6000_words():
    guides = list((DOCS / "guides").glob("*.md"))
    assert guides
    assert words([README, DOCS / "concepts.md", *guides]) < 6_000


def test_the_whole_manual_is_under_32000_words():
    assert words(PAGES) < 32_000
