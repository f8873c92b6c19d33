"""What the tests of all trainers share: a scripted policy, the records that it must give, and faults."""

import contextlib
import json

from bird_interact.core.replies import fenced
from support.helpers import EXAMPLE, ROOT, SCRIPT, TASKS, cli, comparable, read_lines, row, submit, write_lines

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT_TEMPLATE = (ROOT / "examples" / "train" / "chat_template.jinja").read_text()
SLIP = {"tool": "execute", "arguments": {"query": "é"}}
ACTIONS = {line["task_id"]: [SLIP, *line["actions"]] for line in read_lines(SCRIPT)}
SHAPED = {"grader": "official", "rewards": {"malformed_call_cost": 0.25}}  # so that a whole episode earns 0.75
# Without the sandbox's own retries, every fault that strikes is an outage.
FAULTY = SHAPED | {"sandbox_retries": 0, "faults": {"rate": 0.5, "seed": 7, "kinds": ["sandbox", "user_model"]}}
RIGHT, WRONG = row()["sol_sql"], "SELECT 0"
ON_SQLITE = {"grader": "official", "engine": "sqlite"}
BROKEN = FAULTY | {"faults": {"rate": 1, "kinds": ["user_model"]}}


def task_in(text):
    [name] = [name for name, task in TASKS.items() if task.amb_user_query in text]
    return name


def reply_to(conversation):
    """The scripted policy, for a conversation in ChatML."""
    actions = ACTIONS[task_in(conversation)]
    turn = conversation.count("<|im_start|>assistant") - 1
    if "you cannot run queries" in conversation:
        replies = spoken(actions)
    else:
        calls = [json.dumps({"name": action["tool"], "arguments": action["arguments"]}) for action in actions]
        replies = [f"<tool_call>{call}</tool_call>" for call in calls]
    return replies[turn] if turn < len(replies) else ""


def spoken(actions):
    arguments = [action["arguments"] for action in actions if action["tool"] in ("ask", "submit")]
    return [item.get("question") or fenced(item["sql"]) for item in arguments]


def records_of_run(folder, settings):
    script = write_lines(
        folder / "script.jsonl", [{"task_id": name, "actions": acts} for name, acts in ACTIONS.items()]
    )
    (folder / "run.json").write_text(json.dumps(settings))
    flags = "--config", folder / "run.json", "--agent", f"script:{script}", "--out", folder / "run"
    cli("run", "--tasks", EXAMPLE, *flags)
    return comparable(read_lines(folder / "run" / "rollouts.jsonl"))


def first_records(file):
    """Without the notes on outages that passed."""
    records = [record | {"recoveries": [], "injected_faults": []} for record in read_lines(file)]
    return comparable(record for record in records if record["repeat"] == 0)


def assert_no_solution_in(text):
    solutions = [phase.solution for task in TASKS.values() for phase in task.phases]
    submitted = json.dumps(ACTIONS)
    hidden = [json.dumps(sql)[1:-1] for sql in solutions if json.dumps(sql)[1:-1] not in submitted]
    assert len(hidden) > 3
    assert [sql for sql in hidden if sql in text or json.loads(f'"{sql}"') in text] == []
    assert "sol_sql" not in text


def levelled_tasks(file):
    """Twelve at each of three levels, and a broken one. All have the default solution."""
    places = [(level, at) for level in (1, 2, 3) for at in range(12)]
    rows = [row(instance_id=f"t{level}_{at}", level=level, kind="ab"[at % 2], split="train") for level, at in places]
    return write_lines(file, [*rows, row("SELECT absent", instance_id="broken", level=1, split="train")])


def play_group(source, drawn, *answers):
    """One rollout for each answer, all open at once as a trainer has them."""
    with contextlib.ExitStack() as stack:
        for answer in answers:
            stack.enter_context(source.open(drawn)).step(submit(answer))
