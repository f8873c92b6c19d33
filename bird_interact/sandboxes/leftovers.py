"""Removing what killed processes left behind, and nothing that a live one is using."""

import asyncio
import shutil

from bird_interact.engines.registry import ENGINES
from bird_interact.processes.paths import remove_dead_scratch, twins_folder


async def remove_leftovers(dsn: str | None, cache: bool = False, containers: bool = True) -> list[str]:
    removed = remove_dead_scratch()
    for engine in ENGINES.values():
        removed += await engine.remove_leftovers(dsn, cache)
    if containers:
        from bird_interact.sandboxes.docker.daemon import remove_dead_containers

        removed += await asyncio.to_thread(remove_dead_containers)
    if cache and twins_folder().exists():  # a run that is using them has them in memory, or makes them again
        shutil.rmtree(twins_folder(), ignore_errors=True)
        removed.append(str(twins_folder()))
    return removed
