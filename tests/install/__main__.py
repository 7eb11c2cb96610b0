"""`make test-install`: installs Sayso as a stranger would, outside the checkout, and follows the README.

It is no part of `make test`, because it needs a package index and the gate's default port.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from tests.install import distributions, first_steps, own_project, packages
from tests.install.stranger import CheckFailed, accounts_and_python


async def check(folder):
    accounts, python = accounts_and_python(folder)
    installations, from_sdist = await asyncio.gather(
        packages.install_each_way(python, folder), distributions.wheel_from_sdist(folder)
    )
    print(f"ok  Installed for {python}, with every file of the source", flush=True)
    (wheel,) = folder.glob("sayso-*.whl")
    distributions.check(wheel, from_sdist)
    print("ok  The wheel holds only names that start with sayso, and the migrations; the sdist's too", flush=True)
    (from_wheel,) = (installation for installation in installations if installation.source == "wheel")
    await own_project.ask_through_chats(from_wheel, folder)
    print("ok  Beside a user's own bot.py: a Slack tap, an escalation and a Telegram reply", flush=True)
    for installation in installations:
        for account in accounts:
            await first_steps.take(installation, account, folder)
            print(f"ok  From a {installation.source}, as {account.name}: demo, run, guard and hook", flush=True)


def main():
    os.umask(0o022)  # the ordinary user must be able to read what root installs
    with tempfile.TemporaryDirectory(prefix="sayso-install-") as name:
        folder = Path(name).resolve()
        folder.chmod(0o755)
        try:
            asyncio.run(check(folder))
        except CheckFailed as error:
            sys.exit(f"FAILED  {error}")


if __name__ == "__main__":
    main()
