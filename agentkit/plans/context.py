"""The documents that a task's worker should read, and reading them without leaving the project."""

import codecs
import hashlib
import os
import posixpath
import stat
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from agentkit.core.plan.task import Task

MAX_TEXT_BYTES = 256 * 1024
MAX_FOLDER_FILES = 100

_REQUIREMENTS = (
    *("intention/requirement.md", "requirements.md", "requirement.md", "spec.md", "bugfix.md"),
    *("prd.md", "proposal.md"),
)
_DESIGNS = (
    *("design.md", "design/design.md", "design/specs.md", "specs.md", "plan.md"),
    *("data-model.md", "design/data-model.md", "research.md", "quickstart.md"),
)
_ALSO = {"speckit": ("contracts",), "openspec": ("specs",)}
_INSTEAD = {
    "taskmaster": ("../docs/prd.md", "../docs/prd.txt", "../scripts/prd.txt"),
    "beads": (),
    "trellis": (),
}


class Document(NamedTuple):
    path: str
    sha256: str
    text: str | None
    """None for a file that is binary or too large to inline."""


class Context(NamedTuple):
    documents: list[Document]
    missing: list[str]
    refused: list[str]


def context_paths(root: Path, plan_path: str | None, plan_format: str, task: Task) -> list[str]:
    """The documents beside the plan, then those that the task names, with folders opened.

    A folder with too many files follows the first of them, so that the rest are not lost unsaid.
    """
    root = root.resolve()
    named = [*_beside(root, plan_path, plan_format), *(_tidy(root, path) for path in task.context)]
    paths = (path for entry in named for path in _expanded(root, entry))
    return [path for path in dict.fromkeys(paths) if path != plan_path]


def read_context(
    root: Path, paths: Sequence[str], ignored: Callable[[Sequence[str]], set[str]]
) -> Context:
    """Read from the working tree. `ignored` is asked once, and of no path beyond a symlink."""
    root = root.resolve()
    routes = {path: _route(root, path) for path in (_tidy(root, path) for path in paths)}
    asked = [step for route in routes.values() for step in route if os.path.lexists(root / step)]
    hidden = ignored(list(dict.fromkeys(asked))) if asked else set()
    context = Context([], [], [])
    for path, route in routes.items():
        if not route or hidden.intersection(route):
            context.refused.append(path)
        elif not os.path.lexists(root / route[-1]):
            context.missing.append(path)
        elif document := _read(root / route[-1], path):
            context.documents.append(document)
        else:
            context.refused.append(path)
    return context


def acceptance_source(
    plan_path: str, plan_format: str, documents: Sequence[Document], requirement_id: str
) -> str | None:
    """The document that defines a requirement."""
    folder = posixpath.dirname(plan_path)
    present = {document.path.casefold(): document.path for document in documents}

    def first(*names: str) -> str | None:
        paths = (posixpath.join(folder, name).casefold() for name in names)
        return next((present[path] for path in paths if path in present), None)

    if plan_format == "doflow" or PurePosixPath(plan_path).match("agent-docs/doflow/*/*"):
        contract = requirement_id.upper().startswith("IC-")
        name = "design/specs.md" if contract else "intention/requirement.md"
        return first(name, posixpath.basename(name)) or posixpath.join(folder, name)
    if found := first(*_REQUIREMENTS):
        return found
    return next((d.path for d in documents if PurePosixPath(d.path).stem.lower() == "prd"), None)


def _beside(root: Path, plan_path: str | None, plan_format: str) -> Iterator[str]:
    folder = posixpath.dirname(plan_path or "")
    if not folder:
        return
    usual = (*_REQUIREMENTS, *_DESIGNS, *_ALSO.get(plan_format, ()))
    for name in _INSTEAD.get(plan_format, usual):
        within, _, base = posixpath.normpath(f"{folder}/{name}").rpartition("/")
        for found in _names(root / within):
            if found.lower() == base:
                yield posixpath.join(within, found)


def _names(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _tidy(root: Path, path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/")).removeprefix(f"{root}/")


def _expanded(root: Path, path: str) -> list[str]:
    if not _route(root, path) or not os.path.isdir(root / path):
        return [path]
    files = list(islice(_files_below(root, path), MAX_FOLDER_FILES + 1))
    return files if len(files) <= MAX_FOLDER_FILES else [*files[:-1], path]


def _files_below(root: Path, path: str) -> Iterator[str]:
    for parent, folders, names in os.walk(root / path):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        shown = sorted(name for name in names if not name.startswith("."))
        yield from (Path(parent, name).relative_to(root).as_posix() for name in shown)


def _route(root: Path, path: str) -> list[str]:
    """The first symlink on the way, if any, and the real path. Empty if it is out of bounds."""
    try:
        real = Path(os.path.realpath(root / path))
    except ValueError:  # a NUL, or half a character
        return []
    parts = PurePosixPath(path).parts
    if posixpath.isabs(path) or ".." in parts or not real.is_relative_to(root):
        return []
    inside = real.relative_to(root)
    if any(part.casefold() == ".git" for part in (*parts, *inside.parts)):
        return []
    steps = ("/".join(parts[: length + 1]) for length in range(len(parts)))
    links = (step for step in steps if os.path.islink(root / step))
    return [*islice(links, 1), inside.as_posix()]


def _read(real: Path, path: str) -> Document | None:
    """None for what cannot be read, and for a pipe or a device, which could never end."""
    try:
        if not stat.S_ISREG(real.lstat().st_mode):
            return None
        with open(os.open(real, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
            digest = hashlib.sha256(data)
            while more := file.read(1 << 20):
                digest.update(more)
    except OSError:
        return None
    return Document(path, digest.hexdigest(), _text(data) if len(data) <= MAX_TEXT_BYTES else None)


def _text(data: bytes) -> str | None:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        return None
    return None if "\0" in text else text
