"""Tests that need more than Python carry a marker, and run only when BIRD_INTERACT_TEST_WITH names it (or `all`)."""

import gc
import os
import sys
import tempfile

import pytest
from hypothesis import HealthCheck, settings
from support.model_server import ModelServer

NEEDS = {
    "linux": "Linux with Landlock and user namespaces",
    "slow": "minutes: the benchmarks, and slices of the long seeded trials",
    "postgres": "PostgreSQL's binaries",
    "shared": "the benchmark sample and grader cases in ../shared",
    "docker": "a Docker engine, with the image that BIRD_INTERACT_IMAGE names",
    "node": "the MCP conformance suite, as the command that MCP_CONFORMANCE names",
    "codex": "the codex extra",
    "gym": "NeMo Gym, in the folder that GYM_HOME names",
    "ray": "the ray extra",
    "browser": "Chromium on PATH, and the dev extra",
    "harness": "OpenEnv, AgentEnv, SimpleAudit, Harbor and BenchFlow, in the folder that HARNESS_HOME names",
    "trl": "the trl extra, and SmolLM2-135M-Instruct",
    "verifiers": "the verifiers extra",
    "skyrl": "the skyrl extra, SkyRL itself, and SmolLM2's tokenizer",
    "verl": "the verl extra, and SmolLM2's tokenizer",
    "plot": "the plot extra",
    "manual": "curl, the plot extra, and the ports 8080 and 8081",
    "packaging": "git and a package index",
}
# These start first, so that no worker is left alone with one at the end.
SLOWEST_FILES = (
    "test_resume.py", "test_benchmarks.py", "test_doors.py", "test_endpoints.py", "test_rate_limits.py",
    "test_forge.py", "test_conformance.py", "test_recovery.py", "test_blame.py", "test_trust.py", "test_unruly.py",
)  # fmt: skip

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """Many tests wait for a timeout, which leaves room for one more worker. Marked tests run busy programs."""
    cores = yield
    return cores if os.environ.get("BIRD_INTERACT_TEST_WITH") else cores + 1


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would start with the files that have the most tests
    for name, need in NEEDS.items():
        config.addinivalue_line("markers", f"{name}: needs {need}")


def pytest_collection_modifyitems(config, items):
    wanted = os.environ.get("BIRD_INTERACT_TEST_WITH", "").split(",")
    lacking = set() if "all" in wanted else set(NEEDS) - set(wanted)
    left_out = [item for item in items if lacking & {marker.name for marker in item.iter_markers()}]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]
    ranks = {name: rank for rank, name in enumerate(SLOWEST_FILES)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


def pytest_collection_finish():
    gc.collect()
    gc.freeze()  # or every full collection searches all the libraries and all the tests again


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED  # a skipped test proves nothing


@pytest.fixture(scope="session", autouse=True)
def private_cache():
    with tempfile.TemporaryDirectory(prefix="test-cache-") as folder, pytest.MonkeyPatch.context() as patch:
        os.chmod(folder, 0o755)  # under root, PostgreSQL runs as another user
        patch.setenv("BIRD_INTERACT_CACHE", folder)
        # Without cached bytecode, each of the hundreds of processes that the tests start compiles every library again.
        for name in ("PYTHONDONTWRITEBYTECODE", "BIRD_INTERACT_DSN", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
            patch.delenv(name, raising=False)
        yield folder


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    """Loading a user's code adds its folder, where a later test would find a module of the same name."""
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def short_back_off(monkeypatch):
    """Requests are retried as often as ever, but sooner."""
    monkeypatch.setattr("bird_interact.llm.back_off._FIRST_PAUSE_SECONDS", 0.01)


@pytest.fixture
def model_server(short_back_off, monkeypatch, private_cache):
    # It speaks plain HTTP, and each client would spend 30 ms on reading a file of certificates.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", private_cache)
    with ModelServer() as server:
        yield server
