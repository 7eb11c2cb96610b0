"""Commands about a reviewer's own work: what waits, what they answered, whether they are there, and the inbox."""

from sayso_bot.channels.commands.invocation import Invocation
from sayso_gate.features.cards.channel import NOTICE_LINES, Notice
from sayso_gate.features.people import sign_in
from sayso_gate.model.gist import gist_of_many
from sayso_gate.model.learning import DecisionRecord
from sayso_gate.model.view import RequestView
from sayso_gate.model.wall_clock import WallClock
from sayso_gate.rules.config.values import parse_duration

MOST_REPOSTED = 5  # a chat takes about one card a second, and new requests queue with these
USUAL_ABSENCE = "24h"

_NO_PUBLIC_URL = (
    "The gate has no public address, so open the link on the computer that runs Sayso, or through an SSH tunnel to it. "
    "For a phone, whoever runs Sayso must put it behind HTTPS and set public_url in its configuration."
)


async def pending(call: Invocation) -> Notice:
    found = await call.services.reposting.waiting_for(call.reviewer, MOST_REPOSTED + 1)
    shown = found[:MOST_REPOSTED]
    calls = await call.services.queue.of_unknown_outcome(call.reviewer, NOTICE_LINES - len(shown))
    unknown = tuple(f"Outcome unknown: {_request_line(call.services.rights.short(request))}" for request in calls)
    if unknown and not shown:
        advice = f"Check with the service. Record what happened on the call's card, or see all with {call.prefix}inbox"
        return Notice("Calls of unknown outcome wait for you", unknown, text=advice)
    if not shown:
        return Notice("Nothing is waiting for you")
    waiting = [request.id for card in shown for request in card]
    await call.services.reposting.repost(waiting, call.reviewer, call.channel, call.user_id)
    count, advice = str(len(waiting)), "Answer on the cards in your direct chat with Sayso."
    if len(found) > len(shown):
        count = f"more than {count}"
        advice += f" These are the newest. Ask again for the next, or see them all with {call.prefix}inbox"
    lines = tuple(_request_line(call.services.rights.short(card[0]), len(card)) for card in shown)
    return Notice(f"✋ Waiting for you: {count}", lines + unknown, text=advice)


async def history(call: Invocation) -> Notice:
    page = await call.services.records.decisions(call.reviewer, NOTICE_LINES)
    if not page.items:
        return Notice("No decision of yours is on record")
    lines = tuple(
        call.services.rights.masker.text(_decision_line(decision, call.wall_clock)) for decision in page.items
    )
    return Notice("Your latest decisions", lines, text=f"For older ones: {call.prefix}inbox" if page.next else "")


async def away(call: Invocation) -> Notice:
    if call.argument == "off":
        return await back(call)
    try:
        until = call.services.clock.now() + parse_duration(call.argument or USUAL_ABSENCE)
    except ValueError:
        raise call.misuse("away 2h", "away 3d", "away off") from None
    await call.services.presence.set_away(call.reviewer, until)
    effect = "A stage whose reviewers are all away escalates at once."
    return Notice(
        f"You are away until {call.wall_clock.dated(until)}", text=f"{effect} To return sooner: {call.prefix}back"
    )


async def back(call: Invocation) -> Notice:
    await call.services.presence.set_away(call.reviewer, None)
    return Notice("You are back", text=f"To see what is waiting: {call.prefix}pending")


async def inbox(call: Invocation) -> Notice:
    if not (config := call.services.rights.config).allows_links:
        return Notice("Your inbox", text="Sign in there with single sign-on.", link=f"{config.public_url}/inbox")
    link = await call.services.sign_ins.new_link(call.reviewer)
    warning = f"This link signs you in once, within {sign_in.LINK_MINUTES} minutes. Do not pass it on."
    if not config.public_url:
        warning += f"\n{_NO_PUBLIC_URL} You can answer here with {call.prefix}pending"
    return Notice("Your inbox", text=warning, link=link)


def _request_line(view: RequestView, count: int = 1) -> str:
    return f"{gist_of_many(view, count)} · {view.requester} · {view.id if count == 1 else view.batch}"


def _decision_line(decision: DecisionRecord, wall_clock: WallClock) -> str:
    action = f" · {decision.action}" if decision.action else ""
    comment = f" · {decision.comment}" if decision.comment else ""
    when = wall_clock.dated(decision.at)
    return f"{when} · {decision.verb.replace('_', ' ')} · {decision.requester} · {decision.tool}{action}{comment}"
