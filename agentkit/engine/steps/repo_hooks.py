"""Run the repository's own commit hooks on a task, as `git commit` on the target branch would.

The hooks are those of the user's checkout, so a worker cannot rewrite its own judge.
"""

from agentkit.core.states import FailureClass
from agentkit.core.units import listed
from agentkit.engine.dispatch.gates import Inspection
from agentkit.engine.dispatch.job import Job
from agentkit.engine.dispatch.outcomes import failed, held
from agentkit.git import diffs, trees
from agentkit.git.hooks import branch_view, hook_install
from agentkit.hosts.shell import Ran
from agentkit.hosts.slots.slot import Slot

_BEFORE_THE_COMMIT = ("pre-commit", "prepare-commit-msg", "commit-msg")


def any_before_commit(job: Job) -> bool:
    return any(job.context.commit_hooks[name] for name in _BEFORE_THE_COMMIT)


def are_unchanged(job: Job) -> bool:
    return hook_install.fingerprint(job.repo) == job.context.hooks


def require_hooks_untouched(job: Job, inspection: Inspection) -> None:
    """Once landed, a changed hook runs with the user's rights at their next commit."""
    touched = list(filter(hook_install.hook_settings(job.repo), inspection.touched))
    if touched and not job.entry.approved:
        raise held("hook-change", f"it changes git hooks ({listed(touched)}); read its diff")
    if not job.entry.approved and not are_unchanged(job):
        raise held("hook-change", "your git hooks changed during the run; see that they are yours")


def pre_commit(job: Job, slot: Slot, parent: str, tree: str) -> str:
    """The tree that the hook accepts: this one, or this one as a formatter rewrote it."""
    if not job.context.commit_hooks["pre-commit"]:
        return tree
    for is_last in (False, True):
        slot.worktree.stage(tree, on=parent)
        ran = run(job, slot, "pre-commit", at=parent)
        after = _as_formatted(job, slot, parent, tree)
        if after == tree and not ran.code:
            return tree
        if after == tree or (is_last and ran.code):
            break
        tree = after
    if ran.code:
        _stop_if_branch_is_refused(job, slot, ran)
        if tree == trees.tree_of(job.repo, parent):
            return tree  # many hooks fail when nothing is staged, and there is no change to refuse
        raise failed(FailureClass.HOOK, f"the pre-commit hook {ran.how}", ran.output)
    raise failed(FailureClass.HOOK, "the pre-commit hook changes files every time", ran.output)


def run(job: Job, slot: Slot, name: str, *args: str, at: str) -> Ran:
    """Run a hook in the slot, which for that time looks like the target branch at commit `at`."""
    job.update_entry(action=f"{name} hook")
    index = str(slot.worktree.own_index())
    with branch_view.as_on_branch(job.repo, slot.path, job.run.target, at):
        ran = _run_commands(job, slot, name, index, args)
    job.note("check", "failed" if ran.code else "passed", f"the {name} hook {ran.how}")
    return ran


def _run_commands(job: Job, slot: Slot, name: str, index: str, args: tuple[str, ...] = ()) -> Ran:
    shell = job.shell(slot)
    env = {
        **shell.env,
        **trees.author_variables(job.repo, job.context.commit_settings),
        "AGENTKIT_LANDING": "1",  # agentkit's own hook would only repeat the gates
        "GIT_EDITOR": ":",
        "GIT_INDEX_FILE": index,
    }
    for command in job.context.commit_hooks[name]:
        ran = shell._replace(env=env).run("hook", [*command, *args])
        if ran.code:
            break
    return ran


def _stop_if_branch_is_refused(job: Job, slot: Slot, refusal: Ran) -> None:
    """A hook that forbids commits to the target refuses every task, and no worker can fix that."""
    target = job.run.target
    if "branch" not in refusal.output.lower() and target not in refusal.output:
        return
    off_the_branch = _run_commands(job, slot, "pre-commit", str(slot.worktree.own_index()))
    if not off_the_branch.code:
        message = f"the pre-commit hook allows no commit on {target}; run again with --onto BRANCH"
        job.context.pause(message)
        raise held("branch-refused", message)


def _as_formatted(job: Job, slot: Slot, parent: str, tree: str) -> str:
    """The hook's edits to the task's own files, and whatever it staged. Not its litter."""
    files = slot.capture().tree
    slot.mark_saved(files)
    staged = slot.worktree.staged_tree()
    if files == staged == tree:
        return tree
    wanted = {c.path for c in diffs.changes(job.repo, parent, tree, renames=False)}
    wanted |= {c.path for c in diffs.changes(job.repo, tree, staged, renames=False)}
    edits = {
        change.path: None if change.status == "D" else trees.Entry(change.mode, change.blob)
        for change in diffs.changes(job.repo, tree, files, renames=False)
        if change.path in wanted and change.path not in job.context.bookkeeping
    }
    return trees.edited(job.repo, tree, edits) if edits else tree
