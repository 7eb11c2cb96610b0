"""The calls that this replica has in flight. Each runs in a task of its own, which outlives its caller's connection.

A call is sent only by the attempt that the committed claim names. If the database fails during the claim, nothing is
sent, and the claim is recorded as not sent in case it landed. If it fails afterwards, the outcome waits in memory for
up to ten minutes. Any doubt about whether the service acted is recorded as an unknown outcome.
"""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Mapping
from functools import partial
from itertools import count
from time import monotonic
from typing import NamedTuple, Protocol

from sayso_gate.engine.claim import Claims
from sayso_gate.engine.log_context import about
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.engine.roll_call import RollCall
from sayso_gate.engine.tasks import spawn
from sayso_gate.features.tracing.tracing import Tracing
from sayso_gate.model.action import Action
from sayso_gate.model.call import CallResult, NotSent, Outcome, Unknown
from sayso_gate.model.errors import Busy, Conflict, NotFound
from sayso_gate.model.execution import OUTCOME_UNKNOWN, Attempt
from sayso_gate.model.lifecycle import readable_contents
from sayso_gate.model.request import Request
from sayso_gate.rules.calls import keeps_destination
from sayso_gate.rules.config import Caller, Config
from sayso_gate.rules.transitions.execute import LONGEST_CALL, begin, idempotency_key, settle
from sayso_gate.rules.transitions.failures import RECORD_LOST
from sayso_storage.db.errors import DatabaseUnavailable

RETRY_SECONDS = 0.25
LONGEST_OUTAGE_SECONDS = 600  # for which an outcome is kept in memory until the database takes it
UNSENT_OUTAGE_SECONDS = 15  # the same for a call that was not sent: each repeat during an outage adds one
LAST_WRITES_SECONDS = 2
REMEMBERED_CALLS = 10_000

log = logging.getLogger(__name__)


class Sender(Protocol):
    async def send(self, config: Config, action: Action, idempotency_key: str, traceparent: str | None) -> Outcome:
        """Send a claimed action, once at most."""


class Sent(NamedTuple):
    request: Request
    result: CallResult | None = None  # if this very attempt got one


