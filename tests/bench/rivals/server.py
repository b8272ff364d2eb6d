"""100 tools on the official Python SDK, with no sandbox. The argument is a port."""

import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("rival", log_level="CRITICAL")


def register(index: int) -> None:
    # The SDK would send a function that is not async to a thread, which is slower.
    @server.tool(name=f"p{index}__add")
    async def add(a: int, b: int) -> int:
        return a + b + index


for each in range(100):
    register(each)
server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]), json_response=True)
