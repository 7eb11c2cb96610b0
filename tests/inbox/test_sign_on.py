"""Single sign-on, against a provider that can be made to lie."""

import asyncio
import socket
import subprocess
import sys
from datetime import timedelta

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from click.testing import CliRunner

from sayso_bot.cli import main
from sayso_bot.cli.doctor.sign_on import check_sign_on
from sayso_bot.server.settings import read_config
from sayso_gate.features.people.provider import METADATA_KEPT_FOR
from sayso_gate.features.people.sign_on import ATTEMPT_LIFE
from sayso_gate.model.errors import Unauthenticated
from sayso_gate.rules.config import ConfigError
from sayso_storage.people import leavers
from tests.support.harness import REQUESTERS
from tests.support.inbox import Visitor
from tests.support.provider import CLIENT_SECRET, new_key, running_provider
from tests.support.waiting import eventually

FIRST = {"sub": "s-1"}
SECOND = {"sub": "s-2", "email": " Se.Cond@Example.com ", "email_verified": True}
FINANCE = """
[groups.finance]
sign_on = "Money"
[routes.default]
stages = [{ groups = ["finance"], reviewers = ["first"] }]
"""


def config_for(issuer, more=""):
    return f"""public_url = "https://sayso.example.com"
{REQUESTERS}
[reviewers.first]
key = "first-key-for-tests"
subject = "s-1"
email = "first@example.com"
[reviewers.second]
email = "se.cond@example.com"
[sign_on]
issuer = "{issuer}"
client_id = "sayso"
client_secret = "{CLIENT_SECRET}"
{more}"""


@pytest.fixture
async def provider():
    async with running_provider() as provider:
        yield provider


@pytest.fixture
async def gate(open_gate, provider):
    return await open_gate(config_for(provider.url))


async def begin(visitor):
    return (await visitor.send("GET", "/inbox/sign-on", None, {}, follow=False)).headers["Location"]


async def sign_on(gate, provider, claims, **signing):
    visitor = Visitor(gate)
    return visitor, await visitor.get(provider.authorize(await begin(visitor), claims, **signing))


async def reconfigure(gate, old, new):
    gate.config_path.write_text(gate.config_path.read_text().replace(old, new))
    return await gate.services.epochs.put_in_force(read_config(gate.config_path))


async def statuses(*visitors):
    return [(await visitor.get("/inbox")).status for visitor in visitors]


async def signed_in(gate):
    return [(event["reviewer"], event["method"]) for event in await gate.events() if event["kind"] == "signed_in"]


async def refused(gate):
    events = [event for event in await gate.events() if event["kind"] == "refused"]
    return [(event["cause"], event.get("reviewer"), event.get("platform_id")) for event in events]


async def test_only_a_configured_reviewer_is_let_in(gate, provider):
    strangers = [
        {"sub": "S-1"},
        SECOND | {"email_verified": False},
        SECOND | {"email_verified": "true"},
        SECOND | {"email": "second@example.com"},
        SECOND | {"email": "se.cond+x@example.com"},
        SECOND | {"email": ["se.cond@example.com"]},
        SECOND | {"email": "first@example.com"},  # who has another subject
    ]
    for claims in strangers:
        provider.user_info = {"sub": claims["sub"]}
        _, page = await sign_on(gate, provider, claims)
        assert (page.status, "not a reviewer here" in page.text) == (403, True), claims
    assert "more than one reviewer" in (await sign_on(gate, provider, SECOND | FIRST))[1].text

    provider.user_info = {"sub": "s-2", "email": "else@example.com", "email_verified": True}
    assert (await sign_on(gate, provider, SECOND | {"email_verified": None}))[1].status == 403
    provider.user_info = SECOND
    assert "another person" in (await sign_on(gate, provider, {"sub": "s-3"}))[1].text
    assert await signed_in(gate) == []

    for claims in (FIRST, SECOND, {"sub": "s-2"}):
        assert (await sign_on(gate, provider, claims))[1].status == 200
    assert await signed_in(gate) == [("first", "sso"), ("second", "sso"), ("second", "sso")]


