"""Every text that a model reads, as a Jinja template. Values are never expanded, so what an agent writes stays text."""

import difflib
import hashlib
import re
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import meta

from bird_interact.core.actions import TOOLS, Tool, function_tool
from bird_interact.core.errors import InputError
from bird_interact.datasets.files import read_text

SUFFIX = ".jinja"
_LIKE_A_TEMPLATE = (SUFFIX, ".jinja2", ".j2", ".txt")
_NAMES = re.compile(r"\{#.*? Names: (.*?) -#\}")  # the first line of each of ours says what it is given
_NEXT_WORDING = "\n{# or #}\n"
_JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined, autoescape=False)


def _templates_in(folder: Path) -> dict[str, Path]:
    files = [file.relative_to(folder) for file in sorted(folder.rglob("*")) if file.suffix in _LIKE_A_TEMPLATE]
    return {file.as_posix(): folder / file for file in files if not any(part[0] == "." for part in file.parts)}


@cache
def _defaults() -> dict[str, str]:
    files = _templates_in(Path(__file__).parent / "templates")
    return {name.removesuffix(SUFFIX): file.read_text("utf-8") for name, file in files.items()}


@cache
def _compiled(source: str) -> jinja2.Template:
    template = _JINJA.from_string(source.rstrip("\n"))
    template.globals = dict(template.globals)  # they are copied for each rendering, and a ChainMap is slow at that
    return template


@cache
def _names_used(source: str) -> set[str]:
    return meta.find_undeclared_variables(_JINJA.parse(source))


def _checked_override(name: str, file: Path) -> str:
    if name not in _defaults():
        close = difflib.get_close_matches(name, _defaults(), n=1)
        cure = f"did you mean {close[0]}{SUFFIX}?" if close else "`export --format prompts` writes them all"
        raise InputError(f"{file}: there is no such prompt; {cure}")
    source = read_text(file)
    try:
        tree = _JINJA.parse(source)
        used = _names_used(source)
    except jinja2.TemplateSyntaxError as error:
        raise InputError(f"{file}, line {error.lineno}: not a valid Jinja template ({error.message})") from None
    if list(meta.find_referenced_templates(tree)):
        raise InputError(f"{file}: a prompt cannot include another; write the text out")
    header = _NAMES.match(_defaults()[name])
    given = header[1].split(", ") if header else []
    if unknown := sorted(used - set(given)):
        raise InputError(f"{file}: {unknown[0]} is not defined; this prompt is given {', '.join(given) or 'no names'}")
    try:
        _compiled(source).render(dict.fromkeys(given, "1"))
    except Exception as error:  # only a missing attribute is sure to be the template's fault and not the sample's
        if isinstance(error, jinja2.UndefinedError) and "has no attribute" in str(error):
            raise InputError(f"{file}: {error}; the names that a prompt is given hold plain text") from None
    return source


class Prompts:
    """Ours, with any that `folder` holds in their place."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self.sources = folder, dict(_defaults())
        if folder is None:
            return
        if not folder.is_dir():
            raise InputError(f"there is no folder {folder}; give the folder of the prompts with --prompts")
        if not (files := _templates_in(folder)):
            raise InputError(f"{folder} holds no prompts; `export --format prompts --out DIR` writes some to edit")
        for name, file in files.items():
            self.sources[name.removesuffix(SUFFIX)] = _checked_override(name.removesuffix(SUFFIX), file)

    def render(self, name: str, /, **values: object) -> str:
        return self.render_one_of(name, 0, **values)

    def render_one_of(self, name: str, seed: int, /, **values: object) -> str:
        """A prompt may hold several wordings."""
        wordings = self.sources[name].split(_NEXT_WORDING)
        try:
            return _compiled(wordings[seed % len(wordings)]).render(values)
        except Exception as error:  # a template can do whatever Python can
            raise InputError(f"{(self._folder or Path()) / name}{SUFFIX}: {error}; correct the template") from None

    def uses(self, name: str, value: str) -> bool:
        return value in _names_used(self.sources[name])

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {
            name: hashlib.sha256(text.rstrip("\n").encode()).hexdigest()[:16] for name, text in self.sources.items()
        }

    def describe(self, tool: Tool) -> str:
        return self.render(f"tools/{tool.name}", price="1 coin" if tool.coins == 1 else f"{tool.coins:g} coins")

    @cached_property
    def tools(self) -> list[dict[str, Any]]:
        """Mode a's tools, as the Responses API declares them."""
        declared = [function_tool(tool.name, self.describe(tool), tool.arguments) for tool in TOOLS.values()]
        for tool in declared:
            for name, argument in tool["parameters"]["properties"].items():
                argument["description"] = self.render(f"arguments/{name}")
        return declared
