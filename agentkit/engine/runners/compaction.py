"""Compacting a session that has lain idle: its cache is cold, so each token is paid in full."""

import time

from msgspec.structs import replace

from agentkit.core.settings import ProviderSettings
from agentkit.core.units import seconds
from agentkit.engine.job import Job
from agentkit.files import write_atomically
from agentkit.hosts.slots.place import Place

_TIME_LIMIT = 300.0


def compact_if_idle(job: Job, place: Place) -> None:
    """Before a resume. Whatever goes wrong here, the resume goes ahead."""
    provider, dispatch = job.terms.provider, job.dispatch
    after = job.run.settings.providers.get(provider.name, ProviderSettings()).compact_after
    if after is None or time.time() - (dispatch.idle_since or time.time()) < seconds(after):
        return
    launch = replace(job.records.launch_options(), folder=str(job.records.folder))
    compaction = provider.compaction(launch)
    if compaction is None or job.remote:
        return
    job.records.update(idle_since=None)
    job.records.show_action("compacting its session")
    write_atomically(job.records.folder / "compaction.txt", compaction.stdin.encode())
    shell = job.workspace.shell(place)._replace(
        env=job.workspace.worker_environment(place), timeout=_TIME_LIMIT
    )
    ran = shell.run("compaction", compaction.argv, stdin=job.records.folder / "compaction.txt")
    state = "not-compacted" if ran.code else "compacted"
    job.records.note("turn", state, f"the compaction {ran.how}")
