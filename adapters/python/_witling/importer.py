"""Finds modules in memory: the standard library, witling's own, a package's libraries and its own."""

import marshal
import sys
import zlib
from collections.abc import Callable, Sequence

# Taking names from this module would import `warnings`, which nothing can find yet.
from importlib import machinery
from types import CodeType, ModuleType
from typing import Any

#: Where the host mounts the package's folder, so that libraries can read their data files.
SOURCE = "/package/.source"
VENDOR = f"{SOURCE}/vendor"
RUNTIME = "/witling"
STANDARD = "/python"

#: The source of each file, and its bytecode as `marshal` wrote it. Either may be missing.
files: dict[str, tuple[bytes | None, bytes | None]] = {}
folders: set[str] = set()
#: The folders that top-level modules are looked for in.
roots = [RUNTIME, STANDARD]
#: The extension modules among the libraries, by their paths without an ending.
native: dict[str, str] = {}
#: The extension module that an import last failed to find.
missed: list[str] = []
#: What to do with each of these modules once it has been imported.
hooks: dict[str, Callable[[Any], None]] = {}


def add(path: str, source: bytes | None, bytecode: bytes | None = None) -> None:
    files[path] = (source, bytecode)
    while (path := path.rpartition("/")[0]) and path not in folders:
        folders.add(path)


def shown(path: str) -> str:
    """A package's files go by their names within it."""
    return path.removeprefix(f"{SOURCE}/")


class Loader(machinery.SourceFileLoader):
    def get_data(self, path: str) -> bytes:
        source = files[path][0] if path in files else None
        return super().get_data(path) if source is None else source

    def get_source(self, fullname: str) -> str | None:
        return None if files[self.path][0] is None else super().get_source(fullname)

    def get_code(self, fullname: str) -> CodeType:
        source, bytecode = files[self.path]
        if bytecode is None:
            return compile(source or b"", shown(self.path), "exec", dont_inherit=True)
        code: CodeType = marshal.loads(zlib.decompress(bytecode) if source is None else bytecode)
        return code


class HookedLoader(Loader):
    """Other modules do without this frame, which a warning would take for their importer."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        hooks[self.name](module)


def spec_at(name: str, path: str) -> machinery.ModuleSpec:
    spec = machinery.ModuleSpec(name, (HookedLoader if name in hooks else Loader)(name, path), origin=path)
    spec.has_location = True
    if path.endswith("/__init__.py"):
        spec.submodule_search_locations = [path.removesuffix("/__init__.py")]
    return spec


class Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> machinery.ModuleSpec | None:
        stems = [f"{folder}/{name.rpartition('.')[2]}" for folder in path or roots]
        for stem in stems:
            for file in f"{stem}/__init__.py", f"{stem}.py":
                if file in files:
                    return spec_at(name, file)
        missed.extend(native[stem] for stem in stems if stem in native)
        if not (portions := [stem for stem in stems if stem in folders]):
            return None
        spec = machinery.ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = portions
        return spec

    @staticmethod
    def invalidate_caches() -> None:
        pass


def install(standard_library: dict[str, bytes], runtime: dict[str, bytes]) -> None:
    for path, bytecode in standard_library.items():
        add(path, None, bytecode)
    for name, source in runtime.items():
        add(f"{RUNTIME}/{name}", source)
    sys.meta_path.insert(sys.meta_path.index(machinery.PathFinder), Finder)
    sys.dont_write_bytecode = True
    sys.path.clear()
    sys.path_importer_cache.clear()


def add_libraries(vendored: dict[str, bytes]) -> None:
    """Takes the files of `vendor/` that are Python, and the names of its extension modules."""
    for name, source in vendored.items():
        path = f"{SOURCE}/{name}"
        if name.endswith(".py"):
            add(path, source)
        else:
            folder, _, file = path.rpartition("/")
            native[f"{folder}/{file.partition('.')[0]}"] = name
    roots.append(VENDOR)
    # This is where `importlib.metadata` looks. A library's file must not be taken for an extension of ours.
    sys.path.append(VENDOR)
    sys.path_hooks[:] = [machinery.FileFinder.path_hook((machinery.SourceFileLoader, [".py"]))]
