"""The files that the usual programs would change, judging by their arguments."""

import posixpath
from collections.abc import Callable, Sequence

from agentkit.core.guard.command import UNKNOWN
from agentkit.core.guard.output import find_roots

_VALUED = {
    "cp": "-t -S --target-directory --suffix",
    "curl": "-o -H -X -d -u -A -w --output",
    "install": "-t -S -m -o -g --target-directory --suffix --mode --owner --group",
    "ln": "-t -S --target-directory --suffix",
    "mkdir": "-m --mode",
    "mv": "-t -S --target-directory --suffix",
    "patch": "-d -i -o -p -r -F --directory --input --output --strip",
    "perl": "-e -E -I -M -m",
    "rsync": "-e -f --rsh --filter --exclude --include --exclude-from --include-from --files-from",
    "ruby": "-e -I -r",
    "sed": "-e -f -l --expression --file",
    "shred": "-n -s",
    "sort": "-o -k -t --output",
    "tar": "-C -f -T -X --directory --file --exclude",
    "touch": "-d -r -t --date --reference",
    "truncate": "-s -r --size --reference",
    "unzip": "-d",
    "wget": "-O -P --output-document --directory-prefix",
}
"""The options that take a value, so that a value is not mistaken for a file."""
_OUTPUT_OPTIONS = {
    "curl": "-o --output",
    "sort": "-o --output",
    "wget": "-O -P --output-document --directory-prefix",
}
_EDITORS = ("sed", "perl", "ruby")
_SUFFIXES = ("", ".bak", ".orig", ".old", ".tmp")
"""BSD's sed takes a backup's suffix as a word of its own, as in `sed -i ''`."""
_COMPRESSORS = ("gzip", "gunzip", "bzip2", "bunzip2", "xz", "unxz")


class Effects:
    def __init__(self, written: Sequence[str] = (), removed: Sequence[str] = ()) -> None:
        self.written = written
        """If one of these is a symlink, its target changes."""
        self.removed = removed
        """Deleted or replaced. If one of these is a symlink, only the link changes."""


class _Arguments:
    def __init__(self, program: str, arguments: Sequence[str]) -> None:
        self.program = program
        self.operands: list[str] = []
        self._options: dict[str, str] = {}
        valued = _VALUED.get(program, "").split()
        words = iter(arguments)
        for word in words:
            if word == "--":
                self.operands += words
            elif word.startswith("--"):
                name, equals, value = word.partition("=")
                self._options[name] = next(words, "") if name in valued and not equals else value
            elif word.startswith("-") and word != "-":
                for end, letter in enumerate(word[1:], 2):
                    if f"-{letter}" in valued:
                        self._options[f"-{letter}"] = word[end:] or next(words, "")
                        break
                    self._options[f"-{letter}"] = ""
                    if letter == "i" and program in _EDITORS:  # the rest is a backup's suffix
                        break
            else:
                self.operands.append(word)
                if program in ("perl", "ruby"):  # later options are the script's own
                    self.operands += words

    def has(self, options: str) -> bool:
        return any(name in self._options for name in options.split())

    def values(self, options: str) -> list[str]:
        return [self._options[name] for name in options.split() if name in self._options]


def effects(program: str, arguments: Sequence[str], is_folder: Callable[[str], bool]) -> Effects:
    """What a program would change. One that is not known here is taken to change nothing."""
    if program == "gsed":
        program = "sed"
    if program == "tar" and arguments and not arguments[0].startswith("-"):
        arguments = _with_dashes(arguments)
    given = _Arguments(program, arguments)
    if given.has("--help --version --dry-run"):
        return Effects()
    if program in ("rm", "rmdir", "unlink"):
        return Effects(removed=given.operands)
    if program in ("cp", "mv", "ln", "install", "rsync"):
        return _copying(given, is_folder)
    if program in _COMPRESSORS and not given.has("-c -l -t --stdout --list --test"):
        return Effects(removed=given.operands)
    if program == "find" and "-delete" in arguments:
        return Effects([posixpath.join(root, UNKNOWN) for root in find_roots(arguments)])
    return Effects(_edited(given) or _unpacked(given))


def _with_dashes(arguments: Sequence[str]) -> list[str]:
    """Turn tar's `xfC a.tar folder` into `-x -f a.tar -C folder`."""
    rest, words = iter(arguments[1:]), []
    for letter in arguments[0]:
        words.append(f"-{letter}")
        if f"-{letter}" in _VALUED["tar"].split():
            words.append(next(rest, ""))
    return [*words, *rest]


def _copying(given: _Arguments, is_folder: Callable[[str], bool]) -> Effects:
    program, sources = given.program, list(given.operands)
    if program == "install" and given.has("-d --directory"):
        return Effects(sources)
    if not sources or (program == "rsync" and given.has("-n --list-only")):
        return Effects()
    if program != "rsync" and given.has("-t --target-directory"):
        destination = given.values("-t --target-directory")[0]
    elif len(sources) > 1:
        destination = sources.pop()
    elif program == "ln":
        destination = "."
    else:
        return Effects()

    targets = [destination]
    is_the_target = given.has("-T --no-target-directory") or (
        program == "ln" and given.has("-n -h --no-dereference")
    )
    if is_folder(destination) and not is_the_target:
        targets = [posixpath.join(destination, posixpath.basename(name)) for name in sources]
    if program == "mv":
        return Effects(removed=[*sources, *targets])
    if program == "ln":
        return Effects(removed=targets)
    return Effects(targets, removed=sources if given.has("--remove-source-files") else ())


def _edited(given: _Arguments) -> list[str]:
    program, operands = given.program, given.operands
    if program in ("touch", "mkdir", "truncate", "shred"):
        return operands
    if program in ("chmod", "chown", "chgrp"):
        mode_is_an_option = given.has("--reference -r -w -x")
        return operands if mode_is_an_option else operands[1:]
    if program in _EDITORS and given.has("-i --in-place"):
        names = [name for name in operands if name not in _SUFFIXES]
        script_options = "-e -f --expression --file" if program == "sed" else "-e -E"
        return names if given.has(script_options) else names[1:]
    if program == "dd":
        return [word.removeprefix("of=") for word in operands if word.startswith("of=")]
    if program == "patch":
        folder = next(iter(given.values("-d --directory")), "")
        names = given.values("-o --output") or operands[:1] or [UNKNOWN]
        return [posixpath.join(folder, name) for name in names]
    return [name for name in given.values(_OUTPUT_OPTIONS.get(program, "")) if name != "-"]


def _unpacked(given: _Arguments) -> list[str]:
    """The folder that an archive is unpacked into, or the archive that is written."""
    if given.program == "unzip" and not given.has("-l -p -t -c -v -Z"):
        return given.values("-d") or ["."]
    if given.program != "tar" or given.has("-O --to-stdout"):
        return []
    if given.has("-x --extract"):
        return given.values("-C --directory") or ["."]
    if given.has("-c -r -u --create --append --update"):
        return [name for name in given.values("-f --file") if name != "-"]
    return []
