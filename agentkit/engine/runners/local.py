"""Run turns and checks as processes on this machine. The other runners override parts of this."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from agentkit.core import layout
from agentkit.core.errors import AgentkitError
from agentkit.core.states import FailureClass
from agentkit.core.units import parse_duration
from agentkit.engine.dispatch import kept_changes
from agentkit.engine.dispatch.outcomes import failed
from agentkit.engine.dispatch.workspace import Workspace
from agentkit.engine.run import brief
from agentkit.engine.runners import compaction
from agentkit.engine.runners.runner import Runner, TurnEnd
from agentkit.hosts import drain_hook, placement
from agentkit.hosts.drain_hook import GuardRules
from agentkit.hosts.invocation import Invocation
from agentkit.hosts.shell import CommandResult
from agentkit.hosts.slots.place import Place
from agentkit.hosts.slots.slot import Slot
from agentkit.hosts.turn import Turn
from agentkit.hosts.worker import Worker
from agentkit.providers.acp.agent import AcpProvider
from agentkit.providers.base import Transcript, Usage


class LocalRunner(Runner):
    is_attended = False

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._records = workspace.records

    def current_turn(self) -> Turn:
        return Turn(self._records.folder, self._records.dispatch.turn)

    def start(self, place: Place, turn: Turn) -> None:
        if not self._workspace.stop.is_set():
            self._records.note_sandbox(self._records.context.sandbox.use)
            self._invocation(place, turn).start(turn.watch)
            self._note_started(f" in worktree {place.name}")

    def transcript(self, turn: Turn) -> Transcript:
        dispatch = self._records.dispatch
        used_before = Usage(dispatch.session_tokens, dispatch.session_cost)
        provider = self._records.task_settings.provider
        return provider.transcript(used_before, str(turn.paths.provider_folder))

    def after_turn(self, turn: Turn, transcript: Transcript) -> TurnEnd:
        ending = turn.ending(transcript, self._time_limit())
        if ending and not ending.failure:
            self._warn_if_hook_was_skipped(turn)
        return TurnEnd(ending)

    def can_resume(self, place: Place) -> bool:
        was_remote = placement.mark_local(
            self._records.folder
        )  # the session stayed on that machine
        return self._has_session_in(place) and not was_remote

    def before_resume(self, place: Place) -> None:
        compaction.compact_if_idle(self._workspace, place, self._worker(place))

    def check(self, place: Place, kind: str, script: str) -> CommandResult:
        self._records.note_sandbox(self._records.context.sandbox.use)
        ran = self._workspace.shell(place).script(kind, script)
        return kept_changes.explain(self._records, ran)

    def _invocation(self, place: Place, turn: Turn) -> Invocation:
        worker = self._worker(place)
        with failing_as_spawn():
            return worker.headless(turn.paths, resident_idle=self._idle_limit()).invocation

    def _worker(self, place: Place) -> Worker:
        records = self._records
        return Worker(
            provider=records.task_settings.provider,
            launch=records.launch_options(),
            worktree=place.path,
            env=self._workspace.worker_environment(place),
            guard=self._guard_rules(place),
            inbox=records.context.project.inbox_folder(records.entry),
            timeout=self._time_limit(),
            lease=self._workspace.ports.fileno(),
            sandbox=self._workspace.sandbox(place),
        )

    def _guard_rules(self, place: Place) -> GuardRules:
        records = self._records
        gates, files = records.run.settings.gates, records.task.files
        return GuardRules(
            protected=(layout.SETTINGS, layout.HOME, *layout.bookkeeping_paths(records.run.plan)),
            forbidden=gates.forbidden,
            only=files if gates.scope == "enforce" and files else None,
            needs_report=records.task_settings.provider.needs_report
            and brief.writes_report(records.run),
            is_checkout=not isinstance(place, Slot),
            checkouts=(records.repo.checkout, records.repo.home),
        )

    def _time_limit(self) -> float:
        return self._records.task_settings.timeout

    def _idle_limit(self) -> float:
        return parse_duration(self._records.run.settings.run.warm_idle)

    def _has_session_in(self, place: Place) -> bool:
        """Whether there is a session to resume here. An agent finds it by the folder's path."""
        dispatch = self._records.dispatch
        can_resume = self._records.task_settings.provider.abilities.resume
        return can_resume and bool(dispatch.session) and place.name == dispatch.slot

    def _note_started(self, where: str = "") -> None:
        records = self._records
        if records.entry.started is None:  # a child or a reviewer is shown only from here on
            records.update_entry(started=time.time())
        provider = records.task_settings.provider.name
        records.record_event(
            "turn", "started", f"turn {records.dispatch.turn} of {provider}{where}"
        )

    def _expects_hook(self) -> bool:
        """Whether the provider should run the drain hook. Over ACP, the bridge is the guard."""
        provider = self._records.task_settings.provider
        needs_hook = provider.hook is not None and not isinstance(provider, AcpProvider)
        return needs_hook and self._records.run.settings.hooks.install

    def _warn_if_hook_was_skipped(self, turn: Turn) -> None:
        records, provider = self._records, self._records.task_settings.provider
        if self._expects_hook() and not drain_hook.hook_ran(turn.hook_folder):
            records.update(hook_skipped=True)
            records.context.warn(
                f"{provider.name} did not run agentkit's drain hook, so the guard is off "
                "and messages arrive only when a turn ends; see `agentkit hooks status`"
            )


@contextmanager
def failing_as_spawn() -> Iterator[None]:
    """Within this block, an error means that the worker cannot start, which fails the attempt."""
    try:
        yield
    except AgentkitError as error:
        raise failed(FailureClass.SPAWN, error.message, hint=error.hint) from error
