"""The first of witling's code that the interpreter runs. It imports the rest, and hands over to `main`."""

import sys
from typing import Any


def run(_step: str, _args: list[str], files: dict[str, bytes]) -> tuple[list[str], bytes]:
    importer: Any = type(sys)("_witling.importer")
    exec(compile(files["_witling/importer.py"], "/witling/_witling/importer.py", "exec"), vars(importer))
    importer.install(sys.modules["interpreter"].STANDARD_LIBRARY, files)
    sys.modules[importer.__name__] = importer

    from _witling import main

    globals().update(run=main.run, call=main.call, tools=main.tools)
    return main.run("libraries", [], {})
