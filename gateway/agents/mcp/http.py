"""The HTTP client under an MCP session, which reads no more than it may.

The `mcp` package follows a redirect only within the server's origin, so headers go nowhere else.
"""

from collections.abc import AsyncIterator, Mapping

import httpcore2  # noqa: F401 (httpx2 would import it later, on the event loop)
import httpx2

_TLS = httpx2.create_ssl_context()  # slow to make, so it is made with the import
# Many servers close an idle connection after 5 seconds, and would do so just as it is used again.
_POOL = httpx2.Limits(max_connections=None, keepalive_expiry=2)
_GOODBYE = httpx2.Timeout(2)


class Unacceptable(httpx2.RequestError):
    """An answer that is not read. As a RequestError, it fails its own request and no other."""


class HttpClient(httpx2.AsyncClient):
    def __init__(self, headers: Mapping[str, str], max_bytes: int) -> None:
        super().__init__(
            headers={**headers, "Accept-Encoding": "identity"},
            verify=_TLS,
            limits=_POOL,
            timeout=None,  # streams stay open, and the session times each request
            event_hooks={"request": [self._on_request], "response": [self._on_response]},
        )
        self.refusal: int | None = None  # the status of the last POST, if it failed: `mcp` does not tell
        self._max_bytes = max_bytes

    async def _on_request(self, request: httpx2.Request) -> None:
        if request.method == "DELETE":
            request.extensions["timeout"] = _GOODBYE.as_dict()

    async def _on_response(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self.refusal = None if response.is_success else response.status_code
        if response.headers.get("Content-Encoding", "identity") != "identity":
            raise Unacceptable("The server compressed its answer, though it was asked not to")
        if not _is_event_stream(response):  # which is limited event by event
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = _Limited(response.stream, self._max_bytes)


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, max_bytes: int) -> None:
        self._stream = stream
        self._max_bytes = max_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > self._max_bytes:
                raise Unacceptable(too_large(self._max_bytes))
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def too_large(max_bytes: int) -> str:
    return f"The server's answer is over the limit of {max_bytes} bytes"


def _is_event_stream(response: httpx2.Response) -> bool:
    kinds = (response.request.headers.get("Accept", ""), response.headers.get("Content-Type", ""))
    return response.is_success and all("text/event-stream" in kind.partition(";")[0] for kind in kinds)
