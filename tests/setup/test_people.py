"""Adding reviewers and requesters, and rotating keys."""

import pytest

from sayso_bot.server.settings import read_config
from sayso_bot.server.state import local_requester_key, with_local_requester
from sayso_gate.rules.config import Caller
from tests.setup.support import files_in, sayso

ROUTED = """\
# Reviewed every quarter.
[reviewers.first]  # on call
key = "first-key"

# Who is asked.
[routes.default]
stages = [{ reviewers = ["first"], timeout = "30m" }]  # short on purpose
"""


def caller(config_path, key):
    return with_local_requester(read_config(config_path), config_path.parent).caller(key.strip())


async def test_a_file_keeps_its_comments_mark_line_ends_mode_and_link(config_path, tmp_path):
    real = tmp_path / "real.toml"
    real.write_text(ROUTED, encoding="utf-8-sig", newline="\r\n")
    real.chmod(0o640)
    config_path.symlink_to(real)
    before = real.read_bytes().splitlines(keepends=True)

    result = await sayso("reviewer", "add", "second")

    after = real.read_bytes().splitlines(keepends=True)
    assert caller(config_path, result.stdout) == Caller("reviewer", "second")
    assert result.stdout.strip().encode() not in real.read_bytes()
    assert [line for line in after if line in before and line.strip()] == [line for line in before if line.strip()]
    assert all(line.endswith(b"\r\n") for line in after)
    assert b"\r\n\r\n# Who is asked.\r\n[routes.default]" in real.read_bytes()
    assert real.stat().st_mode & 0o777 == 0o640
    assert config_path.is_symlink()


@pytest.mark.parametrize(
    "text",
    [
        'reviewers = { first = { key = "first-key" } }',
        'reviewers.first.key = "first-key"\nretention = "30d"',
        '[reviewers]\nfirst = { key = "first-key" }',
        '[reviewers.first]\nkey = "first-key"\n[requesters.job]\nkey = "job-key"\n[reviewers.other]',
    ],
)
async def test_a_reviewer_is_added_however_the_tables_are_written(config_path, text):
    config_path.write_text(text)
    result = await sayso("reviewer", "add", "second.person")
    assert caller(config_path, result.stdout) == Caller("reviewer", "second.person"), result.output
    assert caller(config_path, "first-key") == Caller("reviewer", "first")


async def test_a_reviewer_gains_addresses_and_a_bad_one_changes_nothing(config_path):
    config_path.write_text(ROUTED)
    await sayso("reviewer", "add", "first", "--email", " Dana@Example.com ")
    await sayso("reviewer", "add", "first", "--email", "dana@example.com", "--email", "d@example.org")
    refused = await sayso("reviewer", "add", "first", "--email", "Dana <x@example.com>")
    assert "plain e-mail address" in refused.output
    assert read_config(config_path).reviewers["first"].email == ("dana@example.com", "d@example.org")


async def test_a_new_key_goes_above_the_next_tables_comment(config_path):
    config_path.write_text(ROUTED.replace('key = "first-key"\n', ""))
    await sayso("key", "rotate", "first")
    assert '"\n\n# Who is asked.\n[routes.default]' in config_path.read_text()


async def test_a_written_route_gains_a_reviewer_only_when_asked(config_path):
    config_path.write_text(ROUTED)
    assert "second is on no route yet" in (await sayso("reviewer", "add", "second")).output
    assert read_config(config_path).route("default").reviewers(0) == ["first"]
    await sayso("reviewer", "add", "second", "--route", "default")
    assert read_config(config_path).route("default").reviewers(0) == ["first", "second"]


async def test_a_reviewer_is_found_by_email_and_can_get_a_key_later(slack, config_path):
    config_path.write_text(slack.config(""))
    added = await sayso("reviewer", "add", "first", "--slack", "member3@example.com")
    assert added.stdout == ""
    assert read_config(config_path).reviewer_in_chat("slack", slack.users[2]) == "first"
    assert caller(config_path, (await sayso("key", "rotate", "first")).stdout) == Caller("reviewer", "first")


async def test_the_first_named_requester_does_not_lock_out_local_clients(config_path):
    config_path.write_text(ROUTED)
    local_key = local_requester_key(config_path.parent)
    result = await sayso("requester", "add", "nightly")
    assert caller(config_path, result.stdout) == Caller("requester", "nightly")
    assert caller(config_path, local_key) == Caller("requester", "local")


async def test_rotation_ends_the_old_key(config_path):
    config_path.write_text(ROUTED)
    old_local = local_requester_key(config_path.parent)
    await sayso("key", "rotate", "first")
    await sayso("key", "rotate", "local")
    assert caller(config_path, "first-key") is None
    assert caller(config_path, old_local) is None
    assert caller(config_path, local_requester_key(config_path.parent)) == Caller("requester", "local")


async def test_an_auditor_is_added_given_a_new_key_and_removed(config_path):
    config_path.write_text(ROUTED)
    first_key = (await sayso("auditor", "add", "siem")).stdout
    assert caller(config_path, first_key) == Caller("auditor", "siem")
    assert "There is an auditor siem already" in (await sayso("auditor", "add", "siem")).output
    second_key = (await sayso("key", "rotate", "siem")).stdout
    assert (caller(config_path, first_key), caller(config_path, second_key)) == (None, Caller("auditor", "siem"))
    assert (await sayso("auditor", "remove", "siem")).exit_code == 0
    assert caller(config_path, second_key) is None


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("reviewer add first", "There is a reviewer first already"),
        ("reviewer add policy", "reserved"),
        ("reviewer add second --slack U0000000001", "Run `sayso init slack` first"),
        ("reviewer add second --telegram 1001", "already belongs to the reviewer first"),
        ("reviewer add first --telegram 1002", "already has the telegram id 1001"),
        ("requester add first", "There is a requester first already"),
        ("key rotate first", "Say which with --role"),
        ("key rotate nobody", "There is no reviewer, requester or auditor nobody"),
    ],
)
async def test_a_refusal_names_its_cause_and_changes_no_file(telegram, config_path, command, cause):
    people = '[reviewers.first]\ntelegram = 1001\n[requesters.first]\nkey = "a-key"\n'
    config_path.write_text(telegram.config("") + people)
    before = files_in(config_path.parent)
    result = await sayso(*command.split())
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.output
    assert files_in(config_path.parent) == before
