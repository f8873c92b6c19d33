"""The reference episode, and how a rate is measured."""

import asyncio
import itertools
import statistics
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field

import psutil

from bird_interact import ToolCall

WRONG = "SELECT 1"


def reference_actions(task, table):
    """Look at the schema, run two queries, submit a wrong answer, then each phase's right one."""
    sqls = [("execute", "SELECT 1"), ("execute", f"SELECT count(*) FROM {table}"), ("submit", WRONG)]
    sqls += [("submit", phase.solution) for phase in task.phases]
    return [ToolCall("get_schema"), *(ToolCall(tool, {"sql": sql}) for tool, sql in sqls)]


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


@dataclass
class Timings:
    seconds: dict = field(default_factory=lambda: defaultdict(list))

    def add(self, tool, started):
        self.seconds[tool].append(time.perf_counter() - started)

    def summary(self):
        return {
            tool: {
                "p50_ms": round(1000 * statistics.median(values), 2),
                "p99_ms": round(1000 * percentile(values, 0.99), 2),
            }
            for tool, values in self.seconds.items()
        }


class ReferenceAgent:
    """Plays the reference episode, timing each call as an agent sees it."""

    def __init__(self, actions, wait=0.0):
        self.actions, self.wait, self.timings = actions, wait, Timings()

    def session(self, seat):
        return _Session(self, seat)

    async def close(self):
        pass


@dataclass
class _Session:
    agent: ReferenceAgent
    seat: object

    async def start(self):
        pass

    async def turn(self, message):
        for call in self.agent.actions[self.seat.task_id]:
            if self.agent.wait:
                await asyncio.sleep(self.agent.wait)
            started = time.perf_counter()
            await self.seat.call_tool(call.name, call.arguments)
            self.agent.timings.add(call.name, started)
        return ""

    async def close(self):
        pass


def private_megabytes(processes):
    total = 0
    for process in processes:
        try:
            memory = process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
        except psutil.Error:
            continue
    return total / 2**20


class Meter:
    """Wall time, the whole machine's CPU time, and the peak private memory of this process and its descendants."""

    def __enter__(self):
        self.peak_megabytes, self._done = 0.0, threading.Event()
        self._sampler = threading.Thread(target=self._sample)
        self._sampler.start()
        self._cpu, self._started = self._busy(), time.perf_counter()
        return self

    def __exit__(self, *_):
        self.seconds, self.cpu_seconds = time.perf_counter() - self._started, self._busy() - self._cpu
        self._done.set()
        self._sampler.join()

    @staticmethod
    def _busy():
        times = psutil.cpu_times()
        return times.user + times.system

    def _sample(self):
        me, stopping = psutil.Process(), False
        while not stopping:
            stopping = self._done.wait(0.5)
            self.peak_megabytes = max(self.peak_megabytes, private_megabytes([me, *me.children(recursive=True)]))

    def summary(self, episodes):
        return {
            "episodes": episodes,
            "per_second": round(episodes / self.seconds, 2),
            "cpu_ms_per_episode": round(1000 * self.cpu_seconds / episodes, 1),
            "peak_mb": round(self.peak_megabytes),
        }


async def rounds(tasks, episode, concurrency, seconds):
    """Play whole rounds of the tasks until the time is up, so that every task counts alike. Returns the count."""
    deadline, played = time.perf_counter() + seconds, 0

    def jobs():
        for number in itertools.count():
            if number and time.perf_counter() > deadline:
                return
            yield from tasks

    queue = jobs()

    async def worker():
        nonlocal played
        for task in queue:
            await episode(task)
            played += 1

    await asyncio.gather(*(worker() for _ in range(concurrency)))
    return played