async def test_refusals_are_audited_and_a_leaver_is_among_them(open_gate, provider):
    config = config_for(provider.url, 'allowed_groups = ["Staff"]').replace('"s-1"', '"s-1"\nslack = "U01"')
    gate, staff = await open_gate(config), FIRST | {"groups": ["Staff"]}
    earlier, _ = await sign_on(gate, provider, staff)
    await leavers.set_active(gate.services.database, "slack:U01", False, "first", [], gate.clock.now())
    provider.user_info = {"sub": "s-3"}
    for claims in (staff, SECOND | {"groups": []}, {"sub": "s-3"}, staff | {"nonce": "other"}):
        assert (await sign_on(gate, provider, claims))[1].status == 403
    assert (await earlier.get("/inbox/sign-on/callback?code=x&state=y")).status == 401  # like a bad key: no event
    assert await statuses(earlier) == [401]
    assert await refused(gate) == [
        ("deactivated", "first", "s-1"),
        ("not_in_group", "second", "s-2"),
        ("not_reviewer", None, "s-3"),
        ("bad_token", None, None),
    ]


async def test_the_client_proves_itself_in_the_form_or_is_public(gate, provider):
    provider.discovery = {"token_endpoint_auth_methods_supported": ["client_secret_post"]}
    provider.client_proof = {"client_id": "sayso", "client_secret": CLIENT_SECRET}
    assert (await sign_on(gate, provider, FIRST))[1].status == 200
    await reconfigure(gate, "client_secret", "# client_secret")
    provider.client_proof = {"client_id": "sayso"}
    assert (await sign_on(gate, provider, FIRST))[1].status == 200


async def test_only_https_goes_through_the_proxy(provider, tmp_path, monkeypatch):
    async def refuse(http):
        return web.Response(status=403)

    async def finding(issuer, no_proxy=""):
        monkeypatch.setenv("no_proxy", no_proxy)
        (path := tmp_path / "sayso.toml").write_text(config_for(issuer))
        return (await check_sign_on(read_config(path)))[0]

    async with RawTestServer(refuse) as proxy:
        monkeypatch.setenv("https_proxy", str(proxy.make_url("")))
        secure = provider.url.replace("http:", "https:")
        assert (await finding(provider.url)).level == "ok"
        assert "through the proxy" in (await finding(secure)).message
        assert "certificate" in (await finding(secure, no_proxy="127.0.0.1")).message


async def test_a_bad_token_is_refused_and_a_new_key_is_fetched(gate, provider):
    now = int(gate.clock.now().timestamp())
    faults = [
        *({name: None} for name in ("iss", "aud", "exp", "sub", "nonce")),
        *({name: "other"} for name in ("iss", "aud", "exp", "nonce", "azp")),
        {"sub": ""},
        {"aud": ["sayso", "other"]},
        {"exp": now - 120},
        {"nbf": now + 3600},
    ]
    for fault in faults:
        _, page = await sign_on(gate, provider, FIRST | fault)
        assert (page.status, "token was refused" in page.text) == (403, True), fault
    assert provider.key_fetches == 1
    for signing in ({"key": new_key()}, {"algorithm": "none"}, {"algorithm": "HS256", "key": CLIENT_SECRET}):
        assert "not signed with" in (await sign_on(gate, provider, FIRST, **signing))[1].text
    assert await signed_in(gate) == []

    provider.key = new_key()
    assert (await sign_on(gate, provider, FIRST))[1].status == 200


