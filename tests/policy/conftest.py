"""One policy with something of everything, and a gate that the tests of a file share."""

import pytest
import pytest_asyncio

from sayso_bot.server.settings import read_config
from tests.support.harness import PEOPLE, running_gate

POLICY = f"""{PEOPLE}
[reviewers.third]
key = "third-key-for-tests"
[requesters.careful]
key = "careful-key-for-tests"
route = "pair"

[routes.default]
stages = [{{ reviewers = ["first"] }}]
[routes.security]
stages = [{{ reviewers = ["third"] }}]
[routes.pair]
quorum = 2
stages = [{{ reviewers = ["first", "second", "third"] }}]
[routes.peer]
self_approval = false
stages = [{{ reviewers = ["first", "second"] }}]

[tools.refund]
effect = "purchase"
reversible = false
amount_arg = "amount"
editable = {{ amount = "new > 0 && new <= old * 10", note = "size(new) < 20", notify = "true", rate = "true" }}
[tools.grant]
effect = "security"
editable = {{ role = "true" }}
[tools.lookup]
effect = "read"
sensitivity = "low"
secret_args = ["pin"]
[tools.read_file]
sensitivity = "low"
[tools.deploy]
effect = "write"
[tools.diagnose]
sensitivity = "high"

[[rules]]
name = "small refunds"
when = 'tool == "refund" && amount <= 10'
then = "allow"
[[rules]]
name = "foreign refunds"
when = 'tool == "refund" && has(args.country) && args.country > "M"'
then = "ask"
route = "security"
[[rules]]
name = "large refunds"
when = 'tool == "refund" && amount > 1000'
then = "ask"
route = "pair"
[[rules]]
name = "frozen orders"
when = 'tool == "refund" && has(args.order) && args.order.startsWith("X")'
then = "deny"
[[rules]]
name = "overdrafts"
when = 'tool == "refund" && has(args.limit) && amount > args.limit'
then = "deny"
[[rules]]
name = "grants"
when = 'effect == "security"'
then = "ask"
route = "peer"
[[rules]]
name = "admin grants"
when = 'tool == "grant" && args.role == "admin"'
then = "ask"
route = "pair"
[[rules]]
name = "scratch files"
when = 'tool == "write_file" && target.startsWith("/srv/scratch/")'
then = "allow"
[[rules]]
name = "system files"
when = 'tool == "edit_file" && target.startsWith("/etc/")'
then = "deny"
[[rules]]
name = "delicate deploys"
when = 'tool == "deploy" && sensitivity == "high"'
then = "ask"
route = "security"
"""


@pytest.fixture
def policy_file(tmp_path):
    path = tmp_path / "sayso.toml"
    path.write_text(POLICY)
    return path


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_gate(new_database, tmp_path_factory):
    async with running_gate(new_database(), tmp_path_factory.mktemp("gate"), POLICY) as gate:
        yield gate


@pytest_asyncio.fixture(loop_scope="module")
async def gate(shared_gate):
    yield shared_gate
    await shared_gate.services.epochs.put_in_force(read_config(shared_gate.config_path))


@pytest.fixture
def change_policy(gate, tmp_path):
    """`await change_policy(old, new)` puts the policy in force with that text replaced, until the test ends."""

    async def change(old, new):
        text = gate.config_path.read_text()
        assert old in text
        (tmp_path / "changed.toml").write_text(text.replace(old, new))
        await gate.services.epochs.put_in_force(read_config(tmp_path / "changed.toml"))

    return change
