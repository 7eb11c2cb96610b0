"""The files in deploy/ fit the gate and each other. No container engine or service manager is involved."""

import configparser
import json
import re
import shlex
import sys
from asyncio import create_subprocess_exec
from pathlib import Path

import pytest
import yaml

from sayso_bot.cli.serve import serve
from sayso_bot.server.process import DRAIN_SECONDS
from sayso_bot.server.settings import read_config
from sayso_gate.features.audit.sealer import LAST_TURN_SECONDS

DEPLOY = Path(__file__).parents[2] / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
HEALTH_CHECK, COMMAND = map(json.loads, re.findall(r"CMD (\[.*\])", DOCKERFILE))
COMPOSED = yaml.safe_load((DEPLOY / "compose/compose.yaml").read_text())["services"]["gate"]
MANIFESTS = {one["kind"]: one for path in DEPLOY.glob("kubernetes/*") for one in yaml.safe_load_all(path.read_text())}
POD = MANIFESTS["StatefulSet"]["spec"]["template"]["spec"]
(CONTAINER,) = POD["containers"]
UNIT = configparser.ConfigParser(interpolation=None)
UNIT.read(DEPLOY / "systemd/sayso.service")
SERVICE = UNIT["Service"]

CONFIGS = {
    "compose": ((DEPLOY / "compose/config/sayso.toml").read_text(), "0.0.0.0"),
    "kubernetes": (MANIFESTS["ConfigMap"]["data"]["sayso.toml"], "0.0.0.0"),
    "systemd": ((DEPLOY / "systemd/sayso.toml").read_text(), "127.0.0.1"),
}


@pytest.mark.parametrize("name", CONFIGS)
def test_each_configuration_loads_and_holds_no_key_that_can_decide(name, tmp_path, monkeypatch):
    text, host = CONFIGS[name]
    for variable in COMPOSED["environment"]:
        monkeypatch.setenv(variable, "5a" * 32)
    (tmp_path / "agent.key").write_text("6b" * 32)
    (tmp_path / "sayso.toml").write_text(text)
    config = read_config(tmp_path / "sayso.toml")
    assert config.bind == (host, CONTAINER["ports"][0]["containerPort"])
    assert [reviewer.key for reviewer in config.reviewers.values()] == [None]


@pytest.mark.parametrize("command", [COMMAND, shlex.split(SERVICE["ExecStart"])])
def test_each_start_names_its_configuration_so_that_no_sign_in_link_is_logged(command):
    assert command[1] == "serve"
    assert serve.make_context("serve", command[2:]).params["config"] == Path("/etc/sayso/sayso.toml")
    assert not {"command", "entrypoint", "args"} & {*COMPOSED, *CONTAINER}


async def test_every_probe_passes_on_a_running_gate(gate):
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        (await gate.call(None, "GET", CONTAINER[probe]["httpGet"]["path"])).expect(200)
    script = HEALTH_CHECK[-1].replace("8470", gate.url.rpartition(":")[2])
    check = await create_subprocess_exec(sys.executable, "-c", script)
    assert await check.wait() == 0


def test_a_stopping_gate_gets_time_to_drain_and_seal():
    pause = int(CONTAINER["lifecycle"]["preStop"]["exec"]["command"][-1])
    allowed = (
        POD["terminationGracePeriodSeconds"] - pause,
        int(COMPOSED["stop_grace_period"].removesuffix("s")),
        int(SERVICE["TimeoutStopSec"]),
    )
    assert min(allowed) > 2 * DRAIN_SECONDS + LAST_TURN_SECONDS  # aiohttp waits once more after it cancels


def test_the_audit_head_is_on_a_lasting_volume_of_the_images_own_account():
    home = re.search(r"SAYSO_HOME=(\S+)", DOCKERFILE)[1]
    (claim,) = MANIFESTS["StatefulSet"]["spec"]["volumeClaimTemplates"]
    assert {"name": claim["metadata"]["name"], "mountPath": home} in CONTAINER["volumeMounts"]
    assert f"home:{home}" in COMPOSED["volumes"]
    user = POD["securityContext"]["runAsUser"]
    assert f"--uid {user} " in DOCKERFILE
    assert f"USER {user}:" in DOCKERFILE
