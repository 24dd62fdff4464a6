"""Build and parse the text of a hook file that holds agentkit's shim."""

import re
import shlex
import sys
from typing import NamedTuple

from agentkit.files import shipped_folder

_SHEBANG = "#!/bin/sh\n"
_START = re.compile(r"^# agentkit git hook, format (\d+)\n", re.M)
_END = "# end of agentkit's lines\n"
_PYTHON = re.compile(r"^ *python=(.+)", re.M)


class Shim(NamedTuple):
    """A hook file, split into agentkit's lines and whatever comes before and after them.

    In pre-push, the lines before agentkit's must leave stdin unread, or agentkit sees no refs.
    """

    before: str
    ours: str
    after: str

    @property
    def text(self) -> str:
        return "".join(self)

    @property
    def format(self) -> int:
        """The version of the shim's format, or 0 if it has none."""
        mark = _START.match(self.ours)
        return int(mark[1]) if mark else 0

    @property
    def python(self) -> str:
        """The path of the interpreter that the shim runs."""
        line = _PYTHON.search(self.ours)
        return "".join(shlex.split(line[1])) if line else ""

    @property
    def has_additions(self) -> bool:
        """Whether the user has added lines around agentkit's."""
        return (self.before + self.after).strip() != _SHEBANG.strip()

    def is_edited(self, name: str) -> bool:
        """Whether the user has changed agentkit's own lines. An update cannot keep such edits."""
        current = new_shim(name)
        is_same = _PYTHON.sub("", self.ours) == _PYTHON.sub("", current.ours)
        return self.format == current.format and not is_same


def new_shim(name: str) -> Shim:
    """Return the shim that this agentkit would install for a hook."""
    template = (shipped_folder("hooks") / "git-hook").read_text(encoding="utf-8")
    text = template.replace("@NAME@", name).replace("@PYTHON@", shlex.quote(sys.executable))
    return Shim(_SHEBANG, text.removeprefix(_SHEBANG), "")


def find(text: str) -> Shim | None:
    """Return the shim in a hook file's text, or None if there is none."""
    mark = _START.search(text)
    if mark is None:
        return None
    ours, end, after = text[mark.start() :].partition(_END)
    return Shim(text[: mark.start()], ours + end, after)


def bridge(name: str) -> str:
    """Return the line that runs the chained hook once the shim is gone.

    It replaces the shim in a file that the user has added lines to.
    """
    return f'"$(dirname "$0")/../hooks.chained/{name}" "$@" || exit\n'


def find_bridge(text: str, name: str) -> Shim | None:
    """Like `find`, but with the bridge line as agentkit's lines."""
    shim = Shim(*text.partition(bridge(name)))
    return shim if shim.ours else None
