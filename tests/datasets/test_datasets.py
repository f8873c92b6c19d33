import json
import shutil

import pytest
from support.helpers import EXAMPLE, TASKS, environment, execute, play, read_lines, row, task, write_lines

from bird_interact import InputError, ToolCall, example_folder, load_tasks
from bird_interact.databases.finding import engine_named, find_source
from bird_interact.datasets.config import read_config
from bird_interact.datasets.documentation import read_documentation

TEXT = EXAMPLE.read_text()
SAVED = {
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "blank lines": ("\n" + TEXT.replace("\n", "\n \n")).encode(),
    "no last newline": TEXT.strip().encode(),
    "array": json.dumps(read_lines(EXAMPLE), indent=2).encode(),
    "hand-edited": ('```json\n// tasks, "quoted\n# more\n' + TEXT.replace("}\n", ",}\n") + "```\n").encode(),
    "joined files": "".join(f"\ufeff{line}\n" for line in TEXT.splitlines()).encode(),
}


@pytest.mark.parametrize("variant", SAVED)
def test_files_as_people_save_them(tmp_path, variant):
    (tmp_path / "t.jsonl").write_bytes(SAVED[variant])
    assert load_tasks(tmp_path / "t.jsonl") == list(TASKS.values())


def test_what_looks_like_a_slip_inside_a_string_is_kept(tmp_path):
    sql = "SELECT '{1,}', \"a\\\" #>> 'http://x' -- ```"
    assert load_tasks(write_lines(tmp_path / "t.jsonl", [row(sql)]))[0].sol_sql == (sql,)


def test_field_variations(tmp_path):
    odd = row("SELECT 1", instance_id=7, conditions={"decimal": [2, 3]}, query=None, follow_up={}, category="query")
    [loaded] = load_tasks(write_lines(tmp_path / "t.jsonl", [odd]))
    assert (loaded.instance_id, loaded.sol_sql, loaded.follow_up) == ("7", ("SELECT 1",), None)
    assert (loaded.conditions.decimal, loaded.conditions.order) == ((2, 3), None)


