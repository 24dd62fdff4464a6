"""The repository's commit hooks, as they were when the run began."""

from typing import NamedTuple

from agentkit.git.hooks import branch_view, hook_install
from agentkit.git.hooks.hook_commands import commands_for
from agentkit.git.hooks.users_hooks import LANDING_HOOKS
from agentkit.git.repository import Repository

_BEFORE_THE_COMMIT = ("pre-commit", "prepare-commit-msg", "commit-msg")


class SubjectTrial(NamedTuple):
    """The result of trying the usual commit subjects on the hooks, before the first turn."""

    accepted: int | None
    """The index in `subjects.candidate_subjects` of the first subject that the hooks accepted."""
    refusal: str | None
    """The hooks' output for the default subject, if they refused it."""


class RepoHooks:
    """Reads the hooks and git's commit settings once, before any worker can change them."""

    def __init__(self, repo: Repository, target: str) -> None:
        self.commands = {name: commands_for(repo, name) for name in LANDING_HOOKS}
        """For each hook's name, the commands that `git commit` would run."""
        self.commit_settings = branch_view.commit_settings(repo, target)
        self.subject_trial: SubjectTrial | None = None
        self._repo = repo
        self._fingerprint = hook_install.fingerprint(repo)

    @property
    def has_any(self) -> bool:
        return any(self.commands.values())

    @property
    def has_any_before_commit(self) -> bool:
        return any(self.commands[name] for name in _BEFORE_THE_COMMIT)

    def are_unchanged(self) -> bool:
        return hook_install.fingerprint(self._repo) == self._fingerprint

    def accept_changes(self) -> None:
        """Treat the hooks as unchanged from now on, because the user has approved them."""
        self._fingerprint = hook_install.fingerprint(self._repo)
