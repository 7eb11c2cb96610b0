"""Plays the scenarios, gathers what the gate recorded, and judges each."""

import asyncio
import signal

from sayso_bot.demo import checks
from sayso_bot.demo.scenarios import SCENARIOS
from sayso_bot.demo.scene import Scene
from sayso_bot.demo.shop import Order
from sayso_bot.demo.tour import Tour
from sayso_bot.demo.world import open_world


async def run_demo(tour: Tour) -> bool:
    """Whether every check of every scenario held. A signal to end cancels it, so that it cleans up."""
    if task := asyncio.current_task():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())

    scenarios = {f"shop-{number}": scenario for number, scenario in enumerate(SCENARIOS, 1)}
    tour.introduce()
    with tour.working():
        async with open_world({requester: scenario.stages for requester, scenario in scenarios.items()}) as world:
            scenes = [
                Scene(world, requester, scenario, Order(f"A-{number}"))
                for number, (requester, scenario) in enumerate(scenarios.items(), 1001)
            ]
            await _play(scenes, tour)
            records = await checks.gather_records(world)
    verdicts = {scene.scenario.title: checks.judge(scene, records) for scene in scenes}
    tour.conclude(verdicts, records.verification)
    return not any(fault for faults in verdicts.values() for fault in faults.values())


async def _play(scenes: list[Scene], tour: Tour) -> None:
    for scene in scenes:
        if scene.scenario.alone:
            await scene.play()
            tour.narrate(scene)
    async with asyncio.TaskGroup() as tasks:
        playing = {scene: tasks.create_task(scene.play()) for scene in scenes if not scene.scenario.alone}
        for scene, played in playing.items():
            await played
            tour.narrate(scene)
