"""Calls each tool in the machine's Python, with the same arguments, and prints what they give."""

import asyncio
import inspect
import json
import sys

import tools  # noqa: F401
from witling._tool import definitions

values = {it.name: it.function(**json.loads(sys.argv[1])) for it in definitions}
print(json.dumps({name: asyncio.run(value) if inspect.iscoroutine(value) else value for name, value in values.items()}))