class Sending:
    def __init__(
        self,
        rights: Rights,
        requests: Requests,
        claims: Claims,
        roll_call: RollCall,
        tracing: Tracing,
        senders: Mapping[str, Sender],
    ) -> None:
        """`senders` are by `Destination.kind`."""
        self._rights = rights
        self._requests = requests
        self._claims = claims
        self._roll_call = roll_call
        self._tracing = tracing
        self._senders = senders
        self._numbers = count()
        self._tasks: dict[Attempt, asyncio.Task[object]] = {}
        self._timeouts: set[asyncio.Timeout] = set()
        # By idempotency key. The signed head trails the database, so it does not reveal a rewind of the last moments.
        self._sent: OrderedDict[str, None] = OrderedDict()
        self.stopping = False

    async def attempt(self, caller: Caller, request_id: str) -> Sent:
        """Claim the request and make its call. If another attempt has claimed it, give it as it stands."""
        if self.stopping:
            raise Busy("stopping", "This gate is stopping, so it did nothing. Repeat the call.")
        attempt = Attempt(self._roll_call.replica, next(self._numbers))
        answer: asyncio.Future[Sent | Exception] = asyncio.get_running_loop().create_future()
        self._tasks[attempt] = task = spawn(self._run(caller, request_id, attempt, answer))
        task.add_done_callback(lambda _: self._tasks.pop(attempt))
        task.add_done_callback(lambda _: _tell(answer, Busy("stopping", "The gate was interrupted. Repeat the call.")))
        if isinstance(sent := await answer, Exception):
            raise sent
        return sent

    def is_local(self, attempt: Attempt) -> bool:
        return attempt.replica == self._roll_call.replica

    async def is_alive(self, attempt: Attempt) -> bool:
        if self.is_local(attempt):
            return attempt in self._tasks
        return await self._roll_call.is_present(attempt.replica)

    async def drain(self, seconds: float) -> None:
        """Start no more calls, and give those in flight this long. The rest are recorded as of unknown outcome."""
        self.stopping = True
        await self._wait(seconds)
        for timeout in self._timeouts:
            if not timeout.expired():
                timeout.reschedule(0)
        await self._wait(LAST_WRITES_SECONDS)
        for task in self._tasks.values():
            task.cancel()
        await self._wait(LAST_WRITES_SECONDS)

    async def _wait(self, seconds: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=seconds)

    async def _run(
        self, caller: Caller, request_id: str, attempt: Attempt, answer: asyncio.Future[Sent | Exception]
    ) -> None:
        """The caller hears of an outage at once, while the task goes on until the outcome is recorded."""
        config = self._rights.config
        try:
            request = await self._claims.spend(caller, request_id, partial(begin, attempt=attempt))
        except DatabaseUnavailable as outage:  # the claim may have landed all the same
            _tell(answer, outage)
            await self._record(request_id, attempt, NotSent("The gate lost its database during the claim."), answer)
        except Exception as refusal:
            _tell(answer, refusal)
        else:
            if request.attempt == attempt:
                await self._record(request_id, attempt, await self._send_once(config, request), answer)
            _tell(answer, Sent(request))

    async def _send_once(self, before_claim: Config, request: Request) -> Outcome:
        key = idempotency_key(request)
        if key in self._sent:
            return Unknown(RECORD_LOST)
        self._sent[key] = None
        if len(self._sent) > REMEMBERED_CALLS:
            self._sent.popitem(last=False)
        outcome = await self._send(before_claim, request, key)
        if isinstance(outcome, NotSent):
            self._sent.pop(key, None)
        return outcome

    async def _send(self, before_claim: Config, request: Request, key: str) -> Outcome:
        config, contents = self._rights.config, readable_contents(request)
        assert contents.destination is not None
        if config is not before_claim and not keeps_destination(config, contents):
            return NotSent("The configuration changed as the call was claimed.")
        timeout = asyncio.timeout(LONGEST_CALL.total_seconds())
        try:
            async with timeout:
                self._timeouts.add(timeout)
                sender = self._senders[contents.destination.kind]
                return await sender.send(config, contents.action, key, self._tracing.passed_on(request))
        except Exception as error:
            if timeout.expired():
                return Unknown(f"The gate {'stopped' if self.stopping else 'gave up'} before the service answered.")
            log.error("sending a call failed with %s", type(error).__name__)  # its text could quote the credential
            return Unknown("The gate failed while it was making the call.")
        finally:
            self._timeouts.discard(timeout)

    async def _record(
        self, request_id: str, attempt: Attempt, outcome: Outcome, answer: asyncio.Future[Sent | Exception]
    ) -> None:
        step, started = partial(settle, attempt=attempt, outcome=outcome), monotonic()
        patience = UNSENT_OUTAGE_SECONDS if isinstance(outcome, NotSent) else LONGEST_OUTAGE_SECONDS
        while monotonic() - started < patience:
            try:
                request = await self._requests.apply(request_id, step, in_any_epoch=True)
            except NotFound as gone:  # it never was, or went with a rewind
                _tell(answer, gone if isinstance(outcome, NotSent) else unknown_outcome(RECORD_LOST))
                return
            except Exception as error:
                _tell(answer, error)
                if not isinstance(error, Busy | DatabaseUnavailable):
                    raise
                await asyncio.sleep(RETRY_SECONDS)
            else:
                _tell(answer, Sent(request, outcome if isinstance(outcome, CallResult) else None))
                return
        if isinstance(outcome, CallResult):
            with about(request_id):
                log.error("a call was answered with %d, but that could not be recorded", outcome.status)


def unknown_outcome(cause: str | None) -> Conflict:
    return Conflict(OUTCOME_UNKNOWN, f"The call may or may not have taken effect, and is not sent again. {cause}")


def _tell(answer: asyncio.Future[Sent | Exception], news: Sent | Exception) -> None:
    if not answer.done():
        answer.set_result(news)
