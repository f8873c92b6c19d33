"""A transcript that may be shared: it holds no answer, and nothing that only the user or the grader knew.

An agent can restate either in any words, so nothing is searched for. Only what cannot hold them is kept.
"""

import re
from dataclasses import replace

from bird_interact.core.actions import TOOLS
from bird_interact.reports.viewer.transcript import Block, Card

WITHHELD = "(left out of this export)"

_MAY_QUOTE_AN_ANSWER = re.compile(
    r"[\d=<>]|\b(select|insert|update|delete|create|alter|drop|merge|truncate|grant|revoke|values)\b", re.IGNORECASE
)


def redacted(steps: list[Card], is_clarified: bool, is_training: bool) -> list[Card]:
    """With `is_clarified`, the request itself tells what is otherwise hidden. In training, earlier rollouts have."""
    shared, was_told = [], is_clarified or is_training
    for step in steps:
        blocks: list[Block] = []
        for block in step.blocks:
            if block.source == "question":
                is_kept = not (was_told or _MAY_QUOTE_AN_ANSWER.search(block.text))
            else:
                is_kept = block.source == "ours" or (block.source == "request" and not is_clarified)
            was_told = was_told or block.source == "user"
            if is_kept:
                blocks.append(block)
            elif block.source != "hidden" and not any(earlier.text == WITHHELD for earlier in blocks[-1:]):
                blocks.append(Block("text", WITHHELD, "ours", "quiet"))
        was_told = was_told or step.title == "execute"  # a question may quote the rows
        is_made_up = step.kind == "agent" and step.title not in (*TOOLS, "Agent")
        shared.append(replace(step, title="An unknown tool" if is_made_up else step.title, blocks=blocks))
    return shared
