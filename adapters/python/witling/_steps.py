"""Work that has to wait, written once for callers that block and for those that await.

Such work is a generator, which yields each event that it waits for.
"""

from collections.abc import Awaitable, Callable, Generator
from typing import TypeVar

T = TypeVar("T")

#: A call or a request, and whether it is to be written to.
Event = tuple[int, bool]
Steps = Generator[Event, None, T]


def _never(*_: object) -> None:
    raise RuntimeError("only a tool that runs in witling can wait for it")


# witling replaces these two. The stand-ins of a test never wait.
wait: Callable[[Event, float | None], object] = _never
wait_async: Callable[[Event, float | None], Awaitable[object] | None] = _never


def done(value: T) -> Steps[T]:
    """Work that has its value already."""
    yield from ()
    return value


def block(steps: Steps[T], timeout: float | None = None) -> T:
    """Does the work. One wait of more than `timeout` seconds is a `TimeoutError`."""
    try:
        while True:
            if not wait(next(steps), timeout):
                raise TimeoutError("timed out")
    except StopIteration as end:
        value: T = end.value
        return value
    finally:
        steps.close()


async def awaited(steps: Steps[T], timeout: float | None = None) -> T:
    """As `block`, while other tasks go on."""
    try:
        while True:
            if (waiting := wait_async(next(steps), timeout)) and not await waiting:
                raise TimeoutError("timed out")
    except StopIteration as end:
        value: T = end.value
        return value
    finally:
        steps.close()
