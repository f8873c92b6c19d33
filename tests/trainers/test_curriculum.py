"""The curriculum: alone, against a simulated learner, and shared by processes."""

import json
import shutil
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from random import Random

import pytest
from support.helpers import EXAMPLE, ROOT, example_folder, read_lines
from support.training import BROKEN, ON_SQLITE, RIGHT, WRONG, levelled_tasks, play_group

from benchmarks.curriculum import simulate
from bird_interact import InputError, ToolCall
from bird_interact.trainers import TaskSource
from bird_interact.trainers.curriculum import Curriculum, Place
from bird_interact.trainers.curriculum_file import SharedCurriculum


def source_in(folder, settings=ON_SQLITE, name="curriculum.jsonl"):
    tasks = levelled_tasks(folder / "tasks.jsonl")
    return TaskSource(tasks, settings, databases=example_folder(), curriculum=folder / name)


def follow(curriculum, rewards_of, groups):
    chance, drawn = Random(0), []
    for number in range(groups):
        drawn.append(task := curriculum.pick(chance))
        curriculum.note_draw(str(number), task)
        for reward in rewards_of(task):
            curriculum.note_reward(str(number), reward)
    return drawn


def draws_in_a_worker(source):
    return [source.draw("train", f"step {number}")["task_id"] for number in range(8)]


@pytest.mark.parametrize("seed", range(2))
def test_a_simulated_learner_gets_twice_the_signal_and_learns_more(seed):
    (uniform, slow, _), (following, fast, level) = (simulate(seed, follows, 600) for follows in (False, True))
    assert following >= 2 * uniform > 0
    assert fast > slow
    assert abs(level - fast) < 1.5


def test_it_seeks_mixed_tasks_and_forgets_none():
    curriculum = Curriculum({f"t{at}": Place(0, "") for at in range(40)})
    drawn = follow(curriculum, lambda task: (0, int(task[1:]) < 15), 1500)
    assert sum(int(task[1:]) < 15 for task in drawn[200:]) > 2 * 15 / 40 * 1300
    assert len(Counter(drawn)) == 40


@pytest.mark.parametrize(("rewards", "level"), [((1, 1), 7), ((0.7, 0.7), 7), ((0, 1), 2), ((0, 0), 2)])
def test_a_level_is_left_once_it_has_nothing_more_to_teach(rewards, level):
    curriculum = Curriculum({f"t{level}_{at}": Place(level, "") for level in (2, 4, 7) for at in range(30)})
    follow(curriculum, lambda task: rewards, 300)
    assert curriculum.level == level


def test_a_loop_of_ones_own_moves_up_and_comes_back_to_a_checkpoint(tmp_path):
    with source_in(tmp_path) as source:
        curriculum, drawn = source.curriculum("train"), []
        # Named groups, as the name seeds the draw, and so decides when the broken task is met and left out.
        play_group(source, source.draw("train", "first"), RIGHT, WRONG)
        saved, following = json.dumps(curriculum.state_dict()), source.draw("train", 0)["task_id"]
        while curriculum.level == 1:
            drawn.append(source.draw("train", f"later {len(drawn)}"))
            play_group(source, drawn[-1], RIGHT, RIGHT)
        assert {row["task_id"][:3] for row in drawn} == {"t1_"}
    with source_in(tmp_path) as resumed, source_in(tmp_path, name="elsewhere.jsonl") as moved:
        assert resumed.curriculum("train").level == 2
        for other in (resumed, moved):
            other.curriculum("train").load_state_dict(json.loads(saved))
            assert (other.curriculum("train").level, other.draw("train", 0)["task_id"]) == (1, following)


def test_processes_get_the_same_task_for_a_group_and_never_a_broken_one(tmp_path):
    with source_in(tmp_path) as source, ProcessPoolExecutor(2, mp_context=get_context("spawn")) as workers:
        first, second = workers.map(draws_in_a_worker, [source] * 2)
        assert first == second == draws_in_a_worker(source)
        assert len({source.draw("train", group)["task_id"] for group in range(80)} - {"broken"}) == 12
    assert "broken" not in [line.get("task") for line in read_lines(tmp_path / "curriculum.jsonl")]


def test_workers_that_draw_at_once_get_different_tasks(tmp_path):
    together = threading.Barrier(8)

    def is_usable(task):
        together.wait(60)
        return True

    shared = SharedCurriculum(tmp_path / "c.jsonl", {f"t{at}": Place(0, "") for at in range(50)})
    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(lambda group: shared.draw(str(group), is_usable), range(8)))) > 4


def test_a_new_process_knows_what_was_left_out_and_so_the_level(tmp_path):
    places = {f"t{level}_{at}": Place(level, "") for level in (1, 2, 3) for at in range(3)}
    shared = SharedCurriculum(tmp_path / "c.jsonl", places)
    for group in map(str, range(80)):
        shared.draw(group, lambda task: task != "t1_0")
        shared.note_reward(group, 1)
        assert shared.level == 1 or int(group) >= 9
    assert shared.level == SharedCurriculum(tmp_path / "c.jsonl", places).level == 3


def test_an_outage_is_no_zero_to_it(tmp_path):
    with source_in(tmp_path, BROKEN) as source:
        with source.open(source.draw("train")) as episode:
            episode.step(ToolCall("ask", {"question": "Why?"}))
        assert [rewards for _, _, rewards in source.curriculum("train").state_dict()["groups"]] == [[]]


def test_a_stored_curriculum_goes_on_after_a_torn_line(tmp_path):
    file = shutil.copy(ROOT / "tests" / "samples" / "curriculum-v1.jsonl", tmp_path / "curriculum.jsonl")
    with file.open("a") as torn:
        torn.write('{"curriculum_version":1,"gro')
    with source_in(tmp_path) as source:
        play_group(source, source.draw("train", "b"), RIGHT)
        state = source.curriculum("train").state_dict()
    assert (state["level"], state["groups"]) == (2, [["a", "t2_0", [1, 0]], ["b", "t1_3", [0.7, 1]]])


def test_bad_input_is_named(tmp_path):
    with pytest.raises(InputError, match="holds no curriculum"):
        TaskSource(EXAMPLE, curriculum=EXAMPLE)
    with pytest.raises(InputError, match="curriculum="):
        TaskSource(EXAMPLE).draw()
    with pytest.raises(InputError, match="groups"), source_in(tmp_path) as source:
        source.curriculum().load_state_dict({"level": 1})
    assert read_lines(tmp_path / "curriculum.jsonl") == []
