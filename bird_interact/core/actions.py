"""What an agent can do, and what it gets back."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

MAX_SQL_CHARACTERS = 200_000
MAX_QUESTION_CHARACTERS = 4_000


@dataclass(frozen=True)
class ToolCall:
    """A call to one of a-Interact's tools. `arguments` is whatever the agent sent; the episode checks it."""

    name: str
    arguments: Any = field(default_factory=dict)


@dataclass(frozen=True)
class Message:
    """Words to the user. In a-Interact any message ends the episode; in c-Interact an empty one does."""

    text: str = ""


Action = ToolCall | Message


@dataclass(frozen=True)
class Observation:
    text: str
    is_error: bool = False
    done: bool = False
    refusal: Literal["unknown_tool", "bad_arguments"] | None = field(default=None, compare=False)  # of a malformed call
    reward: float | None = field(default=0.0, compare=False)  # what this step earned; None after an outage


class NoArguments(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @field_validator("*")
    @classmethod
    def _not_blank(cls, value: str) -> str:
        if not value.strip():
            raise ValueError("must not be empty")
        return value


class SqlArguments(NoArguments):
    sql: str = Field(max_length=MAX_SQL_CHARACTERS)


class ColumnArguments(NoArguments):
    table_name: str = Field(max_length=1000)
    column_name: str = Field(max_length=1000)


class KnowledgeArguments(NoArguments):
    knowledge_name: str = Field(max_length=1000)


class QuestionArguments(NoArguments):
    question: str = Field(max_length=MAX_QUESTION_CHARACTERS)


@dataclass(frozen=True)
class Tool:
    name: str
    arguments: type[NoArguments]
    coins: float


TOOLS = {
    tool.name: tool
    for tool in (
        Tool("execute", SqlArguments, 1),
        Tool("get_schema", NoArguments, 1),
        Tool("get_all_column_meanings", NoArguments, 1),
        Tool("get_column_meaning", ColumnArguments, 0.5),
        Tool("get_all_external_knowledge_names", NoArguments, 0.5),
        Tool("get_knowledge_definition", KnowledgeArguments, 0.5),
        Tool("get_all_knowledge_definitions", NoArguments, 1),
        Tool("ask", QuestionArguments, 2),
        Tool("submit", SqlArguments, 3),
    )
}


def strict_schema(arguments: type[BaseModel]) -> dict[str, Any]:
    """A JSON schema in the subset that strict function calling accepts."""
    schema = arguments.model_json_schema()
    properties = {
        name: {key: value for key, value in spec.items() if key not in ("title", "maxLength", "default")}
        for name, spec in schema.get("properties", {}).items()
    }
    definitions = {"$defs": schema["$defs"]} if "$defs" in schema else {}
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
        **definitions,
    }


def function_tool(name: str, description: str, arguments: type[BaseModel]) -> dict[str, Any]:
    """A tool as the Responses API declares it."""
    parameters = strict_schema(arguments)
    return {"type": "function", "name": name, "description": description, "parameters": parameters, "strict": True}
