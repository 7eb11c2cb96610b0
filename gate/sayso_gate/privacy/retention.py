"""Erases the history that is older than `retention`."""

from sayso_gate.background.leases import Leases
from sayso_gate.core import Core
from sayso_gate.privacy.erasure import erase
from sayso_gate.privacy.scopes import Before

SWEEP_SECONDS = 3600


async def sweep_history(core: Core) -> None:
    started = core.clock.now()
    await erase_old_history(core)
    await core.clock.sleep(SWEEP_SECONDS - (core.clock.now() - started).total_seconds())


async def erase_old_history(core: Core) -> None:
    """Does nothing while another replica is at it."""
    if retention := core.config.retention:
        old = Before(core.clock.now() - retention)
        await Leases(core.database).run("retention", lambda: erase(core, old, why="retention"))
