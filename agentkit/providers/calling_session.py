"""Find the agent session that is calling agentkit, through its shell or through MCP."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from agentkit.procs import kernel
from agentkit.providers import BUILT_IN

_SESSION_ID = re.compile(r"\w[\w-]{0,127}", re.ASCII)


class Session(NamedTuple):
    """One conversation in an agent CLI."""

    provider: str
    id: str


class _Origin(NamedTuple):
    """The ancestor process that set a session's variable."""

    distance: int
    pid: int


def session_named(provider: str, session_id: object) -> Session | None:
    """Return the session with this id. None if the id is missing, or is no safe file name."""
    if isinstance(session_id, str) and _SESSION_ID.fullmatch(session_id):
        return Session(provider, session_id)
    return None


def calling_session(env: Mapping[str, str]) -> Session | None:
    """Return the session that `env` names, if any.

    An agent that was started from another agent's shell inherits that agent's variables. The caller
    is then the agent that is the nearer ancestor, or nobody if that cannot be told.
    """
    origins = _sessions_in(env)
    nearest = min((origin.distance for origin in origins.values()), default=0)
    sessions = [session for session, origin in origins.items() if origin.distance == nearest]
    return sessions[0] if len(sessions) == 1 else None


def environment_of_mcp_call(env: Mapping[str, str], meta: Mapping[str, object]) -> dict[str, str]:
    """Return an MCP server's environment, changed to name the session that made one call.

    `meta` is the call's `_meta`. A server can outlive a session, or serve several.
    """
    session = _session_in_meta(meta) or _current_session(env)
    changed = without_session(env)
    if session:
        changed[BUILT_IN[session.provider].session_id_variables[0]] = session.id
    return changed


def without_session(env: Mapping[str, str]) -> dict[str, str]:
    """Return an environment in which no session counts as the caller."""
    names = {name for provider in BUILT_IN.values() for name in provider.session_id_variables}
    return {name: value for name, value in env.items() if name not in names}


def _session_in_meta(meta: Mapping[str, object]) -> Session | None:
    for provider in BUILT_IN.values():
        session = session_named(provider.name, provider.session_of_mcp_call(meta))
        if session:
            return session
    return None


def _current_session(env: Mapping[str, str]) -> Session | None:
    """Return the session that the CLI which started this process is in now."""
    first = calling_session(env)
    if first is None:
        return None
    pid = _sessions_in(env)[first].pid
    current_id = BUILT_IN[first.provider].session_of_process(pid, env)
    return session_named(first.provider, current_id) or first


def _sessions_in(env: Mapping[str, str]) -> dict[Session, _Origin]:
    sessions = {}
    for provider in BUILT_IN.values():
        for name in provider.session_id_variables:
            session = session_named(provider.name, env.get(name))
            if session:
                sessions[session] = _origin_of(name, session.id)
                break
    return sessions


def _origin_of(name: str, value: str) -> _Origin:
    """Return the nearest ancestor that was not itself started with this variable."""
    distance, pid = 0, os.getppid()
    while kernel.environment(pid).get(name) == value:
        process = kernel.process_info(pid)
        if process is None:
            break
        distance, pid = distance + 1, process.parent
    return _Origin(distance, pid)
