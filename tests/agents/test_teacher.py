import json

import pytest
from support.helpers import cli, environment, read_lines, row, task, write_lines

from bird_interact import example_folder, load_agent, run_many, run_to_folder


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
    return [call.arguments.get("question", call.name) for call in record.tool_calls] or [
        "submit" if "```" in turn.content else turn.content for turn in record.turns[1::2]
    ]


BIG, OLD, RED = (f'What do you mean by "{term}"?' for term in ("big", "old", "red"))
LOOK = ["get_schema", "get_all_knowledge_definitions"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"patience": 4}, [*LOOK, BIG, "execute", "submit", OLD, RED, "execute", "submit"]),
        ({"patience": 3}, [*LOOK, BIG, "submit", OLD, RED, "submit"]),
        ({"patience": 0}, ["get_schema", BIG, "submit", OLD, "submit"]),
        ({"max_turns": 3}, [BIG, "submit", "submit"]),
        ({"mode": "c"}, [BIG, "submit", OLD, RED, "submit"]),
        ({"mode": "c", "patience": 1}, [BIG, "submit", OLD, "submit"]),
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
    assert await steps(fields, grader="strict") == ["get_schema", BIG, "submit"]


async def test_its_episodes_are_fine_tuning_data_and_the_viewer_withholds_their_solutions(tmp_path):
    tasks, run = write_lines(tmp_path / "tasks.jsonl", [row(**FIELDS)]), tmp_path / "run"
    await run_to_folder(tasks, "teacher", run, databases=example_folder(), patience=4)
    cli("export", run, "--format", "messages", "--out", tmp_path / "chat.jsonl")
    [chat] = read_lines(tmp_path / "chat.jsonl")
    calls = [call["function"] for message in chat["messages"] for call in message.get("tool_calls", ())]
    assert (len(calls), json.loads(calls[2]["arguments"])) == (9, {"question": BIG})
    cli("view", run, "--export", tmp_path / "page.html")
    for secret in ("quokka", "QUOKKA"):
        assert secret in json.dumps(chat)
        assert secret not in (tmp_path / "page.html").read_text()
