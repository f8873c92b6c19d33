import json

import pytest

from bird_interact import ToolCall, parse_tool_calls


def bare(sql):
    return json.dumps({"name": "execute", "parameters": {"sql": sql}})


def calls(*statements):
    return [ToolCall("execute", {"sql": sql}) for sql in statements]


FORMS = [
    bare,
    lambda sql: f"<think>So <tool_call>{bare('no')}</tool_call></think><tool_call>{bare(sql)}</tool_call>",
    lambda sql: f"<function=execute><parameter=sql>{sql}</parameter></function>",
    lambda sql: f"[TOOL_CALLS]execute[CALL_ID]abc[ARGS]{json.dumps({'sql': sql})}",
    lambda sql: f"{bare(sql)}<|eot_id|>",
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("sql", ["select '<thought>a</thought>b'", "like '%<think>%'", "select 1 as AssistantFinal"])
def test_tags_of_thinking_in_an_argument_are_data(form, sql):
    assert parse_tool_calls(form(sql)) == calls(sql)


@pytest.mark.parametrize("opening", ["", "<|python_tag|>", "<tool_call>"])
def test_no_call_is_dropped(opening):
    assert parse_tool_calls(f"{opening}{bare('1')}; {bare('2')}") == calls("1", "2")
    assert parse_tool_calls(opening + bare("1")[:-5]) == [ToolCall("unreadable_call")]


def test_an_unclosed_call_does_not_take_the_arguments_of_the_next():
    text = "<function=execute><parameter=sql>1</parameter><function=submit><parameter=sql>2</parameter></function>"
    assert parse_tool_calls(text) == [ToolCall("execute", ""), ToolCall("submit", {"sql": "2"})]
