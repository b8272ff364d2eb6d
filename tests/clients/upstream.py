"""An MCP server on the official SDK, to stand behind the gateway.

It speaks over stdio, or over HTTP if it is given a port.
"""

import os
import sys
from pathlib import Path

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent

server = MCPServer("upstream", log_level="CRITICAL")


@server.tool()
def add(a: int, b: int) -> dict[str, int]:
    return {"sum": a + b}


@server.tool()
def surroundings(context: Context) -> dict[str, str | None]:
    session = context.request_context.meta.get("witling/session")
    return {"session": session, "given": os.getenv("GIVEN"), "ours": os.getenv("WITLING_STATE_DIR")}


@server.tool()
def process() -> dict[str, int]:
    return {"id": os.getpid()}


@server.tool()
def both() -> CallToolResult:
    texts = [TextContent(text='{\n  "rows": 2\n}'), TextContent(text="One row was left out.")]
    return CallToolResult(content=texts, structured_content={"rows": 2})


@server.tool()
def fail() -> None:
    raise ToolError("no such order")


@server.tool()
def die() -> None:
    os._exit(1)


@server.tool()
async def wait() -> None:
    try:
        await anyio.sleep(3600)
    finally:
        Path("cancelled").touch()


if len(sys.argv) > 1:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
