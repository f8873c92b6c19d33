"""A trainer's records in `report` and `export`, and the gates for a team's CI."""

import json
from xml.etree import ElementTree

import pytest
from support.helpers import EXAMPLE, ROOT, cli, example_folder, read_lines, row, task, write_lines
from support.training import ON_SQLITE, RIGHT, WRONG, levelled_tasks, play_group
from support.viewer import act, edited_run, scripted_run

from bird_interact import ToolCall, read_records
from bird_interact.trainers import TaskSource

STORED = ROOT / "tests" / "samples" / "records-v1.jsonl"


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """Four groups from two sources, each of which counts its repeats from 0. The third has copied the result."""
    folder = tmp_path_factory.mktemp("training")
    tasks, settings = levelled_tasks(folder / "tasks.jsonl"), {"engine": "sqlite", "rewards": {"coin_cost": 0.1}}
    options = {"databases": example_folder(), "records": folder / "records.jsonl"}
    with TaskSource(tasks, settings, **options) as one, TaskSource(tasks, settings, **options) as other:
        with one.environment.open(task()) as episode:
            copied = f"SELECT {episode.step(ToolCall('execute', {'sql': RIGHT})).text.splitlines()[2]}"
        play_group(one, {"task_id": "t1_0"}, WRONG, WRONG)
        play_group(other, {"task_id": "t1_0"}, RIGHT, WRONG)
        play_group(one, {"task_id": "t2_1"}, copied, RIGHT)
        for source in (one, other):
            play_group(source, {"task_id": "t2_3", "group": "named"}, RIGHT)
    return folder / "records.jsonl"


def column(rows, name):
    return [each[name] for each in rows]


def test_a_training_run_over_time_and_by_level_kind_and_task(records):
    training = json.loads(cli("report", records, "--json").stdout)["training"]
    over_time = training["over_time"]
    assert column(over_time, "reward") == [0, 0.5, 0.5, 1]
    assert column(over_time, "shaped_reward") == [-0.3, 0.2, 0.2, 0.7]
    assert column(over_time, "no_signal") == [1, 0, 0, 1]
    assert column(over_time, "twin_refusals") == [0, 0, 0.5, 0]
    assert (training["groups"], training["no_signal"], training["coins"]) == (4, 0.5, 3)
    assert [(each["name"], each["reward"]) for each in training["by_level"]] == [(1, 0.25), (2, 0.75)]
    assert column(training["by_kind"], "first_half") == [0.25, None]
    assert column(training["by_task"], "name") == ["t1_0", "t2_1", "t2_3"]
    text = cli("report", records).stdout
    assert all(words in text for words in ("8 rollouts", "Over time", "no signal", "By level", "wrong on twin"))


def test_rollouts_of_several_processes_stay_apart(records, tmp_path):
    assert len({(line["task_id"], line["repeat"]) for line in read_lines(records)}) == 5
    assert len({(record.task_id, record.repeat) for record in read_records(records)}) == 8
    cli("export", records, "--format", "messages", "--out", tmp_path / "m.jsonl")
    assert column(read_lines(tmp_path / "m.jsonl"), "task_id") == ["t1_0", "t2_1", "t2_3", "t2_3"]


def test_stored_records_open(tmp_path):
    done = cli("report", STORED, "--json")
    training = json.loads(done.stdout)["training"]
    assert (training["reward"], training["shaped_reward"], training["no_signal"]) == (0.175, 0.145, 0.5)
    assert "adjacent lines" in done.stderr
    cli("export", STORED, "--format", "messages", "--min-reward", 0.7, "--out", tmp_path / "m.jsonl")
    assert len(read_lines(tmp_path / "m.jsonl")) == 1
    done = cli("view", STORED, "--tasks", EXAMPLE, "--solutions", "--export", tmp_path / "page.html")
    assert "with solutions" in done.stdout


def test_a_killed_writer_costs_only_its_own_line(records, tmp_path):
    (file := tmp_path / "r.jsonl").write_bytes(records.read_bytes()[:-50])
    with TaskSource(records.with_name("tasks.jsonl"), databases=example_folder(), records=file) as source:
        play_group(source, {"task_id": "t3_0"}, WRONG)
    assert [record.task_id for record in read_records(file)][-2:] == ["t2_3", "t3_0"]


def test_tasks_are_selected_by_their_pass_rate(records, tmp_path):
    for name, flags, expected in (("a", [], ["t1_0", "t2_1"]), ("b", ["--pass-rate", "0.5-1"], ["t2_1", "t2_3"])):
        cli("export", records, "--format", "tasks", "--out", tmp_path / name, *flags)
        assert column(read_lines(tmp_path / name), "instance_id") == expected
    for rate, cure in (("0.9-0.1", "two shares"), ("0.6-0.7", "widen")):
        flags = "--format", "tasks", "--pass-rate", rate, "--out", tmp_path / "c"
        assert cure in cli("export", records, *flags, expect=2).stderr


