"""Tables too large to read are compared by the database, row by row."""

import pytest
from support.helpers import ENGINES, environment, play, submit, task

ROWS = 600
ACCOUNTS = f"""
CREATE TABLE accounts (id integer PRIMARY KEY, owner text, balance integer, rate double precision, state text);
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ROWS})
INSERT INTO accounts SELECT i, 'owner ' || i, (i * 7919) % 10000, ((i * 31) % 997) / 100.0, 'open' FROM n;
UPDATE accounts SET rate = 0.12345 WHERE id = 5;
"""
HOLD = "UPDATE accounts SET state = 'held' WHERE balance >= 9000"
RAISE = "UPDATE accounts SET rate = rate * 1.1 WHERE balance >= 5000"
THIRD = "UPDATE accounts SET rate = {} WHERE id > 9"
SWAP = "UPDATE accounts SET {0} = CASE id WHEN 1 THEN {2} ELSE {1} END WHERE id IN (1, 2)"
STAMP = "ALTER TABLE accounts ADD COLUMN seen text; UPDATE accounts SET seen = random() WHERE balance {}"
COPY = "CREATE TABLE rich AS SELECT {} FROM accounts WHERE balance > 100"
WRITES = [
    (HOLD, HOLD.replace(">= 9000", "> 8999"), True),
    (HOLD, f"{HOLD} AND id <> (SELECT max(id) FROM accounts WHERE balance >= 9000)", False),
    (HOLD, f"{HOLD}; {SWAP.format('balance', 7919, 5838)}", False),
    (HOLD, f"{HOLD}; UPDATE accounts SET rate = rate + 0.000001 WHERE id = 77", False),
    (HOLD, f"{HOLD}; UPDATE accounts SET owner = 'owner 8' WHERE id = 7", False),
    (HOLD, f"{HOLD}; DELETE FROM accounts WHERE id = 7", False),
    (RAISE, RAISE.replace("rate * 1.1", "rate + rate / 10"), True),
    (RAISE, RAISE.replace("rate * 1.1", "round(CAST(rate * 1.1 AS numeric), 2)"), True),
    (RAISE, f"{RAISE}; UPDATE accounts SET rate = rate + 0.004 WHERE id = 3", False),
    (RAISE, RAISE.replace("1.1", "1.11"), False),
    (THIRD.format("rate / 3"), THIRD.format("round(CAST(rate / 3 AS numeric), 2)"), True),
    (STAMP.format("< 5000"), STAMP.format("<= 4999"), True),
    (STAMP.format("< 5000"), STAMP.format("< 5100"), False),
    (
        COPY.format("id AS a, owner AS b, rate / 3 AS c"),
        COPY.format("rate * (1.0 / 3) AS x, id AS y, owner AS z"),
        True,
    ),
    (COPY.format("id AS a, balance AS b"), COPY.format(f"{ROWS + 1} - id AS a, balance AS b"), False),
]


@pytest.mark.parametrize("most_rows", [pytest.param(300, id="hashed"), pytest.param(50_000, id="read")])
@pytest.mark.parametrize("engine", ENGINES)
async def test_the_verdict_does_not_depend_on_the_size(tmp_path, monkeypatch, engine, most_rows):
    monkeypatch.setattr("bird_interact.grading.writes.contents.MOST_ROWS", most_rows)
    (tmp_path / "bank").mkdir()
    (tmp_path / "bank" / "bank.sql").write_text(ACCOUNTS)
    async with environment(tmp_path, engine=engine, grader="semantic") as env:
        for solution, answer, passes in WRITES:
            write = task(solution, selected_database="bank", category="Management")
            [found] = (await play(env, write, submit(answer))).phases[0].submissions
            assert found.reason == ("passed" if passes else "wrong_state"), (answer, found.detail)


@pytest.mark.postgres
async def test_an_answer_that_writes_to_a_table_only_at_times_is_scored(tmp_path, monkeypatch):
    monkeypatch.setattr("bird_interact.grading.writes.contents.MOST_ROWS", 300)
    (tmp_path / "bank").mkdir()
    (tmp_path / "bank" / "bank.sql").write_text(f"{ACCOUNTS} CREATE TABLE audit AS SELECT 'made' AS note;")
    write = task("UPDATE accounts SET state = now()", selected_database="bank", category="Management")
    fickle = submit("DO $$ BEGIN IF random() < 0.5 THEN UPDATE audit SET note = note; END IF; END $$")
    async with environment(tmp_path, engine="postgres", grader="semantic", patience=20) as env:
        record = await play(env, write, *[fickle] * 2)
    assert (record.reward, len(record.phases[0].submissions)) == (0, 2)
