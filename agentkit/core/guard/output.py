"""Predict the paths that a command would print, from its arguments."""

import posixpath
from collections.abc import Sequence

from agentkit.core.guard.command import UNKNOWN, Command

_FILTERS = ("grep", "head", "sort", "tail", "uniq")
_GREP_VALUE_OPTIONS = "-e -f -g -m -t -T --include --exclude --exclude-dir --glob --type"


def substitution_output(substituted: Sequence[Command]) -> str:
    """Return what `$(...)` with these commands prints. Only a few programs are understood."""
    commands = [command for command in substituted if command.program not in ("", "cd")]
    if not commands:
        return UNKNOWN
    if all(command.program == "mktemp" for command in commands):
        return _mktemp_output(commands[0])
    last = commands[-1]
    if last.program == "pwd":
        return last.cwd
    if last.program == "dirname" and last.arguments and UNKNOWN not in last.arguments[-1]:
        return posixpath.dirname(last.arguments[-1].rstrip("/")) or "."
    if last.program == "realpath" and len(last.arguments) == 1:
        return posixpath.join(last.cwd, last.arguments[0])
    return listed_path(last)


def listed_path(command: Command | None) -> str:
    """Return a path that stands for the files that a command lists. Its end may be `UNKNOWN`."""
    if command is None:
        return UNKNOWN
    program, arguments = command.program, command.arguments
    options = [word for word in arguments if word.startswith("-")]
    value_options = [] if program == "ls" else _GREP_VALUE_OPTIONS.split()
    operands = [
        word
        for previous, word in zip(("", *arguments), arguments, strict=False)
        if not word.startswith("-") and previous not in value_options
    ]
    if program == "find" and not {"-printf", "-exec", "-execdir"} & set(options):
        return posixpath.join(find_roots(arguments)[0], UNKNOWN)
    lists_files = any(word[1:].isalpha() and "l" in word for word in options)
    if program in ("grep", "rg") and lists_files and len(operands) > 1:
        return posixpath.join(operands[-1], UNKNOWN)
    if program == "ls" and operands and "*" in operands[0]:
        return operands[0]
    if program in _FILTERS and not any("o" in word for word in options):
        return listed_path(command.piped_from)
    return UNKNOWN


def find_roots(arguments: Sequence[str]) -> list[str]:
    """Return the folders that `find` would search with these arguments."""
    roots = []
    for word in arguments:
        if word in ("-H", "-L", "-P"):
            continue
        if word.startswith(("-", "(", "!")):
            break
        roots.append(word)
    return roots or ["."]


def _mktemp_output(mktemp: Command) -> str:
    """Return the path that `mktemp` prints, with the template in place of the random name."""
    temporary = mktemp.variables.get("TMPDIR") or "/tmp"
    folder, template = "", ""
    words = iter(mktemp.arguments)
    for word in words:
        is_short = word.startswith("-") and word[1:].isalpha()
        if is_short and word.endswith("p"):
            folder = next(words, UNKNOWN)
        elif word.startswith("--tmpdir") or (is_short and "t" in word):
            folder = word.partition("=")[2] or folder or temporary
        elif not word.startswith("-"):
            template = word
    if not folder and not template:
        folder = temporary
    return posixpath.join(folder, template or "tmp.XXXXXX")
