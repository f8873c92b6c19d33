import json
import re

import pytest
from support.helpers import cli, environment, read_lines, row, task, write_lines

from bird_interact import Settings, example_folder, load_agent, run_many, run_to_folder
from bird_interact.agents.teacher import lesson
from bird_interact.prompts import Prompts


def vague(*terms):
    return {"critical_ambiguity": [{"term": term, "answer": f"By {term} I mean all."} for term in terms]}


FIELDS = {
    "user_query_ambiguity": vague("big"),
    "external_knowledge": [1],
    "follow_up": {"query": "And?", "sol_sql": "SELECT upper('quokka')", "user_query_ambiguity": vague("old", "red")},
}


async def steps(fields, **settings):
    tasks = [task(**fields)]
    async with environment(**settings) as env:
        [record] = await run_many(env, tasks, load_agent("teacher", tasks, env.settings))
    assert record.reward == 1.0
    assert not any(call.is_error for call in record.tool_calls)
    said = [call.arguments.get("question", call.name) for call in record.tool_calls]
    said = said or ["submit" if "```" in turn.content else turn.content for turn in record.turns[1::2]]
    return [" and ".join(re.findall(r'"(\w+)"', text)) or text for text in said]


LOOK = ["get_schema", "get_all_knowledge_definitions"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"patience": 4}, [*LOOK, "big", "execute", "submit", "old and red", "execute", "submit"]),
        ({"patience": 2}, [*LOOK, "big", "submit", "old and red", "submit"]),
        ({"patience": 0}, ["get_schema", "big", "submit", "old and red", "submit"]),
        ({"max_turns": 3}, ["big", "submit", "submit"]),
        ({"mode": "c"}, ["big", "submit", "old and red", "submit"]),
        ({"mode": "c", "patience": 0}, ["big", "submit", "submit"]),
    ],
)
async def test_it_does_as_much_as_the_budget_allows(settings, expected):
    assert await steps(FIELDS, **settings) == expected


async def test_it_asks_for_hidden_knowledge_and_does_not_try_a_write():
    fields = {
        "solution": "DELETE FROM rides WHERE ride_id = 1",
        "category": "Management",
        "external_knowledge": [1],
        "knowledge_ambiguity": [{"term": "big", "deleted_knowledge": 1}],
    }
    assert await steps(fields, grader="strict") == ["get_schema", "big", "submit"]


async def test_its_episodes_are_fine_tuning_data_and_the_viewer_withholds_their_solutions(tmp_path):
    tasks, run = write_lines(tmp_path / "tasks.jsonl", [row(**FIELDS)]), tmp_path / "run"
    await run_to_folder(tasks, "teacher", run, databases=example_folder(), patience=4)
    cli("export", run, "--format", "messages", "--out", tmp_path / "chat.jsonl")
    [chat] = read_lines(tmp_path / "chat.jsonl")
    calls = [call["function"] for message in chat["messages"] for call in message.get("tool_calls", ())]
    assert (len(calls), '"big"' in json.loads(calls[2]["arguments"])["question"]) == (8, True)
    assert all(message["content"] for message in chat["messages"]), "each call has its reason"
    cli("view", run, "--export", tmp_path / "page.html")
    for secret in ("quokka", "QUOKKA"):
        assert secret in json.dumps(chat)
        assert secret not in (tmp_path / "page.html").read_text()


def test_it_asks_in_varied_words_and_for_three_points_at_most():
    tasks = [task(instance_id=f"t{number}", user_query_ambiguity=vague(*"abcd")) for number in range(12)]
    asked = [
        [step.call.arguments["question"] for step in lesson(each, Settings(), Prompts()) if step.call.name == "ask"]
        for each in tasks
    ]
    assert {tuple(question.count('"') // 2 for question in questions) for questions in asked} == {(3, 1)}
    assert len({questions[1] for questions in asked}) > 3
