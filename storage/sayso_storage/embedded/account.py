"""The unprivileged account that Postgres runs under when Sayso runs as root, which Postgres refuses to be."""

import os
import pwd
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    def take_over(self, tree: Path) -> None:
        # The top goes last, so that the account cannot swap in a link while root is still walking.
        for path in (*tree.rglob("*"), tree):
            os.chown(path, self.uid, self.gid, follow_symlinks=False)


def account_for(folder: Path) -> Account | None:
    """The account to switch to: the folder's owner, or `nobody` in place of root. None if we are not root."""
    if os.geteuid() != 0:
        return None
    status = folder.stat()
    if status.st_uid != 0:
        return Account(status.st_uid, status.st_gid)
    nobody = pwd.getpwnam("nobody")
    return Account(nobody.pw_uid, nobody.pw_gid)