@pytest.fixture(scope="module")
def with_a_test_split(tmp_path_factory):
    """One name for both groups, and a first line that is damaged."""
    folder = tmp_path_factory.mktemp("splits")
    tasks = write_lines(folder / "tasks.jsonl", [row(instance_id=name, split=name) for name in ("train", "test")])
    tasks.chmod(0o600)
    with TaskSource(tasks, ON_SQLITE, databases=example_folder(), records=(file := folder / "r.jsonl")) as source:
        play_group(source, {"task_id": "train", "group": 0}, RIGHT, WRONG)
        with source.open({"task_id": "test", "group": 0}) as episode:
            episode.step(ToolCall("ask", {"question": "Do you mean the learned secret?"}))
            episode.step(ToolCall("submit", {"sql": RIGHT}))
    file.write_bytes(b'torn"}\n' + file.read_bytes())
    return file


def test_splits_stay_apart_and_nothing_learned_is_shared(with_a_test_split, tmp_path):
    by_task = json.loads(cli("report", with_a_test_split, "--json").stdout)["training"]["by_task"]
    assert [(each["split"], each["reward"]) for each in by_task] == [("test", 1), ("train", 0.5)]
    for name, flags in (("train", []), ("test", ["--split", "test"])):
        cli("export", with_a_test_split, "--format", "messages", "--out", tmp_path / name, *flags)
        assert column(read_lines(tmp_path / name), "task_id") == [name]
    cli("view", with_a_test_split, "--export", tmp_path / "page.html")
    assert "learned secret" not in (tmp_path / "page.html").read_text()
    assert with_a_test_split.stat().st_mode & 0o077 == 0


def test_other_tasks_under_the_same_ids_are_noticed(with_a_test_split, tmp_path):
    other = write_lines(tmp_path / "tasks.jsonl", [row(WRONG, instance_id="train")])
    flags = "--format", "tasks", "--tasks", other, "--out", tmp_path / "out"
    assert "another task train" in cli("export", with_a_test_split, *flags, expect=2).stderr
    with TaskSource(other, ON_SQLITE, databases=example_folder(), records=tmp_path / "r.jsonl") as source:
        play_group(source, {"task_id": "train"}, WRONG)
    assert "task train has changed" in cli("report", with_a_test_split, tmp_path / "r.jsonl").stderr


def test_another_file_is_no_run():
    assert "holds no records" in cli("report", EXAMPLE, expect=2).stderr


@pytest.mark.plot
@pytest.mark.filterwarnings("error:constrained_layout")
def test_a_training_run_is_plotted_over_time(records, with_a_test_split, tmp_path):
    cli("report", records, with_a_test_split, "--plot", tmp_path / "p.svg")
    texts = set(ElementTree.parse(tmp_path / "p.svg").getroot().itertext())
    assert {"Groups with no signal", "Refusals on twins", "records.jsonl train"} <= texts


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root, names = tmp_path_factory.mktemp("gates"), [f"t{at}" for at in range(10)]
    rows, script = [row(instance_id=name) for name in names], {name: [act("submit", RIGHT)] for name in names}
    scripted_run(root / "all", rows, script)
    outage = {"outcome": "masked", "reward": None, "failure": {"kind": "k", "stage": "s", "message": "m"}}

    def edited(name, count, change, kept=10, planned=None):
        def edit(records):
            return [record | (change if at < count else {}) for at, record in enumerate(records[:kept])]

        edited_run(root / "all", root / name, edit, planned)

    edited("nine", 1, {"reward": 0})
    edited("four", 6, {"reward": 0})
    edited("masked", 1, outage)
    edited("unfinished", 0, {}, kept=9, planned=10)
    edited("fewer", 0, {}, kept=9)
    write_lines(root / "empty", [])
    return root


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("nine --fail-under 0.9", 0, ""),
        ("nine --fail-under 0.91 --json", 1, "0.9 is under 0.91"),
        ("masked --fail-under 0", 1, "1 of 10 episodes have no reward"),
        ("unfinished --fail-under 0 --format csv", 1, "1 of 10 episodes have no reward"),
        ("empty --fail-under 0", 1, "no episodes"),
        ("four all --fail-under 0.9 --fail-on-regression", 0, ""),
        ("all nine --fail-on-regression", 0, ""),
        ("all nine four --fail-on-regression", 1, "four is worse than all by 0.600"),
        ("masked all --fail-on-regression", 1, "no reward"),
        ("all fewer --fail-on-regression", 1, "lacks 1 of the tasks"),
        ("all --fail-on-regression", 2, "needs a baseline"),
        ("all --fail-under 80", 2, "from 0 to 1"),
        ("all masked", 0, ""),
    ],
)
def test_gates(runs, arguments, status, message):
    done = cli("report", *arguments.split(), cwd=runs, expect=status)
    assert message in " ".join(done.stderr.split())
    assert ("failed:" in done.stderr) == (status == 1)
