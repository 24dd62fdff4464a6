"""Count an account's workers across all of the user's runs and repositories.

Each worker has a ticket: a file in the user's state folder, which its supervisor keeps locked. The
kernel frees that lock when the supervisor dies. The ticket then counts for as long as its worker
outlives the supervisor.
"""

import hashlib
import os
from collections.abc import Collection
from contextlib import ExitStack, suppress
from pathlib import Path

from agentkit.engine.project.accounts import Account
from agentkit.engine.run.context import RunContext
from agentkit.files import locked, private_folder
from agentkit.hosts.slots.outside_pool import state_folders
from agentkit.procs.watch import Watch


class AccountJobs:
    """The tickets that one supervisor holds, by task id."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._held: dict[str, ExitStack] = {}

    def reserve(self, task: str, account: Account) -> bool:
        """Take a ticket for a task. Return False if the account is at its limit."""
        return self._take(task, account, None)

    def hold(self, task: str, account: Account, dispatch_folder: Path) -> None:
        """Take a ticket for a task that has been admitted, even if that exceeds the limit."""
        self._take(task, account, dispatch_folder)

    def keep_only(self, tasks: Collection[str]) -> None:
        """Give up the tickets of all other tasks. The next count deletes their files."""
        for task in self._held.keys() - tasks:
            self._held.pop(task).close()

    def _take(self, task: str, account: Account, dispatch_folder: Path | None) -> bool:
        limit = account.settings.jobs
        if not limit:
            return True
        try:
            folder = self._folder_of(account)
            ticket = folder / _digest(self._context.repo.state, self._context.run.id, task)
            with locked(folder.with_suffix(".lock")):
                if task in self._held:
                    self._held.pop(task).close()
                if dispatch_folder is None and _count_others(ticket) >= limit:
                    return False
                ticket.write_bytes(bytes(dispatch_folder) if dispatch_folder else b"")
                self._held[task] = ExitStack()
                self._held[task].enter_context(locked(ticket))
        except OSError as error:
            self._context.warn(f"the jobs of {account.label} are counted in this run only: {error}")
        return True

    def _folder_of(self, account: Account) -> Path:
        """Return the folder of an account's tickets. Two names for one home are one account."""
        env = self._context.project.env
        states = state_folders(env)
        if not states:
            raise OSError("neither HOME nor XDG_STATE_HOME is set")
        home = account.home(env)
        identity = os.path.realpath(home) if home else account.name
        return private_folder(states[0] / "account-jobs" / _digest(account.provider.name, identity))


def _count_others(own: Path) -> int:
    """Count the other tickets that are in use, and delete the rest."""
    count = 0
    for ticket in own.parent.iterdir():
        if ticket == own:
            continue
        if _is_in_use(ticket):
            count += 1
        else:
            ticket.unlink()
    return count


def _is_in_use(ticket: Path) -> bool:
    with suppress(BlockingIOError), locked(ticket, wait=False):
        dispatch_folder = os.fsdecode(ticket.read_bytes())
        turns = Path(dispatch_folder).glob("turn-*") if dispatch_folder else ()
        return any(Watch(turn).alive() for turn in turns)
    return True


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
