"""Collect the documents for a task's brief: a spec beside its plan, or the files that it names."""

import posixpath
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.core.plan.task import Task
from agentkit.files import remove_tree
from agentkit.git import trees
from agentkit.git.repository import Repository
from agentkit.hosts.slots import supplies
from agentkit.ledger.records import Run
from agentkit.plans.context import Document, context_paths, read_context

COPIES = f"{layout.OUT}/context"
_MAX_INLINED_BYTES = 1_000_000
"""Half of a brief's limit. Documents that do not fit are listed by path instead."""


class TaskDocuments(NamedTuple):
    """A task's documents, grouped by how the worker gets them."""

    inlined: Sequence[Document] = ()
    """Quoted in the brief."""
    named: Sequence[Document] = ()
    """Listed by path. They are committed, so the worktree has them."""
    copied: Sequence[Document] = ()
    """Listed by path, and copied into the worktree under `COPIES`, since they are not committed."""
    missing: Sequence[str] = ()
    """Paths that do not exist."""
    refused: Sequence[str] = ()
    """Paths that are ignored by git, outside the repository, or not regular files."""

    @property
    def documents(self) -> list[Document]:
        return [*self.inlined, *self.named, *self.copied]


def collect_documents(repo: Repository, run: Run, task: Task, base: str) -> TaskDocuments:
    """Read a task's documents from the user's working tree, so that uncommitted edits count."""
    task = replace(task, context=(*task.context, *run.context))
    paths = context_paths(repo.checkout, run.plan, run.plan_format, task)
    if not paths:
        return TaskDocuments()
    documents, missing, refused = read_context(
        repo.checkout, paths, partial(_ignored_paths, repo, run)
    )
    committed = trees.same_as_committed(repo, base, [document.path for document in documents])
    inlined, named, copied, room = [], [], [], _MAX_INLINED_BYTES
    for document in documents:
        size = len((document.text or "").encode(errors="replace"))
        should_inline = run.settings.context.embed or document.path not in committed
        if should_inline and document.text is not None and size <= room:
            inlined.append(document)
            room -= size
        elif document.path in committed:
            named.append(document)
        else:
            copied.append(document)
    return TaskDocuments(inlined, named, copied, missing, refused)


def copy_to_slot(checkout: Path, slot: Path, background: TaskDocuments) -> None:
    """Copy the documents that are neither inlined nor committed into a slot."""
    for document in background.copied:
        folder, name = posixpath.split(f"{COPIES}/{document.path}")
        copy = supplies.ensure_real_folder(slot, folder) / name
        remove_tree(copy)
        shutil.copyfile(checkout / document.path, copy)


def _ignored_paths(repo: Repository, run: Run, paths: Sequence[str]) -> set[str]:
    """Return the paths that git ignores, except the Markdown in the plan's own folder.

    Some users ignore their plan's whole folder, and its documents should still reach the worker.
    """
    if run.plan is None:
        return repo.ignored(paths)
    ignored = repo.ignored([*paths, run.plan])
    folder = run.plan
    if not (repo.checkout / folder).is_dir():
        folder = posixpath.dirname(run.plan)
    if not folder or run.plan not in ignored:
        return ignored

    def belongs_to_plan(path: str) -> bool:
        if path.startswith(f"{folder}/"):
            return path.endswith(".md") or (repo.checkout / path).is_dir()
        return f"{folder}/".startswith(f"{path}/")  # the folder itself, or one above it

    return {path for path in ignored if not belongs_to_plan(path)}
