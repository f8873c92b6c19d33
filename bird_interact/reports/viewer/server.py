"""The live page, on loopback."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web

from bird_interact.reports.viewer import data, page
from bird_interact.runs.store import read_manifest
from bird_interact.serving import http
from bird_interact.serving.settings import ServerSettings


@contextlib.asynccontextmanager
async def viewing(folder: Path, port: int) -> AsyncIterator[str]:
    manifest, index = read_manifest(folder), data.Index(folder)
    tasks = data.recorded_tasks(manifest)

    async def home(_: web.Request) -> web.Response:
        return web.Response(text=page.live_page(), content_type="text/html", headers={"X-Frame-Options": "DENY"})

    async def rows(request: web.Request) -> web.Response:
        more = index.refresh()
        start = int(request.match_info["start"]) if int(request.match_info["edition"]) == index.edition else 0
        news = {"edition": index.edition, "start": start, "more": more, "rows": index.rows[start:]}
        return http.json_reply({"about": page.about(folder, manifest), **news})

    async def episode(request: web.Request) -> web.Response:
        if not (record := index.record(int(request.match_info["number"]))):
            raise http.Refusal(404, "no such episode")
        return http.json_reply(data.detail(record, tasks.get(record.task_id)))

    settings = ServerSettings(port=port)
    app = http.application(settings)
    app.router.add_get("/", home)
    app.router.add_get(r"/rows/{edition:\d{1,9}}/{start:\d{1,9}}", rows)
    app.router.add_get(r"/episode/{number:\d{1,9}}", episode)
    listener, url = http.bind(settings)
    async with http.listening(app, listener):
        yield url
