"""Turns Python functions into tools for witling.

witling has this module built in. A project's copy is for its editor, its type checker and its tests.
"""

from ._answer import Answer, ToolError, answer
from ._gateway import tools
from ._tool import tool

__all__ = ["Answer", "ToolError", "answer", "tool", "tools"]
