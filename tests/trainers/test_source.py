"""What every adapter stands on. These need no trainer."""

import asyncio
import json
import pickle
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from support.helpers import EXAMPLE, TASKS, example_folder, read_lines, row, submit, write_lines
from support.training import ACTIONS, BROKEN, FAULTY, SHAPED, assert_no_solution_in, first_records, records_of_run

from bird_interact import Environment, InputError, Settings, SyncEnvironment, ToolCall
from bird_interact.extras import require
from bird_interact.trainers import TaskSource


def play(source, name):
    rollout = source.rollout({"task_id": name})
    rollout.begin().result()
    seen = rollout.play([ToolCall(action["tool"], action["arguments"]) for action in ACTIONS[name]]).result()
    return rollout.finish().result(), seen, rollout


def reward_in_a_worker(source):
    return play(source, "bikeshare_1")[0]


def test_a_retried_rollout_is_as_if_nothing_had_happened(tmp_path, caplog):
    with TaskSource(EXAMPLE, FAULTY, records=tmp_path / "records.jsonl", retries=20) as source:
        for name in TASKS:
            reward, seen, _ = play(source, name)
            assert reward == 0.75 == pytest.approx(sum(observation.reward for observation in seen))
            assert "The environment failed" not in "".join(observation.text for observation in seen)
    kept = read_lines(tmp_path / "records.jsonl")
    assert any(record["injected_faults"] and "played again" in record["recoveries"][0] for record in kept)
    assert first_records(tmp_path / "records.jsonl") == records_of_run(tmp_path, SHAPED)


def test_an_outage_that_lasts_leaves_no_number(tmp_path, caplog):
    with TaskSource(EXAMPLE, BROKEN, records=tmp_path / "records.jsonl", retries=1) as source:
        reward, seen, rollout = play(source, "bikeshare_1")
    assert (reward, seen[-1].reward, caplog.text.count("trying again")) == (None, None, 1)
    assert "bikeshare_1 has no reward (bird_interact:user_simulator_failed" in str(rollout.outage())
    assert [record["outcome"] for record in read_lines(tmp_path / "records.jsonl")] == ["masked"]


def test_rows_hold_no_solution_and_leave_out_broken_tasks_if_those_are_masked(tmp_path):
    with TaskSource(EXAMPLE) as source:
        assert_no_solution_in(json.dumps(source.rows(None)))
    rows = [row(instance_id="sound", split="train"), row("SELECT absent", split="train"), row(instance_id="other")]
    tasks = write_lines(tmp_path / "tasks.jsonl", rows)
    for masks, expected in (({"mask_broken_tasks": False}, ["sound", "t"]), (None, ["sound"])):
        with TaskSource(tasks, masks, databases=example_folder()) as source:
            assert [item["task_id"] for item in source.rows("train")] == expected


def test_rows_leave_out_a_task_for_which_copied_rows_would_be_paid(tmp_path, caplog):
    tasks = write_lines(tmp_path / "tasks.jsonl", [row(instance_id="sound"), row("SELECT 6 * 7")])
    with TaskSource(tasks, databases=example_folder()) as source:
        assert [item["task_id"] for item in source.rows(None)] == ["sound"]
    assert "without a twin" in caplog.text


@pytest.mark.parametrize(("settings", "reward"), [(None, 0), (Settings(patience=1), 0), ({"grader": "official"}, 1)])
def test_copied_rows_are_paid_only_under_a_grader_that_was_asked_for(tmp_path, settings, reward):
    tasks = write_lines(tmp_path / "tasks.jsonl", [row("SELECT count(*) FROM bikes WHERE bike_id <= 3")])
    with TaskSource(tasks, settings, databases=example_folder()) as source:
        rollout = source.rollout({"task_id": "t"})
        rollout.begin().result()
        rollout.play([submit("SELECT 3")]).result()
        assert rollout.finish().result() == reward


def test_it_travels_to_workers_which_share_one_file_of_records(tmp_path):
    (tmp_path / "settings.json").write_text(json.dumps(SHAPED))
    with TaskSource(EXAMPLE, tmp_path / "settings.json", records=tmp_path / "records.jsonl") as source:
        source.rows(None)
        assert_no_solution_in(pickle.dumps(source).decode("latin-1"))
        with ProcessPoolExecutor(2, mp_context=get_context("spawn")) as workers:
            assert list(workers.map(reward_in_a_worker, [source] * 4)) == [0.75] * 4
    assert len(read_lines(tmp_path / "records.jsonl")) == 4


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: TaskSource(EXAMPLE, {"gradr": "strict"}), "gradr: unknown field"),
        (lambda: TaskSource(EXAMPLE, retries=-1), "retries"),
        (lambda: TaskSource(EXAMPLE, records=EXAMPLE.parent), "cannot write the records"),
        (lambda: TaskSource(EXAMPLE).rows("train"), "none of the tasks is in the split 'train'"),
        (lambda: TaskSource(EXAMPLE).rollout({"prompt": []}), "keep the columns"),
        (lambda: TaskSource(EXAMPLE).rollout({"task_id": "x"}), "has no task x"),
        (lambda: TaskSource(EXAMPLE, records=EXAMPLE), "something else than records"),
        (lambda: TaskSource(list(TASKS.values())), "tasks must be a path"),
        (lambda: TaskSource(EXAMPLE, 5), "settings must be"),
        (lambda: TaskSource(EXAMPLE).rows(["train"]), "one name"),
        (lambda: SyncEnvironment(".", {"grader": "strict"}), r"as Settings\("),
        (lambda: SyncEnvironment(".").open("bikeshare_1"), "give a Task"),
        (lambda: require("no-such-trainer", "1", "trl"), r"pip install '.\[trl\]'"),
        (lambda: require("pytest", "1000", "trl"), "too old"),
    ],
)
def test_bad_input_is_named(use, message):
    with pytest.raises(InputError, match=message):
        use()


def test_an_episode_keeps_its_tools_to_itself_and_its_end_in_a_snapshot():
    task = TASKS["bikeshare_1"]
    with SyncEnvironment(example_folder()) as environment, environment.open(task) as episode:
        episode.chat_tools[0]["function"]["parameters"].clear()
        assert episode.tools[0]["parameters"]
        episode.finish()
        with environment.restore(episode.snapshot(), task) as restored:
            assert (restored.done, restored.phase, restored.failure) == (True, 0, None)


def test_closing_stops_a_rollout_that_is_opening_before_the_environment_goes(monkeypatch):
    """Otherwise it starts workers that nobody ends, and asyncio may wait for one of them for ever."""
    events, is_opening, close = [], threading.Event(), Environment.close

    async def open_slowly(*_, **__):
        is_opening.set()
        try:
            await asyncio.Event().wait()
        finally:
            events.append("the rollout stopped")

    async def noted_close(environment):
        events.append("the environment closed")
        await close(environment)

    monkeypatch.setattr(Environment, "open", open_slowly)
    monkeypatch.setattr(Environment, "close", noted_close)
    with TaskSource(EXAMPLE) as source:
        source.rollout({"task_id": "bikeshare_1"}).begin()
        assert is_opening.wait(60)
    assert events == ["the rollout stopped", "the environment closed"]
