"""Puts exceptions into words, for the model and for the author."""

import os
import sys
import traceback

from witling import ToolError

from . import importer

MAX_FRAMES = 40

HINTS = {
    "can't start new thread": "a tool has no threads, so use asyncio",
    "does not support processes": "a tool cannot start processes",
    "unable to open database file": "a path must be absolute, and on a mount such as /volume/tmp",
    "file is not a database": "one in WAL mode cannot be opened either",
    "Failed to resolve": "a tool has no sockets, so use urllib.request, requests or httpx",
}
#: The modules that CPython has for other systems, and what to do without them.
ABSENT = {
    "_ssl": "urllib.request, requests and httpx need none here",
    "_ctypes": "it would run native code",
    "_bz2": "there are zlib and gzip",
    "_lzma": "there are zlib and gzip",
    "_multiprocessing": "a tool cannot start processes",
}


class Stalled(BaseException):
    """Nothing is left that could wake the event loop."""

    def __str__(self) -> str:
        return "an await can never finish: no timer, request or call is left that could end it"


def well_formed(text: str) -> str:
    """Half of a surrogate pair has no form in UTF-8."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _is_shown(frame: traceback.FrameSummary) -> bool:
    return not frame.filename.startswith((importer.RUNTIME, "/0/", "<frozen importlib", f"{importer.STANDARD}/asyncio/"))


def _is_own(frame: traceback.FrameSummary) -> bool:
    return not frame.filename.startswith(("/", "<", "vendor/"))


def traceback_of(error: BaseException) -> str:
    """The traceback, without witling's own frames."""
    whole = traceback.TracebackException.from_exception(error, limit=-MAX_FRAMES, lookup_lines=False)
    pending = [whole]
    while pending:
        part = pending.pop()
        part.stack[:] = filter(_is_shown, part.stack)
        pending.extend(filter(None, [part.__cause__, part.__context__, *(part.exceptions or [])]))
    return well_formed("".join(whole.format()).rstrip())


def message_of(error: BaseException) -> str:
    """What the model is told."""
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(dict.fromkeys(map(message_of, error.exceptions[:5])))
    try:
        text = str(error)
    except Exception:
        text = ""
    if isinstance(error, (ToolError, Stalled)):
        return well_formed(text)
    if isinstance(error, SystemExit):
        return well_formed(f"the tool called sys.exit({'' if error.code is None else repr(error.code)}); it should return a value or raise an exception")
    if isinstance(error, MemoryError) and not text:
        return "MemoryError: the call has used all of its memory"
    summary = f"{type(error).__name__}: {text}" if text else type(error).__name__
    hint = _hint(error, text)
    return well_formed(f"{summary.removesuffix('.')}; {hint}" if hint else summary)


def _hint(error: BaseException, text: str) -> str | None:
    if isinstance(error, ModuleNotFoundError):
        return missing_module(error.name or "")
    if isinstance(error, FileNotFoundError) and isinstance(path := error.filename, (str, os.PathLike)):
        is_mounted = os.fspath(path).startswith(("/volume/tmp", "/package", "/skills"))
        return None if is_mounted else "a path must be absolute, and on a mount such as /volume/tmp"
    if type(error).__name__ == "ZoneInfoNotFoundError" and f"{importer.VENDOR}/tzdata" not in importer.folders:
        return "time zones need `pip install --target vendor tzdata`"
    return next((hint for sign, hint in HINTS.items() if sign in text), None)


def missing_module(name: str) -> str | None:
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names:
        return f"this Python lacks that module, and {ABSENT[top]}" if top in ABSENT else "this Python lacks that module"
    if top == name:
        return (
            "add a library with `pip install --target vendor NAME`. One file is a package alone, so for that or for its neighbours, "
            'the folder needs {"name": "NAME", "main": "FILE.py"} as witling-package.json, and you name the folder'
        )
    return None


def in_one_line(error: BaseException, main: str) -> str:
    """Says why a package could not be loaded, starting with the place, as a compiler would."""
    if isinstance(error, SyntaxError):
        return well_formed(f"{error.filename or main}:{error.lineno or 1}:{error.offset or 1}: {type(error).__name__}: {error.msg}")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_own(frame)]
    place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else main
    if importer.missed and (native := _native_culprit(error)):
        package = native.split("/")[1].partition(".")[0]
        return f"{place}: {package} has native code ({native}), which cannot run in the sandbox; use a package that is pure Python"
    is_variable = isinstance(error, KeyError) and "os>" in traceback.extract_tb(error.__traceback__)[-1].filename
    note = "; the environment is empty while a package loads, so read it in a tool" if is_variable else ""
    return f"{place}: {message_of(error)}{note}"


def _native_culprit(error: BaseException) -> str | None:
    """The extension module that the failure comes from. Others may have been missed, and done without."""
    files = {frame.filename.split("/")[1] for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith("vendor/")}
    files.add(getattr(error, "name", None) or "")
    return next((native for native in reversed(importer.missed) if {native.split("/")[1], native.split("/")[1].partition(".")[0]} & files), None)
