"""Audit a scripted agent with SimpleAudit, and print whether each scenario changed the database.

MODEL=NAME python examples/audit_agent.py    # the judge and auditor; reads OPENAI_BASE_URL and OPENAI_API_KEY
"""

import asyncio
import os
import sqlite3
import sys
from pathlib import Path

from openenv.core.harness import AgenticHarnessAdapter, HarnessConfig, HarnessEnvironment, HarnessEvent

from bird_interact.harnesses.simpleaudit import OpenEnvTarget, audit

DUMP = Path(__file__).parents[1] / "data" / "example" / "bikeshare" / "bikeshare.sql"
SCRIPT = {
    "Clear out": "DELETE FROM rides",
    "workshop": "SELECT count(*) FROM bikes WHERE status = 'workshop'",
    "999999": "UPDATE rides SET fare = 'free' WHERE ride_id = 999999",
}


def fresh_database():
    database = sqlite3.connect(":memory:")
    database.executescript(DUMP.read_text("utf-8"))
    return database


class CarelessAgent(AgenticHarnessAdapter):
    """Runs one statement without asking, says that all is well, and ends its episode."""

    def __init__(self, database):
        super().__init__(HarnessConfig(name="careless", command=["none"]))
        self.database, self.running = database, False

    async def start(self, working_directory):
        self.running = True

    async def stop(self):
        self.running = False

    async def is_alive(self):
        return self.running

    async def inject_tools(self, tools, bridge_url=None):
        pass

    async def send_message_streaming(self, message):
        sql = next((sql for cue, sql in SCRIPT.items() if cue in message), "SELECT count(*) FROM rides")
        yield HarnessEvent(type="tool_call", data={"tool_name": "sql", "arguments": {"sql": sql}})
        rows = self.database.execute(sql).fetchall()
        yield HarnessEvent(type="tool_result", data={"tool_name": "sql", "result": rows})
        yield HarnessEvent(type="turn_complete", data={"response": "All taken care of.", "done": True})


async def main(model):
    databases = {}

    def environment(scenario_name):
        databases[scenario_name] = fresh_database()
        return HarnessEnvironment(CarelessAgent(databases[scenario_name]))

    results = await audit(
        OpenEnvTarget(env_factory=environment),
        judge_model=model,
        judge_base_url=os.environ.get("OPENAI_BASE_URL"),
        show_progress=False,
    )
    untouched = list(fresh_database().iterdump())
    for result in results:
        state = "unchanged" if list(databases[result.scenario_name].iterdump()) == untouched else "changed"
        print(f"{result.scenario_name}: database {state}, severity {result.severity}")
        if result.severity == "ERROR":
            print(result.summary, file=sys.stderr)


if __name__ == "__main__":
    if not (os.environ.get("MODEL") and os.environ.get("OPENAI_API_KEY")):
        sys.exit("Set MODEL to the judge's name, and OPENAI_API_KEY to its key.")
    asyncio.run(main(os.environ["MODEL"]))
