"""Stand-ins for the gateway and the network, for tests that call a tool outside witling."""

import json
import sys
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.client import responses
from typing import Any
from unittest.mock import patch

from . import _gateway, _http
from ._answer import ToolError, encode
from ._clients import CLIENTS
from ._steps import Steps, done

__all__ = ["Request", "gateway", "http"]


@contextmanager
def gateway(**replies: Any) -> Iterator[list[tuple[str, Any]]]:
    """Answers `tools.PACKAGE.TOOL` with the reply named `PACKAGE_TOOL`, and gives a list of the calls.

    A reply is a value, or a function of the arguments that may raise `ToolError`.
    """
    calls: list[tuple[str, Any]] = []

    def send(name: str, args: str) -> Steps[tuple[str, str]]:
        calls.append((name, json.loads(args)))
        if name not in replies:
            return done(("refused", f"there is no tool named {name}"))
        try:
            return done(("ok", encode(replies[name](json.loads(args)) if callable(replies[name]) else replies[name])))
        except ToolError as error:
            return done(("error", str(error)))

    with patch.object(_gateway, "send", send):
        yield calls


@dataclass
class Request:
    """A request that a tool made. The names of its headers are in lower case."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes


@contextmanager
def http(respond: Callable[[Request], tuple[int, Any]]) -> Iterator[list[Request]]:
    """Answers each request of urllib, requests and httpx, and gives a list of the requests.

    `respond` gives a status and a body. A body that is neither text nor bytes is sent as JSON.
    """
    requests: list[Request] = []

    def send(sent: _http.Request) -> Steps[_http.Response]:
        requests.append(Request(sent.method, sent.url, dict(sent.headers), b"".join(sent.chunks or ())))
        status, body = respond(requests[-1])
        kind = "text/plain; charset=utf-8" if isinstance(body, (str, bytes)) else "application/json"
        chunks = iter([body if isinstance(body, bytes) else (body if isinstance(body, str) else encode(body)).encode()])
        headers = [("content-type", kind)]
        return done(_http.Response(status, responses.get(status, ""), headers, lambda: done(next(chunks, b"")), lambda: None))

    with ExitStack() as stack:
        stack.enter_context(patch.object(_http, "send", send))
        # A proxy in the environment would otherwise change what urllib asks for.
        stack.enter_context(patch.object(urllib.request, "_opener", urllib.request.build_opener(urllib.request.ProxyHandler({}))))
        for name in CLIENTS.keys() & sys.modules.keys():
            for owner, attribute, value in CLIENTS[name](sys.modules[name]):
                stack.enter_context(patch.object(owner, attribute, value, create=True))
        yield requests
