"""What `import` writes and says. test_harnesses.py installs and plays the result."""

import json
import tomllib

import pytest
from support.helpers import cli


def bundle(folder):
    (folder / "tasks").mkdir(parents=True)
    (folder / "tasks" / "t.json").write_text('[{"id": "a", "type": "deploy_agent"}]')
    return folder


def project(package):
    return tomllib.loads((package / "pyproject.toml").read_text())["project"]


def test_dependencies_are_the_chosen_bundles_own(tmp_path):
    quiz = bundle(tmp_path / "repo" / "quiz")
    (quiz / "requirements.txt").write_text("-e .\nrich\n")
    (quiz / "pyproject.toml").write_text('[project]\ndependencies = ["httpx"]')
    (quiz.parent / "requirements.txt").write_text("-e .\n-r more.txt\ntorch\n")
    (quiz.parent / "pyproject.toml").write_text('[project]\ndependencies = ["jax"]')
    cli("import", quiz.parent, "--out", tmp_path / "env")
    assert project(tmp_path / "env")["dependencies"][2:] == ["rich", "httpx"]


def test_the_command_and_the_readme_say_that_docker_is_needed(tmp_path):
    quiz = bundle(tmp_path / "quiz")
    said = cli("import", quiz, "--out", tmp_path / "env").stdout
    notice = json.loads(cli("import", quiz, "--out", tmp_path / "other", "--json").stdout)["notice"]
    for text in (said, notice, (tmp_path / "env" / "README.md").read_text()):
        for words in ("needs Docker on its host", "cannot serve by itself", "/agentenv-framework#openenv"):
            assert words in " ".join(text.split())


@pytest.mark.parametrize(
    ("folder", "module", "client"),
    [
        ("SQL quiz.v2", "sql_quiz_v2_env", "SqlQuizV2Env"),
        ("2048", "bundle_2048_env", "Bundle2048Env"),
        ("agent", "bundle_agent_env", "BundleAgentEnv"),
    ],
)
def test_any_bundle_gets_a_name_that_can_be_imported(tmp_path, folder, module, client):
    cli("import", bundle(tmp_path / folder), "--out", tmp_path / "env")
    assert project(tmp_path / "env")["scripts"] == {"server": f"{module}.server.app:main"}
    assert f"class {client}(MCPToolClient)" in (tmp_path / "env" / "client.py").read_text()
