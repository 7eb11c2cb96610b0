"""A stranger's first script, run where only `sayso-client` is installed. It prints what was approved."""

import asyncio
import sys
from importlib.util import find_spec

from sayso import AsyncGate, Gate


@Gate().guard()
def refund(order: str, amount: int) -> None:
    print("refund", order, amount)


@AsyncGate().guard()
async def ship(order: str) -> None:
    print("ship", order)


assert not any(map(find_spec, ("sayso_gate", "asyncpg", "pydantic"))), "the client is not alone"
refund("A-17", 40)
assert "aiohttp" not in sys.modules, "a blocking call loaded aiohttp"
asyncio.run(ship("A-18"))
