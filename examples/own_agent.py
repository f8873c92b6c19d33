"""An agent of your own: it asks the user one question, then has a model write SQL until some is accepted.

bird-interact run --tasks data/example/tasks.jsonl --agent examples/own_agent.py:ask_first --out runs/own
"""

import os

from openai import OpenAI

from bird_interact import ToolCall

client = OpenAI()  # reads OPENAI_BASE_URL and OPENAI_API_KEY


def ask_first(episode):
    def model(instruction):
        messages.append({"role": "user", "content": instruction})
        reply = client.chat.completions.create(model=os.environ["MODEL"], messages=messages).choices[0].message.content
        messages.append({"role": "assistant", "content": reply})
        return reply

    messages = episode.report.messages  # kept in the record
    schema = episode.step(ToolCall("get_schema")).text
    question = model(f"{schema}\n\nRequest: {episode.request}\n\nAsk the one question that you most need answered.")
    feedback = episode.step(ToolCall("ask", {"question": question})).text
    while not episode.done:
        sql = model(f"{feedback}\n\nReply with SQL alone, without a code fence.")
        feedback = episode.step(ToolCall("submit", {"sql": sql})).text
