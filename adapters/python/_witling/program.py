"""Compiles a package's own modules when it loads, and runs them in each call."""

import ast
import importlib.util
import marshal
import sys
from collections.abc import Iterator

from . import importer
from .importer import SOURCE

#: What the standard library imports only when a function of these is called.
LATE_IMPORTS = {
    "datetime": ["_strptime"],
    "time": ["_strptime"],
    "urllib.request": ["encodings.idna", "mimetypes"],
    "requests": ["encodings.idna", "netrc"],
    "zipfile": ["encodings.cp437"],
}

#: A module's name, the file and the line that import it, and whether that import always runs.
Import = tuple[str, str, int, bool]


def _imports(node: ast.AST, package: str, is_certain: bool = True) -> Iterator[tuple[str, int, bool]]:
    """The modules that a tree may import. In `from a import b`, `a.b` may be one too."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, node.lineno, is_certain) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and (package or not node.level):
        base = ".".join(package.split(".")[: package.count(".") + 2 - node.level] if node.level else [])
        name = ".".join(filter(None, [base, node.module]))
        yield name, node.lineno, is_certain
        yield from ((f"{name}.{alias.name}", node.lineno, False) for alias in node.names)
    elif isinstance(node, ast.AsyncFunctionDef):
        yield "asyncio", node.lineno, False
    is_certain = is_certain and not isinstance(node, (ast.If, ast.Try, ast.TryStar, ast.With, ast.Match))
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test):
        children = [*node.orelse]
    for child in children:
        if not isinstance(child, ast.expr):
            yield from _imports(child, package, is_certain)


def _roots(main: str, names: dict[str, bytes]) -> list[str]:
    """A main file within a Python package is imported as part of that package."""
    folder = main.rpartition("/")[0]
    while folder and f"{folder}/__init__.py" in names:
        folder = folder.rpartition("/")[0]
    return [f"{folder}/", ""] if folder else [""]


def _module_name(file: str, roots: list[str]) -> str:
    root = next(root for root in roots if file.startswith(root))
    return file.removeprefix(root).removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def build(main: str, vendored: list[str], sources: dict[str, bytes]) -> tuple[list[str], bytes]:
    """Compiles what `main` reaches. This gives the other modules that those import, and the program."""
    roots = _roots(main, sources)
    main_name = _module_name(main, roots)
    modules = {_module_name(file, [root]): file for root in reversed(roots) for file in sources if file.startswith(root)}
    own = {name.partition(".")[0] for name in modules}
    # A tool is often named for its subject, as calendar.py is, and must not hide the module that it uses.
    hides = main_name in sys.stdlib_module_names or main_name == "witling" or main_name in vendored
    if hides:
        del modules[main_name]
        own.discard(main_name)

    compiled: dict[str, bytes] = {}
    others: list[Import] = []
    pending = [main]
    while pending:
        if (file := pending.pop()) in compiled:
            continue
        tree = ast.parse(sources[file], file)
        compiled[file] = marshal.dumps(compile(tree, file, "exec", dont_inherit=True))
        name = _module_name(file, roots)
        for imported, line, is_certain in _imports(tree, name if file.endswith("__init__.py") else name.rpartition(".")[0]):
            parts = imported.split(".")
            if parts[0] in own:
                prefixes = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
                pending.extend(modules[prefix] for prefix in prefixes if prefix in modules)
            else:
                others.append((imported, file, line, is_certain))

    files = {file: (source, compiled.get(file)) for file, source in sources.items()}
    libraries = [name for name, *_ in others]
    libraries += [late for name in libraries for late in LATE_IMPORTS.get(name, [])]
    certain = [(name, file, line) for name, file, line, is_certain in others if is_certain]
    return list(dict.fromkeys(libraries)), marshal.dumps((main, main_name, hides, roots, files, certain))


def start(program: bytes) -> list[tuple[str, str, int]]:
    """Runs the main module. This gives the libraries that the package cannot do without."""
    main, name, hides, roots, files, certain = marshal.loads(program)
    for file, (source, bytecode) in files.items():
        if not (hides and file == main):
            importer.add(f"{SOURCE}/{file}", source, bytecode)
    importer.roots[1:1] = [f"{SOURCE}/{root}".rstrip("/") for root in roots]
    if hides or not name.replace(".", "").isidentifier():
        name, path = "__tools__", f"{SOURCE}/__tools__.py"
        importer.add(path, *files[main])
        spec = importer.spec_at(name, path)
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        importer.Loader(name, path).exec_module(module)
    else:
        __import__(name)
    needed: list[tuple[str, str, int]] = certain
    return needed
