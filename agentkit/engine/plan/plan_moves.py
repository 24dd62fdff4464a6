"""Follow a plan that was renamed or moved.

A plan has moved when one change removes a path and adds another, and both hold mostly the same
tasks. Git's rename detection is not used: ticks alone can make a short plan look new to git, and
two plans from one template can look alike.
"""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from agentkit import plans
from agentkit.core import layout
from agentkit.core.errors import UsageError
from agentkit.core.plan.task import Plan, Task
from agentkit.engine.plan import committed_plan
from agentkit.git import diffs, path_history
from agentkit.git.path_history import exists
from agentkit.git.repository import Repository

_MAX_MOVES = 50
_MAX_CANDIDATES = 20
_TASK_FILE = "/task.json"
"""In a plan that is a folder, each task has a file with this name."""


class PlanMove(NamedTuple):
    """One move of a plan, from the path `source`."""

    source: str
    commit: str
    """The last commit that has the plan at `source`."""


def earlier_paths(
    repo: Repository, path: str, tag: str | None = None, among: Iterable[str] | None = None
) -> list[str]:
    """Return the paths that the checkout's plan had before, latest first.

    Uncommitted moves count too. A path that has a file again is left out, because that file is
    another plan. `among` lists the only paths of interest: if all of them exist, git is not run.
    """

    def is_gone(other: str) -> bool:
        return not os.path.lexists(repo.checkout / other)

    head = repo.objects.resolve("HEAD")
    if head is None or (among is not None and not any(map(is_gone, among))):
        return []
    sources = dict.fromkeys(move.source for move in moves_to(repo, path, head, tag))
    return list(filter(is_gone, sources))


def is_same_plan(one: str | None, other: str | None) -> bool:
    """Whether two paths name one plan. A plan's folder can also be named by a folder inside it.

    All labels of GitHub are one plan, since an issue may have several.
    """
    if one is None or other is None:
        return False
    if one.startswith(layout.GITHUB_PLAN) and other.startswith(layout.GITHUB_PLAN):
        return True
    return f"{one}/".startswith(f"{other}/") or other.startswith(f"{one}/")


def moves_to(repo: Repository, path: str, head: str, tag: str | None) -> list[PlanMove]:
    """Return the moves that brought a plan to `path`, in `head` or the checkout, latest first."""
    moves: list[PlanMove] = []
    if not exists(repo, head, path):
        source = _uncommitted_source(repo, path, head, tag)
        if source is None:
            return []
        moves.append(PlanMove(source, head))
        path = source
    for _ in range(_MAX_MOVES):
        commit = path_history.commit_creating(repo, head, path)
        if commit is None:
            break
        parent = repo.objects.resolve(f"{commit}^")
        if parent is None:
            break
        source = _path_in_other_commit(repo, path, commit, parent, tag)
        if source is None:
            break
        moves.append(PlanMove(source, parent))
        path, head = source, parent
    return moves


def later_path(repo: Repository, path: str, since: str | None, tip: str, tag: str | None) -> str:
    """Return the path in `tip` of the plan that was at `path` in the commit `since`.

    That is `path` unless the plan has moved. Without `since`, the whole history is searched.
    """
    for _ in range(_MAX_MOVES):
        revisions = f"{since}..{tip}" if since else tip
        for commit in path_history.commits_removing(repo, revisions, path):
            destination = destination_in(repo, commit, path, tag)
            if destination:
                path, since = destination, commit
                break
        else:
            break
    return path


def destination_in(repo: Repository, commit: str, path: str, tag: str | None) -> str | None:
    """Return where a commit that removed a plan has put it, or None if it only deleted it."""
    return _path_in_other_commit(repo, path, f"{commit}^", commit, tag)


def path_in(repo: Repository, tip: str, path: str, head: str, tag: str | None) -> str:
    """Return the path in `tip` of the plan that `head`, or the checkout, has at `path`.

    `tip` may be on another line of history.
    """
    if exists(repo, tip, path):
        return path
    names = [path, *(move.source for move in moves_to(repo, path, head, tag))]
    base = tip if tip == head else repo.merge_base(head, tip)
    if not base:
        return path
    for name in names:
        if exists(repo, base, name):
            return name if base == tip else later_path(repo, name, base, tip, tag)
    return path


