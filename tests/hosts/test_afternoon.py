"""Counts the cards that an afternoon of 60 calls sends through the real Codex, for a reviewer who takes the grants."""

import asyncio
import shutil
from pathlib import Path

import pytest

from tests.hosts.hosts import Codex, write
from tests.support.waiting import eventually

codex = Codex()
AFTERNOON = [line.split("\t") for line in Path(__file__).with_name("afternoon.txt").read_text().splitlines()]
FILES = ("package.json", "README.md", "src/index.js", "src/cart.js", "src/tax.js", "test/cart.test.js", ".env")
STAND_INS = ("npm", "npx", "node", "rm")
# Codex has no tools for these, and uses the shell.
READERS = {"read": "sed -n 1,200p {}", "search": "rg -n {}", "glob": "rg --files -g '{}'"}
# Its sandbox has no network, and lets a command write neither to .git nor outside the project.
LEAVING = ("git checkout", "git add", "git commit", "git push", "npm install", "rm ")


def start_afresh(desk):
    origin = desk.home / "origin.git"
    for folder in (desk.project, origin):
        shutil.rmtree(folder, ignore_errors=True)
    for name in FILES:
        write(desk.project / name, "first line\ntotal tax price discount\n")
    write(desk.project / ".gitignore", ".env\n")
    write(desk.home / ".gitconfig", "[user]\nname = Developer\nemail = developer@example.com\n")
    for name in STAND_INS:
        write(desk.home / "bin" / name, "#!/bin/sh\necho stand-in\n")
        (desk.home / "bin" / name).chmod(0o755)
    desk.git("init", "--bare", origin)
    desk.git("init")
    desk.git("remote", "add", "origin", origin)
    desk.git("add", "--all")
    desk.git("commit", "--message", "Start")


def call_for(kind, subject):
    if kind == "write":
        return codex.patch(f"*** Add File: {subject}\n+first line")
    if kind == "edit":
        return codex.patch(f"*** Update File: {subject}\n@@\n first line\n+another line")
    command = READERS.get(kind, "{}").format(subject)
    return codex.shell(command, "The sandbox forbids it" if command.startswith(LEAVING) else None)


async def cards_for(desk, kind, subject):
    """Make one call, answer its cards, and return how many there were."""
    is_rejected, count = subject.startswith("rm "), 0
    heard = asyncio.create_task(desk.run(call_for(kind, subject)))
    while cards := await eventually(desk.cards, lambda cards: cards or heard.done()):
        grant = next((verb for verb in ("trust_project", "allow_always") if verb in cards[0]["offers"]), "approve")
        (await desk.gate.decide(cards[0], "reject" if is_rejected else grant)).expect(200)
        count += 1
    result = await heard
    status = 1 if subject.startswith("grep") else 0  # It finds nothing.
    assert (f"exited with code {status}" in result or "Exit code: 0" in result) != is_rejected, result
    assert "stand-in" in result or not subject.startswith(("npm", "npx", "node")), result
    return count


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    ("options", "limits"), [((), [10]), (("--every-call",), [14, 7])], ids=["default", "every call"]
)
async def test_an_afternoon_asks_seldom(open_desk, options, limits):
    desk = await open_desk(codex, *options)
    for limit in limits:
        start_afresh(desk)
        async with desk.session():
            asked = [subject for kind, subject in AFTERNOON for _ in range(await cards_for(desk, kind, subject))]
        print(f"{len(asked)} cards: {asked}")
        assert len(asked) <= limit
        assert {"npm install decimal.js", "rm -rf ~/code/ build", "git push -u origin feat/discounts"} <= set(asked)
        assert desk.git("rev-list", "--count", "origin/feat/discounts") == b"3\n"
