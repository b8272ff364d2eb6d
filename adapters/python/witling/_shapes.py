"""The shapes that data can have. Each gives its JSON Schema, and checks and converts a value."""

import json
from collections.abc import Callable, Iterable
from dataclasses import MISSING
from typing import Any

from ._answer import encode

Schema = dict[str, Any]

_KINDS = {type(None): "null", bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


class Misfit(Exception):
    """A value does not fit. The path grows as this leaves each level."""

    def __init__(self, message: str) -> None:
        self.message = message
        self.path: list[str | int] = []

    def show(self, root: str) -> str:
        steps = (f".{key}" if str(key).isidentifier() else f"[{json.dumps(key)}]" for key in self.path)
        return f"{root}{''.join(steps)}: {self.message}"[:1000]


def _unexpected(wanted: str, value: Any) -> Misfit:
    return Misfit(f"expected {wanted}, and got {_KINDS[type(value)]}")


def _at(key: str | int, shape: "Shape", value: Any) -> Any:
    try:
        return shape.load(value)
    except Misfit as misfit:
        misfit.path.insert(0, key)
        raise


class Shape:
    """Any value."""

    def schema(self, definitions: Schema) -> Schema:
        return {}

    def load(self, value: Any) -> Any:
        return value


class Scalar(Shape):
    def __init__(self, kind: str, convert: Callable[[Any], Any] | None = None, format: str | None = None) -> None:
        self.kind = kind
        self.convert = convert
        self.format = format

    def schema(self, definitions: Schema) -> Schema:
        return {"type": self.kind} | ({"format": self.format} if self.format else {})

    def load(self, value: Any) -> Any:
        if _KINDS[type(value)] != ("number" if self.kind == "integer" else self.kind):
            raise _unexpected(self.kind, value)
        if self.kind == "integer" and value % 1:
            raise Misfit(f"expected integer, and got {value}")
        try:
            return self.convert(value) if self.convert else value
        except (ValueError, ArithmeticError):
            raise Misfit(f"{encode(value)[:100]} is not a valid {self.format or self.kind}") from None


class Choice(Shape):
    """One of some values, each of which has a form in JSON."""

    def __init__(self, values: Iterable[Any]) -> None:
        self.options = [(json.loads(encode(value)), value) for value in values]

    def schema(self, definitions: Schema) -> Schema:
        forms = [form for form, _ in self.options]
        kinds = {"integer" if type(form) is int else _KINDS[type(form)] for form in forms}
        return ({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": forms}

    def load(self, value: Any) -> Any:
        for form, option in self.options:
            # To Python, though not to JSON, `True` equals 1.
            if form == value and _KINDS[type(form)] == _KINDS[type(value)]:
                return option
        raise Misfit(f"expected one of {encode([form for form, _ in self.options])}")


class Union(Shape):
    def __init__(self, members: list[Shape]) -> None:
        self.members = members

    def schema(self, definitions: Schema) -> Schema:
        return {"anyOf": [member.schema(definitions) for member in self.members]}

    def load(self, value: Any) -> Any:
        misfits = []
        for member in self.members:
            try:
                return member.load(value)
            except Misfit as misfit:
                misfits.append(misfit)
        # The member that the value got furthest into is the one that was meant, unless its tag was wrong.
        meant = max(misfits, key=lambda it: (bool(it.path) and not it.message.startswith("expected one of"), len(it.path)))
        meant.message = "; ".join(dict.fromkeys(it.message for it in misfits if it.path == meant.path))
        raise meant


class Items(Shape):
    def __init__(self, item: Shape, collect: Callable[[Iterable[Any]], Any]) -> None:
        self.item = item
        self.collect = collect

    def schema(self, definitions: Schema) -> Schema:
        return {"type": "array", "items": self.item.schema(definitions)}

    def load(self, value: Any) -> Any:
        if not isinstance(value, list):
            raise _unexpected("array", value)
        return self.collect(_at(index, self.item, item) for index, item in enumerate(value))


class Fixed(Shape):
    """A tuple with a shape for each place."""

    def __init__(self, items: list[Shape], collect: Callable[[Iterable[Any]], Any]) -> None:
        self.items = items
        self.collect = collect

    def schema(self, definitions: Schema) -> Schema:
        items = [item.schema(definitions) for item in self.items]
        return {"type": "array", "minItems": len(items), "maxItems": len(items)} | ({"prefixItems": items} if items else {})

    def load(self, value: Any) -> Any:
        if not isinstance(value, list):
            raise _unexpected("array", value)
        if len(value) != len(self.items):
            raise Misfit(f"expected {len(self.items)} items, and got {len(value)}")
        return self.collect(_at(index, shape, value[index]) for index, shape in enumerate(self.items))


class Entries(Shape):
    def __init__(self, key: Shape, value: Shape) -> None:
        self.key = key
        self.value = value

    def schema(self, definitions: Schema) -> Schema:
        key = self.key.schema(definitions)
        names = {"propertyNames": key} if key not in ({}, {"type": "string"}) else {}
        return {"type": "object", "additionalProperties": self.value.schema(definitions)} | names

    def load(self, value: Any) -> Any:
        if not isinstance(value, dict):
            raise _unexpected("object", value)
        return {_at(key, self.key, key): _at(key, self.value, member) for key, member in value.items()}


class Described(Shape):
    def __init__(self, inner: Shape, description: str) -> None:
        self.inner = inner
        self.description = description

    def schema(self, definitions: Schema) -> Schema:
        return self.inner.schema(definitions) | {"description": self.description}

    def load(self, value: Any) -> Any:
        return self.inner.load(value)


class Field:
    def __init__(self, shape: Shape, is_required: bool, default: Any = MISSING) -> None:
        self.shape = shape
        self.is_required = is_required
        self.default = default

    def schema(self, definitions: Schema) -> Schema:
        schema = self.shape.schema(definitions)
        try:
            return schema if self.default is MISSING else schema | {"default": json.loads(encode(self.default))}
        except (TypeError, ValueError):
            return schema


class Record(Shape):
    """An object with named fields."""

    def __init__(self, make: Callable[..., Any], docstring: Callable[[], tuple[str, dict[str, str]]]) -> None:
        self.make = make
        self.docstring = docstring
        self.fields: dict[str, Field] = {}
        #: The shape of any other property. Without one, there may be none.
        self.others: Shape | None = None

    def schema(self, definitions: Schema) -> Schema:
        description, described = self.docstring()
        properties = {
            name: ({"description": described[name]} if described.get(name) else {}) | field.schema(definitions)
            for name, field in self.fields.items()
        }
        schema: Schema = {"type": "object", "properties": properties}
        if required := [name for name, field in self.fields.items() if field.is_required]:
            schema["required"] = required
        schema["additionalProperties"] = self.others.schema(definitions) if self.others else False
        return schema | ({"description": description} if description else {})

    def load(self, value: Any) -> Any:
        if not isinstance(value, dict):
            raise _unexpected("object", value)
        members = {}
        for key, member in value.items():
            field = self.fields.get(key)
            if not (shape := field.shape if field else self.others):
                raise Misfit(f"{encode(key)} is not a property; there are {', '.join(self.fields) or 'none'}")
            try:
                members[key] = _at(key, shape, member)
            except Misfit:
                # Models write `null` for what they mean to leave out.
                if member is not None or not field or field.is_required:
                    raise
        for key, field in self.fields.items():
            if field.is_required and key not in members:
                raise Misfit(f"{encode(key)} is a required property")
        try:
            return self.make(**members)
        except ValueError as error:
            raise Misfit(str(error)) from None


class Reference(Shape):
    """A named type within itself."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.target = Shape()

    def schema(self, definitions: Schema) -> Schema:
        if self.name not in definitions:
            definitions[self.name] = {}
            definitions[self.name] = self.target.schema(definitions)
        return {"$ref": f"#/$defs/{self.name}"}

    def load(self, value: Any) -> Any:
        return self.target.load(value)


def whole_schema(shape: Shape) -> Schema:
    definitions: Schema = {}
    return shape.schema(definitions) | ({"$defs": definitions} if definitions else {})
