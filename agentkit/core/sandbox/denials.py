"""Find the signs of a denial in a command's output.

The kernel tells nobody but the denied program, so its error message is all that there is.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from agentkit.core.lazy_regex import lazy_regex

_DENIED = lazy_regex(
    r"(?i)permission denied|operation not permitted|read-only file system|access (?:is )?denied"
    r"|\bE(?:ACCES|PERM|ROFS)\b|AccessDeniedException|\(os error (?:13|30)\)"
)
_NO_CAUSE_GIVEN = lazy_regex(
    r"Could not create local repository at|Failed to create (?:parent )?directory '[^:]*$"
    r"|Please check your permissions|Couldn't load public key /"
)
"""Maven, Gradle, Hatch and ssh-keygen leave the cause out, or give a wrong one."""
_NOT_AN_ERROR = lazy_regex(
    r"(?i)^\W*(?:[\w.-]+:? )?warn(?:ing)?\b|\b\w*Warning:|\[[^\]]*\bWARN(?:ING)?\b[^\]]*\]"
    r"|\bassert|\braise |\bthrow |\bexpect(?:ed\b|\()|side_effect|mockRejected"
    r"|(?-i:\b(?:GET|POST|PUT|PATCH|DELETE) /)"
)
"""A program that warns has continued, and a test's source or a web server's answer is no denial."""
_HARMLESS = lazy_regex(
    r"dconf-CRITICAL|[Ff]ontconfig|for shader cache|mkdir -p failed for path|/\.?(?:py|rb)env/shims"
    r"|go: writing stat cache|:(?:ERROR|INFO):(?!\S*process_singleton)\S+\.cc?[:(]\d+"
)
"""Denials that a program reports as errors and then gets past. The last is Chromium's log."""
_COLOUR = lazy_regex(r"\x1b\[[\d;]*m")
_PATH = lazy_regex(
    r"""(?<!\w)(?:'([^']+)'|"([^"]+)"|`([^`']+)[`']|‘([^’]+)’)"""
    r"""|(?<![\w.:/~-])((?:~|\.\.)?/[^\s'"`()\[\]<>,;]*(?: [^\s:'"/]+/[^\s'"`():]*)*)"""
)
"""A quoted name, or an unquoted path. That has a space only if a later word has a slash too."""
_PROGRAM_PREFIX = lazy_regex(r"^\S+: (?:line )?\d+: |^/\S+: (?=\S.*: )")
_ABOUT_A_FOLDER = lazy_regex(r"(?i)mkdir|makedirs|director(?:y|ies)|folder|repository")
_ABOUT_A_FILE = lazy_regex(r"\b(?:open|touch|write_\w+)\(")
_CHANGES_ITS_FOLDER = lazy_regex(
    r"(?i)\b(?:lock|rename|unlink|remove|te?mp(?:orary)?)\b|\.(?:tmp|temp|new)|XXX| -> "
)
_LINES_BEFORE = 3
"""Rust programs name the path first, and give the cause a few lines later."""
_EXCERPTED_DENIALS, _EXCERPTED_WIDTH = 2, 400
_REWRITES = (
    (lazy_regex(r"npm \S+ code (E\w+)\nnpm \S+ syscall (\w+)\nnpm \S+ path (.*)"), r"\1: \2 '\3'"),
    (lazy_regex(r"error: gpg failed to sign the data"), "Permission denied: '~/.gnupg/'"),
)
"""Messages that spread over several lines or name no path, and what they mean."""

