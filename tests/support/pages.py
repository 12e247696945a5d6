"""The examples in the docs."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def read_page(name):
    """In whichever part of the manual it is."""
    (path,) = DOCS.glob(f"*/{name}")
    return path.read_text(encoding="utf-8")


def code_blocks(page, *languages):
    """The text of each block in one of these languages, in the page's order."""
    blocks = re.findall(r"^```(\w+)\n(.*?)^```$", read_page(page), re.MULTILINE | re.DOTALL)
    return [text for language, text in blocks if language in languages]


def saved_files(page):
    """By name, each block that the page says to save."""
    pattern = r"Save this as `(\S+)`.*?^```python\n(.*?)^```$"
    return dict(re.findall(pattern, read_page(page), re.MULTILINE | re.DOTALL))
