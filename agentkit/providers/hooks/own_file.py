"""Install the drain hook as a file of its own, in a folder whose files the CLI all loads."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from agentkit.core.errors import AgentkitError
from agentkit.files import private_folder
from agentkit.providers.base import HookStatus, Provider
from agentkit.providers.hooks.entries import MARKER, is_for_workers_only
from agentkit.providers.hooks.home import Home


class OwnFileHook:
    """A `DrainHook` that writes `text` to the file `name` in the provider's home.

    The text must mention `AGENTKIT_DRAIN`, which marks the file as agentkit's.
    """

    def __init__(self, provider: Provider, name: str, text: str) -> None:
        self._provider = provider
        self._name = name
        self._text = text

    def status(self, env: Mapping[str, str]) -> HookStatus:
        home = Home(self._provider, env)
        file = str(home.path / self._name)
        try:
            text = self._read_own_file(home)
        except AgentkitError as error:
            return HookStatus(file, False, None, error.message)
        is_current = text == self._text
        outdated = not is_current and is_for_workers_only(text)
        return HookStatus(file, is_current or outdated, None, None, outdated)

    def install(self, env: Mapping[str, str]) -> bool:
        home = Home(self._provider, env)
        with home.editing() as receipt:
            if self._read_own_file(home) == self._text:
                return False
            folder = Path(self._name).parent
            if not (home.path / folder).is_dir():
                receipt.files.add(str(folder))
                home.save_receipt(receipt)
                private_folder(home.path / folder)
            home.write(self._name, self._text, receipt)
        return True

    def uninstall(self, env: Mapping[str, str]) -> bool:
        home = Home(self._provider, env)
        if not home.path.is_dir():
            return False
        with home.editing() as receipt:
            file = home.path / self._name
            installed = MARKER in home.read(self._name)
            if installed:
                file.unlink()
            if str(Path(self._name).parent) in receipt.files:
                with suppress(OSError):  # the user has put hooks of their own there since
                    file.parent.rmdir()
            home.clean_up(receipt)
        return installed

    def _read_own_file(self, home: Home) -> str:
        """Return the file's text, empty if it is missing. Raise if the file is not agentkit's."""
        text = home.read(self._name)
        if text and MARKER not in text:
            message = f"{home.path / self._name} already exists, and agentkit did not create it"
            raise AgentkitError(
                "foreign-hook", message, "rename it, then run `agentkit hooks install`"
            )
        return text
