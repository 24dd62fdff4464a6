"""What has gone from a backup of the user's work, and the commands that restore it."""

import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from agentkit import plans
from agentkit.core.errors import UsageError
from agentkit.core.units import listed
from agentkit.git.checkout import backup, lost_files, lost_refs, uncommitted
from agentkit.git.checkout.backup import Backup
from agentkit.git.repository import Repository
from agentkit.git.trees import Entry

MOST_NAMES = 20


class Losses(NamedTuple):
    paths: list[str]
    refs: dict[str, bool]
    """Each with whether it still exists."""


def find(
    repo: Repository, saved: Backup, plan: str | None, tag: str | None, work: str | None
) -> Losses:
    with repo.steady():
        paths = lost_files.find(repo, saved, work)
        if plan and plan in paths and _was_only_ticked(repo, saved, plan, tag):
            paths.remove(plan)
        return Losses(paths, lost_refs.find(repo, saved))


def without(saved: Backup, lost: Losses) -> Backup:
    paths = set(lost.paths)
    return replace(
        saved,
        files={path: entry for path, entry in saved.files.items() if path not in paths},
        staged={path: entry for path, entry in saved.staged.items() if path not in paths},
        skipped=[path for path in saved.skipped if path not in paths],
        tips={ref: tip for ref, tip in saved.tips.items() if ref not in lost.refs},
    )


def explain(repo: Repository, saved: Backup, lost: Losses) -> Iterator[str]:
    """One warning for each kind of loss. Each ends in its command, if there is one."""
    files = {path: saved.files[path] for path in lost.paths if path in saved.files}
    staged = {path: saved.staged[path] for path in lost.paths if path in saved.staged}
    if staged:
        index = uncommitted.in_index(repo.git)
        staged = {path: entry for path, entry in staged.items() if index.get(path) != entry}
    for what, entries, place in (("uncommitted", files, ""), ("staged", staged, " --staged")):
        if entries:
            command = _restore_command(repo, saved, entries, place)
            names = listed(list(entries), MOST_NAMES)
            yield f"your {what} work in {names} is gone; to restore it: {command}"
    skipped = [path for path in lost.paths if path in saved.skipped]
    if skipped:
        yield f"your {listed(skipped, MOST_NAMES)} is gone, and was not backed up"
    for ref, exists in lost.refs.items():
        yield _about_ref(repo, saved, ref, exists=exists)


def _restore_command(
    repo: Repository, saved: Backup, files: Mapping[str, Entry], options: str
) -> str:
    """The files get a commit of their own, so that the command names no path and stays short."""
    commit = backup.commit(repo, files, "Your files that went missing")
    ref = saved.ref(f"lost-{commit[:8]}")
    repo.set_ref(ref, commit)
    if repo.is_set("core.sparsecheckout"):
        options += " --ignore-skip-worktree-bits"
    place = "" if repo.checkout == repo.home else f" -C {shlex.quote(str(repo.checkout))}"
    return f"git{place} restore --overlay{options} --source={ref} :/"


def _about_ref(repo: Repository, saved: Backup, ref: str, *, exists: bool) -> str:
    """A moved ref is restored beside itself: it may be checked out, or have new commits."""
    _, folder, name = ref.split("/", 2)
    kind, tip = "tag" if folder == "tags" else "branch", saved.tips[ref]
    id_ = repo.objects.resolve(f"{tip.id}^{{object}}") or tip.commit or tip.id
    if id_ != tip.commit and repo.objects.resolve(f"{id_}^{{object}}"):
        repo.set_ref(saved.ref(f"tag-{id_[:8]}"), id_)  # the backup's commit cannot keep a tag
    if exists:
        command = f"git {kind} {shlex.quote(f'{name}-{id_[:8]}')} {id_}"
        return f"your {kind} {name} was moved, and lost commits; to restore them: {command}"
    return f"your {kind} {name} was deleted; to restore it: git {kind} {shlex.quote(name)} {id_}"


def _was_only_ticked(repo: Repository, saved: Backup, plan: str, tag: str | None) -> bool:
    """A task that the user had reopened, and that has landed, puts the plan back as committed."""
    if plan not in saved.files or not (repo.checkout / plan).is_file():
        return False
    blob, now = saved.files[plan].id, (repo.checkout / plan).read_bytes()
    opened = repo.crypt.plaintext(blob)
    content = opened[1] if opened else repo.objects.read(blob)
    try:
        done = [task for task in plans.parse_plan(plan, now, tag).tasks if task.done]
        was_done = {task.key for task in plans.parse_plan(plan, content, tag).tasks if task.done}
    except UsageError:
        return False
    for task in done:
        if task.key not in was_done:
            content = plans.tick(plan, content, task, tag=tag) or content
    return content.splitlines() == now.splitlines()
