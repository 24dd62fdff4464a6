"""Read the README and the pages of the manual."""

import re

from tests.support.repo import PROJECT

PAGES = {
    str(page.relative_to(PROJECT)): page.read_text()
    for page in (PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md")))
}
_BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")


def blocks(page):
    """Return the language and the text of each code block."""
    return _BLOCK.findall(PAGES[page])


def blocks_in(page, *languages):
    return [text for language, text in blocks(page) if language in languages]


def without_blocks(page):
    return _BLOCK.sub("", PAGES[page])


def code_spans(page):
    return re.findall(r"`([^`]+)`", without_blocks(page).replace("\n", " "))
