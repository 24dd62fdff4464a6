"""Find the real program behind keywords, assignments, and wrappers such as `env`."""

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
"""Programs that run the rest of their arguments, each with its options that take a value."""


class Unwrapped:
    """A command's words without its leading keywords, assignments and wrappers."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words: list[str] = []
        """The real program and its arguments."""
        self.assigned: dict[str, str] = {}
        """The variables that are set before the program's name."""
        self.chdir = ""
        """The folder that a wrapper runs the program in, relative to the shell's folder."""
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
                name, value = _split_option(word)
                if name in _WRAPPERS[wrapper].split():
                    self._take_option(name, value or next(rest, ""))
            elif is_assignment(word):
                name, _, value = word.partition("=")
                self.assigned[name] = value
            elif word not in _KEYWORDS:
                self.words = [word, *rest]

    def _take_option(self, name: str, value: str) -> None:
        if name in ("-C", "-D", "--chdir"):
            self.chdir = posixpath.join(self.chdir, value)
        elif name == "-I":
            self.placeholder = value


def _split_option(word: str) -> tuple[str, str]:
    """Split `--name=value` or `-nvalue` into the option and its value."""
    if word.startswith("--"):
        name, _, value = word.partition("=")
        return name, value
    return word[:2], word[2:]


def is_assignment(word: str) -> bool:
    """Whether a word has the form `NAME=value`."""
    name, equals, _ = word.partition("=")
    return bool(equals) and name.isidentifier()
