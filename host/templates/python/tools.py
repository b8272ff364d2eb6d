import sys
import urllib.request
from pathlib import Path

from witling import ToolError, tool, tools

# The tests run outside witling, where there is no /package.
ASSETS = Path("/package") if sys.platform == "wasi" else Path(__file__).parent / "assets"


@tool
def greet(name: str) -> dict[str, str]:
    """Greets someone.

    Args:
        name: What to call them.
    """
    if not name:
        raise ToolError("the name is empty")
    template = (ASSETS / "greeting.txt").read_text()
    return {"text": template.rstrip().replace("{name}", name)}


# Try it with: --reply 'rates_get=0.9'
@tool
def convert(amount: float, currency: str) -> float:
    """Converts money to euros."""
    rate: float = tools.rates.get(currency=currency)
    return amount * rate


# Try it with: --allow-host example.com
@tool
def download(url: str) -> dict[str, str]:
    """Gives the text at a URL."""
    with urllib.request.urlopen(url) as response:
        return {"text": response.read().decode()}
