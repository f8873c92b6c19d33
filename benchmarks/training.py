"""What a trainer pays: the time of a fork, and the synchronous API's rate beside the async one's."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from bird_interact import Environment, SyncEnvironment

_AT_ONCE = 4
_FORKS = 1000


async def _async_rate(environment, workload, seconds):
    actions = workload.actions

    async def player():
        played = 0
        while time.perf_counter() < deadline:
            for task in workload.tasks:
                async with await environment.open(task) as episode:
                    for action in actions[task.instance_id]:
                        await episode.step(action)
                    played += (await episode.finish()).reward
        return played

    started = time.perf_counter()
    deadline = started + seconds
    return sum(await asyncio.gather(*(player() for _ in range(_AT_ONCE)))) / (time.perf_counter() - started)


def _sync_rate(environment, workload, seconds):
    actions = workload.actions

    def player(_):
        played = 0
        while time.perf_counter() < deadline:
            for task in workload.tasks:
                with environment.open(task) as episode:
                    for action in actions[task.instance_id]:
                        episode.step(action)
                    played += episode.finish().reward
        return played

    started = time.perf_counter()
    deadline = started + seconds
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        return sum(threads.map(player, range(_AT_ONCE))) / (time.perf_counter() - started)


async def measure(workload, seconds, passes):
    settings, task = workload.settings, workload.tasks[-1]
    async with Environment(settings.database_folder, settings) as environment:
        with SyncEnvironment(settings.database_folder, settings) as synchronous:
            turns = [
                (await _async_rate(environment, workload, seconds), _sync_rate(synchronous, workload, seconds))
                for _ in range(1 + passes)
            ][1:]
        async with await environment.open(task) as episode:
            for action in workload.actions[task.instance_id][:-1]:
                await episode.step(action)
            started = time.perf_counter()
            forks = [episode.fork() for _ in range(_FORKS)]
            fork_ms = 1000 * (time.perf_counter() - started) / _FORKS
            await asyncio.gather(*(fork.close() for fork in forks))
    rates = [round(median(rates), 1) for rates in zip(*turns, strict=True)]
    return {"fork_ms": round(fork_ms, 3), "async_per_second": rates[0], "sync_per_second": rates[1]}