async def test_an_attempt_ends_once_on_any_replica_but_only_in_its_browser(gate, open_gate, provider):
    visitor, other, request = Visitor(gate), Visitor(gate), await gate.ask()
    assert "Continue with single sign-on" in (await visitor.open(request)).text
    back = provider.authorize(await begin(visitor), FIRST)
    assert (await other.get(back)).status == 401
    others_state = provider.authorize(await begin(other), FIRST).partition("&")[2]
    assert (await other.get(back)).status == 401
    stolen = provider.authorize(await begin(visitor), FIRST).partition("&")[0]
    assert "invalid_grant" in (await other.get(f"{stolen}&{others_state}")).text
    assert "(access_denied)" in (await other.get(f"/inbox/sign-on/callback?error=access_denied&{others_state}")).text
    for state in ("", "é", "1.2.3", "%00"):
        assert (await visitor.get(f"/inbox/sign-on/callback?code=x&state={state}")).status == 401

    visitor.gate = await open_gate(config_for(provider.url))
    assert (await visitor.get(back)).path == f"/inbox/requests/{request['id']}"
    assert (await visitor.get(back)).status == 401

    late = provider.authorize(await begin(other), FIRST)
    gate.clock.advance((ATTEMPT_LIFE + timedelta(seconds=1)).total_seconds())
    assert (await other.get(late)).status == 401


async def test_a_change_of_settings_ends_the_sign_ins_that_rested_on_them(gate, provider):
    (first, _), (second, _) = [await sign_on(gate, provider, claims) for claims in (FIRST, SECOND)]
    linked, sign_ins = Visitor(gate), gate.services.sign_ins
    used, unused = [(await sign_ins.new_link("first")).removeprefix("https://sayso.example.com") for _ in range(2)]
    await linked.post(used)
    assert await reconfigure(gate, CLIENT_SECRET, f"{CLIENT_SECRET}1") == ["sign_on.client_secret: changed"]
    assert await statuses(first, second, linked) == [200, 200, 200]

    await reconfigure(gate, "[sign_on]", "[sign_on]\nrequired = true")
    assert await statuses(first, second, linked) == [200, 200, 401]
    assert "switched off" in (await linked.post(unused)).text
    assert "sayso link" not in (await linked.get("/inbox")).text
    with pytest.raises(Unauthenticated):
        await sign_ins.new_link("first")
    refused = await asyncio.to_thread(CliRunner().invoke, main, ["link", "first", "--config", gate.config_path])
    assert (refused.exit_code != 0, "switched off" in refused.output) == (True, True)

    await reconfigure(gate, "se.cond@", "other@")
    await reconfigure(gate, "other@", "se.cond@")
    assert await statuses(first, second) == [200, 401]
    await reconfigure(gate, provider.url, f"{provider.url}/other")
    await reconfigure(gate, "required = true", "")
    assert (await statuses(first, linked), (await linked.post(unused)).status) == ([401, 401], 401)


async def test_claimed_groups_admit_and_place_a_reviewer_until_the_sign_in_ends(open_gate, provider):
    config = config_for(provider.url, f'allowed_groups = ["Staff"]\nlasts = "1h"\n{FINANCE}')
    gate, replica = await open_gate(config), await open_gate(config)
    in_finance = SECOND | {"groups": ["Staff", "Money"]}

    async def members(on=gate):
        return on.services.rights.config.members("finance")

    assert "none of the groups" in (await sign_on(gate, provider, SECOND | {"groups": ["Money"]}))[1].text
    assert (await sign_on(gate, provider, in_finance | {"email": "else@example.com"}))[1].status == 403
    assert await members() == ()

    visitor, page = await sign_on(gate, provider, in_finance)
    request = await gate.ask()
    await visitor.press(await visitor.open(request), "Approve")
    assert (await gate.get(request))["decided_by"] == ["second"]
    await eventually(lambda: members(replica), lambda names: names == ("second",))
    await visitor.press(page, "Sign out")
    await eventually(lambda: members(replica), lambda names: names == ())

    await sign_on(gate, provider, in_finance)
    await sign_on(gate, provider, SECOND | {"groups": "Staff"})
    assert await members() == ()

    colleague, _ = await sign_on(gate, provider, FIRST | {"groups": "Staff"})
    visitor, _ = await sign_on(gate, provider, in_finance)
    await sign_on(gate, provider, SECOND | {"groups": ["Money"]})
    assert (await members(), await statuses(visitor, colleague)) == ((), [401, 200])
    ended = [(event["reviewer"], event["reason"]) for event in await gate.events() if event["kind"] == "sign_in_ended"]
    assert ended == [("second", "not_in_group")]

    visitor, _ = await sign_on(gate, provider, in_finance)
    gate.clock.advance(3601)
    assert (await members(), await statuses(visitor)) == ((), [401])


