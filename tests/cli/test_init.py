import asyncio
import contextlib
import json
import os
import re
import shlex
import sqlite3
import subprocess

import psycopg
import pytest
from support.helpers import COMMAND, ROOT, cli, environment, execute, play, read_lines, task, users_postgres

from bird_interact import InputError, example_folder
from bird_interact.engines.postgres.binaries import find_programs
from bird_interact.forge.folders import make_folder


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_manual_leads_to_sound_tasks(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "own-tasks.md").read_text(), re.DOTALL)
    script = f'function bird-interact {{ {shlex.join(COMMAND)} "$@"; }}\n' + "".join(blocks)
    done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "5 of 5 tasks are sound" in done.stdout
    records = {record["task_id"]: record for record in read_lines(tmp_path / "runs" / "mine" / "rollouts.jsonl")}
    assert [record["reward"] for record in records.values()] == [1.0] * 5
    for name, fact in (("large_orders", "at least 200"), ("regulars", "at least 3"), ("dead_orders", "cancelled")):
        assert fact in next(call["output"] for call in records[name]["tool_calls"] if call["name"] == "ask")
    meanings = json.loads((tmp_path / "mine" / "shop" / "shop_column_meaning_base.json").read_text())
    assert meanings["shop|orders|total"] == "In euros"


async def test_a_sqlite_file_of_any_name_gives_the_same_writable_bytes_and_is_never_overwritten(tmp_path):
    with contextlib.closing(sqlite3.connect(file := tmp_path / "My Shop.data")) as connection:
        connection.executescript("CREATE TABLE t (a); INSERT INTO t VALUES (1)")
    file.chmod(0o444)
    for out in ("a", "b"):
        assert await make_folder(str(file), tmp_path / out) == ("my_shop", "sqlite")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert all(path.stat().st_mode & 0o200 for path in (tmp_path / "a").rglob("*"))
    with pytest.raises(InputError, match="exists"):
        await make_folder(str(file), tmp_path / "a")
    with pytest.raises(InputError, match="drop --engine postgres"):
        await make_folder(str(file), tmp_path / "c", "postgres")


async def test_a_folder_keeps_its_own_documentation(tmp_path):
    await make_folder(str(example_folder() / "bikeshare"), tmp_path)
    own, copied = contents(example_folder() / "bikeshare"), contents(tmp_path / "bikeshare")
    del own["bikeshare.sql"], copied["bikeshare.sqlite"]
    assert own == copied


@pytest.mark.parametrize(
    ("database", "message"),
    [
        ("absent.db", "no such file"),
        ("notes.txt", "is not a SQLite file"),
        ("bad.sql", r"bad\.sql, line 2"),
        pytest.param("bad_postgres.sql", r"bad_postgres\.sql, line 2", marks=pytest.mark.postgres),
        ("mysql://me:hunter2@host/db", "must begin with postgresql://"),
        ("postgresql://me:x@hunter2@host/db", "%40"),
        ("postgresql://me:hunter2/x@host/db", "%2F"),
    ],
)
async def test_bad_input_is_explained_and_leaves_nothing(tmp_path, monkeypatch, database, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("hello")
    for name, kind in (("bad.sql", "int"), ("bad_postgres.sql", "jsonb DEFAULT '1'::jsonb")):
        (tmp_path / name).write_text(f"CREATE TABLE t (a {kind});\nINSERT INTO t (b) VALUES (1);")
    with pytest.raises(InputError, match=message) as raised:
        await make_folder(database, tmp_path / "new" / "out")
    assert "hunter2" not in str(raised.value)
    assert not (tmp_path / "new").exists()


def test_init_fills_the_folder_that_the_shell_is_in(tmp_path):
    before = tmp_path.stat().st_ino
    cli("init", example_folder() / "bikeshare", "--out", ".", cwd=tmp_path)
    assert (sorted(os.listdir(tmp_path)), tmp_path.stat().st_ino) == (["bikeshare", "tasks.jsonl"], before)


LIVE = """
CREATE ROLE reader LOGIN PASSWORD 'hunter2';
CREATE TABLE "Pay ""roll" (id serial PRIMARY KEY, amount text);
CREATE TABLE items (id serial PRIMARY KEY, name text, payee int REFERENCES "Pay ""roll");
CREATE TABLE notes (body text, is_open boolean);
CREATE VIEW pay AS SELECT * FROM "Pay ""roll";
CREATE SCHEMA vault; CREATE TABLE vault.keys (id serial, key text);
CREATE FOREIGN DATA WRAPPER far; CREATE SERVER away FOREIGN DATA WRAPPER far;
CREATE USER MAPPING FOR reader SERVER away OPTIONS (password 'classified');
CREATE FOREIGN TABLE remote (a int) SERVER away; GRANT USAGE ON FOREIGN SERVER away TO reader;
COMMENT ON COLUMN items.name IS 'As on the label';
INSERT INTO "Pay ""roll" (amount) VALUES ('classified'); INSERT INTO items (name, payee) VALUES ('nut', 1), ('bolt', 1);
INSERT INTO notes VALUES ('greetings', true), ('classified', false);
ALTER TABLE notes ENABLE ROW LEVEL SECURITY; CREATE POLICY seen ON notes TO reader USING (is_open);
GRANT SELECT ON items, notes, pay, remote TO reader;
"""


@pytest.mark.postgres
async def test_a_live_server_is_copied_as_far_as_an_ordinary_role_can_read_it(tmp_path, monkeypatch):
    commands, warnings, run = [], [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda line, **options: commands.append(line) or run(line, **options))
    with users_postgres() as dsn:
        with psycopg.connect(dsn) as connection:
            connection.execute(LIVE)
        address = re.sub(r"//.*@", "//reader:hunter2@", dsn)
        assert await make_folder(address, tmp_path / "a", warn=warnings.append) == ("postgres", "postgres")
        done = await asyncio.to_thread(cli, "init", address, "--out", tmp_path / "b", own_process=True)
        with pytest.raises(InputError, match="password authentication failed") as raised:
            await make_folder(address.replace("hunter2", "hunter22"), tmp_path / "c")
        archive = tmp_path / "Live.dump"
        run([find_programs("pg_dump")[0], "-Fc", "-t", "items", "-f", archive, dsn], check=True)
    files = contents(tmp_path / "a" / "postgres")
    assert files == contents(tmp_path / "b" / "postgres")
    assert "greetings" in str(files)
    assert "classified" not in str(files)
    assert "hunter2" not in str([files, warnings, done.stdout, done.stderr, raised.value])
    assert (dumps := [line for line in commands if "pg_dump" in str(line[0])]) and "hunter2" not in str(dumps)
    assert '"Pay ""roll", pay, remote, vault.keys;' in warnings[0]
    assert warnings[1].endswith(": notes")
    assert json.loads(files["postgres_column_meaning_base.json"]) == {"postgres|items|name": "As on the label"}
    async with environment(tmp_path / "a") as env:
        next_id = execute("SELECT 'next is ' || last_value + 1 FROM items_id_seq")
        record = await play(env, task("SELECT 1", selected_database="postgres"), next_id)
    assert "next is 3" in record.tool_calls[0].output
    assert await make_folder(str(archive), tmp_path / "d") == ("live", "postgres")
    assert "bolt" in str(contents(tmp_path / "d"))
