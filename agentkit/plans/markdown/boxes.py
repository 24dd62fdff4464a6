"""Recognise a checkbox, in the various ways that people type one."""

import re

_DONE = r"[xXvV✓✔✅☑√🗸]\ufe0f?"
_SPACE = r"[ \t\xa0]{0,3}"
_USUAL = r"[ xX~\-\xa0](?=\](?!\())"
# An unusual box needs a space after it. Otherwise it may be a link or code, as in `[]string`.
_UNUSUAL = rf"{_SPACE}(?:(?:{_DONE}|[~-]){_SPACE})?(?=\](?:\\?\*)?(?:\s|$))"

BOX = rf"\[({_USUAL}|{_UNUSUAL})\]"
"""A pattern for a box. Its one group is the text between the brackets."""

_TICKED = re.compile(_DONE)


def is_ticked(mark: str) -> bool:
    """Whether the text between a box's brackets says that the task is done."""
    return bool(_TICKED.search(mark))
