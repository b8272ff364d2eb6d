"""Turns functions into tools, over the bindings that componentize-py generates."""

import json
from collections.abc import Callable
from typing import Any

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import dispatch, types
from wit_world.imports import fetch as http

Function = Callable[[Any], Any]

_TYPES: dict[str, tuple[type, ...]] = {
    "array": (list,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "object": (dict,),
    "string": (str,),
}

_TOOLS: dict[str, tuple[Function, dict[str, str]]] = {}


class ToolError(Exception):
    """A problem that the model is told of. Any other exception is a crash."""


def tool(**required: str) -> Callable[[Function], Function]:
    """Offers a function, given the JSON type of each of its arguments."""

    def register(function: Function) -> Function:
        _TOOLS[function.__name__] = (function, required)
        return function

    return register


def call(name: str, args: Any) -> Any:
    """Calls a tool on the gateway."""
    try:
        return json.loads(dispatch.call(name, json.dumps(args)).value)
    except Err as failure:
        raise ToolError(f"{name}: {failure.value.value}") from None


def fetch(url: str) -> tuple[int, str]:
    """Gives the status and the text of a GET. wit/tool.wit has the other options."""
    try:
        response = http.fetch(http.Request("GET", url, [], None, http.Output_Inline(), True, None))
    except Err as failure:
        raise ToolError(failure.value.message) from None
    return response.status, str(response.body.value)


class Dispatch(exports.Dispatch):
    def call(self, tool: str, args: str) -> types.Answer:
        if tool not in _TOOLS:
            raise Err(types.Failure_Refused(f"there is no tool named {tool}"))
        (function, required), given = _TOOLS[tool], json.loads(args)
        for name, kind in required.items():
            if not isinstance(given, dict) or type(given.get(name)) not in _TYPES[kind]:
                raise Err(types.Failure_Refused(f"{tool} needs {name}, of the type {kind}"))
        try:
            return types.Answer(json.dumps(function(given)), [])
        except ToolError as error:
            raise Err(types.Failure_Error(str(error))) from None


class Catalog(exports.Catalog):
    def tools(self) -> list[types.Tool]:
        return [
            types.Tool(name, function.__doc__ or "", _schema(required), None, None)
            for name, (function, required) in _TOOLS.items()
        ]


def _schema(required: dict[str, str]) -> str:
    properties = {name: {"type": kind} for name, kind in required.items()}
    return json.dumps({"type": "object", "properties": properties, "required": list(required)})
