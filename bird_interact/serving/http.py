"""What all our HTTP servers do alike: guard, read, answer and listen."""

import asyncio
import contextlib
import hmac
import json
import signal
import socket
from collections.abc import AsyncIterator, Callable
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from yarl import URL

from bird_interact.core.errors import InputError, describe_invalid
from bird_interact.core.text import storable
from bird_interact.processes.open_files import raise_open_file_limit
from bird_interact.serving.settings import ServerSettings, is_loopback

Body = TypeVar("Body", bound=BaseModel)

_BACKLOG = 4096
_EVERY_ADDRESS = ("0.0.0.0", "::")


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def json_reply(content: Any, status: int = 200) -> web.Response:
    return web.Response(body=to_json(content), status=status, content_type="application/json")


def _host_of(url: str) -> str:
    try:
        return URL(url).host or ""
    except ValueError:
        return ""


def application(settings: ServerSettings) -> web.Application:
    own_name = _host_of(settings.public_url or "")

    def ours(url: str) -> bool:
        host = _host_of(url)
        return is_loopback(host) or (bool(host) and host == own_name)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            # Without a key, being on this machine is the only credential, and a web page must not borrow it.
            foreign_host = not settings.api_key and not ours(f"http://{request.host}")
            if foreign_host or ("Origin" in request.headers and not ours(request.headers["Origin"])):
                raise Refusal(403, "the request's Host or Origin is not this server; set public_url if it should be")
            return await handler(request)
        except Refusal as refusal:
            return json_reply({"error": str(refusal)}, refusal.status)

    return web.Application(middlewares=[guard], client_max_size=settings.max_body_megabytes * 2**20)


def require_key(request: web.Request, settings: ServerSettings) -> None:
    if settings.api_key:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(given, f"Bearer {settings.api_key.get_secret_value()}".encode()):
            raise Refusal(401, "send the server's API key as `Authorization: Bearer KEY`")


async def read_bytes(request: web.Request) -> bytes:
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise Refusal(413, f"the body is larger than {request.client_max_size // 2**20} MB") from None


async def read_body(request: web.Request, model: type[Body]) -> Body:
    try:
        return model.model_validate(storable(json.loads(await read_bytes(request))))
    except ValidationError as error:
        raise Refusal(422, describe_invalid(error)) from None
    except (ValueError, RecursionError):
        raise Refusal(422, "the body is not valid JSON") from None


def bind(settings: ServerSettings) -> tuple[socket.socket, str]:
    """The listening socket, and the URL at which agents reach it."""
    raise_open_file_limit()
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise InputError(
            f"cannot listen on {settings.host}:{settings.port} ({error.strerror}); choose another"
        ) from None
    host = socket.gethostname() if settings.host in _EVERY_ADDRESS else settings.host
    return listener, settings.public_url or str(URL.build(scheme="http", host=host, port=listener.getsockname()[1]))


@contextlib.asynccontextmanager
async def listening(app: web.Application, listener: socket.socket) -> AsyncIterator[None]:
    # No access log: it costs time, and a mistaken client may put a token in a URL.
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=5)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=_BACKLOG).start()
        yield
    finally:
        await runner.cleanup()
        listener.close()


async def until_stopped(service: contextlib.AbstractAsyncContextManager[str], on_ready: Callable[[str], None]) -> None:
    """Keep a service up until SIGINT or SIGTERM, then let it stop in good order."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with service as url:
        on_ready(url)
        await stop.wait()
