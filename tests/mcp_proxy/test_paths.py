"""The files that a tool call's arguments name."""

import pytest

from sayso.mcp.paths import paths_in


@pytest.mark.parametrize(
    "text", ["a b.md", "/srv/a b.md", "file:///srv/a%20b.md", "FILE://localhost/srv/a%20b.md", "file:/srv/a b.md"]
)
def test_a_file_is_watched_however_it_is_spelled(text):
    assert paths_in({"uri": text}, ["/srv"]) == {"uri": "/srv/a b.md"}


def test_only_a_uri_is_decoded():
    assert paths_in({"path": "a%20b.md"}, ["/srv"]) == {"path": "/srv/a%20b.md"}
