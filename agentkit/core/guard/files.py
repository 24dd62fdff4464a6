"""Predict which files a common program such as `rm`, `cp` or `sed` would change."""

import posixpath
from collections.abc import Callable, Iterator, Sequence

from agentkit.core.guard.command import UNKNOWN
from agentkit.core.guard.output import find_roots

_VALUE_OPTIONS = {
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
"""Each program's options that take a value, so that a value is not mistaken for a file."""
_OUTPUT_OPTIONS = {
    "curl": "-o --output",
    "sort": "-o --output",
    "wget": "-O -P --output-document --directory-prefix",
}
_EDITORS = ("sed", "perl", "ruby")
_BACKUP_SUFFIXES = ("", ".bak", ".orig", ".old", ".tmp")
"""BSD's sed takes a backup's suffix as a word of its own, as in `sed -i ''`."""
_COMPRESSORS = ("gzip", "gunzip", "bzip2", "bunzip2", "xz", "unxz")


class Effects:
    """The paths that a command changes, relative to the folder that it runs in."""

    def __init__(self, written: Sequence[str] = (), removed: Sequence[str] = ()) -> None:
        self.written = written
        """Paths that are written to. For a symlink, its target changes."""
        self.removed = removed
        """Paths that are deleted or replaced. For a symlink, only the link changes."""


class _Arguments:
    """A program's arguments, split into options and operands."""

    def __init__(self, program: str, arguments: Sequence[str]) -> None:
        self.program = program
        self.operands: list[str] = []
        self._options: dict[str, str] = {}
        self._value_options = _VALUE_OPTIONS.get(program, "").split()
        words = iter(arguments)
        for word in words:
            if word == "--":
                self.operands += words
            elif word.startswith("--"):
                self._take_long_option(word, words)
            elif word.startswith("-") and word != "-":
                self._take_short_options(word, words)
            else:
                self.operands.append(word)
                if program in ("perl", "ruby"):  # later options belong to the script
                    self.operands += words

    def has(self, options: str) -> bool:
        """Whether any of these space-separated options was given."""
        return any(name in self._options for name in options.split())

    def values(self, options: str) -> list[str]:
        """Return the values that were given for these space-separated options."""
        return [self._options[name] for name in options.split() if name in self._options]

    def _take_long_option(self, word: str, rest: Iterator[str]) -> None:
        name, equals, value = word.partition("=")
        if name in self._value_options and not equals:
            value = next(rest, "")
        self._options[name] = value

    def _take_short_options(self, word: str, rest: Iterator[str]) -> None:
        for end, letter in enumerate(word[1:], 2):
            if f"-{letter}" in self._value_options:
                self._options[f"-{letter}"] = word[end:] or next(rest, "")
                return
            self._options[f"-{letter}"] = ""
            if letter == "i" and self.program in _EDITORS:  # the rest is a backup's suffix
                return


def predict_effects(
    program: str, arguments: Sequence[str], is_folder: Callable[[str], bool]
) -> Effects:
    """Return what a program would change. An unknown program is assumed to change nothing."""
    if program == "gsed":
        program = "sed"
    if program == "tar" and arguments and not arguments[0].startswith("-"):
        arguments = _dashed_tar_arguments(arguments)
    parsed = _Arguments(program, arguments)
    if parsed.has("--help --version --dry-run"):
        return Effects()
    if program in ("rm", "rmdir", "unlink"):
        return Effects(removed=parsed.operands)
    if program in ("cp", "mv", "ln", "install", "rsync"):
        return _copy_effects(parsed, is_folder)
    if program in _COMPRESSORS and not parsed.has("-c -l -t --stdout --list --test"):
        return Effects(removed=parsed.operands)
    if program == "find" and "-delete" in arguments:
        return Effects(written=[posixpath.join(root, UNKNOWN) for root in find_roots(arguments)])
    return Effects(written=_edited_files(parsed) or _archive_outputs(parsed))


def _dashed_tar_arguments(arguments: Sequence[str]) -> list[str]:
    """Turn tar's `xfC a.tar folder` into `-x -f a.tar -C folder`."""
    rest, words = iter(arguments[1:]), []
    for letter in arguments[0]:
        words.append(f"-{letter}")
        if f"-{letter}" in _VALUE_OPTIONS["tar"].split():
            words.append(next(rest, ""))
    return [*words, *rest]


def _copy_effects(parsed: _Arguments, is_folder: Callable[[str], bool]) -> Effects:
    """Return what `cp`, `mv`, `ln`, `install` or `rsync` would change."""
    program, sources = parsed.program, list(parsed.operands)
    if program == "install" and parsed.has("-d --directory"):
        return Effects(written=sources)
    if not sources or (program == "rsync" and parsed.has("-n --list-only")):
        return Effects()
    if program != "rsync" and parsed.has("-t --target-directory"):
        destination = parsed.values("-t --target-directory")[0]
    elif len(sources) > 1:
        destination = sources.pop()
    elif program == "ln":
        destination = "."
    else:
        return Effects()

    targets = [destination]
    replaces_link = program == "ln" and parsed.has("-n -h --no-dereference")
    replaces_destination = replaces_link or parsed.has("-T --no-target-directory")
    if is_folder(destination) and not replaces_destination:
        targets = [posixpath.join(destination, posixpath.basename(name)) for name in sources]
    if program == "mv":
        return Effects(removed=[*sources, *targets])
    if program == "ln":
        return Effects(removed=targets)
    if parsed.has("--remove-source-files"):
        return Effects(written=targets, removed=sources)
    return Effects(written=targets)


def _edited_files(parsed: _Arguments) -> list[str]:
    """Return the files that a program creates, changes in place, or writes its output to."""
    program, operands = parsed.program, parsed.operands
    if program in ("touch", "mkdir", "truncate", "shred"):
        return operands
    if program in ("chmod", "chown", "chgrp"):
        mode_is_an_option = parsed.has("--reference -r -w -x")
        return operands if mode_is_an_option else operands[1:]
    if program in _EDITORS and parsed.has("-i --in-place"):
        names = [name for name in operands if name not in _BACKUP_SUFFIXES]
        script_options = "-e -f --expression --file" if program == "sed" else "-e -E"
        if parsed.has(script_options):
            return names
        return names[1:]
    if program == "dd":
        return [word.removeprefix("of=") for word in operands if word.startswith("of=")]
    if program == "patch":
        folder = next(iter(parsed.values("-d --directory")), "")
        names = parsed.values("-o --output") or operands[:1] or [UNKNOWN]
        return [posixpath.join(folder, name) for name in names]
    return [name for name in parsed.values(_OUTPUT_OPTIONS.get(program, "")) if name != "-"]


def _archive_outputs(parsed: _Arguments) -> list[str]:
    """Return the folder that `tar` or `unzip` unpacks into, or the archive that `tar` writes."""
    if parsed.program == "unzip" and not parsed.has("-l -p -t -c -v -Z"):
        return parsed.values("-d") or ["."]
    if parsed.program != "tar" or parsed.has("-O --to-stdout"):
        return []
    if parsed.has("-x --extract"):
        return parsed.values("-C --directory") or ["."]
    if parsed.has("-c -r -u --create --append --update"):
        return [name for name in parsed.values("-f --file") if name != "-"]
    return []
