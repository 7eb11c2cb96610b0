"""The file of `sayso run --plan`: shown to reviewers, and bound to the approval by its hash."""

from pathlib import Path

from sayso import InvalidRequest
from sayso.digest import digest_of
from sayso.submission import MAX_BODY_BYTES


class Plan:
    """`preconditions` reads the file, and `attachments` shows that very reading, so the two cannot disagree."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._content = b""

    def preconditions(self, **_: object) -> dict[str, str]:
        self._content = self._read()
        return {"plan": digest_of(self._content)}

    def attachments(self, **_: object) -> dict[str, str]:
        try:
            text = self._content.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = None
        if text is None or "\0" in text:
            text = f"Not shown: these {len(self._content):,} bytes are not UTF-8 text. The approval binds their hash."
        return {self._path.name: text}

    def _read(self) -> bytes:
        try:
            if self._path.exists() and not self._path.is_file():
                raise InvalidRequest(f"The plan {self._path} must be a regular file, which can be read again later.")
            with self._path.open("rb") as file:
                content = file.read(MAX_BODY_BYTES + 1)
        except OSError as error:
            raise InvalidRequest(f"The plan {self._path} cannot be read: {error.strerror}.") from None
        if len(content) > MAX_BODY_BYTES:
            raise InvalidRequest(f"The plan {self._path} is larger than the 4 MiB that the gate accepts.")
        return content
