"""The HTTP under the MCP SDK. It bounds what a server may send, and takes away the SDK's ways to ask twice."""

from collections.abc import AsyncIterator

import httpx2

MOST_BYTES = 8 * 2**20  # of all the responses on one connection

_GOODBYE_SECONDS = 1
_TLS = httpx2.create_ssl_context()  # made once, since it takes many milliseconds


class BadResponse(httpx2.TransportError):
    """The text is the gate's own, and completes a sentence about the server."""


class Wire(httpx2.AsyncHTTPTransport):
    def __init__(self) -> None:
        super().__init__(verify=_TLS, trust_env=False)
        self.status: int | None = None  # of the response to the latest JSON-RPC request
        self.fault: str | None = None
        self._room = MOST_BYTES

    def client(self, headers: dict[str, str]) -> httpx2.AsyncClient:
        """The SDK follows redirects within an origin, whatever `follow_redirects` says, up to `max_redirects`."""
        headers = headers | {"Accept-Encoding": "identity"}
        return httpx2.AsyncClient(transport=self, headers=headers, timeout=None, trust_env=False, max_redirects=0)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET":  # it would resume a stream, or listen for what the gate has no use for
            return httpx2.Response(405)
        if request.method == "DELETE":  # ending a session is a courtesy, for which no result should wait long
            request.extensions["timeout"] = httpx2.Timeout(_GOODBYE_SECONDS).as_dict()
        is_request = request.extensions.get("mcp.message_kind") == "request"
        if is_request:
            self.status = None
        response = await super().handle_async_request(request)
        if is_request:
            self.status = response.status_code
        if response.headers.get("Content-Encoding", "identity").lower() != "identity":  # it could unpack to any size
            await response.aclose()
            raise self._refuse("sent a compressed response, which was not asked for")
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Counted(response.stream, self)
        return response

    def count(self, chunk: bytes) -> None:
        self._room -= len(chunk)
        if self._room < 0:
            raise self._refuse(f"sent more than {MOST_BYTES // 2**20} MiB")

    def _refuse(self, fault: str) -> BadResponse:
        self.fault = fault
        return BadResponse(fault)


class _Counted(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, wire: Wire) -> None:
        self._stream = stream
        self._wire = wire

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._wire.count(chunk)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
