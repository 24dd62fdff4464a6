"""Compact a session that has been idle. Its cache has expired, so every token costs full price."""

import time

from msgspec.structs import replace

from agentkit.core.settings import ProviderSettings
from agentkit.core.units import parse_duration
from agentkit.engine.dispatch.workspace import Workspace
from agentkit.files import private_folder, write_atomically
from agentkit.hosts.slots.place import Place
from agentkit.hosts.worker import Worker

_TIME_LIMIT = 300.0


def compact_if_idle(workspace: Workspace, place: Place, worker: Worker) -> None:
    """Compact the session before it is resumed. The turn goes ahead even if this fails."""
    records = workspace.records
    provider, idle_since = records.task_settings.provider, records.dispatch.idle_since
    after = records.run.settings.providers.get(provider.name, ProviderSettings()).compact_after
    idle = time.time() - idle_since if idle_since else 0
    if after is None or idle < parse_duration(after):
        return
    folder = private_folder(records.folder / "compaction")
    compaction = provider.compaction(replace(worker.options, folder=str(folder)))
    if compaction is None:
        return
    records.update(idle_since=None)
    records.set_current_action("compacting the worker's session")
    stdin = records.folder / "compaction.txt"
    write_atomically(stdin, compaction.stdin.encode())
    shell = workspace.shell(place)._replace(env=worker.launch_env, timeout=_TIME_LIMIT)
    ran = shell.run_confined("compaction", compaction.argv, stdin, worker.confinement(folder))
    state = "not-compacted" if ran.code else "compacted"
    records.record_event("turn", state, f"the compaction {ran.how}")
