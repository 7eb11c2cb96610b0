"""Runs each test of behaviour through both clients."""

import asyncio

import pytest

from sayso import AsyncGate, Gate


class InThread:
    """A blocking client behind the async one's interface, so that the gate under test keeps its event loop."""

    def __init__(self, *args, **kwargs):
        self._gate = Gate(*args, **kwargs)

    def __getattr__(self, name):
        return lambda *args, **kwargs: asyncio.to_thread(getattr(self._gate, name), *args, **kwargs)


@pytest.fixture
def slow_answers_allowed(monkeypatch):
    """With `reconnect_for=0` a call's one attempt gets half a second, which a busy machine can miss."""
    monkeypatch.setattr("sayso.link._LEAST_TIMEOUT", 20)


@pytest.fixture(params=[InThread, AsyncGate], ids=["blocking", "async"])
async def connect(request):
    clients = []

    def connect(*args, **kwargs):
        clients.append(request.param(*args, **kwargs))
        return clients[-1]

    yield connect
    for client in clients:
        await client.close()