async def test_a_provider_in_trouble_is_named_and_blocks_no_approval(gate, provider):
    async def told():
        page, findings = await Visitor(gate).get("/inbox/sign-on"), await check_sign_on(gate.services.rights.config)
        assert (page.status, findings[0].level) == (503, "failed")
        assert findings[0].message.removeprefix("the provider") in page.text
        return page.text

    provider.discovery = {"issuer": f"{provider.url}/other"}
    assert "not the configured issuer" in await told()
    provider.discovery = {"authorization_endpoint": "http://id.example.com/authorize"}
    assert "needs https" in await told()
    provider.discovery = {}
    assert [finding.level for finding in await check_sign_on(gate.services.rights.config)] == ["ok"]

    await begin(Visitor(gate))
    provider.is_down = True
    gate.clock.advance(METADATA_KEPT_FOR.total_seconds() + 1)
    assert "status 502" in await told()
    assert (await gate.get(await gate.approved()))["status"] == "approved"


async def test_a_silent_provider_holds_up_only_the_sign_in(open_gate, monkeypatch):
    monkeypatch.setattr("sayso_gate.features.people.provider.ANSWER_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        gate = await open_gate(config_for(f"http://127.0.0.1:{silent.getsockname()[1]}"))
        page, request = await asyncio.gather(Visitor(gate).get("/inbox/sign-on"), gate.approved())
    assert (page.status, "did not answer" in page.text) == (503, True)
    assert (await gate.get(request))["status"] == "approved"


async def test_the_client_secret_is_masked_and_a_subject_can_be_erased(gate, provider):
    visitor, _ = await sign_on(gate, provider, FIRST)
    assert (await sign_on(gate, provider, SECOND | FIRST))[1].status == 403  # recorded with the subject alone
    page = await visitor.open(await gate.ask(args={"note": f"see {CLIENT_SECRET}"}))
    assert (page.status, CLIENT_SECRET in page.html + str(await gate.events())) == (200, False)
    await gate.services.eraser.erase_history("first", by_operator=True)
    assert ("s-1" in str(await gate.events()), await statuses(visitor)) == (False, [401])


@pytest.mark.parametrize(
    ("old", "new", "mistake"),
    [
        ("https://id.", "http://id.", "sign_on.issuer: plain http"),
        ("id.example.com", "id.example.com/.well-known/openid-configuration", "write only the issuer"),
        ("https://sayso.", "http://sayso.", "public_url: with .sign_on., plain http"),
        ("public_url", "# public_url", "public_url: required"),
        ("[reviewers.second]", '[reviewers.second]\nsubject = "s-1"', "the same subject"),
        ('"s-1"', '" "', "subject: it is empty"),
        ("[sign_on]", '[sign_on]\nlasts = "8d"', "at most 7 days"),
        ("[sign_on]", '[groups.both]\nsign_on = "a"\nreviewers = []\n[sign_on]', "give either"),
    ],
)
def test_a_mistake_in_the_table_is_named(tmp_path, old, new, mistake):
    (path := tmp_path / "sayso.toml").write_text(config_for("https://id.example.com").replace(old, new))
    with pytest.raises(ConfigError, match=mistake):
        read_config(path)


def test_a_gate_starts_without_the_token_library():
    code = "import sys, sayso_bot.server.serving, sayso_bot.inbox.pages.sign_on; sys.exit('joserfc' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
