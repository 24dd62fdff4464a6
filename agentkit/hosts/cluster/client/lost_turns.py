"""Fetching the edits that a turn made after its last snapshot, once its host is back."""

import time
from collections.abc import Callable, Sequence

from agentkit.git import trees
from agentkit.hosts.cluster.client.link import HostLost, OnPoll
from agentkit.hosts.cluster.client.mirror import Mirror
from agentkit.hosts.cluster.client.transfer import ObjectTransfer
from agentkit.hosts.cluster.messages import Order, Ticket
from agentkit.hosts.cluster.roster import Host
from agentkit.hosts.placement import LostTurn
from agentkit.ledger.records import KEPT_REFS

_RESTART_SECONDS = 30.0
"""How long a task waits for its host to be restarted, before it continues on another."""
_TICK_SECONDS = 0.2


class LostTurns:
    """Brings one dispatch's edits back from the hosts that it has lost."""

    def __init__(
        self,
        transfer: ObjectTransfer,
        mirror: Mirror,
        order: Order,
        report: Callable[[str, str], None],
    ) -> None:
        self.has_changed_mirror = False
        self._transfer = transfer
        self._mirror = mirror
        self._repo = mirror.slot.repo
        self._order = order
        self._report = report

    def await_hosts(self, turns: Sequence[LostTurn], tick: OnPoll) -> None:
        """Wait a short time for the hosts whose edits the task could still continue from."""
        awaited = [turn for turn in turns if not turn.is_overtaken]
        deadline = time.monotonic() + min(self._transfer.link.patience, _RESTART_SECONDS)
        while not all(map(self._host_of, awaited)) and time.monotonic() < deadline:
            tick()
            time.sleep(_TICK_SECONDS)

    def fetch(self, turn: LostTurn, files: str, tick: OnPoll) -> bool:
        """Fetch a turn's edits, and return False if its host cannot send them now.

        `files` is the commit that the mirror has. The edits are added to the mirror, or put on a
        ref if the task has moved on without them.
        """
        host = self._host_of(turn)
        if host is None:
            return False
        ticket = self._ticket(turn)
        try:
            remains = self._transfer.reclaim(host, ticket, (turn.received, self._order.base), tick)
            last = remains.snapshot.commit if remains.snapshot else turn.received
            has_edits = trees.tree_of(self._repo, last) != trees.tree_of(self._repo, turn.received)
            if has_edits and not self._add_to_mirror(turn, last, files):
                self._set_aside(turn, last)
                return True
        except HostLost:
            return False
        if remains.ignored and not turn.is_overtaken:
            self._mirror.write_ignored(remains.ignored)
            self.has_changed_mirror = True
        self._transfer.confirm(host, ticket)
        return True

    def report_unfetched(self, turn: LostTurn) -> None:
        """Say where the edits of a turn are, and how an interrupted task gets them."""
        self._report(
            "unfetched",
            f"host {turn.host_name} keeps any edits since the last snapshot on "
            f"{self._ticket(turn).ref}; `agentkit resume` fetches them once that host is back",
        )

    def report_left_behind(self, turn: LostTurn) -> None:
        """Say where the edits of a turn are, which the task continues without."""
        self._report(
            "left-behind",
            f"host {turn.host_name} is not back, so the task continues from its last snapshot; "
            f"that host keeps any later edits on {self._ticket(turn).ref}",
        )

    def _add_to_mirror(self, turn: LostTurn, last: str, files: str) -> bool:
        """Merge the edits into the mirror, unless they conflict or were done again elsewhere."""
        if turn.is_overtaken:
            return False
        edits = trees.private_commit(self._repo, last, turn.received, "A lost turn's edits")
        tree, conflicts = trees.replay(self._repo, turn.received, edits, files)
        if conflicts:
            return False
        self._mirror.write_snapshot(trees.private_commit(self._repo, tree, files, "Merged edits"))
        self.has_changed_mirror = True
        self._report("fetched", f"the last edits on host {turn.host_name} were fetched")
        return True

    def _set_aside(self, turn: LostTurn, commit: str) -> None:
        ref = KEPT_REFS + commit[:12]
        self._repo.set_ref(ref, commit)
        self._report(
            "set-aside",
            f"the task has changed since host {turn.host_name} was lost, "
            f"so the last edits on that host are saved on {ref}",
        )

    def _host_of(self, turn: LostTurn) -> Host | None:
        return self._transfer.link.host_with_id(turn.host)

    def _ticket(self, turn: LostTurn) -> Ticket:
        return Ticket(self._order.ticket.dispatch, turn.epoch)
