"""What a tool gives back, and its form in JSON."""

import dataclasses
import datetime
import decimal
import enum
import io
import json
import os
import uuid
from collections.abc import Collection, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class ToolError(Exception):
    """A problem that the model is told of, or that another tool reported."""

    #: For a failed call of another tool: "error", "refused" or "crash".
    status: str | None = None


class Answer(Generic[T]):
    """A tool's value, and what the model is shown beside it."""

    def __init__(self, value: T) -> None:
        self.value = value
        self.content: list[tuple[str, str | bytes]] = []

    def with_text(self, text: str) -> "Answer[T]":
        self.content.append(("text", str(text)))
        return self

    def with_image_file(self, path: str | os.PathLike[str]) -> "Answer[T]":
        """Shows a PNG, JPEG, GIF or WebP file that is on the volume."""
        self.content.append(("image-file", os.fspath(path)))
        return self

    def with_image(self, image: bytes) -> "Answer[T]":
        self.content.append(("image", bytes(image)))
        return self


def answer(value: T) -> Answer[T]:
    """Starts an answer that has more than its value."""
    return Answer(value)


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, (decimal.Decimal, uuid.UUID, os.PathLike)):
        return str(value)
    # A row of sqlite3 is no `Mapping`, but has names for its values.
    if hasattr(value, "keys") and isinstance(value, Collection):
        return dict(value)
    if isinstance(value, (Collection, Iterator)) and not isinstance(value, (bytes, bytearray, memoryview, io.IOBase)):
        return list(value)
    raise TypeError(f"a value of the type {type(value).__name__} has no form in JSON")


encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain).encode
