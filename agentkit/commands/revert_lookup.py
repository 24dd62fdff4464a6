"""Find the commit that `revert` is to undo. It needs only git, and no ledger."""

from typing import NamedTuple

from agentkit import plans
from agentkit.core import layout
from agentkit.core.errors import AgentkitError, UsageError, did_you_mean
from agentkit.core.units import listed
from agentkit.engine.plan import plan_moves
from agentkit.engine.project.landed_tasks import landed_tasks, result_path
from agentkit.engine.project.project import Project
from agentkit.envelopes.read import LandedTask
from agentkit.git import diffs, history
from agentkit.git.path_history import exists
from agentkit.git.repository import Repository


class LandedCommit(NamedTuple):
    """One landing of a task: its result envelope, and the commit that added it."""

    result: LandedTask
    commit: history.Commit
    plan: str | None
    """The plan's path on the branch now. It may have moved since the task landed."""
    tag: str | None


def landings_named(project: Project, name: str, branch: str, tip: str) -> list[LandedCommit]:
    """Return the named landing, or a task's latest, followed by that task's other landings."""
    repo = project.repo
    all_landed = landed_tasks(repo, tip)
    slug, _, task_id = name.casefold().rpartition(":")
    named = [
        found
        for found in all_landed
        if found.task.casefold() == task_id
        or (name[:2] == "d-" and found.dispatch.startswith(name))
    ]
    keys = {found.key for found in named}
    located = (_find_commit(project, found, tip) for found in all_landed if found.key in keys)
    related = list(filter(None, located))
    meant = [landing for landing in related if landing.result in named]
    if slug:
        meant = [landing for landing in meant if _slug(repo, landing).casefold() == slug]
    if not meant:
        near = did_you_mean(name, [found.task for found in all_landed])
        hint = near or "to delete work that has not landed, use `agentkit discard`"
        raise AgentkitError("not-landed", f"{name} has not landed on {branch}", hint)
    if not all(_is_same_task(meant[0], landing) for landing in meant):
        choices = listed([f"{landing.result.dispatch} ({landing.plan})" for landing in meant])
        hint = "give one of these attempt ids instead"
        raise UsageError("ambiguous-id", f"{name} could be {choices}", hint)

    latest = history.commit_adding(repo, tip, *(result_path(landing.result) for landing in meant))
    chosen = next((landing for landing in meant if landing.commit == latest), meant[0])
    _require_not_squashed(repo, name, chosen.commit)
    others = [other for other in related if other != chosen and _is_same_task(chosen, other)]
    return [chosen, *others]


def _find_commit(project: Project, result: LandedTask, tip: str) -> LandedCommit | None:
    repo, ledger = project.repo, project.ledger
    commit = history.commit_adding(repo, tip, result_path(result))
    if commit is None:
        return None
    dispatch = ledger.dispatch_if_known(result.dispatch)
    run = ledger.run_if_known(dispatch.run) if dispatch else None
    tag = run.request.tag if run else _tag_in_key(result)
    plan = result.plan
    if plan:
        # If the commit lacks that path, a rebase may have put the plan's move before it.
        since = commit.id if exists(repo, commit.id, plan) else None
        plan = plan_moves.later_path(repo, plan, since, tip, tag)
    return LandedCommit(result, commit, plan, tag)


def _tag_in_key(result: LandedTask) -> str | None:
    """Return a Task Master task's tag, which is part of its key. For use without the ledger."""
    is_tagged = (result.plan or "").lower().endswith(".json") and ":" in result.key
    return result.key.rpartition(":")[0] if is_tagged else None


def _is_same_task(one: LandedCommit, other: LandedCommit) -> bool:
    is_same_plan = one.plan == other.plan or plan_moves.is_same_plan(one.plan, other.plan)
    return is_same_plan and one.result.key == other.result.key


def _slug(repo: Repository, landing: LandedCommit) -> str:
    if landing.plan is None or not (repo.checkout / landing.plan).exists():
        return ""
    return plans.read_plan(repo.checkout, landing.plan, tag=landing.tag).slug


def _require_not_squashed(repo: Repository, name: str, commit: history.Commit) -> None:
    changes = diffs.changes(repo, commit.parents[0], commit.id) if commit.parents else ()
    results = [change.path for change in changes if change.path.endswith(".result.json")]
    if sum(path.startswith(layout.ENVELOPES) for path in results) != 1:
        raise AgentkitError(
            "squashed",
            f"cannot revert {name}: its commit {commit.id[:12]} also contains other work",
            "undo its change by hand, remove its envelopes and untick it in the plan",
        )
