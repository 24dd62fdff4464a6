"""Find and read the documents that a task's worker should see, without leaving the repository."""

import hashlib
import os
import posixpath
import stat
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from agentkit.core.plan.task import Task
from agentkit.core.text import decode
from agentkit.plans import formats
from agentkit.plans.readers.doflow_state import is_in_doflow_folder

MAX_TEXT_BYTES = 256 * 1024
MAX_FOLDER_FILES = 100


class Document(NamedTuple):
    path: str
    sha256: str
    text: str | None
    """None for a file that is binary or too large to inline."""


class Context(NamedTuple):
    """The documents that were read, and the paths of those that were not."""

    documents: list[Document]
    missing: list[str]
    refused: list[str]
    """Paths that are ignored by git, outside the repository, inside `.git`, or unreadable."""


def context_paths(root: Path, plan_path: str | None, plan_format: str, task: Task) -> list[str]:
    """Return the documents beside the plan, then those that the task names.

    A folder is replaced by its files. If it has too many, the folder itself follows the first
    `MAX_FOLDER_FILES` of them, so that the rest are reported as not read.
    """
    root = root.resolve()
    named = list(_beside_plan(root, plan_path, plan_format))
    named += [_normalise(root, path) for path in task.context]
    paths = []
    for path in named:
        paths += _expand_folder(root, path)
    return [path for path in dict.fromkeys(paths) if path != plan_path]


def read_context(
    root: Path, paths: Sequence[str], ignored: Callable[[Sequence[str]], set[str]]
) -> Context:
    """Read `paths` from the working tree.

    `ignored` returns those of its paths that git ignores. It is called at most once, and never with
    a path that goes through a symlink.
    """
    root = root.resolve()
    normalised = [_normalise(root, path) for path in paths]
    routes = {path: _route(root, path) for path in normalised}
    steps = dict.fromkeys(step for route in routes.values() for step in route)
    existing = [step for step in steps if os.path.lexists(root / step)]
    ignored_steps = ignored(existing) if existing else set()
    context = Context([], [], [])
    for path, route in routes.items():
        if not route or ignored_steps.intersection(route):
            context.refused.append(path)
        elif not os.path.lexists(root / route[-1]):
            context.missing.append(path)
        elif document := _read_document(root / route[-1], path):
            context.documents.append(document)
        else:
            context.refused.append(path)
    return context


def acceptance_source(
    plan_path: str, plan_format: str, documents: Sequence[Document], requirement_id: str
) -> str | None:
    """Return the path of the document that defines a requirement, such as `FR-001`."""
    folder = posixpath.dirname(plan_path)
    present = {document.path.casefold(): document.path for document in documents}

    def first_present(*names: str) -> str | None:
        paths = (posixpath.join(folder, name).casefold() for name in names)
        return next((present[path] for path in paths if path in present), None)

    if plan_format == "doflow" or is_in_doflow_folder(plan_path):
        is_interface_contract = requirement_id.upper().startswith("IC-")
        name = "design/specs.md" if is_interface_contract else "intention/requirement.md"
        return first_present(name, posixpath.basename(name)) or posixpath.join(folder, name)
    if found := first_present(*formats.REQUIREMENT_DOCUMENTS):
        return found
    for document in documents:
        if PurePosixPath(document.path).stem.lower() == "prd":
            return document.path
    return None


def _beside_plan(root: Path, plan_path: str | None, plan_format: str) -> Iterator[str]:
    """Yield the format's documents that exist, in any letter case.

    At the root, a file such as `design.md` is about the whole project, unless the format's own
    tool keeps its plan there.
    """
    row = formats.row_of(plan_format, plan_path) if plan_path else None
    if plan_path is None or row is None:
        return
    plan_folder = posixpath.dirname(plan_path)
    if not plan_folder and not row.is_usual_place(plan_path):
        return
    for document in row.documents:
        path = posixpath.normpath(posixpath.join(plan_folder, document)).removeprefix("/")
        folder, _, wanted = path.rpartition("/")
        for name in _list_folder(root / folder):
            if name.lower() == wanted:
                yield posixpath.join(folder, name)


def _list_folder(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _normalise(root: Path, path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/")).removeprefix(f"{root}/")


def _expand_folder(root: Path, path: str) -> list[str]:
    if not _route(root, path) or not os.path.isdir(root / path):
        return [path]
    files = list(islice(_visible_files(root, path), MAX_FOLDER_FILES + 1))
    if len(files) > MAX_FOLDER_FILES:
        return [*files[:MAX_FOLDER_FILES], path]
    return files


def _visible_files(root: Path, folder: str) -> Iterator[str]:
    """Yield the files below `folder`, except hidden ones and those in hidden folders."""
    for parent, subfolders, names in os.walk(root / folder):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith("."):
                yield Path(parent, name).relative_to(root).as_posix()


def _route(root: Path, path: str) -> list[str]:
    """Return the first symlink in `path`, if it has one, and then the real path.

    The list is empty if the path leads outside the repository or into `.git`.
    """
    try:
        real = Path(os.path.realpath(root / path))
    except ValueError:  # the path has a NUL or a lone surrogate
        return []
    parts = PurePosixPath(path).parts
    if posixpath.isabs(path) or ".." in parts or not real.is_relative_to(root):
        return []
    relative = real.relative_to(root)
    if any(part.casefold() == ".git" for part in (*parts, *relative.parts)):
        return []
    for length in range(1, len(parts) + 1):
        prefix = "/".join(parts[:length])
        if os.path.islink(root / prefix):
            return [prefix, relative.as_posix()]
    return [relative.as_posix()]


def _read_document(real: Path, path: str) -> Document | None:
    """Read a regular file. Return None if that fails, or for a pipe or device, which may block."""
    try:
        if not stat.S_ISREG(real.lstat().st_mode):
            return None
        with open(os.open(real, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
            digest = hashlib.sha256(data)
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    except OSError:
        return None
    return Document(path, digest.hexdigest(), _inline_text(data))


def _inline_text(data: bytes) -> str | None:
    """Return a file's text, or None if the file is binary or too large to inline."""
    if len(data) > MAX_TEXT_BYTES:
        return None
    try:
        text = decode(data)
    except UnicodeDecodeError:
        return None
    return None if "\0" in text else text
