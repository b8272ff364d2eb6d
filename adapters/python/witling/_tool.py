"""`@tool`, and how a tool's function is described and called."""

import dataclasses
import inspect
import typing
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, overload

from . import _docstrings
from ._answer import Answer
from ._hints import Hints
from ._shapes import Field, Record, Schema, Shape, whole_schema

F = TypeVar("F", bound=Callable[..., Any])


class Definition:
    """Hints are read only when they are needed, since a package's modules run in every call."""

    def __init__(self, function: Callable[..., Any], name: str, description: str | None, extra: Schema) -> None:
        self.function = function
        self.name = name
        self.description = description
        self.extra = extra
        self._input_hints = Hints()
        self._output_hints = Hints(is_output=True)

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return typing.get_type_hints(self.function, include_extras=True)

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())

    @cached_property
    def input(self) -> Shape:
        record = Record(dict, lambda: ("", _docstrings.parse(self.function.__doc__)[1]))
        for parameter in self._parameters:
            shape = self._input_hints.shape(self._hints.get(parameter.name, Any))
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY):
                raise TypeError(f"{self.name} cannot take `{parameter}` by position, because a tool's arguments have names")
            if parameter.kind is parameter.VAR_KEYWORD:
                record.others = shape
            elif parameter.default is parameter.empty:
                record.fields[parameter.name] = Field(shape, True)
            else:
                default = dataclasses.MISSING if parameter.default is None else parameter.default
                record.fields[parameter.name] = Field(shape, False, default)
        return record

    @cached_property
    def output(self) -> Shape | None:
        hint = self._hints.get("return", Any)
        if (typing.get_origin(hint) or hint) is Answer:
            hint = (*typing.get_args(hint), Any)[0]
        return None if hint in (Any, object, type(None)) else self._output_hints.shape(hint)

    def misuse(self) -> str | None:
        """Says why the tool would not do what its source seems to say."""
        plain = inspect.unwrap(self.function)
        outer: Any = getattr(plain, "__globals__", {}).get(plain.__name__)
        if hasattr(outer, "__wrapped__") and inspect.unwrap(outer) is plain and all(outer is not it.function for it in definitions):
            return f"a decorator above @tool would be skipped; put @tool first on {self.name}"
        if plain.__code__.co_varnames[: plain.__code__.co_argcount][:1] == ("self",):
            return f"{self.name} is a method, and a tool must be a function"
        return None

    def describe(self) -> tuple[str, Schema, Schema | None, list[str]]:
        """Gives the description, both schemas, and any warnings."""
        description = self.description or _docstrings.parse(self.function.__doc__)[0]
        schemas = whole_schema(self.input), whole_schema(self.output) if self.output else None
        warnings = [
            f"the type `{inspect.formatannotation(hint)}` cannot be put as a JSON Schema, so {self.name} {verb} any value there"
            for verb, hints in (("takes", self._input_hints), ("gives", self._output_hints))
            for hint in hints.unknown
        ]
        return description, *schemas, list(dict.fromkeys(warnings))


#: Every tool so far, in the order of their definitions.
definitions: list[Definition] = []


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *, name: str | None = None, description: str | None = None, title: str | None = None, annotations: dict[str, bool] | None = None
) -> Callable[[F], F]: ...
def tool(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    title: str | None = None,
    annotations: dict[str, bool] | None = None,
) -> Any:
    """Offers a function as a tool, which its docstring and its type hints describe.

    The function itself is unchanged, so other code and tests call it as usual.
    """

    def register(function: F) -> F:
        if not callable(function):
            raise TypeError("@tool takes a function; to name the tool, write @tool(name=...)")
        extra = {key: value for key, value in (("title", title), ("annotations", annotations)) if value}
        definitions.append(Definition(function, name or function.__name__, description, extra))
        return function

    return register if function is None else register(function)
