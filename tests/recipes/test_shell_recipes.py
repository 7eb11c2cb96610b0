"""The cron line and the Actions step, run by a real shell against a real gate."""

import asyncio
import os
import shutil
import sysconfig

import pytest
import yaml

from tests.support.harness import key_of


@pytest.fixture
def shell(gate, tmp_path):
    async def run(*words, **env):
        path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
        env |= {"PATH": path, "HOME": str(tmp_path), "SAYSO_URL": gate.url, "SAYSO_KEY": key_of("agent")}
        process = await asyncio.create_subprocess_exec(*words, env=env, cwd=tmp_path)
        return await process.wait()

    return run


async def test_the_cron_line_acts_once_and_only_after_approval(recipes, gate, asked, shell, tmp_path):
    line = (recipes / "crontab").read_text().splitlines()[-1].split(maxsplit=5)[5]
    assert "%" not in line.replace(r"\%", ""), "cron ends a command at a bare %"
    tick = "sh", "-c", line.replace(r"\%", "%")
    (tmp_path / "prune.sh").write_text("#!/bin/sh\necho pruned >> runs\n")
    (tmp_path / "prune.sh").chmod(0o700)

    assert await shell(*tick) == 75
    assert not (tmp_path / "runs").exists()
    (await gate.decide(await asked())).expect(200)
    assert [await shell(*tick), await shell(*tick)] == [0, 0]
    assert (tmp_path / "runs").read_text() == "pruned\n"


@pytest.mark.skipif(not all(map(shutil.which, ("jq", "curl", "openssl"))), reason="needs jq, curl and openssl")
@pytest.mark.parametrize(("verb", "status"), [("approve", "claimed"), ("reject", "rejected")])
async def test_the_actions_step_passes_only_with_a_claim(recipes, gate, asked, shell, verb, status):
    script = yaml.safe_load((recipes / "github-actions.yml").read_text())["jobs"]["deploy"]["steps"][1]["run"]
    run = {"GITHUB_REPOSITORY": "a/b", "GITHUB_SHA": "c0ffee", "GITHUB_RUN_ID": "7", "GITHUB_RUN_ATTEMPT": "1"}
    step = asyncio.create_task(shell("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script, **run))

    request = await asked()
    assert request["action"]["args"] == {"repository": "a/b", "commit": "c0ffee"}
    (await gate.decide(request, verb)).expect(200)
    assert (await step == 0) == (verb == "approve")
    assert (await gate.get(request))["status"] == status


def test_the_manual_shows_the_cron_line_as_it_is(recipes):
    line = (recipes / "crontab").read_text().splitlines()[-1]
    assert line in (recipes.parents[1] / "docs/reference/integrations.md").read_text()
