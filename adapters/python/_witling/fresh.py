"""Keeps what a call must have for itself out of the snapshot."""

import atexit
import gc
import io
import os
import random
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

from wit_world.imports import host

#: The generators that were seeded by chance, and so must be seeded again.
_generators: list[random.Random] = [random._inst]
#: The variables that a library looked for while it was imported, and did not find.
_variables: set[str] = set()
#: The files of libraries that took random bytes while they were imported.
frozen_randomness: set[str] = set()
#: How many functions the libraries have left for the interpreter's exit.
_exit_functions = 0


@contextmanager
def importing_libraries() -> Iterator[None]:
    """Notes what libraries take as they are imported, and then makes ready for a snapshot."""
    global _exit_functions
    environ: Any = type(os.environ)
    seed, lookup, urandom = random.Random.seed, environ.__getitem__, os.urandom
    is_importing = True

    def noting_urandom(size: int, /) -> bytes:
        if is_importing:
            files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(None))
            frozen_randomness.update(islice((file for file in files if file.startswith("vendor/")), 1))
        return urandom(size)

    def noting_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        if a is None:
            _generators.append(generator)
        seed(generator, a, version)

    def noting_lookup(variables: Any, name: str) -> Any:
        _variables.add(name)
        return lookup(variables, name)

    random.Random.seed, environ.__getitem__ = noting_seed, noting_lookup  # type: ignore[method-assign,assignment]
    os.urandom = random._urandom = noting_urandom  # type: ignore[attr-defined]
    try:
        yield
    finally:
        is_importing = False
        os.urandom = random._urandom = urandom  # type: ignore[attr-defined]
        random.Random.seed, environ.__getitem__ = seed, lookup  # type: ignore[method-assign]
    _exit_functions = atexit._ncallbacks()
    sys.stdout.flush()
    sys.stderr.flush()
    # Memory that the allocator has had once lets a small call finish without growing.
    bytes(2 << 20)
    gc.collect()
    # A search for cycles would otherwise write to every object, and so to every page of the snapshot.
    gc.freeze()


def begin_call() -> None:
    for generator in _generators:
        generator.seed(int.from_bytes(os.urandom(32)))
    for name, value in host.environment():
        os.environ[name] = value
        if name in _variables:
            host.log("warn", f"a library looked for {name} when the package loaded, and so may not see its value")
    sys.modules["logging"]._startTime = time.time_ns()  # type: ignore[attr-defined]


def end_call() -> None:
    """Does what Python does as it exits. The collector lists only the objects that this call has made."""
    if atexit._ncallbacks() > _exit_functions:
        atexit._run_exitfuncs()
    files: Any = filter(io.IOBase.__base__.__instancecheck__, gc.get_objects())  # type: ignore[union-attr]
    for file in *files, sys.stdout, sys.stderr:
        with suppress(Exception):
            file.flush()
