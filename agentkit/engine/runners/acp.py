"""The life of a dispatch's ACP agent. It stays between turns, and is gone before work is judged."""

from collections.abc import Mapping
from pathlib import Path

from agentkit.core.states import TaskState
from agentkit.core.units import seconds
from agentkit.engine.dispatch import snapshots
from agentkit.engine.job import Job
from agentkit.hosts.resident import Resident
from agentkit.hosts.slots.place import Place
from agentkit.hosts.turn import Turn
from agentkit.providers.acp.agent import Acp
from agentkit.providers.acp.transcript import AcpTranscript
from agentkit.providers.base import Transcript


def start(job: Job, place: Place, provider: Acp) -> bool:
    """Have an agent that fits the job. Says whether it had one already."""
    return Resident(job.records.folder).ensure(
        provider,
        job.records.launch_options(),
        place.path,
        job.workspace.worker_environment(place),
        idle=seconds(job.run.settings.run.warm_idle),
        lease=job.workspace.ports.fileno(),
    )


def turn_command(job: Job, place: Place, provider: Acp, armed: Mapping[str, str]) -> list[str]:
    """`armed` names the guard's rules. The agent never sees it, so no hook guards a second time."""
    was_up = start(job, place, provider)
    job.records.note(
        "agent", "reused" if was_up else "started", f"{provider.name} in slot {place.name}"
    )
    rules = Path(armed["AGENTKIT_DRAIN_STATE"], "rules.json")
    return Resident(job.records.folder).turn(job.dispatch.session, rules)


def after_turn(job: Job, turn: Turn, transcript: Transcript) -> bool:
    """End an agent whose turn failed or was cut short. False if it never got the prompt."""
    if not isinstance(transcript, AcpTranscript):
        return True
    if transcript.lost:
        job.records.forget_session()  # so that the next prompt is the whole brief, with its history
        return False
    ending = turn.ending(transcript, job.terms.timeout)
    if ending is None or ending.failure:
        Resident(job.records.folder).end()
    return not transcript.unread


def retire(job: Job) -> None:
    """End the agent, unless it waits for an answer, and keep what it wrote since its turn."""
    resident, resting = Resident(job.records.folder), job.dispatch.resting
    if not resident.is_recorded or (resting and resting.state is TaskState.ASKING):
        return
    resident.end()
    if job.workspace.slot and job.workspace.slot_has_work():
        snapshots.take_snapshot(job.records, job.workspace.slot)
    resident.forget()
