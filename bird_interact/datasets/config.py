"""Configuration files: YAML, JSON or TOML."""

import tomllib
from pathlib import Path
from typing import Any

import yaml

from bird_interact.core.errors import InputError
from bird_interact.datasets.files import read_bytes, read_objects, read_text

_MAX_BYTES = 1_000_000


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:  # YAML would let the later one win in silence
                    raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_config(path: Path) -> dict[str, Any]:
    content = read_bytes(path)
    if len(content) > _MAX_BYTES:
        raise InputError(f"{path} is too long for a configuration file (the limit is {_MAX_BYTES:,} bytes)")
    try:
        if path.suffix.lower() == ".toml":
            data = tomllib.loads(read_text(path))
        elif path.suffix.lower() == ".json":
            data = next(read_objects(path), ("", {}))[1]
        else:
            data = yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:  # its full text quotes the line, which may hold a secret
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML ({error.problem})") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path}: byte {error.position} cannot be read ({error.reason}); save it as UTF-8") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: cannot be parsed ({error})") from None
    if not isinstance(data, dict | None):
        raise InputError(f"{path} must hold settings as `name: value` pairs")
    return data or {}


def overlaid(base: dict[str, Any], overrides: dict[str, Any], none_counts: bool = False) -> dict[str, Any]:
    """`base` with the overrides that were given. Unless `none_counts`, None and a section of Nones are not given."""
    merged = dict(base)
    for key, value in overrides.items():
        if isinstance(value, dict):
            value = overlaid(merged[key] if isinstance(merged.get(key), dict) else {}, value, none_counts)
        if none_counts or value not in (None, {}):
            merged[key] = value
    return merged
