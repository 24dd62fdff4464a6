"""Install the drain hook in Codex's `hooks.json`, and mark it as trusted so that it runs."""

import hashlib
import os
from collections.abc import Mapping, Sequence

from agentkit.core.errors import AgentkitError
from agentkit.providers.base import HookStatus, Provider
from agentkit.providers.hooks.codex_config import CodexConfig
from agentkit.providers.hooks.entries import HookEntry, is_agentkit_command
from agentkit.providers.hooks.home import Home, Receipt
from agentkit.providers.hooks.hook_table import HookTable


class CodexHook:
    def __init__(self, provider: Provider, entries: Sequence[HookEntry]) -> None:
        self._provider = provider
        self._entries = entries

    def status(self, env: Mapping[str, str]) -> HookStatus:
        table = self._table(env)
        installed = False
        try:
            root = table.read()
            outdated = table.is_outdated(root)
            installed = outdated or table.positions(root) is not None
            config, receipt = CodexConfig(table.home), table.home.receipt()
            is_confirmed = outdated or receipt.confirmed == _trust_fingerprint(table)
            trusted = is_confirmed and config.trusts(receipt.trusted)
        except AgentkitError as error:
            return HookStatus(str(table.file), installed, False, error.message)
        problem = config.disabled_reason(receipt.trusted)
        if installed and not trusted:
            problem = problem or "Codex skips the drain hook because it does not trust the hook yet"
        return HookStatus(str(table.file), installed, trusted, problem, outdated)

    def install(self, env: Mapping[str, str]) -> bool:
        table = self._table(env)
        with table.home.editing() as receipt:
            config = CodexConfig(table.home)
            if reason := config.disabled_reason(receipt.trusted):
                raise _untrusted(reason)
            before = table.home.read(table.file.name)
            was_outdated = table.is_outdated(table.read())
            added = table.install(receipt)
            try:
                return _trust(table, receipt, env) or added
            except AgentkitError:
                if was_outdated:  # the old hook still steers workers
                    table.home.write(table.file.name, before, receipt)
                elif added:
                    _remove(table, receipt)
                raise

    def uninstall(self, env: Mapping[str, str]) -> bool:
        table = self._table(env)
        if not table.home.path.is_dir():
            return False
        with table.home.editing() as receipt:
            return _remove(table, receipt)

    def _table(self, env: Mapping[str, str]) -> HookTable:
        return HookTable(Home(self._provider, env), "hooks.json", self._entries, positional=True)


def _trust_fingerprint(table: HookTable) -> str:
    """Return all that Codex's trust depends on."""
    home = table.home.path
    positions = sorted(table.positions(table.read()) or ())
    groups = [entry.group for entry in table.entries]
    state = repr((str(home), os.path.realpath(home), positions, groups))
    return hashlib.sha256(state.encode()).hexdigest()


def _trust(table: HookTable, receipt: Receipt, env: Mapping[str, str]) -> bool:
    """Mark agentkit's hooks as trusted in config.toml. Return whether anything changed.

    Codex supplies the key and hash of each hook, and afterwards confirms that it trusts them.
    """
    # Imported here for start-up time: every run asks for the status, and few install.
    from agentkit.providers.hooks.codex_server import ListedHook, hook_lister

    def list_our_hooks() -> list[ListedHook]:
        listing = list_hooks()
        ours = [
            hook
            for hook in listing.hooks
            if is_agentkit_command(hook.command) and table.file.samefile(hook.source)
        ]
        if len(ours) != len(table.entries):
            message = f"Codex does not load the hooks in {table.file}"
            if listing.warnings:
                message += f": {listing.warnings[0]}"
            raise _untrusted(message)
        return ours

    before = (receipt.trusted, receipt.confirmed)
    with hook_lister(table.home.path, env) as list_hooks:
        hashes = {hook.key: hook.current_hash for hook in list_our_hooks()}
        changed = CodexConfig(table.home).add_trust(receipt, hashes)
        if any(hook.trust_status != "trusted" for hook in list_our_hooks()):
            raise _untrusted(f"Codex did not accept the trust recorded for {table.file}")
    receipt.trusted = hashes
    receipt.confirmed = _trust_fingerprint(table)
    table.home.save_receipt(receipt)
    return changed or before != (receipt.trusted, receipt.confirmed)


def _remove(table: HookTable, receipt: Receipt) -> bool:
    config = CodexConfig(table.home)  # first: if either file is unreadable, neither is changed
    changed = table.uninstall(receipt)
    changed |= config.remove_trust(receipt)
    table.home.clean_up(receipt)
    return changed


def _untrusted(message: str) -> AgentkitError:
    hint = "check /hooks in Codex; without the drain hook, messages arrive only when a turn ends"
    return AgentkitError("hook-untrusted", message, hint)
