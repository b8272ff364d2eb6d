"""The source package that runs the scripts of `code` in Python."""

import ast
import asyncio
import inspect
import linecache
import sys
import textwrap
import traceback
from types import ModuleType
from typing import Any

from _witling.failures import message_of
from witling import Answer, ToolError, answer, tool, tools
from witling._answer import encode

FILE = "<input>"
VALUE = "__value__"
#: The functions of asyncio that take what is to be awaited.
AWAITERS = {"as_completed", "create_task", "ensure_future", "gather", "shield", "wait", "wait_for"}


def make_awaitable(node: ast.expr) -> None:
    """A call of a tool blocks, unless it stands where only something to be awaited makes sense."""
    match node:
        case ast.Starred(value=inner) | ast.ListComp(elt=inner) | ast.GeneratorExp(elt=inner):
            make_awaitable(inner)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            for item in items:
                make_awaitable(item)
        case ast.Call(func=root) if getattr(root, "attr", None) != "aio":
            while isinstance(root, (ast.Attribute, ast.Subscript)):
                root = root.value
            if isinstance(root, ast.Name) and root.id == "tools":
                node.func = ast.copy_location(ast.Attribute(node.func, "aio", ast.Load()), node.func)


def evaluate(code: str) -> Any:
    linecache.cache[FILE] = (len(code), None, code.splitlines(keepends=True), FILE)
    tree = ast.parse(textwrap.dedent(code) if code.lstrip("\r\n")[:1] in (" ", "\t") else code, FILE)
    for node in ast.walk(tree) if "await" in code else ():
        if isinstance(node, ast.Await):
            make_awaitable(node.value)
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", getattr(node.func, "id", None)) in AWAITERS:
            for argument in node.args if "gather" in ast.unparse(node.func) else node.args[:1]:
                make_awaitable(argument)
    if tree.body and isinstance(last := tree.body[-1], (ast.Expr, ast.Return)) and last.value:
        tree.body[-1] = ast.copy_location(ast.Assign([ast.copy_location(ast.Name(VALUE, ast.Store()), last)], last.value), last)

    module = sys.modules["__main__"] = ModuleType("__main__")
    scope = vars(module)
    scope.update(ToolError=ToolError, answer=answer, asyncio=asyncio, tools=tools)
    if started := eval(compile(tree, FILE, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), scope):
        asyncio.run(started)
    return scope.get(VALUE)


def to_json(value: object) -> str | None:
    if inspect.isawaitable(value):
        raise TypeError("the value is a coroutine; write `await` before it")
    try:
        return None if value is None else encode(value)
    except TypeError:
        if isinstance(value, (dict, list, tuple)):
            raise
        # The last expression may be there only for what it does.
        return encode(repr(value))


def failure(error: BaseException, code: str) -> dict[str, str]:
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == FILE][::-1]
    message = f"ToolError: {error}" if isinstance(error, ToolError) else message_of(error)
    if isinstance(error, SyntaxError) and error.filename == FILE:
        lines, message = [error.lineno or 1], f"{type(error).__name__}: {error.msg}"
        message += "; the last expression is the value" if "'return'" in message else ""
    elif isinstance(error, ModuleNotFoundError) and error.name not in sys.stdlib_module_names:
        message = f"ModuleNotFoundError: {error}; nothing can be installed"
    elif "'coroutine' object" in message or "type coroutine" in message:
        message += "; write `await` before the call"
    elif isinstance(error, TypeError) and lines and "await" in "".join(code.splitlines()[lines[0] - 1 : lines[0]]):
        message += "; for a call that is awaited later, write tools.PACKAGE.TOOL.aio(…)"
    return {"error": message, "stack": "\n".join(f"at {FILE}:{line}:1" for line in lines[:1000])}


@tool
def run(code):  # type: ignore[no-untyped-def]  # Hints would be read in every call.
    try:
        result = evaluate(code)
        shown = result if isinstance(result, Answer) else Answer(result)
        json = to_json(shown.value)
        shown.value = {"has_value": json is not None}
        return shown if json is None else shown.with_text(json)
    except SystemExit as stop:
        return failure(stop, code) if stop.code else {}
    except BaseException as error:
        if isinstance(error, MemoryError):
            traceback.clear_frames(error.__traceback__)
            vars(sys.modules["__main__"]).clear()
        return failure(error, code)
