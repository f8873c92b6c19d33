"""The page, in Chromium: following a training run, and finding what one looks for."""

import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from support.helpers import cli, example_folder, row, write_lines
from support.training import ON_SQLITE, RIGHT, WRONG, levelled_tasks, play_group
from support.viewer import act, edited_run, repeated, scripted_run, viewing

from bird_interact.trainers import TaskSource

pytestmark = pytest.mark.browser
NAMES = [f"cre_Doc_Template_Mgt_and_a_longer_name_{number}" for number in (7, 8, 107)]
IS_IN_VIEW = """box => { const top = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    return Boolean(top?.closest("%s")); }"""


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rows = [row(instance_id=name) for name in NAMES]
    filler = "SELECT 1 " + "-- filler\n" * 60
    scripts = {
        NAMES[0]: [act("submit", RIGHT)],
        NAMES[1]: [*[act("execute", filler)] * 2, act("submit", f"{filler} AS needle")],
        NAMES[2]: [act("submit", "SELEC")],
    }
    return scripted_run(tmp_path_factory.mktemp("reading") / "run", rows, scripts)


def test_a_live_records_file_that_two_processes_write(page, tmp_path):
    tasks, file = levelled_tasks(tmp_path / "tasks.jsonl"), tmp_path / "records.jsonl"
    source = TaskSource(tasks, ON_SQLITE, databases=example_folder(), records=file)
    workers = [ProcessPoolExecutor(1, mp_context=get_context("spawn")) for _ in range(2)]

    def train(task, *answers):
        for done in [
            worker.submit(play_group, source, {"task_id": task, "group": f"{task} {id(worker)}"}, *answers)
            for worker in workers
        ]:
            done.result()

    with workers[0], workers[1], viewing(file) as url:
        page.goto(url)
        expect(page.locator("article")).to_contain_text("No episode has ended yet")
        train("t1_0", WRONG, WRONG)
        expect(page.locator("#list .name")).to_have_text(["t1_0", "t1_0 #1", "t1_0 #2", "t1_0 #3"])
        expect(page.locator("#curves figcaption").nth(2)).to_have_text("Groups with no signal1.00")
        train("t2_1", RIGHT, WRONG)
        expect(page.locator(".totals")).to_have_text("mean reward 0.250 · 8 scored · 0 masked · 0 failed")
        expect(page.locator("#curves figcaption").nth(2)).to_have_text("Groups with no signal0.50")
        expect(page.locator("#by-level")).to_have_text("10.00020.500")
        page.select_option("#level", "2")
        expect(page.locator("#curves figcaption").first).to_have_text("Reward0.50")
        players = set()
        for repeat in range(4):
            page.goto(f"{url}#t2_1/{repeat}")
            expect(page.locator("h2")).to_contain_text(f"t2_1 #{repeat}")
            players |= set(re.findall(r"Played by \S+", page.inner_text("article")))
        assert len(players) == 2
        expect(page.locator(".step.solution")).to_contain_text(RIGHT)
        expect(page.locator("#notices")).to_be_empty()


@pytest.mark.parametrize("width", [380, 900, 1900])
def test_long_ids_can_be_told_apart(run, page, width):
    page.set_viewport_size({"width": width, "height": 900})
    with viewing(run, run) as url:
        page.goto(url)
        expect(page.locator("#list .tail")).to_have_text([name[-6:] for name in NAMES])
        fits = "node => node.getBoundingClientRect().right <= node.parentNode.getBoundingClientRect().right + 1"
        assert all(tail.evaluate(fits) for tail in page.locator("#list .tail").all())
        assert all(head.bounding_box()["width"] > 30 for head in page.locator("#list .head").all())


def test_a_refusal_on_a_twin_is_named_and_can_be_selected(page, tmp_path):
    rows = [row("SELECT count(*) FROM bikes WHERE bike_id <= 3", instance_id=name) for name in ("copied", "wrong")]
    scripts = {"copied": [act("submit", "SELECT 3")], "wrong": [act("submit", WRONG)]}
    with viewing(scripted_run(tmp_path / "r", rows, scripts, "--grader", "strict")) as url:
        page.goto(url)
        expect(page.locator("#list .ending")).to_have_text(["phase 1: wrong on twin", "phase 1: wrong answer"])
        page.select_option("#ending", "phase 1: wrong on twin")
        expect(page.locator("#list .name")).to_have_text(["copied"])


