"""A trial of a package in Docker, in the order that Harbor and BenchFlow keep: the verifier arrives last."""

import contextlib
import json
import math
import tarfile
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

import docker
from docker.errors import DockerException

from bird_interact.harnesses.packages.spec import DEFAULT_SECONDS, Layout
from bird_interact.sandboxes.docker import daemon

_BUILD_SECONDS = 1800
_REWARDS = "/logs/verifier"


class TrialError(Exception):
    """The package is at fault."""


@contextlib.contextmanager
def built(layout: Layout, base_image: str | None, network: bool) -> Iterator[tuple[docker.APIClient, str]]:
    with daemon.outages(), contextlib.closing(daemon.connect()) as api:
        if not (layout.environment / "Dockerfile").is_file():
            if not api.images(str(layout.image)):
                raise TrialError(f"Docker has no image {layout.image}; pull it first")
            yield api, str(layout.image)
            return
        tag = f"bird-interact-package-{uuid.uuid4().hex[:12]}"
        try:
            events = api.build(
                str(layout.environment), tag=tag, rm=True, forcerm=True, decode=True, timeout=_BUILD_SECONDS,
                buildargs={"BASE_IMAGE": base_image} if base_image else None, network_mode=None if network else "none",
            )  # fmt: skip
            errors = [event["error"] for event in events if "error" in event]
        except docker.errors.APIError as error:
            errors = [str(error.explanation)]
        if errors:
            hint = "" if network else "; if it needs downloads, add --network"
            raise TrialError(errors[0] + hint)
        try:
            yield api, tag
        finally:
            with contextlib.suppress(DockerException):
                api.remove_image(tag)


def reward_of(api: docker.APIClient, image: str, layout: Layout, with_oracle: bool, network: bool) -> float:
    limits = api.create_host_config(
        network_mode=None if network else "none", mem_limit="4g", pids_limit=1024, init=True
    )
    container = api.create_container(
        image, entrypoint=["sh", "-c", "read -r _"], command=[], stdin_open=True, detach=True, host_config=limits,
        labels={daemon.OWNER_LABEL: daemon.owner()}, use_config_proxy=False,
    )["Id"]  # fmt: skip

    def run(*command: str, user: str = "") -> tuple[int, str]:
        started = api.exec_create(container, list(command), user=user)["Id"]
        tail = b""
        for chunk in api.exec_start(started, stream=True):
            tail = (tail + chunk)[-2000:]
        return api.exec_inspect(started)["ExitCode"], tail.decode(errors="replace").strip()

    def run_script(folder: Path, script: str, part: str) -> tuple[int, str]:
        seconds = layout.timeouts.get(part, DEFAULT_SECONDS)
        with tempfile.TemporaryFile() as archive:
            with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
                tar.add(folder, folder.name)
            archive.seek(0)
            api.put_archive(container, "/", archive)
        return run("timeout", "-s", "KILL", str(math.ceil(seconds)), "bash", f"/{folder.name}/{script}")

    try:
        api.start(container)
        if with_oracle and (ending := run_script(layout.oracle, "solve.sh", "agent"))[0]:
            raise TrialError(f"solve.sh ended with status {ending[0]}: {ending[1][-400:]}")
        # Emptied first, so that an oracle cannot pay itself.
        run("sh", "-c", f"rm -rf {_REWARDS} && mkdir -p {_REWARDS} && chmod 777 {_REWARDS}", user="root")
        _, output = run_script(layout.verifier, "test.sh", "verifier")
        return _reward(
            run("sh", "-c", f"cat {_REWARDS}/reward.json 2>/dev/null || cat {_REWARDS}/reward.txt")[1], output
        )
    finally:
        daemon.remove(api, container)


def _reward(text: str, output: str) -> float:
    with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
        value = json.loads(text) if text.startswith("{") else text
        if isinstance(value, dict):
            value = next(iter(value.values())) if len(value) == 1 else value["reward"]
        if math.isfinite(reward := float(value)):
            return reward
    raise TrialError(f"the verifier wrote no reward to {_REWARDS}: {output[-400:]}")
