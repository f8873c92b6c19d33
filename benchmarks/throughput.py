"""Episodes a second through `run`, beside the floor on every core and a harness in the official style."""

import asyncio
import contextlib
import math
import re
from dataclasses import dataclass
from functools import partial

from benchmarks import baselines
from benchmarks.command import timed_run
from benchmarks.reference import CORES, Meter, ReferenceAgent, reference_actions, reworded, rounds
from bird_interact import Environment, load_tasks
from bird_interact.runs.plan import RunSettings
from bird_interact.runs.player import open_player
from bird_interact.sql.lexer import split

GRADERS = ("official", "semantic", "strict")
DOORS = ("direct_http", "mcp")
# Which tasks, and how the right answers are worded.
CASES = (("all", "reworded"), ("Query", "reworded"), ("Query", "verbatim"), ("Management", "verbatim"))


@dataclass
class Workload:
    settings: RunSettings
    tasks: list
    table: str
    source: object

    @classmethod
    async def load(cls, settings):
        """The tasks of the file's first database whose solutions are sound on this engine."""
        tasks = load_tasks(settings.tasks, settings.gold)
        async with Environment(settings.database_folder, settings) as environment:
            database = await environment.database(tasks[0].selected_database)
            tasks = [t for t in tasks if t.selected_database == database.source.name and not await environment.check(t)]
        return cls(settings, tasks, re.search(r"CREATE TABLE (\S+)", database.facts.schema).group(1), database.source)

    @property
    def actions(self):
        return {
            task.instance_id: reference_actions([phase.solution for phase in task.phases], self.table)
            for task in self.tasks
        }

    @property
    def flags(self):
        gold = ["--gold", self.settings.gold] if self.settings.gold else []
        return ["--tasks", self.settings.tasks, "--engine", self.settings.engine, *gold]

    def reworded_actions(self, server):
        """A write stays as it is, but for its comment: its state is compared, and not its bytes."""
        actions = {}
        with server.connect("template") as connection:
            for task in self.tasks:
                answers = []
                for phase in task.phases:
                    rows, statements = (
                        server.run(connection, phase.solution),
                        split(phase.solution, self.source.dialect),
                    )
                    is_query = phase.category == "Query" and rows and len(statements) == 1
                    run = partial(server.run, connection)
                    answers.append(reworded(statements[0], run) if is_query else phase.solution)
                connection.rollback()
                actions[task.instance_id] = reference_actions(answers, self.table)
        return actions

    @contextlib.asynccontextmanager
    async def playing(self, wait=0.0):
        agent = ReferenceAgent(self.actions, wait)
        async with open_player(self.settings, self.tasks, agent) as player:

            async def episode(task):
                record = await player.play(task, 0)
                assert record.reward == 1, (record.task_id, record.failure, record.phases)

            yield episode, agent


def _official_style(server, tasks, actions):
    async def episode(task):
        await asyncio.to_thread(baselines.official_style_episode, server, task, actions[task.instance_id])

    with Meter() as meter:
        played = asyncio.run(rounds(tasks, episode, 2 * CORES, 2))
    return meter.rate(played)


def median_turns(runners, passes):
    """A shared machine's speed drifts. So each turn is set against the floor's beside it, and the median is kept."""
    turns = [{name: runner() for name, runner in runners.items()} for _ in range(passes)]
    results = {}
    for name in runners:
        shares = [turn[name]["per_second"] / turn["floor"]["per_second"] for turn in turns]
        by_rate = sorted((turn[name] for turn in turns), key=lambda result: result["per_second"])
        results[name] = by_rate[passes // 2] | {"shares": shares}
    return results


class _Lasting:
    """Calls `play(rounds)` with as many rounds as take about so long, by the pace of the call before."""

    def __init__(self, play, episodes_per_round, seconds):
        self._play, self._rounds_per_rate = play, seconds / episodes_per_round
        # The first call also fills the caches on disk, and is so short that starting up sets its pace.
        self._rate = play(3)["per_second"]
        self()

    def __call__(self):
        result = self._play(math.ceil(self._rate * self._rounds_per_rate))
        self._rate = result["per_second"]
        return result


def measure(workload, seconds, passes, groups=None):
    with baselines.SERVERS[workload.settings.engine](workload.source) as server:
        wordings = {"verbatim": workload.actions, "reworded": workload.reworded_actions(server)}
        for group, wording in CASES:
            tasks = [task for task in workload.tasks if group in ("all", task.category)]
            if not tasks or (groups and group not in groups):
                continue
            actions = {task.instance_id: wordings[wording][task.instance_id] for task in tasks}
            choices = {grader: ["--grader", grader] for grader in GRADERS}
            is_main_case = (group, wording) == CASES[0]
            if is_main_case:
                choices |= {f"official, {door}": ["--transport", door] for door in DOORS}
            graded = [baselines.with_the_graders_sql(server, task, actions[task.instance_id]) for task in tasks]
            runners = {
                name: _Lasting(partial(baselines.floor, server, episodes), CORES * len(tasks), seconds)
                for name, episodes in {"floor": list(actions.values()), "with the grader's SQL": graded}.items()
            }
            for name, flags in choices.items():
                runners[name] = _Lasting(partial(timed_run, workload.flags + flags, actions), len(tasks), seconds)
            results = median_turns(runners, passes)
            if is_main_case:
                slow = _official_style(server, tasks, actions)
                results["official style"] = slow | {"shares": [slow["per_second"] / results["floor"]["per_second"]]}
            for name, result in results.items():
                case = {"engine": workload.settings.engine, "tasks": f"{group} ({len(tasks)})", "answers": wording}
                yield case | {"runner": name} | result
