"""The configuration, the files with secrets, and the command itself."""

import json
import socket

from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from click.testing import CliRunner

from sayso_bot.cli import main
from sayso_gate.rules.config.values import hash_key
from tests.support.harness import PEOPLE

OWNER = f'[reviewers.owner]\nkey = "{hash_key("a key")}"\n'


def test_a_fresh_installation_passes_and_gains_no_file(doctor):
    path = doctor.write(OWNER)
    result = CliRunner().invoke(main, ["doctor"])
    assert result.exit_code == 0, result.output
    assert "To fix: start it with `sayso serve`" in result.output
    assert result.output.endswith("2 ok, 1 unchecked, 1 warning\n")
    assert list(doctor.home.iterdir()) == [path]


def test_every_mistake_in_the_configuration_fails_with_its_line(doctor):
    path = doctor.write("colour = 1\nretention = 2")
    result = CliRunner().invoke(main, ["doctor", "--json", "--config", str(path)])
    report = json.loads(result.output)
    assert (result.exit_code, report["ok"]) == (1, False)
    assert sorted(finding["message"].split(": ")[0] for finding in report["findings"]) == [f"{path}:3", f"{path}:4"]


async def test_no_configuration_points_to_init(doctor):
    assert (await doctor.again()).shows("failed", "configuration", "sayso init")


async def test_surprising_policy_and_idle_reviewers_are_warned_of(doctor):
    report = await doctor(
        f"""{OWNER}[reviewers.idle]\ntelegram = 7
        [routes.default]\nstages = [{{ reviewers = ["owner"] }}]
        [routes.unused]\nstages = [{{ reviewers = ["idle"] }}]
        [[rules]]\nname = "all"\nwhen = 'requester == "local"'\nthen = "allow"
        """
    )
    [policy] = report.about("policy")
    assert "allows even tools that are not declared" in policy.message
    assert report.shows("warning", "reviewers.idle", "on no route")
    assert report.shows("warning", "reviewers.idle", "add the [telegram] table")
    assert not report.about("reviewers.owner")


async def test_listening_beyond_loopback_is_warned_of(doctor):
    assert (await doctor(OWNER, listen="0.0.0.0:0")).shows("warning", "listen", "TLS")
    assert not (await doctor('public_url = "https://sayso.example"', listen="0.0.0.0:0")).about("listen")
    assert not (await doctor(OWNER, listen="[::1]:0")).about("listen")


async def test_a_reviewers_key_on_the_disk_is_warned_of_and_not_shown(doctor, monkeypatch):
    monkeypatch.setenv("THIRD_KEY", "third-key")
    (doctor.home / "fourth.key").write_text("fourth-key")
    others = '[reviewers.third]\nkey = "env:THIRD_KEY"\n[reviewers.fourth]\nkey = "file:fourth.key"\n'
    report = await doctor(PEOPLE + OWNER + others)
    warned = {finding.subject for finding in report if finding.subject.endswith(".key")}
    assert warned == {"reviewers.first.key", "reviewers.second.key", "reviewers.fourth.key"}
    assert "key-for-tests" not in str(report)


async def test_only_files_that_hold_a_secret_must_be_private(doctor):
    key_file = doctor.home / "agent.key"
    key_file.write_text("agent-key")
    key_file.chmod(0o644)
    doctor.write(OWNER + '[requesters.agent]\nkey = "file:agent.key"').chmod(0o644)
    assert [finding.fix for finding in (await doctor.again()).about("secrets")] == [f"chmod 600 {key_file}"]

    (path := doctor.write(PEOPLE)).chmod(0o646)
    report = await doctor.again()
    assert report.shows("warning", "secrets", f"chmod 600 {path}")
    assert report.shows("failed", "secrets", "become a reviewer")


async def test_another_program_on_the_gates_port_fails(doctor):
    async with Server(web.Application()) as server:
        assert (await doctor(OWNER, listen=f"127.0.0.1:{server.port}")).shows("failed", "gate", "not Sayso")


async def test_a_gate_that_hangs_fails(doctor, monkeypatch):
    monkeypatch.setattr("sayso_bot.cli.doctor.running.ANSWER_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        report = await doctor(OWNER, listen=f"127.0.0.1:{silent.getsockname()[1]}")
    assert report.shows("failed", "gate", "does not answer")
