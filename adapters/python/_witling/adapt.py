"""Fits the standard library and the HTTP clients to the sandbox."""

import logging
import os
import sys
import tempfile
import time
from typing import Any

from wit_world.imports import host
from witling import _gateway, _http, _steps
from witling._clients import CLIENTS

from . import exchange, importer
from .failures import traceback_of, well_formed

LEVELS = [(logging.ERROR, "error"), (logging.WARNING, "warn"), (logging.INFO, "info"), (logging.NOTSET, "debug")]


class Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            level = next(name for least, name in LEVELS if record.levelno >= least)
            host.log(level, well_formed(self.format(record)))
        except Exception:
            self.handleError(record)


class Formatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        return traceback_of(ei[1]) if ei[1] else ""


def _log_to_host() -> None:
    handler = Handler()
    handler.setFormatter(Formatter())
    logging.root.addHandler(handler)
    logging.root.setLevel(logging.INFO)
    configure = logging.basicConfig

    def basic_config(**options: Any) -> None:
        """The original would do nothing, because there is a handler already."""
        if not options.keys() & {"filename", "handlers"}:
            options.pop("stream", None)
            options = {"handlers": [handler], "format": "%(message)s"} | options
        options.setdefault("force", True)
        configure(**options)

    logging.basicConfig = basic_config


def _patch_client(module: Any) -> None:
    for owner, name, value in CLIENTS[module.__name__](module):
        setattr(owner, name, value)


def _install_loop(_: object) -> None:
    from . import loop

    loop.install()


def _patch_sqlite(module: Any) -> None:
    """This SQLite cannot seed its own generator, and would give every call the same numbers."""
    original = module.connect

    def connect(*args: Any, **options: Any) -> Any:
        connection = original(*args, **options)
        connection.create_function("random", 0, lambda: int.from_bytes(os.urandom(8), signed=True))
        connection.create_function("randomblob", 1, lambda size: os.urandom(max(int(size or 0), 1)))
        return connection

    module.connect = connect


def install() -> None:
    _steps.wait, _gateway.send, _http.send = exchange.wait, exchange.call, exchange.send
    importer.hooks.update(dict.fromkeys(CLIENTS, _patch_client), asyncio=_install_loop)
    importer.hooks["sqlite3.dbapi2"] = _patch_sqlite
    os.putenv("SQLITE_TMPDIR", "/volume/tmp")
    # libc would count from a moment in another instance.
    time.process_time, time.process_time_ns = time.monotonic, time.monotonic_ns
    _log_to_host()
    tempfile.tempdir = "/volume/tmp"
    sys.argv[:] = ["witling"]
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)  # type: ignore[union-attr]
