"""Makes Python's HTTP clients send through `_http`, since a tool has no sockets.

Each client still follows its own redirects, keeps its own cookies and decodes its own bodies. Each
function here takes a client's module, and gives the attributes to replace.
"""

import io
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from . import _http
from ._steps import awaited, block

#: An object, the name of one of its attributes, and the value to give that.
Patch = tuple[Any, str, Any]


def _as_standard(response: _http.Response, method: str, url: str, timeout: float | None) -> Any:
    """Makes the response of `http.client`, which two of the clients build on."""
    import http.client

    class Socket:
        def makefile(self, *_: object) -> io.BufferedReader:
            return io.BufferedReader(_http.Body(response, timeout))

    message = http.client.HTTPMessage()
    for name, value in response.headers:
        message[name] = value
    made: Any = http.client.HTTPResponse(Socket(), method=method)  # type: ignore[arg-type]
    made.code = made.status = response.status
    made.reason, made.version, made.url = response.reason, 11, url
    made.headers = made.msg = message
    made.chunked, made.will_close = False, True
    has_body = method != "HEAD" and response.status not in (204, 304)
    length = message.get("content-length", "")
    made.length = 0 if not has_body else int(length) if length.isdigit() else None
    return made


def urllib(module: Any) -> list[Patch]:
    def send(_: object, request: Any) -> Any:
        method = request.get_method()
        timeout = request.timeout if isinstance(request.timeout, (int, float)) else None
        sent = _http.Request(method, request.full_url, request.header_items(), request.data)
        try:
            response = _as_standard(block(_http.send(sent), timeout), method, request.full_url, timeout)
        except ConnectionError as error:
            raise module.URLError(error) from None
        response.msg = response.reason
        return response

    # With no `ssl` there is no handler for HTTPS, so the one for HTTP takes both.
    handler = module.HTTPHandler
    handlers = [handler, getattr(module, "HTTPSHandler", handler)]
    return [(handler, "http_open", send), (handlers[1], "https_open", send), (handlers[1], "https_request", handler.do_request_)]


def requests(module: Any) -> list[Patch]:
    errors, urllib3 = sys.modules["requests.exceptions"], sys.modules["urllib3"]

    def send(adapter: Any, request: Any, stream: bool = False, timeout: Any = None, *_: object, **__: object) -> Any:
        timeout = timeout[1] if isinstance(timeout, tuple) else getattr(timeout, "read_timeout", timeout)
        sent = _http.Request(request.method, request.url, request.headers.items(), request.body)
        try:
            response = block(_http.send(sent), timeout)
        except TimeoutError as error:
            raise errors.ReadTimeout(error, request=request) from None
        except ConnectionError as error:
            raise errors.ConnectionError(error, request=request) from None
        standard = _as_standard(response, request.method, request.url, timeout)
        raw = urllib3.HTTPResponse(
            standard,
            urllib3.HTTPHeaderDict(response.headers),
            response.status,
            reason=response.reason,
            preload_content=False,
            decode_content=False,
            original_response=standard,
            request_method=request.method,
        )
        return adapter.build_response(request, raw)

    return [(module.HTTPAdapter, "send", send)]


def httpx(module: Any) -> list[Patch]:
    @contextmanager
    def translated(failure: Any) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            raise module.ReadTimeout(str(error)) from None
        except ConnectionError as error:
            raise failure(str(error)) from None

    class Stream(module.SyncByteStream, module.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, response: _http.Response, timeout: float | None) -> None:
            self.read, self.close, self.timeout = response.read, response.close, timeout

        def __iter__(self) -> Iterator[bytes]:
            with translated(module.ReadError):
                while chunk := block(self.read(), self.timeout):
                    yield chunk

        async def __aiter__(self) -> AsyncIterator[bytes]:
            with translated(module.ReadError):
                while chunk := await awaited(self.read(), self.timeout):
                    yield chunk

        async def aclose(self) -> None:
            self.close()

    def begin(request: Any, body: Any) -> tuple[Any, float | None]:
        has_body = "content-length" in request.headers or "transfer-encoding" in request.headers
        sent = _http.Request(request.method, str(request.url), request.headers.raw, body if has_body else None)
        return _http.send(sent), request.extensions.get("timeout", {}).get("read")

    def finish(response: _http.Response, timeout: float | None) -> Any:
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in response.headers]
        return module.Response(response.status, headers=headers, stream=Stream(response, timeout))

    def send(_: object, request: Any) -> Any:
        steps, timeout = begin(request, request.stream)
        with translated(module.ConnectError):
            return finish(block(steps, timeout), timeout)

    async def send_async(_: object, request: Any) -> Any:
        steps, timeout = begin(request, await request.aread())
        with translated(module.ConnectError):
            return finish(await awaited(steps, timeout), timeout)

    # A pool of connections would need `ssl`, so a transport has none to open or close.
    blocking = {name: getattr(module.BaseTransport, name) for name in ("__enter__", "__exit__", "close")}
    awaiting = {name: getattr(module.AsyncBaseTransport, name) for name in ("__aenter__", "__aexit__", "aclose")}
    methods = {module.HTTPTransport: blocking | {"handle_request": send}, module.AsyncHTTPTransport: awaiting | {"handle_async_request": send_async}}
    start = {"__init__": lambda *_, **__: None}
    return [(owner, name, method) for owner in methods for name, method in (start | methods[owner]).items()]


CLIENTS: dict[str, Callable[[Any], list[Patch]]] = {"urllib.request": urllib, "requests.adapters": requests, "httpx": httpx}
