"""Edits the configuration as its author wrote it, and saves it whole and valid, or not at all."""

import stat
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Item, Table

from sayso.home import home
from sayso_bot.cli.init.platform import SetupError
from sayso_bot.cli.init.toml_deletion import without
from sayso_bot.server.settings import read_config
from sayso_bot.server.state import CONFIG_FILE, write_private
from sayso_gate.rules.config import Config, ConfigError

_BOM = "\ufeff"
_NEW_FILE = """\
# Sayso's configuration, and the only source of rights. `sayso doctor` checks it.
# With no rules or routes, every action waits for any one reviewer.
"""


class ConfigFile:
    """`config` is what the disk holds; `tables` is the document, with the changes that `save` will write.

    With `mending`, any TOML is opened. If it is not valid, `fault` says why, and `config` is empty until it is saved.
    """

    def __init__(self, path: Path | None, *, mending: bool = False) -> None:
        self.path = path or home() / CONFIG_FILE
        self.fault: ConfigError | None = None
        try:
            self.config = read_config(self.path) if self.path.exists() else Config()
        except ConfigError as error:
            if not (mending and _is_toml(self.path)):
                raise
            self.config, self.fault = Config(), error
        self._on_disk = _text_of(self.path)
        text = self._on_disk or _NEW_FILE
        self._bom = _BOM if text.startswith(_BOM) else ""
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._secrets: dict[Path, str] = {}
        self.tables: Any = tomlkit.parse(text.removeprefix(_BOM).replace("\r\n", "\n"))

    def put(self, *place: str, values: Mapping[str, object], comment: str) -> None:
        """Set keys in the table at `place`. The comment goes on the table's header, if the table is new."""
        *outer, name = place
        parent = self.tables
        for step in outer:
            parent = parent.setdefault(step, tomlkit.table(is_super_table=True))
        if name in parent:
            with _trailing_comments_moved(parent[name], to=parent[name]):
                parent[name].update(values)
        elif isinstance(parent, InlineTable) or self._is_dotted(place[0]):
            inline = tomlkit.inline_table()  # a header here would swallow the keys that follow
            inline.update(values)
            parent[name] = inline
        else:
            table = tomlkit.table()
            table.update(values)
            last = next(reversed(list(parent.values())), None) if isinstance(parent, Table) else None
            with _trailing_comments_moved(last, to=table):
                parent[name] = table.comment(comment)

    def delete(self, kind: str, name: str) -> None:
        """Delete a table such as [reviewers.NAME]. What was read from `tables` before is no longer part of it."""
        self.tables = without(self.tables, (kind, name))

    def reference(self, filename: str) -> str:
        """How this configuration names a file in SAYSO_HOME."""
        is_beside = self.path.parent.resolve() == home().resolve()
        return f"file:{filename if is_beside else home().absolute() / filename}"

    def keep_secret(self, filename: str, secret: str) -> str:
        """Have `save` write a private file in SAYSO_HOME. Returns the reference to it."""
        self._secrets[home() / filename] = secret + "\n"
        return self.reference(filename)

    def save(self) -> None:
        if _text_of(self.path) != self._on_disk:
            raise SetupError(f"{self.path} was changed meanwhile, and is left as it is. Run the command again.")
        text = self._bom + tomlkit.dumps(self.tables).replace("\n", self._newline)
        try:
            with ExitStack() as undo:
                for path, secret in self._secrets.items():
                    before = _text_of(path)
                    write_private(path, secret)
                    undo.callback(_restore, path, before)
                config = self._checked(text)
                if text != self._on_disk:
                    self._replace(text)
                undo.pop_all()
        except OSError as error:
            raise SetupError(f"Cannot write {self.path}: {error.strerror}. Nothing was changed.") from None
        self.config, self._on_disk, self._secrets = config, text, {}

    def _is_dotted(self, name: str) -> bool:
        return any(key and key.key == name and key.is_dotted() for key, _ in self.tables.body)

    def _checked(self, text: str) -> Config:
        """The draft lies beside the file, since `file:` references are relative to it."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self.path.parent) as draft:
            draft.write(text.encode())
            draft.flush()
            try:
                return read_config(Path(draft.name))
            except ConfigError as error:
                mistakes = str(error).replace(draft.name, str(self.path))
                raise SetupError(f"Nothing was changed, because the result would not be valid:\n{mistakes}") from None

    def _replace(self, text: str) -> None:
        target = self.path.resolve()  # a link stays a link
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o600
        write_private(target, text)
        target.chmod(mode)


@contextmanager
def _trailing_comments_moved(table: object, *, to: Table) -> Iterator[None]:
    """tomlkit files the comment above a header under the table before it, so additions would part the two."""
    body = table.value.body if isinstance(table, Table) else []
    trailing: list[Item] = []
    while body and body[-1][0] is None:
        trailing.append(body.pop()[1])
    yield
    for line in reversed(trailing):
        to.value.append(None, line)


def _is_toml(path: Path) -> bool:
    try:
        tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError):
        return False
    return True


def _text_of(path: Path) -> str | None:
    return path.read_bytes().decode() if path.exists() else None


def _restore(path: Path, text: str | None) -> None:
    if text is None:
        path.unlink()
    else:
        write_private(path, text)
