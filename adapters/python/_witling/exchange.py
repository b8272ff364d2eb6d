"""Calls to the gateway and HTTP requests, over the host's functions."""

from collections.abc import Iterator
from contextlib import contextmanager

from componentize_py_types import Err
from wit_world.imports import host
from witling._http import Request, Response
from witling._steps import Event, Steps

from .failures import well_formed

#: As much of a body as is handed to the host at once.
PIECE = 1 << 18


#: The host runs 16 calls at once, and fails a 33rd request. Further tasks wait here for their turns.
MAX_CALLS, MAX_REQUESTS = 16, 30
#: The events of a turn's coming free. The host has nothing with these numbers.
CALL_TURN, REQUEST_TURN = (0, False), (0, True)

_calls: set[int] = set()
_requests: set[int] = set()


def wait(event: Event, timeout: float | None) -> bool:
    # No other task runs while this one blocks, so no turn would come free.
    if event == REQUEST_TURN:
        raise ConnectionError(f"{MAX_REQUESTS} responses are open already; read or close some")
    if event == CALL_TURN:
        raise RuntimeError(f"{MAX_CALLS} calls are being awaited already, so this one must be too; use .aio()")
    return bool(host.wait([event], None if timeout is None else timeout * 1000))


def free_turns(event: Event) -> int:
    """How many of those that wait for `event` can go on."""
    return MAX_CALLS - len(_calls) if event == CALL_TURN else MAX_REQUESTS - len(_requests)


def _close(started: int) -> None:
    _calls.discard(started)
    _requests.discard(started)
    host.close(started)


def call(tool: str, args: str) -> Steps[tuple[str, str]]:
    while len(_calls) >= MAX_CALLS:
        yield CALL_TURN
    started = host.start_call(well_formed(tool), well_formed(args))
    _calls.add(started)
    try:
        yield started, False
        reply: tuple[str, str] = host.finish_call(started)
        return reply
    finally:
        _close(started)


@contextmanager
def _closed_on_failure(request: int) -> Iterator[None]:
    try:
        yield
    except Err as error:
        _close(request)
        raise ConnectionError(error.value) from None
    except BaseException:
        _close(request)
        raise


def send(request: Request) -> Steps[Response]:
    while len(_requests) >= MAX_REQUESTS:
        yield REQUEST_TURN
    try:
        started = host.start_request(request.method, request.url, request.headers, request.chunks is not None, request.length)
    except Err as error:
        raise ConnectionError(error.value) from None

    _requests.add(started)

    def read() -> Steps[bytes]:
        with _closed_on_failure(started):
            while (chunk := host.download(started)) == b"":
                yield started, False
            if chunk is None:
                _close(started)
            return chunk or b""

    with _closed_on_failure(started):
        if request.chunks is not None:
            yield from _upload(started, request.chunks)
        while (head := host.response(started)) is None:
            yield started, False
    status, reason, headers = head
    return Response(status, reason, headers, read, lambda: _close(started))


def _upload(request: int, chunks: Iterator[bytes]) -> Steps[None]:
    for chunk in chunks:
        sent = 0
        while sent < len(chunk):
            # If the stream has failed, it is the response that says why.
            if (taken := host.upload(request, chunk[sent : sent + PIECE])) is None:
                return
            sent += taken
            if taken == 0:
                yield request, True
    host.end_upload(request)
