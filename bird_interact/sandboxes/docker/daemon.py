"""Reaching the Docker engine, and telling our dead containers from everyone's live ones."""

import contextlib
import socket
from collections.abc import Iterator

import docker
import psutil
from docker.errors import DockerException, NotFound

from bird_interact.core.errors import SandboxError, SetupError

OWNER_LABEL = "bird-interact.owner"


def connect() -> docker.APIClient:
    try:
        return docker.from_env(timeout=120, max_pool_size=32).api
    except (DockerException, OSError):
        raise SetupError("cannot reach Docker; start it or set DOCKER_HOST, or use --provider local") from None


@contextlib.contextmanager
def outages() -> Iterator[None]:
    try:
        yield
    except (DockerException, OSError) as error:
        raise SandboxError(f"Docker failed: {error}") from None


def owner(pid: int | None = None) -> str:
    """Names a process for good: a pid alone can be reused. The start is counted from boot, as clocks get reset."""
    process = psutil.Process(pid)
    if process.status() == psutil.STATUS_ZOMBIE:
        raise psutil.NoSuchProcess(process.pid)
    return f"{socket.gethostname()}/{process.pid}/{process.create_time() - psutil.boot_time():.2f}"


def _is_dead(label: str) -> bool:
    try:
        host, pid, started = label.split("/")
        if host != socket.gethostname():  # we cannot see that machine's processes
            return False
        return abs(float(owner(int(pid)).rpartition("/")[2]) - float(started)) > 5
    except psutil.NoSuchProcess:
        return True
    except (ValueError, psutil.Error):
        return False


def remove(api: docker.APIClient, container: str) -> None:
    """Remove a container and wait until it has gone. It may be removing itself already."""
    with contextlib.suppress(DockerException):
        api.remove_container(container, force=True, v=True)
    with contextlib.suppress(NotFound):
        api.wait(container, timeout=30, condition="removed")


def remove_dead_containers() -> list[str]:
    try:
        api = connect()
    except SetupError:  # no Docker, so no containers
        return []
    with outages(), contextlib.closing(api):
        ours = api.containers(all=True, filters={"label": OWNER_LABEL})
        dead = [container["Id"] for container in ours if _is_dead(container["Labels"][OWNER_LABEL])]
        for container in dead:
            remove(api, container)
    return [f"container {container[:12]}" for container in dead]
