"""A scripted model that plays the example script. `python -m support.script_model PORT` serves it."""

import json
import sys

from bird_interact.core.replies import fenced
from support.helpers import SCRIPT, TASKS, read_lines
from support.model_server import Call, ModelServer

ACTIONS = {line["task_id"]: line["actions"] for line in read_lines(SCRIPT)}


def play_the_script(request):
    """It keeps no state: the conversation says which task this is and how far it has come."""
    items, text = request["input"], json.dumps(request["input"])
    [actions] = [ACTIONS[name] for name, task in TASKS.items() if json.dumps(task.amb_user_query)[1:-1] in text]
    if "you cannot run queries" in text:
        spoken = [action["arguments"] for action in actions if action["tool"] in ("ask", "submit")]
        replies = [arguments.get("question") or fenced(arguments["sql"]) for arguments in spoken]
        done = sum(item.get("role") == "assistant" for item in items)
    else:
        namespace = "mcp__episode" if "mcp__episode" in json.dumps(request) else None
        replies = [Call(action["tool"], action["arguments"], namespace) for action in actions]
        done = sum(item.get("type") == "function_call" for item in items)
    return replies[done] if done < len(replies) else "Done."


if __name__ == "__main__":
    ModelServer(play_the_script, int(sys.argv[1])).serve_forever()
