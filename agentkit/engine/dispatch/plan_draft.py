"""A planner's latest draft, and a copy of the plan that it replaces.

Both are kept where `gc` leaves them, since either may be the only copy.
"""

import os
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from agentkit import plans
from agentkit.core.errors import AgentkitError
from agentkit.core.plan.task import Plan
from agentkit.engine.dispatch.records import Records
from agentkit.engine.plan import plan_state
from agentkit.engine.plan.plan_followers import refuse_if_followed
from agentkit.files import private_folder, rewrite, write_atomically, write_new
from agentkit.plans.source import Source


class Draft:
    def __init__(self, records: Records) -> None:
        assert records.run.request.planning is not None
        self.planning = records.run.request.planning
        self._records = records
        self._project = records.context.project
        self._plan_file = records.repo.checkout / self.planning.path
        folder = private_folder(records.repo.state / "plans")
        self.file = folder / f"{records.dispatch.id}.draft.md"
        self.copy = folder / f"{records.dispatch.id}.before.md"

    def copy_the_plan(self) -> None:
        write_atomically(self.copy, self._plan_file.read_bytes())

    @property
    def text_before(self) -> str:
        return text_of(_read(self.copy) or b"")

    @property
    def text(self) -> str:
        """The latest draft, or the plan from before if there is none yet."""
        content = _read(self.file)
        return self.text_before if content is None else text_of(content)

    def save(self, text: str) -> None:
        """Keep a draft, with the planner's own lines masked. The user's lines stay as they are."""
        users_lines = set(self.text_before.split("\n")) - {""}
        parts = []
        for is_users, lines in groupby(text.split("\n"), users_lines.__contains__):
            part = "\n".join(lines)
            parts.append(part if is_users else self._records.context.clean(part))
        write_atomically(self.file, "\n".join(parts).encode(errors="replace"))

    def parse(self, text: str) -> Plan:
        """Return the plan that a text would be, with the tasks that have landed marked as done."""
        repo = self._project.repo
        plan = plans.parse_plan(self.planning.path, text.encode())
        tip = plan_state.landing_tip(self._project)
        return plan_state.with_done_marked(repo, plan, tip, repo.commit("HEAD"), None)

    def put_in_place(self) -> None:
        """Write the draft as the plan, or raise if that would lose something. Safe to repeat."""
        name, before, text = self.planning.path, _read(self.copy), self.text
        if before and b"\r" in before:
            text = text.replace("\n", "\r\n")
        content = Source(name, before or b"").encode(text)
        with self._project.repo.lock_checkout():
            current = _read(self._plan_file)
            if current == content:
                return
            refuse_if_followed(self._project, name)
            if current != before or (before is None and os.path.lexists(self._plan_file)):
                raise AgentkitError("plan-changed", f"{name} changed while the planner worked")
            if before is None:
                write_new(self._plan_file, content)
            else:
                rewrite(self._plan_file, content)


def text_of(content: bytes) -> str:
    """Return a plan's text, with plain line ends."""
    return "\n".join(Source("the plan", content).lines)


def _read(file: Path) -> bytes | None:
    with suppress(FileNotFoundError):
        return file.read_bytes()
    return None