def test_gold_is_merged_into_both_phases(tmp_path):
    public, gold = read_lines(EXAMPLE), []
    for item in public:
        secret = [{key: part.pop(key) for key in ("sol_sql", "test_cases")} for part in (item, item["follow_up"])]
        item |= {"sol_sql": [], "test_cases": []}
        gold.append({"instance_id": item["instance_id"], **secret[0], "follow_up": secret[1]})
    tasks = write_lines(tmp_path / "t.jsonl", public)
    assert load_tasks(tasks, write_lines(tmp_path / "g.jsonl", gold[::-1])) == list(TASKS.values())
    with pytest.raises(InputError, match=r"line 1: task bikeshare_1 has no solution.*--gold"):
        load_tasks(tasks)
    with pytest.raises(InputError, match="line 5: task bikeshare_5 has no solution in"):
        load_tasks(tasks, write_lines(tmp_path / "g.jsonl", gold[:4]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(row(instance_id=1)) + "\n" + json.dumps(row(instance_id="1")), "line 2: duplicate instance_id 1"),
        (json.dumps(row()) + '\n\n{"instance_id": ', "line 3: not valid JSON"),
        (json.dumps(row(category="Other")), "line 1: category"),
        (json.dumps(row(selected_database="../x")), "selected_database: must be a folder's name"),
        (json.dumps(row(follow_up={"query": "More."})), "follow_up.sol_sql is empty"),
        ("[" + json.dumps(row()), "never closed"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ('{"a":' * 100_000, "nested too deeply"),
        ("", "holds no tasks"),
        ("3", "expected a JSON object"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_task_files_are_named(tmp_path, content, message):
    (tmp_path / "t.jsonl").write_text(content)
    with pytest.raises(InputError, match=message):
        load_tasks(tmp_path / "t.jsonl")


def folder_with(tmp_path, **files):
    (tmp_path / "d").mkdir()
    for name, content in files.items():
        (tmp_path / "d" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "d" / name).write_text(content)
    return tmp_path


@pytest.mark.parametrize(
    ("files", "engine", "message"),
    [
        ({}, None, "holds no data"),
        ({"d.sqlite": ""}, None, "is empty"),
        ({"d.sqlite": "version https://git-lfs.github.com/spec/v1"}, None, "LFS pointer"),
        ({"d.sqlite": "<html>"}, None, "not a SQLite database"),
        ({"d.sql": "-- nothing"}, None, "no tables"),
        ({"d_postgres.sql": "SELECT 1"}, "sqlite", "only the PostgreSQL edition"),
        ({"d.sql": "CREATE TABLE t (a int);\nCOPY t FROM stdin;"}, "sqlite", "line 2.*--engine postgres"),
        pytest.param(
            {"d.sql": "\nPRAGMA foreign_keys=OFF;"}, "postgres", "line 2.*--engine sqlite", marks=pytest.mark.postgres
        ),
        pytest.param({"d_postgres.sql": "COPY t FROM stdin;\n1\n"}, None, "cut short", marks=pytest.mark.postgres),
    ],
)
async def test_bad_databases_are_named(tmp_path, files, engine, message):
    async with environment(folder_with(tmp_path, **files), engine=engine) as env:
        with pytest.raises(InputError, match=message):
            await env.database("d")


def test_postgres_is_chosen_where_both_editions_are_present(tmp_path):
    root = folder_with(tmp_path, **{"d.sqlite": "SQLite format 3\0", "d_template/t.sql": "SELECT 1"})
    assert find_source(root, "d", None).engine == "postgres"
    assert find_source(root, "d", engine_named("sqlite")).files == (root / "d" / "d.sqlite",)


def test_meanings_under_odd_keys(tmp_path):
    root = folder_with(tmp_path, **{"d_column_meaning_base.json": '{"Other|Tab|Col": {"fields": {"a": "b"}}}'})
    assert json.loads(read_documentation(root, "d").meaning("TAB", "col")) == {"fields": {"a": "b"}}


async def test_a_folder_without_documentation_shows_the_live_schema(tmp_path):
    (tmp_path / "bikeshare").mkdir()
    shutil.copy(example_folder() / "bikeshare" / "bikeshare.sql", tmp_path / "bikeshare")
    async with environment(tmp_path) as env:
        record = await play(env, task(), ToolCall("get_schema"), ToolCall("get_all_knowledge_definitions"))
    assert "CREATE TABLE repairs" in record.tool_calls[0].output
    assert record.tool_calls[1].output.startswith("[]")


@pytest.mark.postgres
async def test_dumps_per_table_in_no_order(tmp_path):
    head = "\\restrict abc\nSET no_such_setting = 0;\nSELECT pg_catalog.set_config('search_path', '', false);\n"
    dumps = {
        "d_template/a.sql": head
        + "CREATE TABLE public.a (id int, m public.mood, tags public.hstore, n public.citext);\n"
        "ALTER TABLE public.a OWNER TO root;\nCOPY public.a (id, m, tags, n) FROM stdin;\n1\tok\ta=>1\tIt's; --\n\\.\n"
        "ALTER TABLE ONLY public.a ADD CONSTRAINT f FOREIGN KEY (id) REFERENCES test_schema.b(id);\n"
        "CREATE TRIGGER t AFTER INSERT ON public.a EXECUTE FUNCTION public.absent();\n",
        "d_template/b.sql": "CREATE TABLE test_schema.b (id serial PRIMARY KEY);\r\n"
        "INSERT INTO test_schema.b DEFAULT VALUES;",
        "d_template/z.sql": "CREATE TYPE mood AS ENUM ('ok');",
    }
    async with environment(folder_with(tmp_path, **dumps)) as env:
        query = execute("SELECT m, tags -> 'a', n FROM a JOIN test_schema.b USING (id)")
        record = await play(env, task(selected_database="d"), query, ToolCall("get_schema"))
        [warning] = (await env.database("d")).facts.warnings
    assert "ok | 1 | It's; --" in record.tool_calls[0].output
    assert "FOREIGN KEY (id) REFERENCES test_schema.b(id)" in record.tool_calls[1].output
    assert "a.sql, line 10" in warning


def test_a_setting_given_twice_is_refused(tmp_path):
    (tmp_path / "c.yaml").write_text("mode: a\nmode: c\n")
    with pytest.raises(InputError, match="line 2.*mode is set twice"):
        read_config(tmp_path / "c.yaml")
