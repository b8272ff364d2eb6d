"""What the host calls: the steps of loading, and then the package's tools."""

import importlib
import importlib.util
import inspect
import json
import sys
import traceback
from contextlib import suppress
from typing import Any

from componentize_py_types import Err
from wit_world.imports import host, types
from witling import Answer, _tool
from witling._answer import encode
from witling._shapes import Misfit

from . import adapt, fresh, importer, program
from .failures import Stalled, in_one_line, message_of, missing_module, traceback_of, well_formed

#: Nearly every package needs these sooner or later, and they are imported only when they are used.
COMMON = ["encodings.ascii", "encodings.cp1252", "encodings.latin_1", "encodings.utf_16", "encodings.utf_8_sig", "linecache", "locale"]

CONTENT = {"text": types.Content_Text, "image-file": types.Content_ImageFile, "image": types.Content_Image}

adapt.install()


def run(step: str, args: list[str], files: dict[str, bytes]) -> tuple[list[str], bytes]:
    if step == "libraries":
        _import_libraries(args, files)
        return [], b""
    try:
        if step == "compile":
            return program.build(args[0], args[1:], files)
        return _check(files["program"]), b""
    except Err:
        raise
    except BaseException as error:
        raise Err(types.Failure_Error(in_one_line(error, args[0]))) from None


def _import_libraries(names: list[str], vendored: dict[str, bytes]) -> None:
    if vendored:
        importer.add_libraries(vendored)
    with fresh.importing_libraries():
        for name in COMMON + names:
            # A failure matters only if the package really imports this, and is reported there.
            with suppress(BaseException):
                importlib.import_module(name)
        importer.missed.clear()
        # Python speeds up code that has run, and fills caches, neither of which a call should pay for.
        _warm_up()


def _warm_up() -> None:
    def sample(text: str, numbers: list[int] | None = None) -> dict[str, int]:
        return {text: len(numbers or [])}

    for _ in range(3):
        _answer(_tool.Definition(sample, "sample", None, {}), '{"text": "a", "numbers": [1]}')


def _definitions() -> dict[str, _tool.Definition]:
    definitions: dict[str, _tool.Definition] = {}
    for definition in _tool.definitions:
        if definitions.setdefault(definition.name, definition) is not definition:
            raise TypeError(f"two tools are named {definition.name}")
    if not definitions:
        raise TypeError("it has no tools; put @tool, from witling, on a function")
    return definitions


def _check(bytecode: bytes) -> list[str]:
    """Starts the package and describes its tools, to find their faults. This gives the warnings."""
    warnings = [
        f"{file}:{line}: there is no module named {name}; {missing_module(name.partition('.')[0])}"
        for name, file, line in program.start(bytecode)
        if name.partition(".")[0] not in sys.modules and not importlib.util.find_spec(name.partition(".")[0])
    ]
    warnings += [f"{file} takes random bytes as it is imported, and every call gets the same ones" for file in sorted(fresh.frozen_randomness)]
    for definition in _definitions().values():
        code = inspect.unwrap(definition.function).__code__
        place = f"{code.co_filename}:{code.co_firstlineno}"
        if fault := definition.misuse():
            raise Err(types.Failure_Error(well_formed(f"{place}: {fault}")))
        try:
            warnings += [f"{place}: {warning}" for warning in definition.describe()[3]]
        except Exception as error:
            raise Err(types.Failure_Error(well_formed(f"{place}: the hints of {definition.name} cannot be used: {error}"))) from None
    return [well_formed(warning) for warning in warnings]


def tools() -> list[Any]:
    try:
        fresh.begin_call()
        program.start(host.program())
        return [_listed(definition) for definition in _definitions().values()]
    except BaseException as error:
        raise Err(types.Failure_Error(message_of(error))) from None


def _listed(definition: _tool.Definition) -> Any:
    description, input_schema, output_schema, _ = definition.describe()
    name, description, input_text = map(well_formed, (definition.name, description, encode(input_schema)))
    output_text = well_formed(encode(output_schema)) if output_schema else None
    return types.Tool(name, description, input_text, output_text, encode(definition.extra))


def call(name: str, args: str) -> Any:
    try:
        fresh.begin_call()
        program.start(host.program())
        definitions = _definitions()
        if name not in definitions:
            raise Err(types.Failure_Refused(f"there is no tool named {name}; there are {', '.join([*definitions][:50])}"))
        return _answer(definitions[name], args)
    except Err:
        raise
    except Stalled as stalled:
        raise _protocol_crash(str(stalled)) from None
    except BaseException as error:
        if isinstance(error, MemoryError):
            # The frames hold what used the memory.
            traceback.clear_frames(error.__traceback__)
        host.log("error", traceback_of(error))
        raise Err(types.Failure_Error(message_of(error))) from None
    finally:
        with suppress(MemoryError):
            fresh.end_call()
        host.close_all()


def _protocol_crash(message: str) -> Any:
    return Err(types.Failure_Crash(types.Crash(types.CrashKind.PROTOCOL, well_formed(message))))


def _answer(definition: _tool.Definition, args: str) -> Any:
    try:
        given = definition.input.load(json.loads(args))
    except Misfit as misfit:
        raise Err(types.Failure_Refused(well_formed(misfit.show("args")))) from None
    result = definition.function(**given)
    if inspect.iscoroutine(result):
        import asyncio

        result = asyncio.run(result)
    answer = result if isinstance(result, Answer) else Answer(result)
    value = well_formed(encode(answer.value))
    try:
        if definition.output:
            definition.output.load(json.loads(value))
    except Misfit as misfit:
        raise _protocol_crash(f"the answer does not fit its type hint: {misfit.show('value')}") from None
    blocks = [CONTENT[kind](well_formed(data) if isinstance(data, str) else data) for kind, data in answer.content]
    return types.Answer(value, blocks)
