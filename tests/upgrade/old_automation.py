"""Run on a release's client. Prints where that client is, and then what was approved."""

import asyncio

import sayso


@sayso.Gate().guard()
def blocking(order: str) -> None:
    print("blocking", order)


@sayso.AsyncGate().guard()
async def awaiting(order: str) -> None:
    print("awaiting", order)


print(sayso.__file__)
blocking("A-17")
asyncio.run(awaiting("A-18"))
try:
    blocking("A-19")
except sayso.NotApproved as refusal:
    print(refusal.status)
