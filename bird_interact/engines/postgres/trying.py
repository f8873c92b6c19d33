"""Trying many writes in one message, though some fail. A message for each refusal would take most of the time."""

import itertools
import json
from collections.abc import Sequence

from bird_interact.core.results import Result

_LOOP = """DO ${tag}$ DECLARE statement pg_catalog.text; errors pg_catalog.text[]; BEGIN
    FOR statement IN SELECT pg_catalog.json_array_elements_text(${tag}_${statements}${tag}_$) LOOP
        BEGIN
            EXECUTE statement;
            errors := pg_catalog.array_append(errors, '');
        EXCEPTION WHEN OTHERS OR assert_failure THEN
            errors := pg_catalog.array_append(errors, pg_catalog.concat(SQLSTATE, pg_catalog.left(SQLERRM, 500)));
        END;
    END LOOP;
    PERFORM pg_catalog.set_config('bird_interact.errors', pg_catalog.to_json(errors)::pg_catalog.text, true);
END ${tag}$; SELECT pg_catalog.current_setting('bird_interact.errors')"""
_APART = """DO ${tag}$
DECLARE run pg_catalog.json; statement pg_catalog.text; cell pg_catalog.text; cells pg_catalog.text[];
BEGIN
    FOR run IN SELECT pg_catalog.json_array_elements(${tag}_${statements}${tag}_$) LOOP
        BEGIN
            SET CONSTRAINTS ALL IMMEDIATE;
            FOR statement IN SELECT pg_catalog.json_array_elements_text(run) LOOP
                BEGIN
                    cell := '';
                    IF statement LIKE 'SELECT%' THEN EXECUTE statement INTO cell; ELSE EXECUTE statement; END IF;
                    cells := pg_catalog.array_append(cells, pg_catalog.left(coalesce(cell, ''), 2000));
                EXCEPTION WHEN OTHERS OR assert_failure THEN
                    cells := pg_catalog.array_append(cells, NULL);
                END;
            END LOOP;
            RAISE EXCEPTION 'undone';
        EXCEPTION WHEN raise_exception THEN NULL;
        END;
    END LOOP;
    PERFORM pg_catalog.set_config('bird_interact.errors', pg_catalog.to_json(cells)::pg_catalog.text, true);
END ${tag}$; SELECT pg_catalog.current_setting('bird_interact.errors')"""
_CODE = 5  # characters


def trying_script(statements: Sequence[str]) -> str:
    return _script(_LOOP, json.dumps(list(statements)))


def script_for_runs(runs: Sequence[Sequence[str]]) -> str:
    return _script(_APART, json.dumps(list(map(list, runs))))


def _script(loop: str, text: str) -> str:
    tag = "tries"
    while tag in text:
        tag += str(len(tag))
    return loop.format(tag=tag, statements=text)


def outcomes(result: Result) -> list[Result]:
    """Of each statement, given the result of the script."""
    return [
        Result.failure(error[_CODE:], {"sqlstate": error[:_CODE]}) if error else Result()
        for error in json.loads(result.rows[0][0])
    ]


def outcomes_of_runs(result: Result, runs: Sequence[Sequence[str]]) -> Result:
    if result.error is not None:
        return result
    cells = iter(json.loads(result.rows[0][0]))
    return Result(rows=[tuple(itertools.islice(cells, len(run))) for run in runs])
