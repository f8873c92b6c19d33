import contextlib
import json
import re
import shutil

import pytest
from support.helpers import EXAMPLE, SCRIPT, TASKS, Watched, cli, read_lines, row, wait_for, write_lines

MARKUP = '</script><img src=x onerror="document.title=1"><b>bold</b>'


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewer")
    sql = f"SELECT '{MARKUP}' AS \"<i>\", 2"
    hostile = [("ask", "question", MARKUP), ("execute", "sql", sql), ("submit", "sql", sql), (MARKUP, "$text", 0)]
    extra = {
        "task_id": "bikeshare_1",
        "actions": [{"tool": tool, "arguments": {key: value}} for tool, key, value in hostile],
    }
    script = write_lines(folder / "s.jsonl", [*read_lines(SCRIPT), extra])
    for mode in "ac":
        cli("run", "--tasks", EXAMPLE, "--agent", f"script:{script}", "--mode", mode, "--out", folder / mode)
    return folder


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab, problems = browser.new_page(), []
        tab.on("pageerror", problems.append)
        tab.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
        tab.on(
            "request",
            lambda request: re.match("file:|data:|http://127.0.0.1:", request.url) or problems.append(request.url),
        )
        yield tab
        assert problems == []


@contextlib.contextmanager
def viewing(folder):
    with Watched("view", folder) as command:
        yield wait_for(lambda: re.search(r"http://\S+", command.output)).group()


@pytest.mark.browser
@pytest.mark.parametrize("mode", ["a", "c"])
def test_markup_stays_text_live_and_exported(run, page, tmp_path, mode):
    cli("view", run / mode, "--export", tmp_path / "page.html")
    with viewing(run / mode) as url:
        for address in (url, (tmp_path / "page.html").as_uri()):
            page.goto(f"{address}#bikeshare_1/1")
            page.get_by_text("Stage 1 chose unanswerable()").wait_for()
            assert page.locator("article img, article b, article i").count() == 0
            assert page.title() == f"{mode} · bird-interact"
            assert page.locator("article p", has_text=MARKUP).count() >= 1
            assert MARKUP in page.locator("pre.sql .string").first.inner_text()
            assert mode == "c" or page.locator("td").first.inner_text() == MARKUP
            assert page.locator("pre.diff").count() == (address == url)


@pytest.mark.browser
def test_keyboard_filters_plots_and_dark_mode(run, page):
    from playwright.sync_api import expect

    with viewing(run / "a") as url:
        page.goto(url)
        expect(page.locator("#totals")).to_have_text("mean reward 0.833 · 6 scored · 0 masked · 0 failed")
        expect(page.locator("#rewards")).to_have_text("0.011.05")
        expect(page.locator("#coins")).to_contain_text("submit6.50")
        assert page.eval_on_selector_all("meter", "all => all.map(meter => meter.value)") == [13, 12, 9, 7, 4, 1]
        for key in "jjjk":
            page.keyboard.press(key)
        expect(page.locator("h2")).to_contain_text("bikeshare_2 #0")
        assert page.url.endswith("#bikeshare_2/0")
        page.keyboard.type("/overtime")
        expect(page.locator("#list a")).to_have_count(1)
        page.fill("#search", "")
        page.select_option("#ending", "solved")
        expect(page.locator("#list a")).to_have_count(5)
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", "rgb(22, 24, 29)")
        page.click("#theme")
        expect(page.locator("body")).to_have_css("background-color", "rgb(251, 251, 250)")


@pytest.mark.browser
def test_it_follows_a_live_run(run, page, tmp_path):
    from playwright.sync_api import expect

    shutil.copytree(run / "a", tmp_path / "r")
    rollouts = tmp_path / "r" / "rollouts.jsonl"
    rollouts.write_text("".join(rollouts.read_text().splitlines(keepends=True)[:2]) + '{"torn')
    with viewing(tmp_path / "r") as url:
        page.goto(url)
        expect(page.locator("#totals")).to_contain_text("4 to come")
        cli("resume", tmp_path / "r")
        expect(page.locator("#list a")).to_have_count(6)


@pytest.mark.parametrize("mode", ["a", "c"])
def test_solutions_are_left_out_of_an_export_unless_asked_for(tmp_path, mode):
    cli("run", "--tasks", EXAMPLE, "--agent", "oracle", "--mode", mode, "--out", tmp_path / "r")
    cli("view", tmp_path / "r", "--export", tmp_path / "without.html")
    cli("view", tmp_path / "r", "--export", tmp_path / "with.html", "--solutions")
    for phase in (phase for task in TASKS.values() for phase in task.phases):
        line = json.dumps(max(phase.solution.splitlines(), key=len))[1:-1].replace("<", "\\u003c")
        assert line in (tmp_path / "with.html").read_text()
        assert line not in (tmp_path / "without.html").read_text()


@pytest.mark.browser
def test_a_refusal_on_a_twin_shows_its_evidence(page, tmp_path):
    copied = [{"tool": "submit", "arguments": {"sql": "SELECT 24"}}]
    script = write_lines(tmp_path / "s.jsonl", [{"task_id": "t", "actions": copied}])
    tasks = write_lines(tmp_path / "t.jsonl", [row("SELECT count(*) FROM bikes")])
    flags = "--databases", EXAMPLE.parent, "--engine", "sqlite", "--grader", "strict", "--out", tmp_path / "r"
    cli("run", "--tasks", tasks, "--agent", f"script:{script}", *flags)
    with viewing(tmp_path / "r") as url:
        page.goto(f"{url}#t/0")
        assert "-- The solution\nSELECT count(*) FROM bikes;" in page.locator("pre.evidence").inner_text()
