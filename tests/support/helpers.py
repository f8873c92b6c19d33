import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psutil
import pytest

from bird_interact import Environment, Message, Scored, Settings, Task, ToolCall, example_folder, load_tasks
from support.in_process import run_in_process

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
ALIEN = SHARED / "data" / "alien" / "bird_interact_data.jsonl"
EXAMPLE = example_folder() / "tasks.jsonl"
SCRIPT = example_folder() / "script.jsonl"
TASKS = {task.instance_id: task for task in load_tasks(EXAMPLE)}
ENGINES = ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)]
IN_DOCKER = {"provider": "docker", "docker": {"image": os.environ.get("BIRD_INTERACT_IMAGE", "bird-interact-sandbox")}}
COMMAND = [sys.executable, "-m", "bird_interact"]


def environment(folder=None, grader="official", **settings):
    """Under the benchmark's grader, which lets a test case alone say what an answer must leave behind."""
    return Environment(folder or example_folder(), Settings(grader=grader, **settings))


def default_environment(folder=None, **settings):
    return Environment(folder or example_folder(), Settings(**settings))


def row(solution="SELECT count(*) FROM bikes", **fields):
    return {
        "instance_id": "t",
        "selected_database": "bikeshare",
        "amb_user_query": "Vague.",
        "sol_sql": solution,
    } | fields


def task(*arguments, **fields):
    return Task.model_validate(row(*arguments, **fields))


def case(*lines):
    return "def test_case(pred_sqls, sol_sqls, db_name, conn):\n" + "".join(f"    {line}\n" for line in lines)


def submit(sql):
    return ToolCall("submit", {"sql": sql})


def execute(sql):
    return ToolCall("execute", {"sql": sql})


def ask(question):
    return ToolCall("ask", {"question": question})


def answer(sql):
    return Message(f"Here it is:\n```sql\n{sql}\n```")


async def play(env, task, *actions):
    async with await env.open(task) as episode:
        for action in actions:
            await episode.step(action)
        return await episode.finish()


def write_lines(path, rows):
    path.write_text("".join(json.dumps(item) + "\n" for item in rows))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def rewards(folder):
    return {line["task_id"]: line["reward"] for line in read_lines(folder / "rollouts.jsonl")}


def cli(*arguments, expect=0, env=None, own_process=False, **options):
    """`own_process` is for a test of the process itself: its start, its limits, its end, or what stays in it."""
    arguments, options = list(map(str, arguments)), {"env": os.environ | (env or {}), "timeout": 600} | options
    if own_process:
        done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, **options)
    else:
        done = run_in_process(arguments, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Watched:
    """A command whose temporary files and processes can be told from everyone else's."""

    def __init__(self, *arguments, env=None):
        self._folder = tempfile.TemporaryDirectory(prefix="w", dir="/tmp")
        self.temporary = Path(self._folder.name)
        self.temporary.chmod(0o755)
        self.env = {"TMPDIR": str(self.temporary)} | (env or {})
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*COMMAND, *map(str, arguments)], env=os.environ | self.env, stdout=self._log, stderr=self._log,
            start_new_session=True,
        )  # fmt: skip
        self._seen = set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.descendants()
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(60)
        self.process.kill()
        of_each(self.survivors(), psutil.Process.kill)
        self._folder.cleanup()
        self._log.close()

    @property
    def output(self):
        return os.pread(self._log.fileno(), 2**20, 0).decode()

    def descendants(self):
        with contextlib.suppress(psutil.Error):
            self._seen |= set(psutil.Process(self.process.pid).children(recursive=True))
        return self.survivors()

    def survivors(self):
        return [process for process in self._seen if process.is_running() and alive(process.pid)]

    def files(self):
        return list(self.temporary.iterdir())


def of_each(processes, action):
    """What `action` gives for each process. Any process may end between being listed and being asked."""
    found = {}
    for process in processes:
        with contextlib.suppress(psutil.Error):
            found[process] = action(process)
    return found


def holding(word, processes):
    """Those whose command line holds `word`."""
    return [process for process, line in of_each(processes, psutil.Process.cmdline).items() if word in " ".join(line)]


def named(word, processes):
    return [process for process, name in of_each(processes, psutil.Process.name).items() if word in name]


def our_processes(word):
    """Live descendants of the test process whose command line holds `word`."""
    return holding(word, psutil.Process().children(recursive=True))


@contextlib.contextmanager
def users_postgres():
    """A server as a user would have it: on TCP, with passwords. Yields its DSN."""
    from bird_interact.engines.postgres.binaries import find_binaries

    binaries, port, password = find_binaries().folder, free_port(), uuid.uuid4().hex
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o777)
        Path(folder, "password").write_text(password)

        def run(program, *arguments):
            subprocess.run(
                [binaries / program, "-D", "data", *arguments],
                check=True,
                cwd=folder,
                stdout=subprocess.DEVNULL,
                **user,
            )

        run("initdb", "-U", "boss", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "-E", "UTF8")
        run("pg_ctl", "start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F")
        try:
            yield f"postgresql://boss:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def comparable(records):
    """Records without what differs by door or by chance: timings, the agent's report and a server's additions."""
    kept = set(Scored.model_fields) - {"duration_seconds", "agent", "training"}
    plain = [{name: record[name] for name in kept} for record in records]
    for record in plain:
        record["tool_calls"] = [call | {"duration_seconds": 0} for call in record["tool_calls"]]
    return sorted(plain, key=lambda record: (record["task_id"], record["repeat"]))


def containers_of(*pids):
    from bird_interact.sandboxes.docker.daemon import OWNER_LABEL, connect

    with contextlib.closing(connect()) as api:
        found = api.containers(all=True, filters={"label": OWNER_LABEL})
    return [item["Id"] for item in found if int(item["Labels"][OWNER_LABEL].split("/")[1]) in pids]
