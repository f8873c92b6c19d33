"""The live page, on loopback."""

import contextlib
import secrets
import time
from collections.abc import AsyncIterator, Callable
from typing import Annotated

from aiohttp import web
from pydantic import BaseModel, Field, NonNegativeInt

from bird_interact.core.errors import InputError
from bird_interact.reports.viewer import page
from bird_interact.reports.viewer.following import FollowedRun
from bird_interact.reports.viewer.search import Search
from bird_interact.reports.viewer.transcript import shown_texts, transcript
from bird_interact.serving import http
from bird_interact.serving.settings import ServerSettings

_READING_SECONDS = 0.1  # at a time, so that the page need not wait for a large run
_MOST_ROWS = 5000  # of each run in one reply
_MOST_TERMS = 100


class _Question(BaseModel):
    edition: str = ""  # what the page holds; none before its first reply
    starts: list[NonNegativeInt] = []  # for each run, the episodes that it needs no answer about
    terms: Annotated[list[str], Field(max_length=_MOST_TERMS)] = []
    run: NonNegativeInt = 0
    number: NonNegativeInt = 0


class _Viewer:
    def __init__(self, open_runs: Callable[[], list[FollowedRun]], warn: Callable[[str], None]) -> None:
        self._open_runs, self._warn = open_runs, warn
        self._warned: set[str] = set()
        self._begin()

    def _begin(self) -> None:
        self._runs = self._open_runs()
        self._searches = [Search() for _ in self._runs]
        self._differences = page.differences_from_the_first(self._runs)
        self._edition = secrets.token_hex(8)  # by which a page learns that its rows are of something else

    async def _question(self, request: web.Request) -> _Question:
        question = await http.read_body(request, _Question)
        try:
            if any(run.was_replaced() for run in self._runs):
                self._begin()
        except (InputError, OSError) as error:
            raise http.Refusal(503, str(error)) from None
        if question.edition not in ("", self._edition):
            raise http.Refusal(409, "the page holds another run; reload it")
        question.starts += [0] * len(self._runs)
        return question

    def read_on(self) -> None:
        for run, search in zip(self._runs, self._searches, strict=True):
            until = time.monotonic() + _READING_SECONDS / len(self._runs)
            for record in run.read_on():
                steps = transcript(record, run.tasks.solutions(record))
                search.add(len(run.rows) - 1, shown_texts(record, steps))
                if time.monotonic() > until and len(run.rows) % 100 == 0:
                    break
            if run.name not in self._warned and (warning := run.tasks.warning()):
                self._warned.add(run.name)
                self._warn(f"{run.name}: {warning}")

    async def rows(self, request: web.Request) -> web.Response:
        question = await self._question(request)
        self.read_on()
        news, more = [], False
        for run, start in zip(self._runs, question.starts, strict=False):
            news.append({"about": run.about(), "rows": run.rows[start : start + _MOST_ROWS]})
            more = more or not run.is_read_up or len(run.rows) > start + _MOST_ROWS
        return http.json_reply({"edition": self._edition, "runs": news, "warnings": self._differences, "more": more})

    async def search(self, request: web.Request) -> web.Response:
        question = await self._question(request)
        pairs = zip(self._searches, question.starts, strict=False)
        return http.json_reply([search.find(question.terms, start) for search, start in pairs])

    async def episode(self, request: web.Request) -> web.Response:
        question = await self._question(request)
        run = self._runs[question.run] if question.run < len(self._runs) else None
        if not run or not (record := run.record(question.number)):
            raise http.Refusal(404, "it is no longer in the run's file")
        return http.json_reply(page.as_json(transcript(record, run.tasks.solutions(record))))


async def _home(_: web.Request) -> web.Response:
    headers = {"X-Frame-Options": "DENY", "Cache-Control": "no-store"}
    return web.Response(text=page.live_page(), content_type="text/html", headers=headers)


@contextlib.asynccontextmanager
async def viewing(
    open_runs: Callable[[], list[FollowedRun]], port: int, warn: Callable[[str], None]
) -> AsyncIterator[str]:
    viewer, settings = _Viewer(open_runs, warn), ServerSettings(port=port)
    viewer.read_on()
    app = http.application(settings)
    app.router.add_get("/", _home)
    app.router.add_post("/rows", viewer.rows)
    app.router.add_post("/search", viewer.search)
    app.router.add_post("/episode", viewer.episode)
    listener, url = http.bind(settings)
    async with http.listening(app, listener):
        yield url
