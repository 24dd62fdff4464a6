"""Register agentkit's MCP server with an agent CLI, through that CLI's own `mcp` command."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.files import rewrite
from agentkit.providers.base import Provider
from agentkit.providers.hooks import json_edits
from agentkit.providers.mcp_options import McpClient

NAME = "agentkit"
_TIMEOUT_SECONDS = 60.0

Env = Mapping[str, str]


class Server(NamedTuple):
    argv: Sequence[str]
    variables: Sequence[str]
    """The names of the variables that the server needs, for a CLI that passes on no others."""


def register(provider: Provider, env: Env, server: Server) -> None:
    """Add the server to the user's settings, replacing any server with agentkit's name."""
    client = _client_of(provider, server.argv)
    if not client.replaces:
        unregister(provider, env)
    program, *arguments = server.argv
    command = ["--", program, *arguments]
    if client.program_before_dashes:
        command = [program, "--", *arguments]
    options = [*client.scope, *client.add_options]
    result = _run_mcp_command(provider, env, "add", *options, NAME, *command)
    if result.returncode:
        raise _command_failed(result)

    settings = dict(client.toml_settings)
    if client.toml_variables_key:
        settings[client.toml_variables_key] = list(server.variables)
    if settings:
        _update_config_toml(provider.home(env), settings)


def unregister(provider: Provider, env: Env) -> None:
    """Remove the server from the user's settings, if it is there."""
    client = _client_of(provider, ())
    if client.remove_from:
        for file in _config_files(env, client.remove_from):
            _remove_from_json(file)
        return
    result = _run_mcp_command(provider, env, "remove", *client.scope, NAME)
    if result.returncode and not _was_absent(result.stdout):
        raise _command_failed(result)


def _update_config_toml(home: Path | None, settings: Mapping[str, object]) -> None:
    import tomlkit  # for start-up time

    if home is None:
        raise AgentkitError("no-home", "HOME is not set", "set HOME to your home folder")
    file = home / "config.toml"
    try:
        document = tomlkit.parse(file.read_bytes().decode("utf-8-sig"))
        document["mcp_servers"][NAME].update(settings)
    except (ValueError, KeyError) as error:
        hint = f"set {', '.join(settings)} under [mcp_servers.{NAME}] yourself"
        raise AgentkitError("unreadable-settings", f"{file}: {error}", hint) from None
    rewrite(file, tomlkit.dumps(document).encode())


def _config_files(env: Env, names: Sequence[str]) -> list[Path]:
    """Return those of the named files that exist in the user's configuration folder."""
    if env.get("XDG_CONFIG_HOME"):
        folder = Path(env["XDG_CONFIG_HOME"])
    elif env.get("HOME"):
        folder = Path(env["HOME"], ".config")
    else:
        return []
    return [folder / name for name in names if (folder / name).is_file()]


def _remove_from_json(file: Path) -> None:
    text = file.read_bytes().decode(errors="surrogateescape")
    if NAME not in text:
        return
    try:
        servers = json_edits.parse(text).member("mcp")
    except ValueError as error:
        raise AgentkitError("unreadable-settings", f"{file}: {error}", "correct the file") from None
    if servers is None:
        return
    if server := servers.member(NAME):
        text = json_edits.without_item(text, servers, server)
        rewrite(file, text.encode(errors="surrogateescape"))


def _was_absent(output: str) -> bool:
    """Whether `mcp remove` failed because there was no such server. The CLIs' words differ."""
    return NAME in output and any(word in output.lower() for word in ("no ", "not found"))


def _client_of(provider: Provider, argv: Sequence[str]) -> McpClient:
    if provider.mcp_client is not None:
        return provider.mcp_client
    hint = f"add a stdio server to its settings yourself: {shlex.join(argv)}" if argv else None
    raise UsageError(
        "no-mcp-client", f"agentkit cannot edit the MCP servers of {provider.name}", hint
    )


def _run_mcp_command(provider: Provider, env: Env, *args: str) -> subprocess.CompletedProcess[str]:
    """Run `PROGRAM mcp ARGS` outside any repository, so that no project's settings apply."""
    try:
        return subprocess.run(
            [provider.program, "mcp", *args],
            cwd=os.sep,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        message = (
            f"`{provider.program} mcp {args[0]}` did not finish within {_TIMEOUT_SECONDS:.0f}s"
        )
        raise AgentkitError("mcp-refused", message, "run it yourself to see why") from None


def _command_failed(result: subprocess.CompletedProcess[str]) -> AgentkitError:
    command = " ".join(result.args[:3])
    message = f"`{command}` exited with {result.returncode}: {result.stdout.strip()}"
    return AgentkitError("mcp-refused", message, "correct that, or upgrade the agent CLI")
