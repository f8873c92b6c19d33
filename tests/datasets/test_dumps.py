"""A dump loads whole, or is refused by line."""

import json
import subprocess
import zipfile

import psycopg
import pytest
from support.helpers import (
    case,
    cli,
    environment,
    execute,
    our_processes,
    play,
    row,
    submit,
    task,
    users_postgres,
    write_lines,
)

from bird_interact import InputError
from bird_interact.databases import archives
from bird_interact.databases.finding import find_source
from bird_interact.datasets.files import digest
from bird_interact.engines.postgres.binaries import find_binaries
from bird_interact.engines.registry import ENGINES, written_for

postgres = pytest.mark.postgres
TABLE = "CREATE TABLE t (name text);\n"
ROWS = "INSERT INTO t VALUES ('a'), ('é');\n"
WHOLE = TABLE + ROWS
MAIN = "d_postgres.sql"
NAMES = "SELECT name FROM t ORDER BY name"


def lay(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


async def column(env, sql=NAMES, database="d"):
    record = await play(env, task("SELECT 1", selected_database=database), execute(sql))
    return [line.strip() for line in record.tool_calls[0].output.split("\n\n")[0].splitlines()[2:]]


def copy_in(encoding, declaration):
    return f"{declaration}\n{TABLE}COPY t FROM stdin;\na\né\n\\.\n".encode(encoding)


WHOLE_ON_POSTGRES = {
    "rows beside a schema that includes": {MAIN: "\\ir t.sql\n", "t.sql": TABLE, "data.sql": ROWS},
    "rows by way of another table": {MAIN: TABLE, "data.sql": "CREATE TABLE staged (a int);\n" + ROWS},
    "rows on one line": {MAIN: TABLE, "data.sql": f"BEGIN; {ROWS.strip()} COMMIT;"},
    "a column named owner": {MAIN: f"CREATE TABLE t (owner text);\nALTER TABLE t RENAME COLUMN owner TO name;\n{ROWS}"},
    "a carriage return in a value": {MAIN: f"{WHOLE}DELETE FROM t WHERE length('x\r\ny') <> 4;"},
    "a deferred key": {
        MAIN: "CREATE TABLE p (name text PRIMARY KEY);\n"
        f"CREATE TABLE t (name text REFERENCES p DEFERRABLE INITIALLY DEFERRED);\nBEGIN;\n{ROWS}"
        "INSERT INTO p TABLE t;\nCOMMIT;"
    },
    "a large object": {
        MAIN: f"{WHOLE}SELECT lo_create(7);\nBEGIN;\nSELECT lo_open(7, 131072);\nSELECT lowrite(0, 'x');\nCOMMIT;"
    },
    "copy": {
        MAIN: TABLE + "\\COPY t (name) from rows/t.csv with (format csv, header);",
        "rows/t.csv": "\ufeffn\r\na\r\né",
    },
    "copy in latin1": {MAIN: TABLE + "\\copy t FROM 't x.csv' CSV ENCODING 'LATIN1'", "t x.csv": b"a\n\xe9\n"},
    "copy inline": {MAIN: TABLE + "\\copy t from stdin\na\né\n\\.\n"},
    "server's copy": {MAIN: TABLE + "COPY t\nFROM 't.csv' CSV;", "t.csv": "a\né\n"},
    "nested": {
        MAIN: "\\echo it's on\n\\i s/a.sql\n",
        "s/a.sql": "\\ir b.sql\n\\include r.sql",
        "s/b.sql": TABLE,
        "r.sql": ROWS,
    },
    "included once": {"d_template/all.sql": TABLE + "\\ir rows.sql", "d_template/rows.sql": ROWS},
    "variables": {
        MAIN: "\\set ON_ERROR_STOP on\n\\set x é\n" + TABLE + "INSERT INTO t VALUES ('a'), (:'x'::text) \\g\n"
    },
    "quit": {MAIN: WHOLE + "\\q\n" + ROWS},
    "latin1": {MAIN: copy_in("latin1", "-- é\nSET client_encoding TO latin1;")},
    "win1252": {MAIN: copy_in("cp1252", "\\encoding WIN1252")},
    "saved again": {MAIN: copy_in("utf-8-sig", "SET client_encoding = 'LATIN1';")},
    "rows saved again": {
        MAIN: f"SET NAMES 'LATIN1';{TABLE}\n\\copy t FROM r.csv CSV ENCODING 'WIN1252'",
        "r.csv": "a\né\n".encode("utf-8-sig"),
    },
    "script saved again": {
        MAIN: f"\\encoding WIN1252\n{TABLE}\n\\copy t FROM r.csv CSV".encode("utf-8-sig"),
        "r.csv": b"a\n\xe9\n",
    },
    "a character that Python's codec lacks": {
        MAIN: (f"SET NAMES 'SJIS';{TABLE}CREATE TABLE u (x text);" + "\nINSERT INTO u VALUES ('髙');" * 20).encode(
            "cp932"
        )
        + b"INSERT INTO t VALUES ('a'), (chr(233));"
    },
    "no conversion": {MAIN: copy_in("utf-8", "SET client_encoding = 'SQL_ASCII';")},
    "inserts in latin1": {
        MAIN: (
            f"SET client_encoding = 'LATIN1';{TABLE}CREATE TABLE u (x text);"
            + "\nINSERT INTO u VALUES ('é');" * 20
            + "INSERT INTO t VALUES ('a'); INSERT INTO t SELECT DISTINCT x FROM u;"
        ).encode("latin1")
    },
    "inherited encoding": {MAIN: "SET NAMES 'LATIN9';\n\\i r.sql", "r.sql": WHOLE.encode("latin1")},
    "old strings": {MAIN: "SET standard_conforming_strings = off;\nSELECT 'it\\'s;';\n" + WHOLE},
    "own database": {"d.sql": "DROP DATABASE IF EXISTS x;\nCREATE DATABASE x;\n\\c x;\n" + WHOLE},
    "own database if absent": {"d.sql": "SELECT 'CREATE DATABASE x' WHERE true\\gexec\n\\connect x\n" + WHOLE},
    "search path": {
        MAIN: 'ALTER DATABASE x SET search_path = "A b", public;\n\\c x\nCREATE SCHEMA "A b" AUTHORIZATION z;' + WHOLE
    },
    "another's search path": {MAIN: "ALTER DATABASE y SET search_path = none;\n\\c x\n" + WHOLE},
    "schema and data": {"x-data.sql": ROWS, "x-schema.sql": "SET lock_timeout = 0;" + TABLE, "x-mysql.sql": WHOLE},
    "named schema and data": {MAIN: TABLE, "d_data.sql": ROWS},
    "full beside its parts": {"d_template/d_full.sql": WHOLE, "d_template/t.sql": WHOLE},
}
REFUSED_ON_POSTGRES = {
    "\\copy t FROM PROGRAM 'true'": "COPY is followed only",
    "COPY t FROM PROGRAM 'true';": "COPY is followed only",
    "COPY (SELECT 1 FROM t) TO 'out.csv';": "COPY is followed only",
    "\\copy t FROM '../outside.csv'": "is outside",
    "COPY t FROM 'OUTSIDE';": "is outside",
    "\\i link.sql": "is outside",
    "\\ir absent.sql": "no file absent.sql",
    "\\i d_postgres.sql": "include each other",
    "\\! true": "cannot be followed",
    "\\if false": "cannot be followed",
    "\\cd rows": "cannot be followed",
    "\\set x `true`": "a program",
    "\\echo a \\i b.sql": "second command",
    "SELECT 'DELETE FROM t' \\gexec": "within a statement",
    "SELECT fill_tables();": "does not exist",
    "BEGIN; DELETE FROM t; ROLLBACK;": "ROLLBACK",
    "BEGIN;": "cut short",
    "SET client_encoding = 'MULE_INTERNAL';": "MULE_INTERNAL",
    "INSERT INTO t VALUES ('\udce9');": "0xe9.*Save the file as UTF-8",
    "CREATE DATABASE y; \\c y\nCREATE TABLE u (a int);": "second database",
}


@postgres
async def test_dumps_load_whole(tmp_path):
    async with environment(tmp_path) as env:
        for number, (name, files) in enumerate(WHOLE_ON_POSTGRES.items()):
            database = f"d{number}"
            own_names = {
                file.replace("d_", f"{database}_").replace("d.sql", f"{database}.sql"): files[file] for file in files
            }
            lay(tmp_path / database, own_names)
            assert await column(env, database=database) == ["a", "é"], name
            assert (await env.database(database)).source.engine == "postgres", name


@postgres
async def test_what_cannot_be_followed_is_refused_by_line(tmp_path):
    lay(tmp_path, {"outside.csv": "a\n", f"d/{MAIN}": ""})
    (tmp_path / "d" / "link.sql").symlink_to(tmp_path / "outside.csv")
    async with environment(tmp_path) as env:
        for statement, message in REFUSED_ON_POSTGRES.items():
            script = TABLE + statement.replace("OUTSIDE", str(tmp_path / "outside.csv"))
            lay(tmp_path / "d", {MAIN: script.encode(errors="surrogateescape")})
            with pytest.raises(InputError, match=f"{MAIN}, line {script.count(chr(10)) + 1}: .*{message}"):
                await env.database("d")


@postgres
async def test_a_server_that_is_too_old_is_named(tmp_path):
    lay(tmp_path / "d", {MAIN: "-- Dumped from database version 99.1\nCREATE TABLE t (a int) FROM THE FUTURE;"})
    async with environment(tmp_path) as env:
        with pytest.raises(InputError, match="line 2.*from PostgreSQL 99.*too old") as caught:
            await env.database("d")
        assert "sqlite" not in str(caught.value).lower()
        assert {process.environ().get("LC_ALL") for process in our_processes("kill -INT")} == {"C"}


@postgres
@pytest.mark.parametrize("reuse_copies", [True, False])
async def test_database_settings_reach_every_copy(tmp_path, reuse_copies):
    settings = ["search_path = lab", "app.unit = 'kg'", "datestyle = 'SQL, DMY'", "default_transaction_read_only = on"]
    script = "".join(f"ALTER DATABASE x SET {setting};\n" for setting in settings)
    lay(tmp_path / "d", {MAIN: script + "CREATE SCHEMA lab; CREATE TABLE lab.t (id serial, name text);"})
    write = "INSERT INTO t (name) VALUES (current_setting('app.unit') || '01/02/2020'::date); COMMIT"
    check = case("assert execute_queries(['SELECT name FROM t'], db_name, conn)[0] == [('kg2020-02-01',)]")
    follow_up = {"query": "More.", "sol_sql": "SELECT 'kg2020-02-01'"}
    chore = task(write, selected_database="d", category="Management", test_cases=[check], follow_up=follow_up)
    async with environment(tmp_path, reuse_copies=reuse_copies) as env:
        assert (await play(env, chore, submit(write), submit("SELECT name FROM t"))).reward == 1


@postgres
@pytest.mark.parametrize(
    ("configured", "zone", "hour"), [("UTC", "Asia/Tokyo", "3"), ("Asia/Hong_Kong", "Asia/Hong_Kong", "4")]
)
async def test_time_zones(tmp_path, configured, zone, hour):
    table = "CREATE TABLE t AS SELECT '2020-01-01 12:00'::timestamptz AS at;"
    lay(tmp_path, {f"d/{MAIN}": "ALTER DATABASE x SET timezone = 'Asia/Tokyo';\n\\c x\n" + table})
    query = "SELECT current_setting('timezone') || ' ' || date_part('hour', at AT TIME ZONE 'UTC') FROM t"
    async with environment(tmp_path, time_zone=configured) as env:
        assert await column(env, query) == [f"{zone} {hour}"]


@postgres
async def test_an_unknown_time_zone_is_refused():
    async with environment(engine="postgres", time_zone="Mars/Olympus") as env:
        with pytest.raises(InputError, match="time_zone.*Mars/Olympus"):
            await env.database("bikeshare")


@postgres
async def test_archives_of_pg_dump(tmp_path, monkeypatch):
    with users_postgres() as dsn, psycopg.connect(dsn, autocommit=True) as admin:
        admin.execute(
            "ALTER DATABASE postgres SET search_path = lab; CREATE SCHEMA lab; SET search_path = lab;" + WHOLE
        )
        for name, format in (("custom/x.dump", "-Fc"), ("tar/x.tar", "-Ft")):
            lay(tmp_path, {name: ""})
            subprocess.run([find_binaries().folder / "pg_dump", format, "-f", tmp_path / name, dsn], check=True)
    raw = (tmp_path / "custom" / "x.dump").read_bytes()
    lay(tmp_path, {"later/x.dump": raw[:6] + b"\x63" + raw[7:], "cut/cut.sql": raw[:-40]})
    async with environment(tmp_path) as env:
        assert await column(env, database="custom") == await column(env, database="tar") == ["a", "é"]
        for name, message in (("later", "too old"), ("cut", "get a new copy")):
            with pytest.raises(InputError, match=message):
                await env.database(name)
        monkeypatch.setenv("BIRD_INTERACT_POSTGRES_BIN", str(tmp_path))
        with pytest.raises(InputError, match="needs pg_restore"):
            await env.database("later")


@pytest.mark.parametrize(
    "files",
    [
        {"d.sql": ".headers on\n.read s/t.sql\n.mode csv\n.import t.csv t\n", "s/t.sql": TABLE, "t.csv": 'a\n"é"\n'},
        {"d.sql": ".import --csv t.csv t\n", "t.csv": "name\na\né\n"},
        {"data.sql": ROWS, "schema.sql": TABLE},
    ],
)
async def test_sqlite_scripts_load_whole(tmp_path, files):
    lay(tmp_path / "d", files)
    async with environment(tmp_path) as env:
        assert await column(env) == ["a", "é"]
        assert (await env.database("d")).source.engine == "sqlite"


@pytest.mark.parametrize("line", [".shell true", ".read ../x.sql", ".open x.db", ".import --csv wide.csv t", "BEGIN;"])
async def test_sqlite_scripts_are_refused_by_line(tmp_path, line):
    lay(tmp_path, {"d/d.sql": f"{TABLE}{line}\n{ROWS}", "d/wide.csv": "a\nb,c\n", "x.sql": ROWS})
    async with environment(tmp_path) as env:
        with pytest.raises(InputError, match="d.sql, line 2"):
            await env.database("d")


@pytest.mark.parametrize(
    ("script", "engine"),
    [
        ("INSERT INTO t VALUES ('a serial number, FROM stdin; 1::2'); -- CREATE DATABASE\nUPDATE t\nSET a = 1;", None),
        ("CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, body JSONB);", "sqlite"),
        ("CREATE TABLE t (id SERIAL);", "postgres"),
        ("CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY);", "postgres"),
        (TABLE + "ALTER TABLE t ADD CONSTRAINT k PRIMARY KEY (name);", "postgres"),
        (TABLE + "INSERT INTO t VALUES (N'a');", "postgres"),
        (TABLE + "\\copy t from t.csv", "postgres"),
    ],
)
def test_the_engines_are_told_apart(script, engine):
    assert written_for(script) is ENGINES.get(engine)


def test_files_that_repeat_each_other_are_not_guessed_at(tmp_path):
    lay(tmp_path / "d", {"schema.sql": TABLE, "small.sql": ROWS, "large.sql": ROWS})
    with pytest.raises(InputError, match="cannot tell which of large.sql, schema.sql, small.sql"):
        find_source(tmp_path, "d", None)


def test_the_digest_covers_what_is_included_and_nothing_else(tmp_path):
    lay(tmp_path / "d", {MAIN: WHOLE, "t.csv": "a\n"})
    assert find_source(tmp_path, "d", None).digest == digest([tmp_path / "d" / MAIN])
    lay(tmp_path / "d", {MAIN: TABLE + "\\copy t from t.csv"})
    before = find_source(tmp_path, "d", None).digest
    lay(tmp_path / "d", {"t.csv": "b\n"})
    assert find_source(tmp_path, "d", None).digest != before


@postgres
@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize("packed", [True, False])
async def test_published_layouts(tmp_path, packed, given):
    files = {
        "top/postgre_table_dumps/a_template/a_rows.sql": ROWS,
        "top/postgre_table_dumps/a_template/t.sql": TABLE,
        "top/postgre_table_dumps/b_template/b_full.sql": WHOLE,
        "top/postgre_table_dumps/b_template/t.sql": WHOLE,
        "top/bird-interact-full-dumps/c_full.sql": TABLE + "\\copy t from c.csv",
        "top/bird-interact-full-dumps/c.csv": "a\né\n",
        "__MACOSX/top/postgre_table_dumps/a_template/._t.sql": "\0",
    }
    lay(tmp_path / "set", {f"{name}/{name}_kb.jsonl": "" for name in "abcd"})
    place = (tmp_path if given else tmp_path / "set") / ("download.zip" if packed else "dumps")
    (zipped if packed else lay)(place, files)
    async with environment(tmp_path / "set", dumps=place if given else None) as env:
        for name in "abc":
            assert await column(env, database=name) == ["a", "é"]
        with pytest.raises(InputError, match="--dumps" if given else "holds no data"):
            await env.database("d")
        loaded = (await env.database("a")).source.files[0]
    assert loaded.exists() != packed


async def test_bad_archives_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    lay(tmp_path, {"page.zip": "<html>"})
    for dumps, message in (
        (zipped(tmp_path / "a.zip", {"d_full.sql": WHOLE, "../x.sql": ""}), "leads out"),
        (zipped(tmp_path / "b.zip", {"d_full.sql": WHOLE * 100}), "unpacks to over"),
        (zipped(tmp_path / "c.zip", {"a/d_full.sql": WHOLE, "b/d_full.sql": WHOLE}), "both a and b"),
        (tmp_path / "page.zip", "cannot be unzipped"),
        (tmp_path / "absent", "no such folder"),
    ):
        async with environment(tmp_path, dumps=dumps) as env:
            with pytest.raises(InputError, match=message):
                await env.database("d")


@postgres
async def test_an_export_carries_dumps_from_elsewhere(tmp_path):
    script = "ALTER DATABASE x SET search_path = lab;\n\\c x\nCREATE SCHEMA lab;" + TABLE + "\\copy t from t.csv"
    dumps = zipped(tmp_path / "a.zip", {"d_full.sql": script, "t.csv": "a\né"})
    (tmp_path / "set").mkdir()
    tasks = write_lines(tmp_path / "set" / "t.jsonl", [row(NAMES, selected_database="d")])
    cli("export", "--format", "harbor", "--tasks", tasks, "--dumps", dumps, "--out", tmp_path / "out")
    verifier = tmp_path / "out" / "t" / "tests"
    async with environment(verifier, **json.loads((verifier / "settings.json").read_text())) as env:
        assert await column(env) == ["a", "é"]
    assert "é" in (tmp_path / "out" / "t" / "environment" / "app" / "dump" / "0000.sql").read_text()


@postgres
async def test_a_pg_dump_that_is_cut_between_statements_is_refused(tmp_path):
    head = "-- Dumped by pg_dump version 15\n-- Name: t; Type: TABLE; Schema: public\n"
    lay(tmp_path / "d", {MAIN: head + WHOLE})
    async with environment(tmp_path) as env:
        with pytest.raises(InputError, match="line 5.*cut short"):
            await env.database("d")


async def test_rows_in_utf_16_are_not_passed_over(tmp_path):
    lay(tmp_path / "d", {"d.sql": TABLE, "rows.sql": "INSERT INTO t VALUES ('a');".encode("utf-16")})
    async with environment(tmp_path) as env:
        with pytest.raises(InputError, match="rows.sql.*UTF-16.*save it as UTF-8"):
            await env.database("d")
