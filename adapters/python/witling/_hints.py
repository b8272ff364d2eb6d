"""Finds the shape that a type hint stands for."""

import collections.abc
import dataclasses
import datetime
import decimal
import enum
import pathlib
import types
import typing
import uuid
from collections.abc import Callable
from typing import Any

from . import _docstrings
from ._shapes import Choice, Described, Entries, Field, Fixed, Items, Record, Reference, Scalar, Shape, Union

_SCALARS: dict[Any, Shape] = {
    Any: Shape(),
    object: Shape(),
    None: Scalar("null"),
    type(None): Scalar("null"),
    bool: Scalar("boolean"),
    int: Scalar("integer", int),
    float: Scalar("number", float),
    str: Scalar("string"),
    datetime.date: Scalar("string", datetime.date.fromisoformat, "date"),
    datetime.datetime: Scalar("string", datetime.datetime.fromisoformat, "date-time"),
    datetime.time: Scalar("string", datetime.time.fromisoformat, "time"),
    decimal.Decimal: Union([Scalar("string", decimal.Decimal, "decimal"), Scalar("number", lambda it: decimal.Decimal(str(it)))]),
    pathlib.Path: Scalar("string", pathlib.Path),
    uuid.UUID: Scalar("string", uuid.UUID, "uuid"),
}
_COLLECTIONS: dict[Any, Callable[[Any], Any]] = {
    list: list,
    set: set,
    frozenset: frozenset,
    collections.abc.Collection: list,
    collections.abc.Iterable: list,
    collections.abc.Iterator: iter,
    collections.abc.Sequence: list,
    collections.abc.Set: set,
}
_MAPPINGS = (dict, collections.abc.Mapping, collections.abc.MutableMapping)


class Hints:
    """Converts the hints of one side of one tool."""

    def __init__(self, is_output: bool = False) -> None:
        #: The hints that have no shape, and so accept any value.
        self.unknown: list[Any] = []
        self._is_output = is_output
        self._open: dict[Any, Reference] = {}
        self._names: dict[Any, str] = {}
        self._bound: dict[Any, Shape] = {}

    def shape(self, hint: Any) -> Shape:
        origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)
        if isinstance(hint, typing.TypeVar):
            return self._bound.get(hint) or self.shape(hint.__bound__ or Any)
        if origin is typing.Annotated:
            texts = [text for it in args[1:] if isinstance(text := getattr(it, "description", it), str)]
            return Described(self.shape(args[0]), texts[-1]) if texts else self.shape(args[0])
        if getattr(origin, "_name", None) in ("Required", "NotRequired", "ReadOnly", "Final"):
            return self.shape(args[0])
        if origin is typing.Literal:
            return Choice(args)
        if origin is typing.Union or origin is types.UnionType:
            # An integer would otherwise become a float in `float | int`.
            return Union([self.shape(member) for member in sorted(args, key=lambda member: member is not int)])
        if hasattr(origin, "__supertype__"):
            return self.shape(origin.__supertype__)
        if isinstance(origin, collections.abc.Hashable) and (shape := self._built_in(origin, args)):
            return shape
        return self._named(hint, origin, args)

    def _built_in(self, origin: Any, args: tuple[Any, ...]) -> Shape | None:
        if origin in _COLLECTIONS:
            return Items(self.shape(args[0] if args else Any), _COLLECTIONS[origin])
        if origin is tuple:
            if not args or args[-1] is ...:
                return Items(self.shape(args[0] if args else Any), tuple)
            return Fixed([self.shape(item) for item in args], tuple)
        if origin in _MAPPINGS:
            key, value = args or (Any, Any)
            # A key of JSON is always text.
            return Entries(Scalar("string", key, key.__name__) if key in (int, float) else self.shape(key), self.shape(value))
        if isinstance(origin, enum.EnumMeta):
            return Choice(origin.__members__.values())
        return _SCALARS.get(origin)

    def _named(self, hint: Any, origin: Any, args: tuple[Any, ...]) -> Shape:
        """A type of the author's is written out where it is used, and is referred to within itself."""
        if not (isinstance(origin, type) or hasattr(origin, "__value__")):
            self.unknown.append(hint)
            return Shape()
        key = repr(hint)
        if key in self._open:
            return self._open[key]
        name = origin.__name__
        unique = self._names.setdefault(key, f"{name}_{len(self._names)}" if name in self._names.values() else name)
        outer = self._bound
        self._bound = dict(zip(getattr(origin, "__parameters__", ()), [self.shape(arg) for arg in args]))
        reference = self._open[key] = Reference(unique)
        reference.target = self._defined(hint, origin)
        del self._open[key]
        self._bound = outer
        return reference.target

    def _defined(self, hint: Any, origin: Any) -> Shape:
        if not isinstance(origin, type):
            return self.shape(origin.__value__)
        # This also knows the `TypedDict` of typing_extensions.
        is_typed_dict = hasattr(origin, "__required_keys__")
        if not (is_typed_dict or dataclasses.is_dataclass(origin) or hasattr(origin, "_fields")):
            self.unknown.append(hint)
            return Shape()
        hints = typing.get_type_hints(origin, localns={origin.__name__: origin}, include_extras=True)
        if hasattr(origin, "_fields"):
            return Fixed([self.shape(hints.get(name, Any)) for name in origin._fields], origin._make)  # type: ignore[attr-defined]
        # A dataclass with no docstring is given its signature for one.
        docstring = None if (origin.__doc__ or "").startswith(f"{origin.__name__}(") else origin.__doc__
        record = Record(dict if is_typed_dict or self._is_output else origin, lambda: _docstrings.parse(docstring))
        if is_typed_dict:
            for name, member in hints.items():
                mark = getattr(typing.get_origin(member), "_name", None)
                is_required = mark == "Required" or (mark != "NotRequired" and name in origin.__required_keys__)  # type: ignore[attr-defined]
                record.fields[name] = Field(self.shape(member), is_required)
            return record
        for field in dataclasses.fields(origin):
            if field.init or self._is_output:
                has_default = field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING
                record.fields[field.name] = Field(self.shape(hints[field.name]), not has_default, field.default)
        return record
