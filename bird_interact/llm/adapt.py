"""Learning from an endpoint's refusals which parts of a request it does not take."""

import re
from typing import Any

Json = dict[str, Any]

_REFUSED = re.compile(
    r"unsupported|not (support|permitted|allowed|enabled|accept)|n't support|unknown|unrecogni[sz]ed|unexpected"
    r"|deprecated|only .{0,40}(is|are) (allowed|supported)|may only be|must be (set to )?1\b|instead|extra inputs",
    re.IGNORECASE,
)
_SYSTEM_ROLE = re.compile(r"system (role|message|prompt)|'system'|developer instruction", re.IGNORECASE)
_ESSENTIAL = frozenset({"role", "content", "tool_calls", "tool_call_id"})
_OPTIONAL = ("temperature", "seed")


class Adaptations:
    """What one endpoint has refused so far. Each refusal costs one request, once."""

    def __init__(self) -> None:
        self._renames_limit = False
        self._folds_system = False
        self._dropped: set[str] = set()
        self._dropped_from_turns: set[str] = set()

    def learn(self, body: Json, message: str) -> None:
        """Take note of what `message` refuses in `body`."""
        if not _REFUSED.search(message):
            return

        def is_named(name: str) -> bool:
            return re.search(rf"\b{re.escape(name)}\b", message, re.IGNORECASE) is not None

        if "max_tokens" in body and is_named("max_tokens"):
            self._renames_limit = True
        self._dropped.update(name for name in _OPTIONAL if name in body and is_named(name))
        self._folds_system |= _SYSTEM_ROLE.search(message) is not None
        for turn in body.get("messages", ()):
            self._dropped_from_turns.update(name for name in turn.keys() - _ESSENTIAL if is_named(name))

    def apply(self, body: Json) -> tuple[Json, list[str]]:
        """The request to send, and how it differs from `body`."""
        changes = [f"no {name}" for name in _OPTIONAL if name in body and name in self._dropped]
        body = {name: value for name, value in body.items() if name not in self._dropped}
        if self._renames_limit and "max_tokens" in body:
            body["max_completion_tokens"] = body.pop("max_tokens")
            changes.append("max_completion_tokens for max_tokens")
        key = "messages" if "messages" in body else "input"
        if self._dropped_from_turns:
            body[key] = [{k: v for k, v in turn.items() if k not in self._dropped_from_turns} for turn in body[key]]
            changes += [f"no {name} in earlier turns" for name in sorted(self._dropped_from_turns)]
        if self._folds_system and body[key][0].get("role") == "system":
            system, first, *rest = body[key]
            body[key] = [{"role": "user", "content": f"{system['content']}\n\n{first['content']}"}, *rest]
            changes.append("the system message inside the first user message")
        return body, changes
