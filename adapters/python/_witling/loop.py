"""An event loop for asyncio, over timers, requests and calls to the gateway."""

import asyncio
from collections.abc import Callable
from itertools import islice
from typing import Any

from wit_world.imports import host
from witling import _steps
from witling._steps import Event

from .exchange import CALL_TURN, REQUEST_TURN, free_turns
from .failures import Stalled

TURNS = (CALL_TURN, REQUEST_TURN)


class Loop(asyncio.BaseEventLoop):
    """The loop is its own selector."""

    def __init__(self) -> None:
        super().__init__()
        self._selector = self
        #: The futures that wait for each event, in the order of their coming.
        self.waiting: dict[Event, dict[asyncio.Future[bool], None]] = {turn: {} for turn in TURNS}

    def select(self, timeout: float | None) -> list[asyncio.Future[bool]]:
        turns = [future for turn in TURNS for future in islice(self.waiting[turn], free_turns(turn))]
        events = [event for event in self.waiting if event not in TURNS]
        if turns or (not events and timeout == 0):
            return turns
        if not events and timeout is None:
            raise Stalled
        ready = host.wait(events, None if timeout is None else timeout * 1000)
        return [future for index in ready for future in self.waiting[events[index]]]

    def _process_events(self, futures: list[asyncio.Future[bool]]) -> None:
        for future in futures:
            _settle(future, True)

    def _write_to_self(self) -> None:
        """No other thread can need to wake the loop."""

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        """There are no threads, so the work is done at once."""
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future


def _settle(future: asyncio.Future[bool], has_happened: bool) -> None:
    if not future.done():
        future.set_result(has_happened)


async def _wait(event: Event, timeout: float | None) -> bool:
    loop: Any = asyncio.get_running_loop()
    future: asyncio.Future[bool] = loop.create_future()
    loop.waiting.setdefault(event, {})[future] = None
    timer = None if timeout is None or event in TURNS else loop.call_later(timeout, _settle, future, False)
    try:
        return await future
    finally:
        del loop.waiting[event][future]
        if not loop.waiting[event] and event not in TURNS:
            del loop.waiting[event]
        if timer:
            timer.cancel()


def install() -> None:
    asyncio.events._get_event_loop_policy()._loop_factory = Loop  # type: ignore[attr-defined]
    _steps.wait_async = _wait
