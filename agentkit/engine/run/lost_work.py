"""Compare the user's work with its backup, and write the commands that restore what is lost."""

import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from agentkit import plans
from agentkit.core.errors import UsageError
from agentkit.core.units import listed
from agentkit.engine.plan import committed_plan
from agentkit.git.checkout import backup, lost_files, lost_refs, uncommitted
from agentkit.git.checkout.backup import Backup
from agentkit.git.repository import Repository
from agentkit.git.trees import TreeEntry

MAX_NAMES_LISTED = 20


class Losses(NamedTuple):
    """The files and refs of a backup that the user has lost."""

    paths: list[str]
    refs: dict[str, bool]
    """For each ref, whether it still exists. If so, it was moved and has lost commits."""


def find(
    repo: Repository, saved: Backup, plan: str | None, tag: str | None, work: str | None
) -> Losses:
    """Return what has been lost since a backup. agentkit's own ticks in the plan are no loss.

    `work` is the snapshot of the worker whose turn has just ended.
    """
    with repo.lock_checkout():
        paths = lost_files.find(repo, saved, work)
        if plan and plan in paths and _was_only_ticked(repo, saved, plan, tag):
            paths.remove(plan)
        return Losses(paths, lost_refs.find(repo, saved))


def without_losses(saved: Backup, lost: Losses) -> Backup:
    """Return the backup without the lost files and refs, so that each loss is reported once."""
    paths = set(lost.paths)
    return replace(
        saved,
        files={path: entry for path, entry in saved.files.items() if path not in paths},
        staged={path: entry for path, entry in saved.staged.items() if path not in paths},
        skipped=[path for path in saved.skipped if path not in paths],
        tips={ref: tip for ref, tip in saved.tips.items() if ref not in lost.refs},
    )


def explain(repo: Repository, saved: Backup, lost: Losses) -> Iterator[str]:
    """Yield one warning for each kind of loss. Each ends with its restore command, if any."""
    files = {path: saved.files[path] for path in lost.paths if path in saved.files}
    staged = {path: saved.staged[path] for path in lost.paths if path in saved.staged}
    if staged:
        index = uncommitted.index_entries(repo.git)
        staged = {path: entry for path, entry in staged.items() if index.get(path) != entry}
    for what, entries, options in (("uncommitted", files, ""), ("staged", staged, " --staged")):
        if entries:
            command = _restore_command(repo, saved, entries, options)
            names = listed(list(entries), MAX_NAMES_LISTED)
            yield f"your {what} work in {names} is gone; to restore it: {command}"
    skipped = [path for path in lost.paths if path in saved.skipped]
    if skipped:
        yield f"your work in {listed(skipped, MAX_NAMES_LISTED)} is gone, and was not backed up"
    for ref, exists in lost.refs.items():
        yield _ref_warning(repo, saved, ref, exists=exists)


def _restore_command(
    repo: Repository, saved: Backup, files: Mapping[str, TreeEntry], options: str
) -> str:
    """Return the command that restores these files.

    The files are put into a commit of their own, so that the command names no path and stays short.
    """
    commit = backup.commit_files(repo, files, "Your files that went missing")
    ref = saved.ref(f"lost-{commit[:8]}")
    repo.set_ref(ref, commit)
    if repo.is_set("core.sparsecheckout"):
        options += " --ignore-skip-worktree-bits"
    git = "git"
    if repo.checkout != repo.home:
        git += f" -C {shlex.quote(str(repo.checkout))}"
    return f"{git} restore --overlay{options} --source={ref} :/"


def _ref_warning(repo: Repository, saved: Backup, ref: str, *, exists: bool) -> str:
    """Return the warning for a lost ref.

    A ref that was moved is restored under a new name, because it may be checked out or have new
    commits.
    """
    _, folder, name = ref.split("/", 2)
    kind = "tag" if folder == "tags" else "branch"
    tip = saved.tips[ref]
    object_id = repo.objects.resolve(f"{tip.id}^{{object}}") or tip.commit or tip.id
    if object_id != tip.commit and repo.objects.resolve(f"{object_id}^{{object}}"):
        # The backup's commit cannot keep a tag object reachable, so the tag needs its own ref.
        repo.set_ref(saved.ref(f"tag-{object_id[:8]}"), object_id)
    if exists:
        command = f"git {kind} {shlex.quote(f'{name}-{object_id[:8]}')} {object_id}"
        return f"your {kind} {name} was moved, and lost commits; to restore them: {command}"
    command = f"git {kind} {shlex.quote(name)} {object_id}"
    return f"your {kind} {name} was deleted; to restore it: {command}"


def _was_only_ticked(repo: Repository, saved: Backup, plan: str, tag: str | None) -> bool:
    """Whether the plan differs from its backup only by new ticks.

    If the user had unticked a task and that task lands, the plan equals its committed version
    again, which looks as if the user's edit were lost.
    """
    if plan not in saved.files or not (repo.checkout / plan).is_file():
        return False
    now = (repo.checkout / plan).read_bytes()
    content = committed_plan.read_blob(repo, saved.files[plan].id)
    try:
        done = [task for task in plans.parse_plan(plan, now, tag).tasks if task.done]
        was_done = {task.key for task in plans.parse_plan(plan, content, tag).tasks if task.done}
    except UsageError:
        return False
    for task in done:
        if task.key not in was_done:
            content = plans.tick(plan, content, task, tag=tag) or content
    return content.splitlines() == now.splitlines()
