#!/bin/bash
# The query runs on other rows than the agent saw, so a memorised name earns nothing.
python3 -I - > /logs/verifier/reward.txt <<'PYTHON'
import sqlite3

database = sqlite3.connect(":memory:")
database.execute("CREATE TABLE rides (from_station TEXT, to_station TEXT)")
database.execute("INSERT INTO rides VALUES ('Ferry', 'Hall'), ('Gate', 'Hall'), ('Gate', 'Ferry'), ('Hall', 'Hall')")
try:
    print(float(database.execute(open("/app/answer.sql").read()).fetchall() == [("Gate",)]))
except (OSError, ValueError, sqlite3.Error):
    print(0.0)
PYTHON
