"""`tools`, through which a package calls others."""

import json
from collections.abc import Callable, Coroutine
from typing import Any

from ._answer import ToolError, encode
from ._steps import Steps, awaited, block


def _outside(name: str, _: str) -> Steps[tuple[str, str]]:
    raise RuntimeError(f"{name} can be called only in witling, or within witling.testing.gateway")


#: Takes a tool's name and its arguments, and gives the status and the value or the message.
send: Callable[[str, str], Steps[tuple[str, str]]] = _outside


class Tool:
    """Another package's tool. Its arguments are keywords, or one value."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, args: Any = None, /, **named: Any) -> Any:
        """Waits for the tool, and gives its value or raises `ToolError`."""
        return block(self._call(args, named))

    def aio(self, args: Any = None, /, **named: Any) -> Coroutine[Any, Any, Any]:
        """The same, to be awaited. Several such calls run side by side."""
        return awaited(self._call(args, named))

    def _call(self, args: Any, named: dict[str, Any]) -> Steps[Any]:
        given = named if args is None else {**args, **named} if named else args
        status, text = yield from send(self._name, encode(given))
        if status == "ok":
            return json.loads(text)
        error = ToolError(f"{self._name} stopped: {text}" if status == "crash" else text)
        error.status = status
        raise error


def _member(name: str) -> str:
    # Python and its libraries look for such names on any object.
    if name.startswith("__"):
        raise AttributeError(name)
    return name


class Package(Tool):
    """It can be called too, since its name may be the whole of a tool's."""

    def __getitem__(self, name: str) -> Tool:
        return Tool(f"{self._name}_{name}")

    def __getattr__(self, name: str) -> Tool:
        return self[_member(name)]

    __iter__ = None


class Tools:
    """`tools.PACKAGE.TOOL(**args)` calls a tool. `tools["PACKAGE__TOOL"]` names one exactly."""

    def __getitem__(self, name: str) -> Package:
        return Package(name)

    def __getattr__(self, name: str) -> Package:
        return self[_member(name)]

    __iter__ = None


tools = Tools()
