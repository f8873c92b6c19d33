"""Real Ray clusters on this machine."""

import ipaddress
import json

import pytest
from support.helpers import EXAMPLE, SCRIPT, Watched, cli, comparable, holding, read_lines, wait_for

pytestmark = pytest.mark.ray

FLAGS = "run", "--tasks", EXAMPLE, "--agent", f"script:{SCRIPT}"


def lines_so_far(folder):
    return (folder / "rollouts.jsonl").read_text().count("\n") if (folder / "rollouts.jsonl").exists() else 0


def assert_same_run(one, other):
    assert comparable(read_lines(one / "rollouts.jsonl")) == comparable(read_lines(other / "rollouts.jsonl"))
    assert (
        json.loads((one / "run.json").read_text())["hashes"] == json.loads((other / "run.json").read_text())["hashes"]
    )
    assert sorted(file.name for file in one.iterdir()) == sorted(file.name for file in other.iterdir())


def test_a_local_cluster_stays_on_loopback_and_gives_the_same_run(tmp_path):
    cli(*FLAGS, "--repeats", 100, "--out", tmp_path / "local")
    with Watched(*FLAGS, "--repeats", 100, "--executor", "ray", "--out", tmp_path / "ray") as command:
        wait_for(lambda: lines_so_far(tmp_path / "ray") or command.process.poll() is not None, 120)
        sockets = [item for process in command.descendants() for item in process.net_connections()]
        assert command.process.wait(120) == 0, command.output
        wait_for(lambda: not command.survivors(), 20)
    listening = [
        ipaddress.ip_address(item.laddr.ip.removeprefix("::ffff:")) for item in sockets if item.status == "LISTEN"
    ]
    assert listening
    assert [address for address in listening if not address.is_loopback] == []
    assert_same_run(tmp_path / "local", tmp_path / "ray")


def test_two_nodes_with_one_killed_give_the_same_run(tmp_path):
    import psutil
    from ray.cluster_utils import Cluster

    cli(*FLAGS, "--repeats", 400, "--out", tmp_path / "local")
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False})
    try:
        doomed = cluster.add_node(num_cpus=1)
        raylet = psutil.Process(doomed.all_processes["raylet"][0].process.pid)
        flags = *FLAGS, "--repeats", 400, "--executor", "ray", "--out", tmp_path / "ray"
        with Watched(*flags, env={"RAY_ADDRESS": cluster.address}) as command:

            def playing_there():
                return holding("bird-interact worker", raylet.children(recursive=True))

            wait_for(lambda: lines_so_far(tmp_path / "ray") > 100 or command.process.poll() is not None, 300)
            wait_for(lambda: playing_there() or command.process.poll() is not None, 120)
            assert command.process.poll() is None, command.output
            cluster.remove_node(doomed, allow_graceful=False)
            assert lines_so_far(tmp_path / "ray") < 2000
            assert command.process.wait(240) == 0, command.output
    finally:
        cluster.shutdown()
    assert_same_run(tmp_path / "local", tmp_path / "ray")


def test_a_users_own_agent_is_found_from_the_working_folder(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from bird_interact import Message\ndef agent(episode):\n    episode.step(Message('Mine.'))"
    )
    cli(
        "run",
        "--tasks",
        EXAMPLE,
        "--agent",
        "mine:agent",
        "--executor",
        "ray",
        "--out",
        "r",
        cwd=tmp_path,
        own_process=True,
    )
    assert [line["turns"][-1]["content"] for line in read_lines(tmp_path / "r" / "rollouts.jsonl")] == ["Mine."] * 5
