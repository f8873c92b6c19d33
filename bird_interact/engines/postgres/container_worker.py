"""Starts PostgreSQL in a container, and carries connections to it for as long as it lives."""

import asyncio
import glob
import os
import resource
import shutil
import subprocess
import time
from pathlib import Path

from bird_interact.engines.postgres.tunnel import Tunnel
from bird_interact.processes.frames import Parent


def _start(initdb_choices: list[list[str]], options: list[str], megabytes: int) -> "subprocess.Popen[bytes]":
    initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if not initdb:
        raise OSError("the image has no PostgreSQL")
    for choice in initdb_choices:
        done = subprocess.run([initdb, "-D", "data", *choice], capture_output=True, text=True)
        if done.returncode == 0:
            break
    else:
        raise OSError(f"initdb failed: {done.stderr[-500:]}")
    server = subprocess.Popen(
        [Path(initdb).resolve().with_name("postgres"), "-D", "data", "-k", os.getcwd(), *options],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 2**20,) * 2),
    )
    pid_file = Path("data/postmaster.pid")
    while not (pid_file.exists() and pid_file.read_text().split()[-1:] == ["ready"]):
        if server.poll() is not None:
            raise OSError("PostgreSQL did not start")
        time.sleep(0.01)
    return server


async def _carry(parent: Parent, server: "subprocess.Popen[bytes]") -> None:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), parent.incoming)
    transport, protocol = await loop.connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), parent.outgoing
    )
    tunnel = Tunnel(reader.readexactly, asyncio.StreamWriter(transport, protocol, None, loop))
    carrying = asyncio.create_task(tunnel.run(f"{os.getcwd()}/.s.PGSQL.5432"))
    while server.poll() is None and not carrying.done():
        await asyncio.sleep(0.1)


def main() -> None:
    parent = Parent()
    try:
        server = _start(*parent.receive())
    except OSError as error:
        parent.send(str(error))
        return
    parent.send(None)
    asyncio.run(_carry(parent, server))
