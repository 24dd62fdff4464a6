"""Registering agentkit's MCP server with an agent CLI, through that CLI's own `mcp` command."""

import os
import shlex
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.files import rewrite
from agentkit.providers.base import Provider
from agentkit.providers.hooks import json_edits
from agentkit.providers.options import in_home

NAME = "agentkit"
_LONGEST_CALL = 6 * 3600
"""In seconds. A dispatch is a turn of up to two hours, and then its checks."""
_IN_MILLISECONDS = ("--timeout", str(_LONGEST_CALL * 1000))
_TIME_LIMIT = 60.0

Env = Mapping[str, str]


class Server(NamedTuple):
    argv: Sequence[str]
    variables: Sequence[str]
    """The names of those that it needs, for a client that passes on no others."""


def _amend_codex(env: Env, server: Server) -> None:
    """Codex gives a server little of its environment, and little time."""
    limits = {"startup_timeout_sec": int(_TIME_LIMIT), "tool_timeout_sec": _LONGEST_CALL}
    settings = {**limits, "env_vars": list(server.variables)}
    _amend_toml(in_home(env, "CODEX_HOME", ".codex", "config.toml"), settings)


def _amend_grok(env: Env, server: Server) -> None:
    settings = {"tool_timeout_sec": _LONGEST_CALL}
    _amend_toml(in_home(env, "GROK_HOME", ".grok", "config.toml"), settings)


def _amend_toml(file: Path | None, settings: Mapping[str, object]) -> None:
    import tomlkit

    if file is None:
        raise AgentkitError("no-home", "HOME is not set", "set it")
    try:
        document = tomlkit.parse(file.read_bytes().decode("utf-8-sig"))
        document["mcp_servers"][NAME].update(settings)
    except (ValueError, KeyError) as error:
        hint = f"set {', '.join(settings)} under [mcp_servers.{NAME}] yourself"
        raise AgentkitError("unreadable-settings", f"{file}: {error}", hint) from None
    rewrite(file, tomlkit.dumps(document).encode())


def _remove_from_opencode(env: Env) -> None:
    """It has no command for that."""
    for name in ("opencode/opencode.json", "opencode/opencode.jsonc"):
        file = in_home(env, "XDG_CONFIG_HOME", ".config", name)
        if file is None or not file.is_file():
            continue
        text = file.read_bytes().decode(errors="surrogateescape")
        try:
            servers = json_edits.parse(text).member("mcp") if NAME in text else None
        except ValueError as error:
            raise AgentkitError("unreadable-settings", f"{file}: {error}", "correct it") from None
        if servers and (ours := servers.member(NAME)):
            text = json_edits.without_item(text, servers, ours)
            rewrite(file, text.encode(errors="surrogateescape"))


class _Client(NamedTuple):
    scope: tuple[str, ...] = ()
    """The options that mean the user's settings, and so every repository."""
    options: tuple[str, ...] = ()
    replaces: bool = True
    """False where adding a name twice is an error."""
    amend: Callable[[Env, Server], None] | None = None
    remove: Callable[[Env], None] | None = None


_USER = ("--scope", "user")
_CLIENTS = {
    "claude": _Client(_USER, replaces=False),
    "codex": _Client(amend=_amend_codex),
    "grok": _Client(_USER, amend=_amend_grok),
    "pi": _Client(),
    "copilot": _Client(options=_IN_MILLISECONDS, replaces=False),
    "gemini": _Client(_USER, _IN_MILLISECONDS),
    "opencode": _Client(remove=_remove_from_opencode),
}


def register(provider: Provider, env: Env, server: Server) -> None:
    """In the place of any server with agentkit's name."""
    client = _client(provider, server.argv)
    if not client.replaces:
        unregister(provider, env)
    program, *rest = server.argv
    # Gemini alone takes the program before the `--`.
    command = (program, "--", *rest) if provider.name == "gemini" else ("--", program, *rest)
    done = _ask(provider, env, "add", *client.scope, *client.options, NAME, *command)
    if done.returncode:
        raise _refusal(done)
    if client.amend:
        client.amend(env, server)


def unregister(provider: Provider, env: Env) -> None:
    client = _client(provider, ())
    if client.remove:
        client.remove(env)
        return
    done = _ask(provider, env, "remove", *client.scope, NAME)
    if done.returncode and not _was_absent(done.stdout):
        raise _refusal(done)


def _was_absent(said: str) -> bool:
    """Each words it in its own way, and all name the server."""
    return NAME in said and any(word in said.lower() for word in ("no ", "not found"))


def _client(provider: Provider, argv: Sequence[str]) -> _Client:
    if provider.tested_version and provider.name in _CLIENTS:
        return _CLIENTS[provider.name]
    hint = f"add a stdio server to its settings yourself: {shlex.join(argv)}" if argv else None
    raise UsageError("no-mcp-client", f"agentkit cannot edit the servers of {provider.name}", hint)


def _ask(provider: Provider, env: Env, *args: str) -> "subprocess.CompletedProcess[str]":
    """Outside any repository, so that no project's settings have a say."""
    try:
        return subprocess.run(
            [provider.program, "mcp", *args],
            cwd=os.sep,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=_TIME_LIMIT,
        )
    except subprocess.TimeoutExpired:
        message = f"`{provider.program} mcp {args[0]}` did not end within {_TIME_LIMIT:.0f} s"
        raise AgentkitError("mcp-refused", message, "run it yourself to see why") from None


def _refusal(done: "subprocess.CompletedProcess[str]") -> AgentkitError:
    message = f"`{' '.join(done.args[:3])}` exited with {done.returncode}: {done.stdout.strip()}"
    return AgentkitError("mcp-refused", message, "correct that, or upgrade the agent CLI")
