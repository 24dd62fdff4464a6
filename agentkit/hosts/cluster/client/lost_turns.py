"""Fetching the edits that a turn made after its last snapshot, once its host is back."""

import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from agentkit.git import trees
from agentkit.hosts.cluster.client.link import HostLost, OnPoll
from agentkit.hosts.cluster.client.mirror import Mirror
from agentkit.hosts.cluster.client.transfer import ObjectTransfer
from agentkit.hosts.cluster.messages import Order, Ticket, Work
from agentkit.hosts.cluster.roster import Host
from agentkit.hosts.placement import LostTurn, PlacementFile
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
        placement: PlacementFile,
        order: Order,
        report: Callable[[str, str], None],
    ) -> None:
        self._transfer = transfer
        self._mirror = mirror
        self._repo = mirror.slot.repo
        self._placement = placement
        self._order = order
        self._report = report

    def add_turn_in_progress(self) -> None:
        """Record the turn that a host was given and has not ended, if there is one."""
        self._placement.update(lost_turns=self._with_turn_in_progress())

    def await_hosts(self, tick: OnPoll) -> None:
        """Wait a short time for the hosts whose edits the task could still continue from."""
        awaited = [turn for turn in self._turns if not turn.is_overtaken]
        deadline = time.monotonic() + min(self._transfer.link.patience, _RESTART_SECONDS)
        while not all(map(self._host_of, awaited)) and time.monotonic() < deadline:
            tick()
            time.sleep(_TICK_SECONDS)

    def fetch(self, files: str, tick: OnPoll) -> bool:
        """Fetch the edits from the hosts that are back, and return whether the mirror changed.

        `files` is the commit that the mirror has.
        """
        has_changed = False
        for turn in self._turns:
            host = self._host_of(turn)
            if host:
                with suppress(HostLost):  # it is asked again before the next command
                    has_changed |= self._fetch_turn(host, turn, files, tick)
                    others = tuple(each for each in self._turns if each != turn)
                    self._placement.update(lost_turns=others)
        return has_changed

    def overtake(self) -> None:
        """Record that the task continues without the edits that have not come back."""
        for turn in self._turns:
            if not turn.is_overtaken:
                self._report(
                    "left-behind",
                    f"host {turn.host_name} is not back, so the task continues from its last "
                    f"snapshot; that host keeps any later edits on {self._ticket(turn).ref}",
                )
        if self._turns:
            overtaken = tuple(replace(turn, is_overtaken=True) for turn in self._turns)
            self._placement.update(lost_turns=overtaken)

    def report_unfetched(self) -> None:
        """Say where the edits are that have not come back. The warning outlasts their return."""
        for turn in self._with_turn_in_progress():
            if not turn.is_overtaken:
                self._report(
                    "unfetched",
                    f"any edits since the last snapshot were left on host {turn.host_name}, on "
                    f"{self._ticket(turn).ref} (a task fetches such edits if their host is back "
                    "when it continues)",
                )

    @property
    def _turns(self) -> tuple[LostTurn, ...]:
        return self._placement.now.lost_turns

    def _with_turn_in_progress(self) -> tuple[LostTurn, ...]:
        now = self._placement.now
        is_running = isinstance(self._order.command, Work) and now.command and not now.has_ended
        if not is_running or not now.host:
            return self._turns
        received = now.received or now.start or self._order.base
        turn = LostTurn(host=now.host, host_name=now.host_name, epoch=now.epoch, received=received)
        return (*(each for each in self._turns if each.epoch != turn.epoch), turn)

    def _fetch_turn(self, host: Host, turn: LostTurn, files: str, tick: OnPoll) -> bool:
        """Add a turn's edits to the mirror, or else to a ref. Return whether the mirror changed."""
        ticket = self._ticket(turn)
        remains = self._transfer.reclaim(host, ticket, (turn.received, self._order.base), tick)
        last = remains.snapshot.commit if remains.snapshot else turn.received
        has_edits = trees.tree_of(self._repo, last) != trees.tree_of(self._repo, turn.received)
        if has_edits and not self._add_to_mirror(turn, last, files):
            self._set_aside(turn, last)
            return False
        if turn.is_overtaken:
            return False
        self._mirror.write_ignored(remains.ignored)
        self._transfer.confirm(host, ticket)
        return has_edits or bool(remains.ignored)

    def _add_to_mirror(self, turn: LostTurn, last: str, files: str) -> bool:
        """Merge the edits into the mirror, unless they conflict or were done again elsewhere."""
        if turn.is_overtaken:
            return False
        edits = trees.private_commit(self._repo, last, turn.received, "A lost turn's edits")
        tree, conflicts = trees.replay(self._repo, turn.received, edits, files)
        if conflicts:
            return False
        self._mirror.write_snapshot(trees.private_commit(self._repo, tree, files, "Merged edits"))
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
