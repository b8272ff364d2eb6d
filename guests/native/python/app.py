"""The package's tools. Import everything up here: only that is built in."""

from pathlib import Path
from typing import Any

from witling import Catalog, Dispatch, ToolError, call, fetch, tool

# componentize-py looks for the exports in this module.
__all__ = ["Catalog", "Dispatch"]


@tool(name="string")
def greet(args: dict[str, Any]) -> dict[str, str]:
    """Greets someone."""
    if not args["name"]:
        raise ToolError("the name is empty")
    template = Path("/package/greeting.txt").read_text()
    return {"text": template.rstrip().replace("{name}", args["name"])}


# Try it with: --reply 'rates_get=0.9'
@tool(amount="number", currency="string")
def convert(args: dict[str, Any]) -> float:
    """Converts money to euros."""
    return float(args["amount"] * call("rates_get", {"currency": args["currency"]}))


# Try it with: --allow-host example.com
@tool(url="string")
def download(args: dict[str, Any]) -> dict[str, str]:
    """Gives the text at a URL."""
    status, text = fetch(args["url"])
    if status != 200:
        raise ToolError(f"the server answered {status}")
    return {"text": text}
