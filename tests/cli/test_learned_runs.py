"""`sayso run` in a workspace, and `sayso approve` with a grant."""

from tests.cli.test_run import request_named_in
from tests.support.processes import run_sayso


async def test_a_granted_reader_runs_unasked_until_a_link_leads_out_of_the_work_tree(gate, env_of, tmp_path):
    project = tmp_path / "project"
    for folder in (".git", "src"):
        (project / folder).mkdir(parents=True)
    (project / ".git" / "HEAD").touch()
    (project / "a.txt").write_text("inside")
    (tmp_path / "b.txt").write_text("outside")
    (project / "src" / "b.txt").symlink_to(tmp_path / "b.txt")

    def cat(path, *options):
        return run_sayso(
            "run", "--no-wait", "--workflow", "w", *options, "cat", path, env=env_of("agent"), cwd=project / "src"
        )

    request = await request_named_in(gate, (await cat("../a.txt")).stderr)
    assert request["action"]["workspace"] == str(project)
    refused = await run_sayso("approve", request["id"], "--always", env=env_of("first"))
    assert "not allowed for the future" in refused.stderr
    granted = await run_sayso("approve", request["id"], "--for-run", env=env_of("first"))
    assert "approve with --for-run" in granted.stdout
    assert "now pass in this workflow" in granted.stdout
    assert (await cat("../a.txt")).stdout == "inside"

    held = await cat("b.txt", "--key", "linked", "--workspace", "..")
    assert (held.returncode, held.stdout) == (75, "")
    request = await request_named_in(gate, held.stderr)
    assert "src/b.txt leads out of the workspace" in request["action"]["preconditions"]["found_on_disk"]
    (await gate.decide(request)).expect(200)
    assert (await cat("b.txt", "--key", "linked")).stdout == "outside"


async def test_approve_can_trust_the_project(gate, env_of):
    def call(tool):
        return gate.ask(tool, {"path": "a.txt"}, action={"workspace": "/data/x"})

    request = await call("read_file")
    granted = await run_sayso("approve", request["id"], "--trust-project", env=env_of("first"))
    assert granted.returncode == 0, granted.stderr
    assert (await call("edit_file"))["grounds"][0]["grant"] == "project"
