"""Learning from an endpoint's refusals which parts of a request it does not take."""

import re

from bird_interact.llm.classify import Json

_REFUSED = re.compile(
    r"unsupported|not (support|permitted|allowed|enabled|accept)|n't support|unknown|unrecogni[sz]ed|unexpected"
    r"|deprecated|only .{0,40}(is|are) (allowed|supported)|may only be|must be (set to )?1\b|instead|extra inputs",
    re.IGNORECASE,
)
_SYSTEM_ROLE = re.compile(r"system (role|message|prompt)|'system'|developer instruction", re.IGNORECASE)
_NEEDS_RESPONSES = re.compile(r"v1/responses|responses (api|endpoint)", re.IGNORECASE)
_ESSENTIAL = frozenset({"role", "content", "tool_calls", "tool_call_id"})
_OPTIONAL = ("temperature", "seed")
_STREAMING = {"stream": True, "stream_options": {"include_usage": True}}


def _in_words_of_responses(body: Json) -> Json:
    """For what the settings add to a request, having been written for Chat Completions."""
    body = {name: value for name, value in body.items() if name != "stream_options"}
    if "reasoning_effort" in body:
        body["reasoning"] = {"effort": body.pop("reasoning_effort")}
    for name in ("max_tokens", "max_completion_tokens"):
        if name in body:
            body["max_output_tokens"] = body.pop(name)
    return body


class Adaptations:
    """What one endpoint has refused so far. Each refusal costs one request, once."""

    def __init__(self) -> None:
        self.needs_responses = False
        self.needs_stream = False
        self._renames_limit = False
        self._folds_system = False
        self._dropped: set[str] = set()
        self._dropped_from_turns: set[str] = set()

    @property
    def known(self) -> int:
        """How much has been learnt. It only grows."""
        flags = self.needs_responses, self.needs_stream, self._renames_limit, self._folds_system
        return sum(flags) + len(self._dropped) + len(self._dropped_from_turns)

    def learn(self, body: Json, message: str, is_our_fault: bool) -> None:
        """Take note of what `message` refuses in `body`. A gateway may pass a refusal on as a fault of its own."""
        if is_our_fault and "messages" in body and _NEEDS_RESPONSES.search(message):
            self.needs_responses = True
            return

        def is_named(name: str) -> bool:
            return re.search(rf"\b{re.escape(name)}\b", message, re.IGNORECASE) is not None

        if is_our_fault:  # we can do without these, so any refusal that names one will do
            self._dropped.update([name for name in reversed(_STREAMING) if name in body and is_named(name)][:1])
        if not _REFUSED.search(message):
            return
        if "max_tokens" in body and is_named("max_tokens"):
            self._renames_limit = True
        self._dropped.update(name for name in _OPTIONAL if name in body and is_named(name))
        self._folds_system |= _SYSTEM_ROLE.search(message) is not None
        for turn in body.get("messages", ()):
            self._dropped_from_turns.update(name for name in turn.keys() - _ESSENTIAL if is_named(name))

    def apply(self, body: Json) -> tuple[Json, list[str]]:
        """The request to send, and how it differs from `body`."""
        changes = [f"no {name}" for name in _OPTIONAL if name in body and name in self._dropped]
        if self.needs_stream and not body.get("stream") and "stream" not in self._dropped:
            changes.append("requests for a stream, after a timeout")
        if (self.needs_stream or body.get("stream")) and "stream" not in self._dropped:
            body = (_STREAMING if "messages" in body else {}) | body | {"stream": True}
        body = {name: value for name, value in body.items() if name not in self._dropped}
        if self.needs_responses:
            body = _in_words_of_responses(body)
            changes.append("Responses for Chat Completions")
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
