import os

import pexpect
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from support.helpers import COMMAND, TASKS, cli

TASK = TASKS["bikeshare_1"]
FIRST, SECOND = (phase.solution for phase in TASK.phases)


def test_a_person_at_a_terminal_has_multi_line_sql_and_history():
    terminal = pexpect.spawn(
        COMMAND[0], [*COMMAND[1:], "play"], encoding="utf-8", env=os.environ | {"PROMPT_TOOLKIT_NO_CPR": "1"}
    )
    steps = [("SELECT 'a;\rb',\r6 * 7;", "b | 42"), ("\x1b[A", "12 of 14"), ("/meaning rides.km", "kilometres.")]
    terminal.expect_exact("/quit")
    for keys, expected in [*steps, (f"/submit {FIRST};".replace("\n", "\r"), "follow-up request:")]:
        terminal.expect_exact("\x1b[?2004h")  # the prompt is ready
        terminal.send(keys + "\r")
        terminal.expect_exact(expected)
    terminal.expect_exact("\x1b[?2004h")
    terminal.sendeof()
    terminal.expect_exact("Reward 0.7 (agent_finished)")
    assert terminal.wait() == 0


def test_a_conversation_from_a_pipe():
    shown = cli("play", "--mode", "c", input=f"Who is a regular?\n/nonsense\n/submit {FIRST};\n/submit {SECOND}").stdout
    assert "at least 13 rides" in shown
    assert shown.endswith("Reward 1.0 (solved)\n")


async def test_an_mcp_client_plays_over_stdio(tmp_path):
    server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "play", "--mcp"], env=dict(os.environ))
    with (tmp_path / "log").open("w") as log:
        async with stdio_client(server, log) as streams, ClientSession(*streams) as client:
            await client.initialize()
            assert len((await client.list_tools()).tools) == 11
            assert TASK.amb_user_query in (await client.call_tool("get_request", {})).content[0].text
            for sql in (FIRST, SECOND):
                await client.call_tool("submit", {"sql": sql})
    assert "Reward 1.0" in (tmp_path / "log").read_text()
