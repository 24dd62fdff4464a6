"""The environment variables of a dispatch's worker, and of its checks, hooks and setup."""

import os
import sysconfig
from collections.abc import Mapping

from agentkit.core import layout
from agentkit.engine.dispatch.records import Records
from agentkit.engine.project.accounts import without_credentials
from agentkit.engine.run import brief
from agentkit.git.history import WORKER_NAME
from agentkit.hosts import variables
from agentkit.hosts.slots.place import Place
from agentkit.providers.base import Provider

_AGENTKIT_PROGRAMS = sysconfig.get_path("scripts")


def for_commands(records: Records, place: Place, first_port: int) -> dict[str, str]:
    """Return the environment for checks, hooks and setup. It has no provider's credentials."""
    return _common(records, place, first_port, records.context.project.env, None)


def for_worker(records: Records, place: Place, first_port: int) -> dict[str, str]:
    """Return the worker's environment. It has the credentials of its own provider only."""
    dispatch, account = records.dispatch, records.task_settings.account
    inherited = account.environment_in(records.context.project)
    env = _common(records, place, first_port, inherited, account.provider)
    env["GIT_COMMITTER_NAME"] = f"{WORKER_NAME} {dispatch.id}"
    rules = brief.standing_rules(records.run, records.task)
    env["AGENTKIT_RULES"] = rules.replace("\n", " ")  # scripts read `env` line by line
    if dispatch.model:
        env["AGENTKIT_MODEL"] = dispatch.model
    if dispatch.effort:
        env["AGENTKIT_EFFORT"] = dispatch.effort
    if records.run.mode.is_read_only:
        env["AGENTKIT_READ_ONLY"] = "1"
    if records.run.request.planning:
        env["AGENTKIT_PLAN"] = str(place.path / layout.PLAN_DRAFT)
    if records.may_spawn:  # last on PATH, so that it hides none of the user's programs
        env["PATH"] = f"{env.get('PATH', os.defpath)}{os.pathsep}{_AGENTKIT_PROGRAMS}"
    return env


def _common(
    records: Records,
    place: Place,
    first_port: int,
    inherited: Mapping[str, str],
    provider: Provider | None,
) -> dict[str, str]:
    passed = records.run.settings.env.passed
    env = without_credentials(inherited, provider, records.context.credentials, passed)
    env["AGENTKIT_TASK"] = records.task.id
    env["AGENTKIT_DISPATCH"] = records.dispatch.id
    env["AGENTKIT_ATTEMPT"] = str(records.dispatch.attempt)
    if records.entry.entrant:
        env["AGENTKIT_ENTRANT"] = str(records.entry.entrant.number)
    env |= variables.for_place(place.name, place.path, first_port)
    return env
