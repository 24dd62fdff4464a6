"""Finding the real program behind keywords, assignments, and wrappers such as `env`."""

import posixpath
from collections.abc import Sequence

_KEYWORDS = ("!", "{", "if", "then", "elif", "else", "do", "while", "until")
_WRAPPERS = {
    "builtin": "",
    "command": "",
    "env": "-u --unset -C --chdir",
    "exec": "-a",
    "nice": "-n",
    "nohup": "",
    "setsid": "",
    "stdbuf": "-i -o -e",
    "sudo": "-u -g -D --chdir",
    "time": "-f -o",
    "timeout": "-k -s --signal --kill-after",
    "xargs": "-I -n -P -L -d -a -E -s",
}
"""Programs that run the rest of their arguments, with those of their options that take a value."""


class Unwrapped:
    def __init__(self, words: Sequence[str]) -> None:
        self.words: list[str] = []
        """The real program and its arguments."""
        self.assigned: dict[str, str] = {}
        self.folder = ""
        """Where a wrapper runs the program, relative to the shell's folder."""
        self.has_xargs = False
        self.placeholder = ""
        """The text that xargs replaces with its input."""
        wrapper = ""
        rest = iter(words)
        for word in rest:
            if posixpath.basename(word) in _WRAPPERS:
                wrapper = posixpath.basename(word)
                self.has_xargs = self.has_xargs or wrapper == "xargs"
            elif wrapper == "command" and word in ("-v", "-V"):
                return  # it only looks the program up
            elif word == "function":
                next(rest, "")  # its name
            elif wrapper and (word.startswith("-") or word[:1].isdigit()):
                name, value = word.partition("=")[::2] if word[:2] == "--" else (word[:2], word[2:])
                if name in _WRAPPERS[wrapper].split():
                    self._take_option(name, value or next(rest, ""))
            elif is_assignment(word):
                self.assigned.update([word.partition("=")[::2]])
            elif word not in _KEYWORDS:
                self.words = [word, *rest]

    def _take_option(self, name: str, value: str) -> None:
        if name in ("-C", "-D", "--chdir"):
            self.folder = posixpath.join(self.folder, value)
        elif name == "-I":
            self.placeholder = value


def is_assignment(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and name.isidentifier()