_NEEDS_PRIVILEGES = {
    "sudo": r'"no new privileges" flag|sudo: (?:effective uid is not 0|.* owned by uid)',
    "a snap": r"snap-confine|cannot change profile for the next exec|/snap/\S*: [Pp]ermission",
    "a rootless container": (
        r"new[ug]idmap.*(?:failed|not permitted|exit status)|cannot set up namespace"
        r"|cannot re-exec process|(?:/libpod|/(?:share|\d+)/containers)\S*: permission denied"
    ),
    "a sandbox of its own": (
        r"\bbwrap: .*(?:not permitted|denied|[Nn]o permissions)|sandbox_apply: Operation not"
    ),
    "a mount": (
        r"(?m)^(?:u?mount|fusermount3?|unshare): .*(?:permission denied|not permitted|superuser)"
    ),
    "a signal to another process": r"\bp?kill(?:all)?:.*Operation not permitted",
}


class DeniedPath(NamedTuple):
    path: str
    """As the program wrote it, so it may be relative."""
    is_folder: bool | None
    """Whether the path was to be a folder. None if the message does not tell."""
    changes_its_folder: bool
    """Whether the file was to be renamed or deleted, which only its folder's rights allow."""


def denied_paths(output: str) -> Iterator[DeniedPath]:
    """Yield each path that the output reports as denied. The last one comes first."""
    for lines in _denials(output):
        yield from _paths_near(lines)


def excerpt(output: str) -> str:
    """Return the lines around the last few denials that name a path, to keep when output is cut."""
    with_paths = (lines for lines in _denials(output) if any(_paths_near(lines)))
    last = reversed(list(islice(with_paths, _EXCERPTED_DENIALS)))
    return "".join(f"{line[:_EXCERPTED_WIDTH]}\n" for lines in last for line in lines)


def _denials(output: str) -> Iterator[list[str]]:
    """Yield each line that reports a denial, after the lines before it. The last comes first."""
    output = _COLOUR.sub("", output)
    for pattern, meaning in _REWRITES:
        output = pattern.sub(meaning, output)
    lines = output.splitlines()
    for number, line in reversed(list(enumerate(lines))):
        is_denial = _DENIED.search(line) or _NO_CAUSE_GIVEN.search(line)
        if is_denial and not _NOT_AN_ERROR.search(line) and not _HARMLESS.search(line):
            yield lines[max(number - _LINES_BEFORE, 0) : number + 1]


def privileged_action(output: str) -> str | None:
    """Name what the command tried, if it is something that no granted path would allow."""
    errors = "\n".join(line for line in output.splitlines() if not _NOT_AN_ERROR.search(line))
    for action, pattern in _NEEDS_PRIVILEGES.items():
        if re.search(pattern, errors):
            return action
    return None


def _paths_near(lines: Sequence[str]) -> Iterator[DeniedPath]:
    """Yield the path that the denial in the last line is about, or both paths of a rename."""
    is_cause_alone = re.fullmatch(r"\W*(?:\d+: |Caused by: )?[\w -]+ \(os error \d+\)", lines[-1])
    for line in reversed(lines if is_cause_alone else lines[-1:]):
        names = ["".join(groups) for groups in _PATH.findall(_PROGRAM_PREFIX.sub("", line))]
        whole = (name for name in names if "..." not in name and "…" not in name)  # pytest cuts
        paths = [name.rstrip(":.") for name in whole if "/" in name]
        if paths:
            count = 2 if re.search(r" -> |' to '|\brename\b", line) else 1
            words = re.sub(r"/\S*/", " ", line)  # the names of its folders say nothing about it
            is_folder = _is_folder(line, lines)
            changes_its_folder = bool(_CHANGES_ITS_FOLDER.search(words))
            for path in reversed(paths[-count:]):
                yield DeniedPath(path, is_folder, changes_its_folder)
            return


def _is_folder(line: str, lines: Sequence[str]) -> bool | None:
    """Tell a folder from a file. Python's message does not, but its traceback may."""
    if "[Errno " not in line:
        return bool(_ABOUT_A_FOLDER.search(re.sub(r"/\S*", "", line)))
    code = "\n".join(each for each in lines[:-1] if not each.lstrip().startswith("File "))
    if _ABOUT_A_FOLDER.search(code):
        return True
    return False if _ABOUT_A_FILE.search(code) else None