def uncommitted_destination(
    repo: Repository, path: str, since: str, tag: str | None, known: Sequence[Task] = ()
) -> str | None:
    """Return where in the checkout a missing plan was moved, by `git mv` or by plain `mv`.

    A plan that was never committed is recognised by its `known` tasks. For such a plan, the files
    that were committed after `since` are searched too.
    """
    committed = committed_plan.read_if_valid(repo, "HEAD", path, tag)
    is_folder = path_history.is_folder(repo, "HEAD", path)
    added = path_history.staged(repo, "A")
    added += path_history.unstaged(repo, "A", _file_suffix(path, is_folder))
    if committed is None and repo.objects.resolve(since):
        added += _files_only_in(repo, "HEAD", since)
    new = [name for name in _candidates(path, added, is_folder) if not exists(repo, since, name)]
    tasks = committed.tasks if committed else known
    return _most_similar_plan(tasks, new, partial(_read_from_checkout, repo, tag=tag))


def _uncommitted_source(repo: Repository, path: str, head: str, tag: str | None) -> str | None:
    """Return the path in `head` of a plan that was moved to `path` in the checkout only."""
    is_folder = (repo.checkout / path).is_dir()
    deleted = path_history.staged(repo, "D")
    deleted += path_history.unstaged(repo, "D", _file_suffix(path, is_folder))
    names = _candidates(path, deleted, is_folder)
    gone = [name for name in names if not os.path.lexists(repo.checkout / name)]
    if not gone:
        return None
    plan = _read_from_checkout(repo, path, tag)
    if plan is None:
        return None
    read = partial(committed_plan.read_if_valid, repo, head, tag=tag)
    return _most_similar_plan(plan.tasks, gone, read)


def _path_in_other_commit(
    repo: Repository, path: str, having: str, other: str, tag: str | None
) -> str | None:
    """Return the path in the commit `other` of the plan that the commit `having` has at `path`."""
    is_folder = path_history.is_folder(repo, having, path)
    names = _candidates(path, _files_only_in(repo, other, having), is_folder)
    names = [name for name in names if not exists(repo, having, name)]
    if not names:
        return None
    content = repo.objects.resolve(f"{having}:{path}")
    identical = [name for name in names if repo.objects.resolve(f"{other}:{name}") == content]
    plan = committed_plan.read_if_valid(repo, having, path, tag)
    if plan is None:
        return identical[0] if identical else None
    read = partial(committed_plan.read_if_valid, repo, other, tag=tag)
    return _most_similar_plan(plan.tasks, identical or names, read)


def _files_only_in(repo: Repository, commit: str, other: str) -> list[str]:
    changes = diffs.changes(repo, other, commit, renames=False)
    return [change.path for change in changes if change.status == "A"]


def _file_suffix(path: str, is_folder: bool) -> str:
    return _TASK_FILE if is_folder else PurePosixPath(path).suffix


def _candidates(path: str, files: Iterable[str], is_folder: bool) -> list[str]:
    """Return the plans that these files may be or belong to. Names that end like `path` lead."""
    if is_folder:
        folders = [PurePosixPath(file).parent for file in files if file.endswith(_TASK_FILE)]
        parents = [folder.parent for folder in folders]
        names = {str(folder) for folder in (*folders, *parents)} - {"."}
    else:
        names = {file for file in files if not layout.is_agentkit_path(file)}

    def rank(name: str) -> tuple[int, str]:
        pairs = zip(reversed(name), reversed(path), strict=False)
        shared_ending = list(takewhile(lambda pair: pair[0] == pair[1], pairs))
        return -len(shared_ending), name

    return sorted(names - {path}, key=rank)


def _most_similar_plan(
    tasks: Collection[Task], names: Sequence[str], read: Callable[[str], Plan | None]
) -> str | None:
    """Return the name of the plan that shares the most titles with `tasks`, if any is similar.

    The shared titles must be at least half of those in the smaller plan.
    """
    ours = _titles(tasks)
    best, most_shared = None, 0
    for name in names[:_MAX_CANDIDATES]:
        plan = read(name)
        if plan is None:
            continue
        theirs = _titles(plan.tasks)
        shared = len(ours & theirs)
        if shared > most_shared and 2 * shared >= min(len(ours), len(theirs)):
            best, most_shared = name, shared
    return best


def _titles(tasks: Iterable[Task]) -> set[tuple[str | None, str]]:
    return {(task.namespace, task.title) for task in tasks}


def _read_from_checkout(repo: Repository, path: str, tag: str | None) -> Plan | None:
    if (repo.checkout / path).is_symlink():
        return None
    try:
        return plans.read_plan(repo.checkout, path, tag=tag)
    except UsageError:
        return None
