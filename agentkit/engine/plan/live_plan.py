"""Follow the plan during a run, while the user adds, rewords or ticks tasks."""

import threading
from contextlib import suppress

from msgspec.structs import replace

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.plan.task import Plan
from agentkit.engine.plan import committed_plan, done_elsewhere, plan_source, plan_state
from agentkit.engine.plan.own_ticks import OwnTicks
from agentkit.engine.plan.plan_location import OnBranch, PlanLocation
from agentkit.engine.plan.plan_reading import (
    Reading,
    reading_in_ledger,
    reading_of,
    with_committed_edits,
)
from agentkit.git import path_history
from agentkit.git.checkout.target import undo_unfinished_moves
from agentkit.git.repository import Repository
from agentkit.ledger.ledger import Ledger
from agentkit.ledger.records import Run

__all__ = ["LivePlan", "Reading"]


class LivePlan:
    """A supervisor's view of its plan. The plan is parsed again only when it has changed."""

    def __init__(self, repo: Repository, ledger: Ledger, run: Run) -> None:
        self.location = PlanLocation(repo, ledger, run)
        self.own_ticks = OwnTicks(repo)
        self._repo = repo
        self._ledger = ledger
        self._run = run
        self._upstream = done_elsewhere.upstream_of(repo, run)
        self._lock = threading.Lock()
        self._reading: Reading | None = None
        self._digest = run.plan_digest
        """The digest of the working tree's plan when it was last read."""
        self._commits: tuple[str, str, str | None] = (self.location.start, run.base, None)
        """The last edits of the run's branch and of its target, and the upstream's new commit."""
        self._upstream_tip: str | None = None
        self._target_lacked_upstream = False
        self._is_broken = False
        """Whether the last attempt to read the working tree's plan failed."""
        self._followed = OnBranch(self.location.start, run.plan or "", self.location.start)
        """The run's branch at the latest commit whose edits the reading includes."""

    @property
    def latest(self) -> Reading | None:
        """What `read` last returned. This takes no lock, so it is safe inside a transaction."""
        return self._reading

    def invalidate(self) -> None:
        """Make the next `read` parse the plan, even if its file has not changed."""
        with self._lock:
            self._digest = None

    def read(self) -> Reading | None:
        """Return the latest reading, or None if the plan has not changed since the run started.

        The same object is returned until the plan changes again. While the checkout is on the run's
        branch, the plan is the file in the checkout. On any other branch that file is another plan,
        so the run follows what is committed on its own branch. A missing or broken plan leaves the
        reading unchanged.
        """
        if self._run.plan is None:
            return None
        with self._lock:
            branch, target = self.location.on_branch(), self.location.on_target()
            commits = (branch.last_edit, target.last_edit, self._new_upstream_commit(target))
            has_new_commits = commits != self._commits
            self._commits = commits
            try:
                if self.location.is_in_tracker or self.location.is_on_run_branch():
                    self._follow_checkout(branch, target, has_new_commits)
                elif has_new_commits or branch.last_edit != self._followed.last_edit:
                    self._follow_commits(branch, target)
            except AgentkitError as error:
                message = (
                    f"the run continues with the last valid version of the plan: {error.message}"
                )
                self._ledger.warn(self._run.id, message)
            return self._reading

    def _follow_checkout(self, branch: OnBranch, target: OnBranch, has_new_commits: bool) -> None:
        """Update the reading from the file in the checkout, if that or the commits have changed."""
        repo, tag = self._repo, self._run.request.tag
        path = self.location.path_in_checkout()
        assert path is not None
        digest = plan_source.digest(repo, path)
        self._digest = self.own_ticks.skip(self._digest, digest)
        if has_new_commits:
            self._digest = None
        if digest is None:
            return
        if digest != self._digest:
            self._digest, self._is_broken = digest, True
            undo_unfinished_moves(repo)  # otherwise the tick of an unfinished landing would count
            plan = plan_source.read(repo, path, tag)
            if self._may_be_in_flux(plan):
                return
            plan = plan_state.with_done_marked(repo, plan, target.tip, branch.tip, tag)
            self._set_reading(reading_of(self._run, plan), path, target)
            self._is_broken = False
        if not self._is_broken:
            self._followed = branch

    def _may_be_in_flux(self, plan: Plan) -> bool:
        """Whether the file may be empty because an editor is saving it, or be another branch's."""
        if self.location.is_in_tracker:
            return False
        return not plan.tasks or not self.location.is_on_run_branch_after_switch(plan.path)

    def _follow_commits(self, branch: OnBranch, target: OnBranch) -> None:
        """Update the reading with the edits that were committed on the run's branch."""
        run, before = self._run, self._followed
        self._followed, self._digest = before._replace(last_edit=branch.last_edit), None
        reading = self._reading or reading_in_ledger(run, self._ledger.entries(run.id))
        latest = committed_plan.read(self._repo, branch.tip, branch.path, run.request.tag)
        if latest and latest.tasks:
            versions = [*self._committed_versions(before, branch), reading_of(run, latest)]
            reading = with_committed_edits(reading, versions)
            self._followed = branch
        tasks = tuple(reading.written.values())
        plan = Plan(path=branch.path, slug=run.slug, format=run.plan_format, tasks=tasks)
        plan = plan_state.with_done_marked(
            self._repo, plan, target.tip, branch.tip, run.request.tag
        )
        done = {task.key for task in plan.tasks if task.done and not run.redoes}
        chosen = (replace(task, done=task.done or task.key in done) for task in reading.runnable)
        reading = Reading({task.key: task for task in plan.tasks}, tuple(chosen))
        self._set_reading(reading, branch.path, target)

    def _committed_versions(self, before: OnBranch, now: OnBranch) -> list[Reading]:
        """Return the plan at the commit that was last followed, and after each later edit.

        The versions in between are needed to notice a task that was committed and then removed.
        """
        repo, tag = self._repo, self._run.request.tag
        paths = sorted(self.location.paths)
        commits = [before.tip, *path_history.users_edits(repo, f"{before.tip}..{now.tip}", paths)]
        versions = []
        for commit in commits:
            present = (p for p in (now.path, *paths) if path_history.exists(repo, commit, p))
            with suppress(UsageError):
                plan = committed_plan.read(repo, commit, next(present, now.path), tag)
                versions.append(reading_of(self._run, plan) if plan else Reading({}, ()))
        return versions or [Reading({}, ())]

    def _set_reading(self, reading: Reading, path: str, target: OnBranch) -> None:
        tasks = done_elsewhere.mark_done_upstream(
            self._repo, self._run, self._upstream, reading.runnable, path, target.tip
        )
        self._reading = reading._replace(runnable=tasks)

    def _new_upstream_commit(self, target: OnBranch) -> str | None:
        """Return the upstream's tip, unless the target had that commit when it was first seen."""
        if self._upstream is None:
            return None
        tip = self._repo.objects.resolve(self._upstream.ref)
        if tip and tip != self._upstream_tip:
            self._target_lacked_upstream = not self._repo.contains(target.tip, tip)
            self._upstream_tip = tip
        return tip if self._target_lacked_upstream else None
