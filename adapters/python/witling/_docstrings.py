"""Reads a docstring in the style of Google, NumPy or Sphinx."""

import inspect
import re

_HEADINGS = "Args|Arguments|Parameters|Attributes"
_GOOGLE = rf"^(?:{_HEADINGS}):\n((?:[ \t]+.*\n|\n(?=[ \t]))+)"
_NUMPY = rf"^(?:{_HEADINGS})\n-+\n((?:(?!.+\n-+\n).*\n)+)"
_SPHINX = r"^:(param|type) (?:[^:\n]* )?(\w+):(.*\n(?:[ \t]+.*\n)*)"


def parse(docstring: str | None) -> tuple[str, dict[str, str]]:
    """Gives the description without its list of parameters, and the description of each of those."""
    described: dict[str, str] = {}

    def add(entries: list[tuple[str, str]]) -> str:
        described.update((name, " ".join(text.split())) for name, text in entries)
        return ""

    def google(section: re.Match[str]) -> str:
        entries = inspect.cleandoc("\n" + section[1]) + "\n"
        return add(re.findall(r"^\**(\w+)(?: *\(.*?\))?:(.*\n(?:[ \t]+.*\n)*)", entries, re.MULTILINE))

    def numpy(section: re.Match[str]) -> str:
        return add(re.findall(r"^(\w+).*\n((?:[ \t]+.*\n)+)", section[1], re.MULTILINE))

    def sphinx(field: re.Match[str]) -> str:
        return add([(field[2], field[3])] if field[1] == "param" else [])

    text = inspect.cleandoc(docstring or "") + "\n"
    for pattern, read in (_GOOGLE, google), (_NUMPY, numpy), (_SPHINX, sphinx):
        text = re.sub(pattern, read, text, flags=re.MULTILINE)
    return re.sub(r"\n{3,}", "\n\n", text).strip(), described
