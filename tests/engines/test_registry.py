import ast
from pathlib import Path

import pytest

import bird_interact
from bird_interact import Environment, InputError, Settings
from bird_interact.engines.registry import ENGINES

PACKAGE = Path(bird_interact.__file__).parent


def test_no_code_outside_the_engines_holds_an_engines_name():
    files = [file for file in PACKAGE.rglob("*.py") if not file.is_relative_to(PACKAGE / "engines")]
    naming = [
        f"{file.relative_to(PACKAGE)}:{node.lineno}"
        for file in files
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Constant) and node.value in ENGINES
    ]
    assert len(files) > 100 and naming == []


def test_an_unknown_engine_is_refused_with_the_known_ones(tmp_path):
    with pytest.raises(InputError, match="engine: must be postgres or sqlite"):
        Environment(tmp_path, Settings(engine="mysql"))
