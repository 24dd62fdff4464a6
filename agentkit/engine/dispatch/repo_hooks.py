"""Run the repository's own commit hooks on a task, as `git commit` on the target branch would.

The hooks are those of the user's checkout, so a worker cannot rewrite its own judge.
"""

from agentkit.core.states import FailureClass
from agentkit.engine.dispatch.outcomes import describe_failure, failed, held
from agentkit.engine.dispatch.records import Records
from agentkit.engine.dispatch.workspace import Workspace
from agentkit.git import diffs, trees
from agentkit.hosts.shell import CommandResult
from agentkit.hosts.slots.slot import Slot


def run_pre_commit(workspace: Workspace, slot: Slot, parent: str, tree: str) -> str:
    """Return the tree that the pre-commit hook accepts: `tree`, or a formatter's version of it.

    A hook that changes files runs a second time, on its own result.
    """
    records = workspace.records
    if not records.context.hooks.commands["pre-commit"]:
        return tree
    for is_last_try in (False, True):
        slot.worktree.stage(tree, on=parent)
        ran = run_hook(workspace, slot, "pre-commit", at=parent)
        formatted = _tree_after_hook(records, slot, parent, tree)
        if formatted == tree and not ran.code:
            return tree
        if formatted == tree or (is_last_try and ran.code):
            break
        tree = formatted
    if not ran.code:
        raise failed(
            FailureClass.HOOK,
            "the pre-commit hook changes files again each time it runs",
            ran.output,
        )
    _pause_if_branch_is_refused(workspace, slot, ran)
    if tree == trees.tree_of(records.repo, parent):
        return tree  # many hooks fail when nothing is staged, and there is no change to refuse
    raise failed(FailureClass.HOOK, describe_failure("the pre-commit hook", ran), ran.output)


def run_hook(workspace: Workspace, slot: Slot, name: str, *args: str, at: str) -> CommandResult:
    """Run a hook in the slot, which for that time looks like the target branch at commit `at`."""
    records = workspace.records
    records.set_current_action(f"{name} hook")
    index = str(slot.worktree.own_index())
    with slot.worktree.require_private().on_branch(records.run.target, at):
        ran = _run_commands(workspace, slot, name, index, args)
    records.record_check(f"the {name} hook", ran)
    return ran


def _run_commands(
    workspace: Workspace, slot: Slot, name: str, index: str, args: tuple[str, ...] = ()
) -> CommandResult:
    """Run a hook's commands in order, until one fails."""
    records, shell = workspace.records, workspace.shell(slot)
    hooks = records.context.hooks
    env = {
        **shell.env,
        **trees.author_variables(records.repo, hooks.commit_settings),
        "AGENTKIT_LANDING": "1",  # agentkit's own hook would only repeat the gates
        "GIT_EDITOR": ":",
        "GIT_INDEX_FILE": index,
    }
    for command in hooks.commands[name]:
        ran = shell._replace(env=env).run("hook", [*command, *args])
        if ran.code:
            break
    return ran


def _pause_if_branch_is_refused(workspace: Workspace, slot: Slot, refusal: CommandResult) -> None:
    """Pause the run if the hook forbids all commits to the target, which no worker can fix."""
    target = workspace.records.run.target
    if "branch" not in refusal.output.lower() and target not in refusal.output:
        return
    off_the_branch = _run_commands(workspace, slot, "pre-commit", str(slot.worktree.own_index()))
    if not off_the_branch.code:
        message = (
            f"the pre-commit hook rejects all commits on {target}; run again with --onto BRANCH"
        )
        workspace.records.context.pause(message)
        raise held("branch-refused", message)


def _tree_after_hook(records: Records, slot: Slot, parent: str, tree: str) -> str:
    """Return `tree` with the hook's edits to the task's files, and with whatever the hook staged.

    Other files that the hook wrote, such as caches, are left out.
    """
    repo = records.repo
    files = slot.capture().tree
    slot.mark_saved(files)
    if files == tree:
        return tree
    wanted = {change.path for change in diffs.changes(repo, parent, tree, renames=False)}
    wanted |= set(slot.worktree.staged_paths(tree))
    edits = {
        change.path: None if change.status == "D" else trees.TreeEntry(change.mode, change.blob)
        for change in diffs.changes(repo, tree, files, renames=False)
        if change.path in wanted and change.path not in records.context.bookkeeping
    }
    return trees.with_files(repo, tree, edits) if edits else tree
