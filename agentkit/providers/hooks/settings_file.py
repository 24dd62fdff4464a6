"""Install the drain hook in a JSON settings file that is the user's, as for Claude Code."""

from collections.abc import Mapping, Sequence

from agentkit.core.errors import AgentkitError
from agentkit.providers.base import HookStatus, Provider
from agentkit.providers.hooks.entries import HookEntry
from agentkit.providers.hooks.home import Home
from agentkit.providers.hooks.hook_table import HookTable


class SettingsFileHook:
    """A `DrainHook` that adds entries to the file `name` in the provider's home."""

    def __init__(self, provider: Provider, name: str, entries: Sequence[HookEntry]) -> None:
        self._provider = provider
        self._name = name
        self._entries = entries

    def status(self, env: Mapping[str, str]) -> HookStatus:
        table = self._table(env)
        try:
            root = table.read()
        except AgentkitError as error:
            return HookStatus(str(table.file), False, None, error.message)
        problem = None
        switch = root.member("disableAllHooks")
        if switch and switch.value:
            problem = f"{table.file} sets disableAllHooks"
        outdated = table.is_outdated(root)
        installed = outdated or table.positions(root) is not None
        return HookStatus(str(table.file), installed, None, problem, outdated)

    def install(self, env: Mapping[str, str]) -> bool:
        table = self._table(env)
        with table.home.editing() as receipt:
            return table.install(receipt)

    def uninstall(self, env: Mapping[str, str]) -> bool:
        table = self._table(env)
        if not table.home.path.is_dir():
            return False
        with table.home.editing() as receipt:
            changed = table.uninstall(receipt)
            table.home.clean_up(receipt)
        return changed

    def _table(self, env: Mapping[str, str]) -> HookTable:
        return HookTable(Home(self._provider, env), self._name, self._entries)
