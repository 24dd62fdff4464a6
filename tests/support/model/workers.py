"""Workers and checks. Each announces itself, then waits until the model opens its gate.

Every turn writes its own file, so the files in a tree show whose work the tree contains.
"""

import json
import os
import re
import select
import shlex
import signal
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

WORK_FOLDER = "tests"
"""All work is written as test files, because only those can be held as tests."""
CODE_FOLDER = "src"
"""An entrant that passes also writes code, or its rivals' tests would have nothing to run on."""

_GATE = (
    'echo "{} $$ ${{AGENTKIT_TASK:--}} ${{AGENTKIT_DISPATCH:--}} ${{AGENTKIT_ENTRANT:-0}}" '
    '>>"$GATES/arrivals"; kill -STOP $$; . "$GATES/$$"'
)
WORKER = (
    f'WORK={WORK_FOLDER}/$AGENTKIT_TASK.$AGENTKIT_DISPATCH.$$; echo begun >"$WORK"; '
    + _GATE.format("turn")
)
CHECK = '[ "$AGENTKIT_TASK" = tip ] && exit 0; ' + _GATE.format("check")
"""The untouched tip is always green, and its check needs no gate."""

REPORTS = {
    "pass": {"decision": "done"},
    "break": {"decision": "done"},
    "ask": {"decision": "ask", "questions": [{"question": "Which one?"}]},
    "block": {"decision": "blocked", "blocked_reason": "The service is down."},
    "red": {"decision": "done", "expect_fail": True},
}
"""How a turn can end. After `break` its check fails, and after `red` until later work lands."""


class Key(NamedTuple):
    target: str
    task: str

    def __str__(self):
        return f"{self.target}/{self.task}"


class Entrant(NamedTuple):
    race: str
    number: int

    @classmethod
    def from_id(cls, name):
        """Return the entrant with this `id` in a task's JSON, or None for any other name."""
        found = re.fullmatch(r"(d-\w+)\.e(\d)", name)
        return found and cls(found[1], int(found[2]))


@dataclass
class Gate:
    """A turn or a check that has started."""

    kind: str
    pid: int
    task: str
    dispatch: str
    number: int
    pidfd: int | None
    entrant_number: int
    """0 outside a race, and once the entrant has been chosen."""
    entrant: Entrant | None = None
    key: Key | None = None
    run: str | None = None
    outcome: str | None = None
    messages: int = 0
    """How many messages the task had been sent when the turn started."""
    may_be_cut_short: bool = False
    """A command overlapped the end of the turn."""

    @property
    def file(self):
        return f"{self.task}.{self.dispatch}.{self.pid}"

    @property
    def name(self):
        if self.key and self.entrant_number:
            return f"{self.key}.e{self.entrant_number}"
        return str(self.key or "other")

    def files_in_tree(self):
        return set(os.listdir(f"/proc/{self.pid}/cwd/{WORK_FOLDER}"))


class Workers:
    def __init__(self, folder):
        self._folder = folder
        folder.mkdir()
        self._arrivals = open(folder / "arrivals", "a+")  # noqa: SIM115 (until `close`)
        self.started = 0
        self.waiting = []
        self.turns = {}
        """The turns, by the name of the file that each wrote."""
        self.entrants = {}
        """The entrant that each dispatch was started for, if any."""

    def author_of(self, file):
        """Return the entrant whose dispatch wrote this file, if any."""
        turn = self.turns.get(file)
        return turn and self.entrants.get(turn.dispatch)

    def turns_of(self, entrant):
        return [turn for turn in self.turns.values() if turn.entrant == entrant]

    def close(self):
        self._arrivals.close()
        for gate in self.waiting:
            os.close(gate.pidfd)

    def new_arrivals(self):
        """Note who has come to a gate, and who has been stopped there. Call it at rest."""
        for gate in list(self.waiting):
            if select.select([gate.pidfd], [], [], 0)[0]:
                self._forget(gate)
        arrived = []
        for line in self._arrivals.readlines():
            kind, pid, task, dispatch, entrant = line.split()
            self.started += 1
            gate = Gate(kind, int(pid), task, dispatch, self.started, None, int(entrant))
            with suppress(ProcessLookupError):
                gate.pidfd = os.pidfd_open(gate.pid)
                self.waiting.append(gate)
            if kind == "turn":
                self.turns[gate.file] = gate
            arrived.append(gate)
        return arrived

    def end_turn(self, gate, outcome):
        gate.outcome = outcome
        report = shlex.quote(json.dumps({"summary": "Worked.", **REPORTS[outcome]}))
        made_for = f"{gate.key.target} {gate.task} {gate.dispatch} {outcome}"
        script = f'echo {made_for} >"$WORK"; echo {report} >"$AGENTKIT_REPORT"'
        if gate.entrant_number and outcome == "pass":
            script += f"; mkdir -p {CODE_FOLDER}; echo {made_for} >{CODE_FOLDER}/{gate.file}"
        self._open(gate, script)

    def end_check(self, gate, outcome, landed_files):
        """With `fail` the check fails. With `judge`, the work in its tree decides."""
        passes = outcome == "judge" and self._is_green(gate.files_in_tree(), landed_files)
        self._open(gate, "exit 0" if passes else "exit 1")

    def _is_green(self, files, landed_files):
        turns = sorted((self.turns[f] for f in files if f in self.turns), key=lambda t: t.number)
        latest = {turn.task: turn for turn in turns}
        for turn in latest.values():
            if turn.file in landed_files:
                continue
            if turn.outcome == "break":
                return False
            is_implemented = any(other.number > turn.number for other in latest.values())
            if turn.outcome == "red" and not is_implemented:
                return False
        return True

    def _open(self, gate, script):
        (self._folder / str(gate.pid)).write_text(script + "\n")
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(gate.pidfd, signal.SIGCONT)
        self._forget(gate)

    def _forget(self, gate):
        self.waiting.remove(gate)
        os.close(gate.pidfd)
