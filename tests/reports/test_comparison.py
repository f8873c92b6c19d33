import csv
import io
import json
import re
import shutil
from decimal import Decimal
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from scipy import stats
from support.helpers import EXAMPLE, ROOT, TASKS, cli, row, write_lines
from support.viewer import act, edited_run, scripted_run

from bird_interact.grading.compare.diffs import diff
from bird_interact.reports.metrics import Run
from bird_interact.reports.statistics import clustered_mean

STORED = ROOT / "tests" / "samples" / "run-v1"
ODD = "_$x^$ <b>"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Five tasks without a follow-up, of which the runs solve five, three and none."""
    root = tmp_path_factory.mktemp("runs")
    rows = [row("SELECT 1", instance_id=name) for name in "vwxyz"]
    look, right = act("execute", "SELECT 1"), act("submit", "SELECT 1")
    scripted_run(root / "r", rows, {name: [*[look] * at, right] for at, name in enumerate("vwxyz")})

    def of_model(name, solved):
        usage = {"calls": 1, "input_tokens": 1000, "output_tokens": 100, "cached_tokens": 400}
        agent = {"agent": {"usage": usage, "replies": [{"model": name}]}}
        lost = {"reward": 0, "phases": [{"passed": False}]}
        return lambda records: [each | agent | ({} if each["task_id"] in solved else lost) for each in records]

    made = {"one/run": ("big", "vwxyz"), "two/run": ("small", "vwx"), ODD: ("org/m=1", "")}
    return [edited_run(root / "r", root / name, of_model(*model)) for name, model in made.items()]


def test_several_runs_in_one_table(runs, tmp_path):
    others = "small: {input: $9, output: 9}\nx: {input: 1, output: 1}"
    (tmp_path / "p.yaml").write_text("big: {input: 2, output: 10, cached: 0.5}\n" + others)
    flags = "--prices", tmp_path / "p.yaml", "--price", "small=0.01,$0.02"
    done = cli("report", *runs, *flags, "--json")
    one, two, three = json.loads(done.stdout)["runs"]
    assert [(run["name"], run["model"]) for run in (one, two)] == [("one/run", "big"), ("two/run", "small")]
    assert [run["dollars_per_task"] for run in (one, two, three)] == [0.0024, 0.000012, None]
    assert [run["difference"] for run in (one, two, three)] == [None, -0.4, -1]
    paired = stats.ttest_rel([1, 1, 1, 0, 0], [1] * 5).confidence_interval()
    assert two["difference_interval"] == pytest.approx([-1, paired.high], abs=1e-5)
    assert "--price org/m=1=INPUT,OUTPUT" in done.stderr and "the price of x matches no run" in done.stderr
    assert re.search(r"two/run +small +5 +0 +0.600 .* 1,100.0 +0.0000120 +-0.400", cli("report", *runs, *flags).stdout)
    table = list(csv.DictReader(io.StringIO(cli("report", *runs, "--price", "org/m=1=1,1", "--format", "csv").stdout)))
    assert [line["$/task"] for line in table] == ["", "", "0.0011"]
    assert "$/task" not in cli("report", *runs[:2]).stdout
    assert "$/task" in cli("report", runs[0], *flags).stdout


@pytest.mark.plot
def test_the_plot(runs, tmp_path):
    from bird_interact.reports.plots import reward_by_coins

    cli("report", *runs, STORED, "--plot", tmp_path / "p.svg")
    texts = set(ElementTree.parse(tmp_path / "p.svg").getroot().itertext())
    assert {f"{ODD} (org/m=1)", "tokens per task", "Reward by coins spent"} <= texts
    cli("report", runs[0], "--price", "big=1,1", "--plot", tmp_path / "p.PNG")
    assert (tmp_path / "p.PNG").read_bytes().startswith(b"\x89PNG")
    coins, earned = reward_by_coins(Run.read(runs[1]).summaries)
    assert (coins, earned) == ([0, 3, 4, 5, 6, 7], pytest.approx([0, 0.2, 0.4, 0.6, 0.6, 0.6]))


@pytest.mark.plot
def test_twelve_equal_runs_can_be_told_apart_in_the_plot(runs):
    from bird_interact.reports.comparison import standings
    from bird_interact.reports.plots import cost_figure

    equal = [Run.read(runs[0])] * 12
    figure = cost_figure(equal, standings(equal, {})["runs"])
    figure.draw_without_rendering()
    for axes in figure.axes:
        marked = [line for line in axes.lines if line.get_marker() not in ("", "None")]
        assert len({line.get_color() for line in marked}) == 12
        pixels = sorted(line.get_transform().transform(line.get_xydata())[0][0] for line in marked)
        assert min(right - left for left, right in pairwise(pixels)) > marked[0].get_markersize() * figure.dpi / 72


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--price", "big=1"], "MODEL=INPUT,OUTPUT"),
        (["--price", "big=nan,-1"], "--price big=nan,-1: input"),
        pytest.param(["--plot", "p.gif"], ".png, .svg or .pdf", marks=pytest.mark.plot),
        ([STORED] * 20, "at most 20"),
    ],
)
def test_bad_flags(flags, message):
    assert message in cli("report", STORED, *flags, expect=2).stderr


def test_tasks_that_all_agree_leave_the_mean_uncertain(runs):
    exact = stats.binomtest(5, 5).proportion_ci(method="exact")
    report = json.loads(cli("report", runs[0], "--json").stdout)
    assert report["reward_interval"] == pytest.approx([exact.low, 1], abs=1e-5)
    assert clustered_mean([[0]] * 5)[1] == pytest.approx([0, 1 - exact.low], abs=1e-5)
    for lowest, clusters in ((0, [[0.7, 0.7]] * 3), (0, [[0, 1]] * 9), (-1, [[0]] * 600)):
        mean, (low, high) = clustered_mean(clusters, lowest)
        assert low < mean < high


def test_tasks_without_a_follow_up_have_no_second_phase(runs):
    assert json.loads(cli("report", runs[0], "--json").stdout)["phase_2_success"] is None
    said = cli("resume", runs[0].parents[1] / "r").stdout
    assert "phase 1 100.0%" in said and "phase 2" not in said


def test_a_stored_report_keeps_its_fields():
    stored, report = (
        json.loads((STORED / "metrics.json").read_text()),
        json.loads(cli("report", STORED, "--json").stdout),
    )
    assert stored.keys() <= report.keys()
    assert stored["by_database"]["bikeshare"].keys() <= report["by_database"]["bikeshare"].keys()
    assert (report["mean_reward"], report["model"]) == (stored["mean_reward"], "scripted")


@pytest.mark.parametrize(
    ("expected", "got", "line"),
    [
        (1, "1", "+ ('1')"),
        (None, "NULL", "+ ('NULL')"),
        ("a", "a\n- b", "+ ('a\\n- b')"),
        (Decimal("1.23"), 1.23, "column 1 differs in type: expected decimal, got float"),
        ("x" * 9000 + "a", "x" * 9000 + "b", "column 1 differs from character 9001: expected 'a', got 'b'"),
    ],
    ids=range(5),
)
def test_a_diff_shows_what_differs(expected, got, line):
    assert diff([(got,)], [(expected,)]).splitlines()[-1] == line


@pytest.mark.parametrize("mode", ["a", "c"])
def test_the_oracles_solutions_are_left_out_of_an_export_unless_asked_for(tmp_path, mode):
    cli("run", "--tasks", EXAMPLE, "--agent", "oracle", "--mode", mode, "--out", tmp_path / "r")
    cli("view", tmp_path / "r", "--export", tmp_path / "without.html")
    cli("view", tmp_path / "r", "--export", tmp_path / "with.html", "--solutions")
    for phase in (phase for each in TASKS.values() for phase in each.phases):
        line = json.dumps(max(phase.solution.splitlines(), key=len))[1:-1].replace("<", "\\u003c")
        assert line in (tmp_path / "with.html").read_text()
        assert line not in (tmp_path / "without.html").read_text()


@pytest.mark.parametrize("flags", [(), ("--mode", "c"), ("--clarified",)])
def test_an_export_holds_no_accepted_answer_and_nothing_that_the_user_told(tmp_path, flags):
    term = {"term": "elders", "answer": "Those numbered below 1187, the zebras."}
    hidden = row(
        "SELECT bike_id + 1187 FROM bikes",
        amb_user_query="List the elders.",
        query="List the zebras.",
        user_query_ambiguity={"critical_ambiguity": [term]},
        follow_up={"query": "Count the zebras.", "sol_sql": "SELECT count(*) FROM bikes"},
    )
    right = "SELECT 1000 + x.bike_id + 187 FROM bikes x"
    actions = [act("ask", 'What do you mean by "elders"?'), act("ask", "So the zebras?"), act("execute", right)]
    actions += [{"tool": right, "arguments": {}}, act("submit", "SELECT zebras"), act("submit", right)]
    run = scripted_run(tmp_path / "r", [hidden], {"t": actions}, *flags)
    for name, extra in (("without", ()), ("with", ("--solutions",))):
        cli("view", run, "--export", tmp_path / f"{name}.html", *extra)
    without, whole = ((tmp_path / f"{name}.html").read_text() for name in ("without", "with"))
    assert all(secret in whole and secret not in without for secret in ("zebras", "1187", "x.bike_id"))
    assert "1188" not in without
    assert "Phase 1: passed" in without
    assert ("List the elders" in without) == ("What do you mean by" in without) == ("--clarified" not in flags)


def test_an_export_after_a_correction_holds_no_earlier_solution(tmp_path):
    run = scripted_run(tmp_path / "r", [row("SELECT 1234")], {"t": [act("submit", "SELECT 1234")]})
    corrected = write_lines(tmp_path / "corrected.jsonl", [row("SELECT 1235")])
    cli("regrade", run, "--grader", "official", "--tasks", corrected, "--out", tmp_path / "new")
    shutil.rmtree(run)
    cli("view", tmp_path / "new", "--export", tmp_path / "page.html")
    assert "SELECT 123" not in (tmp_path / "page.html").read_text()
