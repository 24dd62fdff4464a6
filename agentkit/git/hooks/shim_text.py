"""The text of a hook file that holds agentkit's shim, perhaps among lines that the user added."""

import re
import shlex
import sys
from typing import NamedTuple

from agentkit.files import shipped

_SHEBANG = "#!/bin/sh\n"
_START = re.compile(r"^# agentkit git hook, format (\d+)\n", re.M)
_END = "# end of agentkit's lines\n"
_PYTHON = re.compile(r"^ *python=(.+)", re.M)


class Shim(NamedTuple):
    before: str
    ours: str
    after: str

    @property
    def text(self) -> str:
        return "".join(self)

    @property
    def format(self) -> int:
        mark = _START.match(self.ours)
        return int(mark[1]) if mark else 0

    @property
    def python(self) -> str:
        line = _PYTHON.search(self.ours)
        return "".join(shlex.split(line[1])) if line else ""

    @property
    def has_additions(self) -> bool:
        return (self.before + self.after).strip() != _SHEBANG.strip()

    def is_edited(self, name: str) -> bool:
        """Whether agentkit's own lines were changed, which cannot be told apart and kept."""
        current = fresh(name)
        is_same = _PYTHON.sub("", self.ours) == _PYTHON.sub("", current.ours)
        return self.format == current.format and not is_same


def fresh(name: str) -> Shim:
    template = (shipped("hooks") / "git-hook").read_text(encoding="utf-8")
    text = template.replace("@NAME@", name).replace("@PYTHON@", shlex.quote(sys.executable))
    return Shim(_SHEBANG, text.removeprefix(_SHEBANG), "")


def find(text: str) -> Shim | None:
    if (mark := _START.search(text)) is None:
        return None
    ours, end, after = text[mark.start() :].partition(_END)
    return Shim(text[: mark.start()], ours + end, after)


def bridge(name: str) -> str:
    """What stands in for an uninstalled shim between added lines, to run the hook behind it."""
    return f'"$(dirname "$0")/../hooks.chained/{name}" "$@" || exit\n'


def find_bridge(text: str, name: str) -> Shim | None:
    shim = Shim(*text.partition(bridge(name)))
    return shim if shim.ours else None
