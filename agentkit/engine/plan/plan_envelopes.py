"""Decide which result envelopes belong to a plan, given that plans move and paths are reused."""

import os

from agentkit.core.plan.task import Plan
from agentkit.engine.plan import plan_moves
from agentkit.engine.plan.plan_moves import is_same_plan
from agentkit.engine.project.landed_tasks import landed_tasks, result_path
from agentkit.envelopes.read import LandedTask
from agentkit.git import path_history
from agentkit.git.path_history import exists
from agentkit.git.repository import Repository


def landed_open_tasks(
    repo: Repository, plan: Plan, tip: str, head: str, tag: str | None, *, remember: bool
) -> list[LandedTask]:
    """Return the results in `tip` for the plan's unticked tasks.

    `head` is the commit that the plan comes from. Git's history is read only if some result
    suggests that the plan has moved.
    """
    hashes = {task.key: task.text_hash for task in plan.tasks if not task.done}
    if not hashes:
        return []
    results = [found for found in landed_tasks(repo, tip, remember=remember) if found.key in hashes]
    paths = {found.plan for found in results if found.plan}
    same_paths = {path for path in paths if is_same_plan(path, plan.path)}
    gone_paths = {path for path in paths - same_paths if not os.path.lexists(repo.checkout / path)}
    ours = [found for found in results if found.plan in same_paths]
    others = [found for found in results if found.plan in paths and found.plan not in same_paths]

    if any(found.text_hash not in (None, hashes[found.key]) for found in ours):
        ours = _without_results_of_earlier_plan(repo, ours, plan.path, head, tag)
    if not gone_paths and not any(found.text_hash == hashes[found.key] for found in others):
        return ours
    for move in plan_moves.moves_to(repo, plan.path, head, tag):
        for found in others:
            if not is_same_plan(found.plan, move.source):
                continue
            # If the old path is in use again, its later results are another plan's.
            if found.plan in gone_paths or exists(repo, move.commit, result_path(found)):
                ours.append(found)
    return ours


def _without_results_of_earlier_plan(
    repo: Repository, results: list[LandedTask], path: str, head: str, tag: str | None
) -> list[LandedTask]:
    """Leave out the results of an earlier plan that had this path and was moved elsewhere."""
    removals = path_history.commits_removing(repo, head, path)
    if not removals or not plan_moves.destination_in(repo, removals[-1], path, tag):
        return results
    if any(move.source == path for move in plan_moves.moves_to(repo, path, head, tag)):
        return results  # it was moved back
    return [found for found in results if not exists(repo, removals[-1], result_path(found))]
