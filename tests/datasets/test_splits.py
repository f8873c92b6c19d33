import json

import pytest
from support.helpers import EXAMPLE, ROOT, cli, read_lines, rewards, row, write_lines

from bird_interact import InputError, example_folder, load_tasks, run_to_folder
from bird_interact.cli.main import app
from bird_interact.reports.exports import gym_rows
from bird_interact.serving.bird import ServeSettings


@pytest.fixture
def tasks(tmp_path):
    rows = [row(instance_id="a", split="train"), row([], instance_id="b", split="test"), row(instance_id="c")]
    return write_lines(tmp_path / "tasks.jsonl", rows)


async def test_a_split_is_played_though_another_has_no_solutions(tasks, tmp_path):
    await run_to_folder(tasks, "oracle", tmp_path / "run", databases=example_folder(), split="train")
    assert rewards(tmp_path / "run") == {"a": 1.0}
    assert "splits are: test, train" in cli("resume", tmp_path / "run", "--split", "dev", expect=2).stderr


def test_a_split_that_selects_nothing_is_explained(tasks):
    with pytest.raises(InputError, match="none of the selected tasks is in the split 'test'; their splits are: train"):
        load_tasks(tasks, only=["a"], split="test")
    with pytest.raises(InputError, match="none has a `split`"):
        load_tasks(EXAMPLE, split="test")
    with pytest.raises(ValueError, match="give `tasks` too"):
        ServeSettings(databases=example_folder(), split="test")


@pytest.mark.parametrize(
    "command",
    [
        "run --agent nop --out out",
        "validate",
        "tasks",
        "play",
        "export --format gym --out out",
        "export --format harbor --out out",
        "serve --agent teacher --port 0",
        "serve --agent teacher --port 0 --protocol agent",
    ],
)
def test_each_command_selects_by_split(tasks, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="their splits are: test, train"):
        app([*command.split(), "--tasks", str(tasks), "--split", "dev"])


def test_gyms_rows_carry_our_own_fields_only_for_tasks_that_use_them(tasks):
    shipped = read_lines(ROOT / "environment_servers" / "bird_interact" / "data" / "example.jsonl")
    assert list(gym_rows(load_tasks(EXAMPLE), None)) == shipped
    assert next(gym_rows(load_tasks(tasks, split="train"), None))["split"] == "train"


async def test_answers_bind_a_run_unless_its_release_ignored_them(tmp_path):
    def write(split, **answer):
        vague = {"critical_ambiguity": [{"term": "big", **answer}]}
        return write_lines(tmp_path / "tasks.jsonl", [row(user_query_ambiguity=vague, split=split)])

    await run_to_folder(write(None), "oracle", run := tmp_path / "run", databases=example_folder())
    write("train", answer="All of them.")
    assert "dialogue of task t is new" in cli("resume", run, expect=2).stderr
    manifest = json.loads((run / "run.json").read_text())
    del manifest["settings"]["split"], manifest["setting_hashes"]["split"]
    (run / "run.json").write_text(json.dumps(manifest))
    cli("resume", run)
