"""Follows the plan on stdin with MCP's Python client, and prints what it saw."""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def main(plan):
    if "url" in plan:
        headers = {"authorization": f"Bearer {plan['token']}"}
        http = httpx2.AsyncClient(headers=headers, timeout=300, trust_env=False)
        server = streamable_http_client(plan["url"], http_client=http)
    else:
        server = StdioServerParameters(command=plan["command"], args=plan["args"], env=dict(os.environ))
    async with Client(server, mode=plan["mode"]) as client:
        tools = (await client.list_tools()).tools
        results = [await client.call_tool(name, args) for name, args in plan["calls"]]
        resources = (await client.list_resources()).resources
        return {
            "version": client.protocol_version,
            "tools": [plain(tool) for tool in tools],
            "results": [plain(result) for result in results],
            "files": [plain(await client.read_resource(file.uri))["contents"][0] for file in resources],
        }


print(json.dumps(asyncio.run(main(json.load(sys.stdin)))))
