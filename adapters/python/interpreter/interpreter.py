"""All that is built into the interpreter besides CPython. A change here needs a new set-up.

This runs once, under componentize-py, while the standard library is mounted. It keeps that library
in memory as bytecode. At run time it only hands over to the code that witling then gives it.
"""

import marshal
import os
import zlib
from typing import Any

from wit_world import exports

# The bindings are built in only if they are imported here.
from wit_world.imports import host, types  # noqa: F401

# These are for a terminal, a window or an installer, none of which a tool has.
LEFT_OUT = {"__pycache__", "ensurepip", "idlelib", "pydoc_data", "site-packages", "test", "tkinter", "turtledemo", "venv"}

STANDARD_LIBRARY: dict[str, bytes] = {}
RUNTIME: dict[str, Any] = {}

for folder, folders, names in os.walk("/python"):
    folders[:] = sorted(set(folders) - LEFT_OUT)
    for path in sorted(f"{folder}/{name}" for name in names if name.endswith(".py")):
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec")
        STANDARD_LIBRARY[path] = zlib.compress(marshal.dumps(code), 9)


class Loader(exports.Loader):
    def run(self, step: str, args: list[str], files: list[tuple[str, bytes]]) -> Any:
        if not RUNTIME:
            exec(files[0][1], RUNTIME)
        return RUNTIME["run"](step, args, dict(files))


class Dispatch(exports.Dispatch):
    def call(self, tool: str, args: str) -> Any:
        return RUNTIME["call"](tool, args)


class Catalog(exports.Catalog):
    def tools(self) -> Any:
        return RUNTIME["tools"]()
