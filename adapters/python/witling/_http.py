"""One HTTP request, as the clients in `_clients` hand it to witling or to a test."""

import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ._steps import Steps, block

Pairs = list[tuple[str, str]]


class Request:
    def __init__(self, method: str, url: str, headers: Iterable[tuple[Any, Any]], body: Any) -> None:
        self.method = method
        self.url = url
        self.headers = [(_text(name).lower(), _text(value)) for name, value in headers]
        # witling would otherwise ask for gzip, which only some clients decode.
        if "accept-encoding" not in dict(self.headers):
            self.headers.append(("accept-encoding", "identity"))
        self.chunks = None if body is None else _chunks(body)
        given = dict(self.headers).get("content-length")
        self.length = len(body) if isinstance(body, bytes) else None if given is None else int(given)


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _chunks(body: Any) -> Iterator[bytes]:
    if isinstance(body, (str, bytes, bytearray, memoryview)):
        body = [body]
    elif hasattr(body, "read"):
        read = body.read
        body = iter(lambda: read(1 << 18) or b"", b"")
    return (chunk.encode() if isinstance(chunk, str) else bytes(chunk) for chunk in body)


class Response:
    """A response whose body is still to be read. It is as the server sent it, and may be compressed."""

    def __init__(self, status: int, reason: str, headers: Pairs, read: Callable[[], Steps[bytes]], close: Callable[[], None]) -> None:
        self.status = status
        self.reason = reason
        # The chunks have been joined already.
        self.headers = [(name, value) for name, value in headers if name.lower() != "transfer-encoding"]
        #: Gives the next piece, which is empty only at the end.
        self.read = read
        self.close = close


class Body(io.RawIOBase):
    """A response's body as a file."""

    def __init__(self, response: Response, timeout: float | None) -> None:
        self._response = response
        self._timeout = timeout
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(block(self._response.read(), self._timeout))
        length = min(len(buffer), len(self._rest))
        buffer[:length] = self._rest[:length]
        self._rest = self._rest[length:]
        return length

    def close(self) -> None:
        self._response.close()
        super().close()


def _outside(request: Request) -> Steps[Response]:
    raise RuntimeError("only witling and witling.testing.http send requests so")


#: Sends one request, and follows no redirect. One that gets no response is a `ConnectionError`.
send: Callable[[Request], Steps[Response]] = _outside
