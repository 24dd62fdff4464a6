"""Run turns on an ACP agent, which stays up between turns and is ended before work is judged."""

from agentkit.engine.dispatch.records import Records
from agentkit.engine.dispatch.workspace import Workspace
from agentkit.engine.runners.local import LocalRunner, failing_as_spawn
from agentkit.engine.runners.runner import TurnEnd
from agentkit.hosts.invocation import Invocation
from agentkit.hosts.resident import Resident
from agentkit.hosts.slots.place import Place
from agentkit.hosts.turn import Turn
from agentkit.providers.acp.agent import AcpProvider
from agentkit.providers.acp.transcript import AcpTranscript
from agentkit.providers.base import Transcript


class AcpRunner(LocalRunner):
    def __init__(self, workspace: Workspace, provider: AcpProvider) -> None:
        super().__init__(workspace)
        self._provider = provider

    def start_agent(self, place: Place) -> None:
        """Start the agent ahead of its first turn."""
        resident = Resident(self._records.folder)
        self._worker(place).start_resident(self._provider, resident, self._idle_limit())

    def after_turn(self, turn: Turn, transcript: Transcript) -> TurnEnd:
        if not after_acp_turn(self._records, turn, transcript):
            return TurnEnd(None)
        return super().after_turn(turn, transcript)

    def _invocation(self, place: Place, turn: Turn) -> Invocation:
        worker = self._worker(place)
        with failing_as_spawn():  # only the options: trouble with the agent's watcher may pass
            self._provider.argv(worker.launch)
        command = worker.headless(turn.paths, resident_idle=self._idle_limit())
        state = "reused" if command.reused_resident else "started"
        self._records.record_event(
            "agent", state, f"{self._provider.name} in worktree {place.name}"
        )
        return command.invocation


def after_acp_turn(records: Records, turn: Turn, transcript: Transcript) -> bool:
    """End an agent whose turn failed or was cut short. Returns whether it got the prompt."""
    if not isinstance(transcript, AcpTranscript):
        return True
    if transcript.session_lost:
        records.forget_session()
        return False
    ending = turn.ending(transcript, records.task_settings.timeout)
    if ending is None or ending.failure:
        Resident(records.folder).stop()
    return not transcript.prompt_unread
