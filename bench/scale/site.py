"""A real gate on a Postgres of its own, and what the two use of the machine."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from sayso_bot.demo.drill.process import GateProcess
from sayso_bot.server.process import services_on
from sayso_bot.server.settings import read_config
from sayso_gate.engine.clock import Clock
from sayso_gate.services import Services
from sayso_storage.embedded import embedded_postgres

REQUESTERS = ("bench", "billing", "support", "deploys")
_SECRET_KEY = sha256(b"bench").hexdigest()
_POLICY = """
[reviewers.bench]
key = "bench-reviewer-key"
[reviewers.manager]
key = "manager-reviewer-key"
[routes.default]
stages = [{ reviewers = ["bench"], timeout = "24h", remind_before = "1h" }, { reviewers = ["manager"] }]
""" + "".join(f'[requesters.{name}]\nkey = "{name}-requester-key"\nmax_open = 1000000000\n' for name in REQUESTERS)


def bearer(name: str, role: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {name}-{role}-key"}


@dataclass
class Site:
    gate: GateProcess
    services: Services  # in this process, on the gate's database, with nothing running

    def gate_cpu(self) -> float:
        return cpu_seconds(self.gate.pid)

    async def postgres_cpu(self) -> dict[int, float]:
        """By process, as they come and go. Autovacuum is left out: it would be charged to whatever ran beside it."""
        sql = "SELECT pid FROM pg_stat_activity WHERE backend_type <> 'autovacuum worker'"
        return {pid: cpu_seconds(pid) for (pid,) in await self.services.database.fetch(sql)}

    def gate_kib(self) -> int:
        return int(Path(f"/proc/{self.gate.pid}/status").read_text().partition("VmRSS:")[2].split()[0])

    def gate_files(self) -> int:
        return len(list(Path(f"/proc/{self.gate.pid}/fd").iterdir()))


@dataclass
class CpuSeconds:
    gate: float = 0
    postgres: float = 0


@asynccontextmanager
async def cpu_used(site: Site) -> AsyncIterator[CpuSeconds]:
    """Filled in at the end of the block."""
    used, postgres, gate = CpuSeconds(), await site.postgres_cpu(), site.gate_cpu()
    yield used
    used.gate = site.gate_cpu() - gate
    used.postgres = sum(max(seconds - postgres.get(pid, 0), 0) for pid, seconds in (await site.postgres_cpu()).items())


@asynccontextmanager
async def open_site(home: Path, more_policy: str = "") -> AsyncIterator[Site]:
    async with (
        embedded_postgres(home / "postgres") as url,
        GateProcess(f'database = "{url}"\nsecret_keys = ["{_SECRET_KEY}"]\n{_POLICY}{more_policy}', home) as gate,
        services_on(url, read_config(gate.config_file), home, Clock()) as services,
    ):
        yield Site(gate, services)


def cpu_seconds(pid: int | None) -> float:
    """From the scheduler, which counts nanoseconds where `times` counts hundredths."""
    nanoseconds = 0
    with suppress(FileNotFoundError, ProcessLookupError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            nanoseconds += int((thread / "schedstat").read_text().split()[0])
    return nanoseconds / 1e9
