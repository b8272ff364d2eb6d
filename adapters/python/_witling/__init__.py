"""What runs a Python package inside the interpreter.

A package's libraries are imported once, when it loads, and are in its snapshot. Its own modules are
compiled then too, and run in each call.

`main` has what the host calls. `importer` finds every module in memory, and `program` compiles
and runs the package's own. `fresh` gives each call its own randomness and environment. `adapt`
fits the standard library to the sandbox, with `exchange` for calls and requests, and `loop` for
asyncio. `failures` puts exceptions into words.
"""
