"""The documents that go with a task: a spec beside its plan, or the files that it names."""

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
_MOST_INLINED = 1_000_000
"""Half of a brief's limit. Documents past it are named instead."""


class Background(NamedTuple):
    inlined: Sequence[Document] = ()
    named: Sequence[Document] = ()
    """Committed, so the worker has them as they are."""
    copied: Sequence[Document] = ()
    """Neither inlined nor committed: the worker finds them under `COPIES`."""
    missing: Sequence[str] = ()
    refused: Sequence[str] = ()

    @property
    def documents(self) -> list[Document]:
        return [*self.inlined, *self.named, *self.copied]


def gather(repo: Repository, run: Run, task: Task, base: str) -> Background:
    """From the user's working tree, so that what they have not committed reaches the worker."""
    task = replace(task, context=(*task.context, *run.context))
    paths = context_paths(repo.checkout, run.plan, run.plan_format, task)
    if not paths:
        return Background()
    documents, missing, refused = read_context(repo.checkout, paths, partial(_ignored, repo, run))
    committed = trees.same_as_committed(repo, base, [document.path for document in documents])
    inlined, named, copied, room = [], [], [], _MOST_INLINED
    for document in documents:
        size = len(document.text.encode(errors="replace")) if document.text is not None else None
        is_wanted = run.settings.context.embed or document.path not in committed
        if is_wanted and size is not None and size <= room:
            inlined.append(document)
            room -= size
        elif document.path in committed:
            named.append(document)
        else:
            copied.append(document)
    return Background(inlined, named, copied, missing, refused)


def copy_in(checkout: Path, slot: Path, background: Background) -> None:
    for document in background.copied:
        folder, name = posixpath.split(f"{COPIES}/{document.path}")
        copy = supplies.own_folder(slot, folder) / name
        remove_tree(copy)
        shutil.copyfile(checkout / document.path, copy)


def _ignored(repo: Repository, run: Run, paths: Sequence[str]) -> set[str]:
    """Some people ignore their plan's whole folder. Its Markdown is still the plan's."""
    if run.plan is None:
        return repo.ignored(paths)
    ignored = repo.ignored([*paths, run.plan])
    folder = run.plan if (repo.checkout / run.plan).is_dir() else posixpath.dirname(run.plan)
    if not folder or run.plan not in ignored:
        return ignored

    def is_the_plans(path: str) -> bool:
        inside = path.startswith(f"{folder}/")
        is_folder = (repo.checkout / path).is_dir()
        return (inside and (is_folder or path.endswith(".md"))) or f"{folder}/".startswith(
            f"{path}/"
        )

    return {path for path in ignored if not is_the_plans(path)}
