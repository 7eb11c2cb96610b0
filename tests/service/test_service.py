"""One set-up's way into the service and back. It is one story, since each step copies the program or starts a gate."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from sayso_bot.cli.service import system
from sayso_bot.demo.drill.ports import ReservedPort

OLD_SECRET_KEY = "5a" * 32
VARIABLES = {"GATE_KEY": OLD_SECRET_KEY, "PAY_KEY": "pay-0123456789"}
CONFIG = """\
# My own words.
listen = "127.0.0.1:{port}"
secret_keys = ["env:GATE_KEY"]

[requesters.local]
key = "file:requester.key"

[requesters.cron]
key = "file:~/cron.key"

[reviewers.owner]
key = "old-reviewer-key-0123456789"

[credentials.pay]
value = "env:PAY_KEY"
requesters = ["local"]

[[rules]]
name = "commands"
when = 'tool != "refund"'
then = "allow"
"""
SET_UP = """
umask 077; mkdir -p .local/state/sayso/hooks; echo old-cron-key-0123456789 > cron.key; cd .local/state/sayso
echo old-local-key-0123456789 > requester.key; echo '{}' > hooks/codex.json; printf %s "$CONFIG" > sayso.toml
"""


@contextmanager
def own_gate(machine, **variables):
    with machine.start_as_user(*machine.sayso, "serve", **variables) as gate:
        try:
            assert "listening" in (line := gate.stdout.readline()), line
            yield
        finally:
            gate.terminate()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def call(url, key, method="GET", **options):
    return httpx.request(method, url, headers={"Authorization": f"Bearer {key}"}, trust_env=False, **options)


@pytest.mark.timeout(600)
def test_a_set_up_moves_behind_another_account_and_back(machine):
    port, layout = ReservedPort(), machine.layout
    url = f"http://127.0.0.1:{port.number}"
    machine.as_user("sh", "-ec", SET_UP, CONFIG=CONFIG.format(port=port.number))
    with own_gate(machine, **VARIABLES):
        action = {"action": {"tool": "refund", "args": {"order": "17"}}}
        asked = call(f"{url}/v1/requests", "old-local-key-0123456789", "POST", json=action).raise_for_status().json()
        old_link = machine.as_user(*machine.sayso, "link", **VARIABLES).strip()
        assert call(old_link, "none").status_code == 200
        old_signers = call(f"{url}/.well-known/jwks.json", "none").json()
    request = f"{url}/v1/requests/{asked['id']}"

    a_failure_changes_nothing(machine)

    machine.refuse_once("enable")  # by then the service holds the set-up, so the next run upgrades it and finishes
    machine.install(status=1, **VARIABLES)
    (layout.program / "of-the-earlier-release").touch()
    report = machine.install()
    assert not (layout.program / "of-the-earlier-release").exists()
    assert (machine.root / "run/enabled").exists()
    for left_to_do in ("credentials.pay.value", "key rotate owner", "requester cron", "PAY_KEY", "user/cron.key"):
        assert left_to_do in report
    if shutil.which("systemd-analyze"):
        subprocess.run(["systemd-analyze", "verify", layout.unit], check=True)

    kept = {str(path.relative_to(machine.home)) for path in contents(machine.home)}
    assert kept == {"url", "requester.key", "service", "hooks/codex.json"}
    key = (machine.home / "requester.key").read_text().strip()
    assert call(request, key).json()["status"] == "pending"
    assert "asked-and-ran" in machine.as_user("timeout", "30", *machine.sayso, "run", "--", "echo", "asked-and-ran")
    the_user_is_shut_out(machine)

    for old_key in ("local", "cron", "reviewer"):
        assert call(request, f"old-{old_key}-key-0123456789").status_code == 401
    assert call(old_link, "none").status_code == 401
    assert call(f"{url}/.well-known/jwks.json", "none").json()["keys"][0] not in old_signers["keys"]
    assert [json.loads(text) for text in contents(layout.state / "retired-receipt-keys").values()] == [old_signers]
    assert not any(OLD_SECRET_KEY in path.read_text() for path in layout.state.iterdir() if path.is_file())
    assert call(machine.sudo(layout.launcher, "link").strip(), "none").status_code == 200
    assert "is intact" in machine.sudo(layout.launcher, "audit", "verify")

    machine.sudo(layout.launcher, "service", "uninstall", "--root", machine.root)
    assert_no_service(machine)
    assert (machine.home / "sayso.toml").read_text().startswith("# My own words.")
    assert (machine.home / "credentials.pay.value.secret").read_text().strip() == VARIABLES["PAY_KEY"]
    with own_gate(machine):
        assert call(request, key).json()["status"] == "pending"
        assert "is intact" in machine.as_user(*machine.sayso, "audit", "verify")


def a_failure_changes_nothing(machine):
    before = contents(machine.home)
    assert "needs root" in machine.as_user(*machine.sayso, "service", "install", "--root", machine.root, status=1)
    machine.refuse_once("show")
    assert "needs systemd" in machine.install(status=1)
    programs = machine.layout.program.parent
    machine.layout.old_program.mkdir(parents=True)
    assert "did not make it" in machine.install(status=1)
    machine.layout.old_program.rmdir()
    programs.chmod(0o775)
    assert f"can write to {programs}" in machine.install(status=1)
    programs.chmod(0o755)
    machine.refuse_once("start")  # the last step, after the keys of the copy have been replaced
    assert "Failed to start" in machine.install(status=1, **VARIABLES)
    assert_no_service(machine)
    assert contents(machine.home) == before


def the_user_is_shut_out(machine):
    layout = machine.layout
    for name in ("secret.key", "sayso.toml", "postgres/data/PG_VERSION"):
        assert (layout.state / name).exists()
        assert "Permission denied" in machine.as_user("cat", layout.state / name, status=1)
    assert machine.as_user("find", "-L", layout.program.parent, layout.unit.parent, "-writable") == ""
    loaded = Path(f"/proc/{(machine.root / 'run/pid').read_text()}/maps")
    maps = machine.sudo(
        "setpriv", "--reuid", machine.account, "--regid", machine.account, "--clear-groups", "cat", loaded
    )
    files = {line.split()[5] for line in maps.splitlines() if " /" in line}
    assert [file for file in files if not file.startswith((f"{layout.program}/", "/usr/", "/lib", "/dev/"))] == []
    for command in ("link", "serve"):
        assert f"sudo {layout.launcher}" in machine.as_user(*machine.sayso, command, status=1)
    assert "with sudo" in machine.as_user(layout.launcher, "link", status=1)
    assert "Permission denied" in machine.as_user(*machine.sayso, "link", status=1, SAYSO_HOME=str(layout.state))


def assert_no_service(machine):
    layout = machine.layout
    assert not any(path.exists() for path in (layout.unit, layout.record, layout.state, machine.root / "run/enabled"))
    assert list(layout.program.parent.iterdir()) == []
    assert system.find_account(machine.account) is None
