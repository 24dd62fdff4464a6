"""Find the commits that a task landed as. It needs only git, and no ledger."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from agentkit import plans
from agentkit.core import layout
from agentkit.core.errors import AgentkitError, UsageError, did_you_mean
from agentkit.core.units import listed
from agentkit.engine.plan import plan_moves
from agentkit.engine.plan.committed_plan import CommittedFiles
from agentkit.engine.project.landed_tasks import landed_tasks, result_path
from agentkit.engine.project.project import Project
from agentkit.envelopes.committed import EnvelopeName, read_envelopes
from agentkit.envelopes.read import LandedTask
from agentkit.git import diffs, history, trees
from agentkit.git.path_history import exists
from agentkit.git.repository import Repository
from agentkit.plans.read_write import format_name

_ATTEMPT_ID = re.compile(r"d-.+|[0-9a-f]{4,}", re.IGNORECASE)
"""The start of an attempt's id, which the user may give without its `d-`."""


class LandedCommit(NamedTuple):
    """One landing of a task: its result envelope, and the commit that added it."""

    result: LandedTask
    commit: history.Commit
    plan: str | None
    """The plan's path on the branch now. It may have moved since the task landed."""
    tag: str | None


def landings_named(project: Project, name: str, branch: str, tip: str) -> list[LandedCommit]:
    """Like `find_named`, but raise if there is no such landing, or it cannot be undone alone."""
    all_landed = landed_tasks(project.repo, tip)
    landings = find_named(project, name, all_landed, tip)
    if not landings:
        near = did_you_mean(name, [found.task for found in all_landed])
        hint = near or "to delete work that has not landed, use `agentkit discard`"
        raise AgentkitError("not-landed", f"{name} has not landed on {branch}", hint)
    _require_not_squashed(project.repo, name, landings[0].commit)
    return landings


def find_named(
    project: Project, name: str, landed: list[LandedTask], tip: str
) -> list[LandedCommit]:
    """Return the named landing, or a task's latest, followed by that task's other landings."""
    slug, _, task_id = name.casefold().rpartition(":")
    named = [found for found in landed if found.task.casefold() == task_id]
    if not named and _ATTEMPT_ID.fullmatch(name):
        prefix = "d-" + name.lower().removeprefix("d-")
        named = [found for found in landed if found.dispatch.startswith(prefix)]
    related = _with_keys(project, {found.key for found in named}, landed, tip)
    meant = [landing for landing in related if landing.result in named]
    if slug:
        meant = [landing for landing in meant if _slug(project.repo, landing).casefold() == slug]
    if not all(_is_same_task(meant[0], landing) for landing in meant):
        choices = listed([f"{landing.result.dispatch} ({landing.plan})" for landing in meant])
        hint = "give one of these attempt ids instead"
        raise UsageError("ambiguous-id", f"{name} could be {choices}", hint)
    return _latest_first(project.repo, meant, related, tip)


def find_by_key(
    project: Project, plan: str | None, key: str, landed: list[LandedTask], tip: str
) -> list[LandedCommit]:
    """Return the landings of the task that has this key in this plan, the latest first."""
    related = _with_keys(project, {key}, landed, tip)
    meant = [landing for landing in related if _is_same_plan(landing.plan, plan)]
    return _latest_first(project.repo, meant, related, tip)


def _with_keys(
    project: Project, keys: set[str], landed: list[LandedTask], tip: str
) -> list[LandedCommit]:
    located = (_find_commit(project, found, tip) for found in landed if found.key in keys)
    return list(filter(None, located))


def _latest_first(
    repo: Repository, meant: list[LandedCommit], related: list[LandedCommit], tip: str
) -> list[LandedCommit]:
    """Return the latest landing in `meant`, followed by its task's other landings in `related`."""
    if not meant:
        return []
    latest = history.commit_adding(repo, tip, *(result_path(landing.result) for landing in meant))
    chosen = next((landing for landing in meant if landing.commit == latest), meant[0])
    others = [other for other in related if other != chosen and _is_same_task(chosen, other)]
    return [chosen, *others]


def _find_commit(project: Project, result: LandedTask, tip: str) -> LandedCommit | None:
    repo, ledger = project.repo, project.ledger
    if not _is_path_in_repository(result_path(result)):
        return None
    commit = history.commit_adding(repo, tip, result_path(result))
    if commit is None:
        return None
    dispatch = ledger.dispatch_if_known(result.dispatch)
    run = ledger.run_if_known(dispatch.run) if dispatch else None
    tag = run.request.tag if run else _tag_in_key(repo, commit.id, result)
    plan = None
    if result.plan and _is_path_in_repository(result.plan):
        # If the commit lacks that path, a rebase may have put the plan's move before it.
        since = commit.id if exists(repo, commit.id, result.plan) else None
        plan = plan_moves.later_path(repo, result.plan, since, tip, tag)
    return LandedCommit(result, commit, plan, tag)


def _is_path_in_repository(path: str) -> bool:
    """Whether a path from an envelope, which may hold anything, is safe to give to git."""
    try:
        parts = os.fsencode(path).split(b"/")
    except UnicodeEncodeError:
        return False
    return "\0" not in path and parts[0] != b"" and b".." not in parts


def _tag_in_key(repo: Repository, commit: str, result: LandedTask) -> str | None:
    """Return a Task Master task's tag, which is part of its key. For use without the ledger."""
    path, (tag, _, _) = result.plan or "", result.key.rpartition(":")
    if not (tag and path.lower().endswith(".json") and _is_path_in_repository(path)):
        return None
    with suppress(UsageError):
        if format_name(CommittedFiles(repo, commit), path) != "taskmaster":
            return None
    return tag


def _is_same_task(one: LandedCommit, other: LandedCommit) -> bool:
    return _is_same_plan(one.plan, other.plan) and one.result.key == other.result.key


def _is_same_plan(one: str | None, other: str | None) -> bool:
    return one == other or plan_moves.is_same_plan(one, other)


def _slug(repo: Repository, landing: LandedCommit) -> str:
    """Return the plan's slug. For a prompt, or a plan that is gone, the handoff has it."""
    if landing.plan and os.path.exists(repo.checkout / landing.plan):
        return plans.read_plan(repo.checkout, landing.plan, tag=landing.tag).slug
    name = EnvelopeName(landing.result.dispatch, "handoff")
    file = trees.read_file(repo, landing.commit.id, f"{layout.ENVELOPES}/{name}")
    handoff = read_envelopes(name.dispatch, {name.part: file.content}).handoff if file else None
    return str(handoff.slug or "") if handoff else ""


def _require_not_squashed(repo: Repository, name: str, commit: history.Commit) -> None:
    changes = diffs.changes(repo, commit.parents[0], commit.id) if commit.parents else ()
    results = [change.path for change in changes if change.path.endswith(".result.json")]
    if sum(path.startswith(layout.ENVELOPES) for path in results) != 1:
        raise AgentkitError(
            "squashed",
            f"cannot revert {name}: its commit {commit.id[:12]} also contains other work",
            "undo its change by hand, remove its envelopes and untick it in the plan",
        )
