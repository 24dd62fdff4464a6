"""The paths that a command would print, as far as its arguments tell."""

import posixpath
from collections.abc import Sequence

from agentkit.core.guard.command import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentkit.core.guard.command import Command

_FILTERS = ("grep", "head", "sort", "tail", "uniq")
_GREP_VALUED = "-e -f -g -m -t -T --include --exclude --exclude-dir --glob --type"


def printed_path(substituted: "Sequence[Command]") -> str:
    """What a command substitution prints, for the few programs that just print paths."""
    run = [command for command in substituted if command.program not in ("", "cd")]
    if not run:
        return UNKNOWN
    if all(command.program == "mktemp" for command in run):
        return _temporary_name(run[0])
    last = run[-1]
    if last.program == "pwd":
        return last.cwd
    if last.program == "dirname" and last.arguments and UNKNOWN not in last.arguments[-1]:
        return posixpath.dirname(last.arguments[-1].rstrip("/")) or "."
    if last.program == "realpath" and len(last.arguments) == 1:
        return posixpath.join(last.cwd, last.arguments[0])
    return listed_name(last)


def listed_name(command: "Command | None") -> str:
    """A name in the list of files that a command prints. Only its start may be known."""
    if command is None:
        return UNKNOWN
    program, arguments = command.program, command.arguments
    options = [word for word in arguments if word.startswith("-")]
    operands = [
        word
        for before, word in zip(("", *arguments), arguments, strict=False)
        if not word.startswith("-") and (program == "ls" or before not in _GREP_VALUED.split())
    ]
    if program == "find" and not {"-printf", "-exec", "-execdir"} & set(options):
        return posixpath.join(find_roots(arguments)[0], UNKNOWN)
    lists_files = any(word[1:].isalpha() and "l" in word for word in options)
    if program in ("grep", "rg") and lists_files and len(operands) > 1:
        return posixpath.join(operands[-1], UNKNOWN)
    if program == "ls" and operands and "*" in operands[0]:
        return operands[0]
    if program in _FILTERS and not any("o" in word for word in options):
        return listed_name(command.piped)
    return UNKNOWN


def find_roots(arguments: Sequence[str]) -> list[str]:
    """The folders that `find` would search."""
    roots = []
    for word in arguments:
        if word in ("-H", "-L", "-P"):
            continue
        if word.startswith(("-", "(", "!")):
            break
        roots.append(word)
    return roots or ["."]


def _temporary_name(mktemp: "Command") -> str:
    """The path that `mktemp` prints, with its template standing for the name that it will pick."""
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
