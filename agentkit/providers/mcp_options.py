"""What a provider declares so that `mcp_clients` can register agentkit's MCP server with it."""

from collections.abc import Mapping
from typing import NamedTuple

MCP_CALL_SECONDS = 6 * 3600
"""How long a call to agentkit's MCP server may take: a turn of two hours, then its checks."""


class McpClient(NamedTuple):
    """How a CLI's `mcp add` and `mcp remove` commands differ from the usual form."""

    scope: tuple[str, ...] = ()
    """The options that select the user's settings, which apply to every repository."""
    add_options: tuple[str, ...] = ()
    replaces: bool = True
    """False if adding a name twice is an error."""
    program_before_dashes: bool = False
    """True for `add NAME PROGRAM -- ARGS`. The usual form is `add NAME -- PROGRAM ARGS`."""
    toml_settings: Mapping[str, object] = {}
    """Settings that `add` cannot set. agentkit writes them to `config.toml` in the CLI's home."""
    toml_variables_key: str | None = None
    """The setting there that lists the variables to pass on, if the CLI passes no others."""
    remove_from: tuple[str, ...] = ()
    """For a CLI without `remove`: its JSON settings files, relative to `XDG_CONFIG_HOME`."""
