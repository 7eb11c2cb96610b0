"""docs/guides/home-lab.md, once with Telegram and once with the inbox alone."""

import os

import pytest

from sayso_bot.demo.standins.telegram import StandInTelegram
from tests.guides.reviewers import SIGN_IN_LINK, InTelegram
from tests.setup.support import PAIRING_LINK, telegram_flags

NOT_APPROVED, STILL_PENDING = 77, 75


@pytest.fixture
async def telegram():
    async with StandInTelegram() as chat:
        yield chat


async def connect(reader, telegram):
    """Flags take the place of the pasted token, and of Telegram's own server."""
    reader.changes["sayso init telegram"] = " ".join(("sayso init telegram", *telegram_flags(telegram)))
    owner = InTelegram(telegram)
    init = await reader.start("sayso init")
    await telegram.write(owner.user, owner.user, f"/start {(await init.shows(PAIRING_LINK))[1]}")
    await owner.answer("Approve")
    await init.ends()
    await (await reader.start("sayso serve")).shows("is listening")
    return owner


@pytest.mark.parametrize("channel", ["telegram", "inbox"])
async def test_the_guide(telegram, reader, sign_in, channel):
    reader.open("home-lab.md")
    snapshot = reader.home / "lab/snapshots/old.tar"

    gate = await reader.start("sayso serve")
    await reader.sees("Sign in")
    owner = inbox = await sign_in((await gate.shows(SIGN_IN_LINK))[1])

    if channel == "telegram":
        await gate.interrupt()
        owner = await connect(reader, telegram)
    else:
        reader.skip("sayso init")
        reader.skip("sayso serve")

    await reader.run("mkdir")
    prune = reader.take("sayso run")
    waiting = await reader.spawn(prune)
    await owner.answer("Approve", "sh prune.sh", "Prune old snapshots", "-mtime +30")
    await waiting.ends()
    await reader.sees("old.tar")
    assert not snapshot.exists()

    snapshot.touch()
    os.utime(snapshot, (0, 0))
    waiting = await reader.spawn(prune)
    await owner.answer("Reject")
    await waiting.ends(NOT_APPROVED)

    cron_job = reader.take("--no-wait")
    await (await reader.spawn(cron_job)).ends(STILL_PENDING)
    assert snapshot.exists()
    await owner.answer("Approve", "sh prune.sh")
    await (await reader.spawn(cron_job)).ends()
    assert "snapshots/old.tar" in (reader.home / "lab/prune.log").read_text()
    snapshot.touch()
    os.utime(snapshot, (0, 0))
    await (await reader.spawn(cron_job)).ends()
    assert snapshot.exists()

    waiting = await reader.start("sayso ask")
    await owner.choose("nas", "Which disk")
    await waiting.ends()
    await reader.sees("Copying")

    reader.configure("disk report")
    assert "Filesystem" in await reader.run("df -h")
    assert "denied" in await reader.run("photos", NOT_APPROVED)
    history = (await inbox.get("/inbox/history")).text
    assert "df -h" in history
    assert "snapshots/photos" in history

    await reader.run("sayso backup")
    assert (reader.home / "lab/sayso.backup").stat().st_size
    reader.cannot_run("service install")