@pytest.mark.parametrize(
    ("rewards", "shown"),
    [
        ([(1, 0, 0), (0, 1, 1)], ["A.1", "B.1"]),
        ([(0, 1, 1), (1, 0, 0)], ["A.1", "B.1"]),
        ([(1, 0, 0), (0, 0, 1), (1, 1, 1)], ["A.1", "C.1"]),
    ],
)
def test_a_task_opens_on_a_pair_that_shows_its_change(run, page, tmp_path, rewards, shown):
    def rewarded(each):
        def edit(records):
            first = next(record for record in records if record["task_id"] == NAMES[0])
            return [first | {"repeat": at, "reward": reward} for at, reward in enumerate(each)]

        return edit

    with viewing(*(edited_run(run, tmp_path / str(at), rewarded(each)) for at, each in enumerate(rewards))) as url:
        page.goto(url)
        for _ in range(2):
            for chooser, name in zip(("left", "right"), shown, strict=True):
                expect(page.locator(f"select[name={chooser}]")).to_have_value(name)
            page.click("#list .row")


def test_keys_walk_a_long_list_in_one_step_of_the_history(run, page, tmp_path):
    with viewing(edited_run(run, tmp_path / "long", lambda records: repeated(records, range(200)))) as url:
        page.goto(url)
        expect(page.locator("#count")).to_contain_text("600 of 600")
        page.keyboard.press("Escape")
        before, opened = page.evaluate("history.length"), []
        for key in ("End", "PageUp", "Home", "PageDown", "ArrowDown", "ArrowDown", "End"):
            address = page.url
            page.keyboard.press(key)
            expect(page.locator("#list [aria-current]:focus")).not_to_have_attribute(
                "href", f"#{address.partition('#')[2]}"
            )
            expect(page.locator("#list :focus")).to_be_in_viewport()
            opened.append(page.url.rpartition("_")[2])
        assert (opened[0], opened[2], len(set(opened))) == ("107/199", "7/0", 6)
        assert page.evaluate("history.length") == before + 1
        page.keyboard.press("Enter")
        expect(page.locator("#episode:focus h2")).to_contain_text("107 #199")


@pytest.mark.parametrize("edited", ["tasks", "gold"])
def test_the_file_that_was_edited_is_named(page, tmp_path, edited):
    files = {name: tmp_path / f"{name}.jsonl" for name in ("tasks", "gold")}
    write_lines(files["tasks"], [row("")])
    write_lines(files["gold"], [{"instance_id": "t", "sol_sql": RIGHT}])
    flags = "--databases", example_folder(), "--engine", "sqlite", "--agent", "nop", "--out", tmp_path / "r"
    cli("run", "--tasks", files["tasks"], "--gold", files["gold"], *flags)
    files[edited].write_text(files[edited].read_text().replace("Vague", "Clear").replace('bikes"', 'rides"'))
    with viewing(tmp_path / "r") as url:
        page.goto(url)
        expect(page.locator("#notices")).to_contain_text(f"not shown: {files[edited]} has changed")


@pytest.mark.parametrize("width", [600, 1400])
def test_a_hit_is_brought_into_view(run, page, width):
    page.set_viewport_size({"width": width, "height": 700})
    with viewing(run) as url:
        page.goto(url)
        page.fill("#search", "needle")
        expect(page.locator("#list .row")).to_have_count(1)
        page.click("#list .row")
        expect(page.locator("#episode")).to_be_focused()
        box = page.evaluate("[...CSS.highlights.get('found')][0].getBoundingClientRect().toJSON()")
        assert page.evaluate(IS_IN_VIEW % "pre.sql", box)


def test_a_search_knows_the_words_of_the_record(run, page, tmp_path):
    outage = {"outcome": "masked", "reward": None, "failure": {"kind": "k", "stage": "s", "message": "m"}}

    def edit(records):
        return [record | (outage if record["task_id"] == NAMES[0] else {}) for record in records]

    folder = edited_run(run, tmp_path / "masked", edit)
    cli("view", folder, "--export", tmp_path / "page.html")
    with viewing(folder) as url:
        for address in (url, (tmp_path / "page.html").as_uri()):
            for word, name in (("masked", NAMES[0]), ("sql_error", NAMES[2])):
                page.goto(f"{address}#?search={word}")
                expect(page.locator("#list .name")).to_have_text([name])
