"""A repository's settings can name programs. Neither the checks nor what they let out of a sandbox may run those."""

import shutil

import pytest

from sayso.disk import find_path_problem
from tests.support.repositories import commit, git


def repository(folder, *names):
    folder.mkdir(exist_ok=True)
    git(folder, "init")
    for name in ("a.py", *names):
        (folder / name).write_text("old")
    commit(folder, ".")
    return folder


@pytest.fixture
def project(tmp_path):
    return repository(tmp_path / "project")


@pytest.fixture
def submodule(project, tmp_path):
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", repository(tmp_path / "library"), "lib")
    commit(project, ".")
    return project / "lib"


def problem_with_diff(project, folder):
    read = {"folder": str(folder), "shows": "differences", "revisions": [], "paths": []}
    return find_path_problem(str(project), [str(folder)], [], {"git": [read]})


def problem_outside_sandbox(project):
    return find_path_problem(str(project), [str(project)], [], {"git_hooks": True})


@pytest.mark.parametrize(
    ("filtered", "checked"), [(".", "."), ("nested", "nested"), ("lib", "lib"), ("lib", "."), ("nested", ".")]
)
@pytest.mark.usefixtures("submodule")
def test_checking_a_diff_runs_no_filter(project, tmp_path, filtered, checked):
    repository(project / "nested")
    commit(project, "nested")
    trace = tmp_path / "ran"
    git(project / filtered, "config", "filter.own.clean", f"touch {trace}; cat")
    (project / filtered / ".gitattributes").write_text("a.py filter=own")
    (project / filtered / "a.py").write_text("new")

    assert problem_with_diff(project, project / checked) is None
    assert not trace.exists()
    git(project / checked, "status")
    assert trace.exists()


def test_where_files_cannot_be_compared_any_tracked_secret_may_be_printed(project):
    nested = repository(project / "nested", ".env")
    (nested / "src").mkdir()
    assert problem_with_diff(nested, nested / "src") is None
    assert "Git could print nested/.env" in problem_with_diff(project, nested / "src")
    git(nested, "rm", ".env")
    assert "Git could print nested/.env" in problem_with_diff(project, nested)


@pytest.mark.parametrize(
    ("key", "shown"),
    [
        ("core.fsmonitor", "core.fsmonitor"),
        ("credential.https://ann:hunter2@example.com.helper", "credential.*.helper"),
        ("filter.strip.clean", "filter.*.clean"),
        ("remote.origin.uploadPack", "remote.*.uploadpack"),
    ],
)
def test_a_program_in_the_repositorys_settings_is_found(project, key, shown):
    git(project, "config", key, "false")
    assert problem_outside_sandbox(project) is None
    git(project, "config", key, "tools/helper")
    assert f"setting {shown} names a program" in problem_outside_sandbox(project)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("core.fsmonitor", "False"),
        ("core.sshCommand", "ssh -i ~/.ssh/work -o IdentitiesOnly=yes"),
        ("credential.helper", "store"),
        ("filter.lfs.smudge", "git-lfs smudge -- %f"),
    ],
)
def test_a_well_known_setting_passes(project, key, value):
    git(project, "config", key, value)
    assert problem_outside_sandbox(project) is None


def test_the_users_own_filter_counts_and_files_are_compared_without_it(tmp_path, monkeypatch):
    project, trace = repository(tmp_path / "project", ".env"), tmp_path / "ran"
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    git(project, "config", "--global", "filter.a=b.clean", f"touch {trace}; cat")
    git(project, "config", "--global", "filter.a=b.required", "true")
    (project / ".gitattributes").write_text("* filter=a=b")
    (project / "a.py").write_text("new")
    assert problem_with_diff(project, project) is None
    (project / ".env").write_text("new")
    assert "Git could print .env" in problem_with_diff(project, project)
    assert "setting filter.*.clean names a program" in problem_outside_sandbox(project)
    assert not trace.exists()


def test_a_repository_that_git_add_would_make_a_submodule_is_found(project):
    (project / "vendor").mkdir()
    repository(project / "vendor/x")
    assert "vendor/x is another repository" in problem_outside_sandbox(project)
    (project / ".gitignore").write_text("vendor")
    assert problem_outside_sandbox(project) is None


@pytest.mark.usefixtures("submodule")
def test_a_diff_that_is_set_to_enter_submodules_asks(project):
    git(project, "config", "diff.submodule", "diff")
    assert "the files of submodules" in problem_with_diff(project, project)


@pytest.mark.parametrize("key", ["include.path", "includeIf.onbranch:release/**.path"])
def test_settings_that_are_included_from_the_project_are_found(project, key):
    git(project, "config", key, "../shared.conf")
    assert "settings from shared.conf, which the agent can edit" in problem_outside_sandbox(project)


def test_a_workspace_that_was_made_into_a_bare_repository_is_found(project):
    (package := project / "package").mkdir()
    assert problem_outside_sandbox(package) is None
    git(package, "init", "--bare")
    git(package, "config", "core.hooksPath", "/dev/null")
    assert "settings from config, which the agent can edit" in problem_outside_sandbox(package)


def test_a_worktree_passes(project, tmp_path):
    git(project, "worktree", "add", tmp_path / "topic")
    assert problem_outside_sandbox(tmp_path / "topic") is None
    (tmp_path / "topic/.env").write_text("A=1")
    git(tmp_path / "topic", "add", "--force", ".env")
    assert "Git could print .env" in problem_with_diff(tmp_path / "topic", tmp_path / "topic")


def test_a_submodule_passes_until_it_has_a_hook_or_is_replaced(project, submodule):
    assert problem_outside_sandbox(project) is None
    (hooks := project / ".git/modules/lib/hooks").mkdir(exist_ok=True)
    (hooks / "post-index-change").touch()
    assert "Git may run the hook .git/modules/lib/hooks" in problem_outside_sandbox(project)
    shutil.rmtree(submodule)
    assert problem_outside_sandbox(project) is None
    repository(submodule)
    assert "lib is another repository" in problem_outside_sandbox(project)
