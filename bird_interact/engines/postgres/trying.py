"""Trying many writes in one message, though some fail. A message for each refusal would take most of the time."""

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
_CODE = 5  # characters


def trying_script(statements: Sequence[str]) -> str:
    text, tag = json.dumps(list(statements)), "tries"
    while tag in text:
        tag += str(len(tag))
    return _LOOP.format(tag=tag, statements=text)


def outcomes(result: Result) -> list[Result]:
    """Of each statement, given the result of the script."""
    return [
        Result.failure(error[_CODE:], {"sqlstate": error[:_CODE]}) if error else Result()
        for error in json.loads(result.rows[0][0])
    ]
