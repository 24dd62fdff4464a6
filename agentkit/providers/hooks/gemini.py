"""Install the drain hook as an extension of Gemini CLI.

Gemini cannot be given hooks for one launch: it ignores a file of system settings unless root owns
it. An extension at least leaves the user's settings.json alone.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from agentkit.core.errors import AgentkitError
from agentkit.files import private_folder, write_atomically
from agentkit.providers.base import HookStatus, Provider
from agentkit.providers.hooks.entries import MARKER, TIMEOUT_SECONDS, HookEntry
from agentkit.providers.hooks.home import Home

_FOLDER = ".gemini/extensions/agentkit"
_MANIFEST = f"{_FOLDER}/gemini-extension.json"
_HOOKS = f"{_FOLDER}/hooks/hooks.json"
_ENTRIES = (
    HookEntry("SessionStart", "gemini", "start"),
    HookEntry("BeforeTool", "gemini", "guard", "^(run_shell_command|write_file|replace)$"),
)


class GeminiHook:
    """A `DrainHook` that guards Gemini's own interface. Over ACP, the bridge does that."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider

    def status(self, env: Mapping[str, str]) -> HookStatus:
        home = Home(self._provider, env)
        file = str(home.path / _HOOKS)
        try:
            return HookStatus(file, _read_own_files(home) == _files(), None, None)
        except AgentkitError as error:
            return HookStatus(file, False, None, error.message)

    def install(self, env: Mapping[str, str]) -> bool:
        home = Home(self._provider, env)
        if _read_own_files(home) == _files():
            return False
        try:
            for name, text in _files().items():
                private_folder((home.path / name).parent)
                write_atomically(home.path / name, text.encode())
        except OSError as error:
            raise AgentkitError.of(error) from error
        return True

    def uninstall(self, env: Mapping[str, str]) -> bool:
        home = Home(self._provider, env)
        own = [name for name in _files() if MARKER in home.read(name)]
        for name in own:
            (home.path / name).unlink(missing_ok=True)
        if own:
            for folder in Path(_HOOKS).parents[:-1]:
                with suppress(OSError):  # it holds other files
                    (home.path / folder).rmdir()
        return bool(own)


def _files() -> dict[str, str]:
    """Return the text of each of the extension's files. The manifest, which enables it, is last."""
    hooks = {"hooks": {entry.event: [_group(entry)] for entry in _ENTRIES}}
    description = f"Guards agentkit's workers. It does nothing unless {MARKER} is set."
    manifest = {"name": "agentkit", "version": "1.0.0", "description": description}
    contents = {_HOOKS: hooks, _MANIFEST: manifest}
    return {name: json.dumps(content, indent=2) + "\n" for name, content in contents.items()}


def _group(entry: HookEntry) -> dict[str, object]:
    """Return an entry in Gemini's format, which has a name and counts in milliseconds."""
    handler = {"name": f"agentkit-{entry.step}", "type": "command", "command": entry.command}
    return entry.group | {"hooks": [handler | {"timeout": TIMEOUT_SECONDS * 1000}]}


def _read_own_files(home: Home) -> dict[str, str]:
    """Return the text of each file, empty if it is missing. Raise if one is not agentkit's."""
    texts = {name: home.read(name) for name in (_HOOKS, _MANIFEST)}
    if any(text and MARKER not in text for text in texts.values()):
        message = f"{home.path / _FOLDER} already exists, and agentkit did not create it"
        raise AgentkitError("foreign-hook", message, "rename it, then run `agentkit hooks install`")
    return texts
