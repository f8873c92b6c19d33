"""The HTTP client that agents share."""

import aiohttp


class WebClient:
    """Made on first use, as it needs a running loop. Episodes share its connections but never its cookies."""

    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None

    @property
    def session(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                # Uvicorn drops an idle connection after 5 s, and a turn cannot safely be sent twice.
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=3),
                timeout=aiohttp.ClientTimeout(sock_connect=30),
                cookie_jar=aiohttp.DummyCookieJar(),
            )
        return self._session

    async def close(self) -> None:
        if self._session:
            await self._session.close()
