"""Add and remove agentkit's entries in a JSON file of hooks in Claude Code's format."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from agentkit.core.errors import AgentkitError
from agentkit.providers.hooks import json_edits
from agentkit.providers.hooks.entries import HookEntry, is_agentkit_command, is_for_workers_only
from agentkit.providers.hooks.home import Home, Receipt
from agentkit.providers.hooks.json_edits import Node

_EMPTY_SETTINGS = "{}\n"


class _Location(NamedTuple):
    """One hook handler, and the nodes that contain it."""

    event: Node
    group: Node
    handlers: Node
    handler: Node


class HookTable:
    """The hooks in one file.

    `positional` means that the CLI identifies a hook by its index, so an edit must not move the
    user's hooks.
    """

    def __init__(
        self, home: Home, name: str, entries: Sequence[HookEntry], *, positional: bool = False
    ) -> None:
        self.home = home
        self.file = home.path / name
        self.entries = entries
        self._positional = positional

    def read(self) -> Node:
        text = self.home.read(self.file.name)
        return self._parse(text if text.strip() else _EMPTY_SETTINGS)

    def positions(self, root: Node) -> list[tuple[str, int]] | None:
        """Return each entry's event and index. None unless all are there, once and unchanged."""
        ours = _our_handlers(root)
        wanted = [(entry.event, entry.group) for entry in self.entries]
        found = [(location.event.key, location.group.value) for location in ours]
        if len(found) != len(wanted) or any(entry not in found for entry in wanted):
            return None
        return [(str(each.event.key), each.event.items.index(each.group)) for each in ours]

    def is_outdated(self, root: Node) -> bool:
        """Whether the entries are those of an older agentkit."""
        handlers = [location.handler.value for location in _our_handlers(root)]
        return is_for_workers_only(json.dumps(handlers))

    def install(self, receipt: Receipt) -> bool:
        """Add the entries, replacing outdated ones. Return whether the file changed."""
        text = self.home.read(self.file.name)
        if not text.strip():
            receipt.blank = True
            text += _EMPTY_SETTINGS
        root = self._parse(text)
        if self.positions(root) is not None:
            return False
        hooks = root.member("hooks")
        if hooks and not _our_handlers(root):
            receipt.empty = {str(node.key) for node in (hooks, *hooks.items) if not node.items}
        text = self._remove_our_handlers(text, receipt)
        for entry in self.entries:
            text = self._add_entry(text, entry)
        self.home.write(self.file.name, text, receipt)
        return True

    def uninstall(self, receipt: Receipt) -> bool:
        """Remove agentkit's entries. Return whether the file changed."""
        if not _our_handlers(self.read()):
            return False
        text = self._remove_our_handlers(self.home.read(self.file.name), receipt)
        if receipt.blank and text.strip() == _EMPTY_SETTINGS.strip():
            text = text.removesuffix(_EMPTY_SETTINGS)
        self.home.write(self.file.name, text, receipt)
        return True

    def _add_entry(self, text: str, entry: HookEntry) -> str:
        root = self._parse(text)
        hooks = root.member("hooks")
        if hooks is None:
            return json_edits.with_item(text, root, "hooks", {entry.event: [entry.group]})
        groups = hooks.member(entry.event)
        if groups is None:
            return json_edits.with_item(text, hooks, entry.event, [entry.group])
        return json_edits.with_item(text, groups, None, entry.group)

    def _remove_our_handlers(self, text: str, receipt: Receipt) -> str:
        """Remove the handlers, the last added first. Only that order restores every space."""
        order: dict[str | None, int] = {entry.event: at for at, entry in enumerate(self.entries)}
        while True:
            root = self._parse(text)
            ours = _our_handlers(root)
            if not ours:
                return text
            ours.sort(key=lambda location: order.get(location.event.key, -1))
            text = self._remove_handler(text, root, ours[-1], receipt)

    def _remove_handler(self, text: str, root: Node, location: _Location, receipt: Receipt) -> str:
        """Remove a handler and the containers that held only it, or leave a placeholder."""
        event, group, handlers, handler = location
        if len(handlers.items) > 1:
            if self._positional and handler is not handlers.items[-1]:
                return json_edits.with_value(text, handler, {"type": "command", "command": "true"})
            return json_edits.without_item(text, handlers, handler)
        if self._positional and group is not event.items[-1]:
            return json_edits.with_value(text, group, {"hooks": []})
        hooks = root.member("hooks")
        assert hooks is not None
        if len(event.items) > 1 or event.key in receipt.empty:
            return json_edits.without_item(text, event, group)
        if len(hooks.items) > 1 or hooks.key in receipt.empty:
            return json_edits.without_item(text, hooks, event)
        return json_edits.without_item(text, root, hooks)

    def _parse(self, text: str) -> Node:
        try:
            root = json_edits.parse(text)
            _expect(text, root, dict, "the settings to be an object")
            if hooks := root.member("hooks"):
                _expect(text, hooks, dict, '"hooks" to be an object')
                for entry in self.entries:
                    _expect(text, hooks.member(entry.event), list, f'"{entry.event}" to be a list')
        except json.JSONDecodeError as error:
            message = f"{self.file}:{error.lineno}: cannot be read: {error.msg}"
            hint = "correct the file, then run `agentkit hooks install`"
            raise AgentkitError("unreadable-settings", message, hint) from error
        return root


def _expect(text: str, node: Node | None, kind: type, what: str) -> None:
    if node and not isinstance(node.value, kind):
        raise json.JSONDecodeError(f"Expecting {what}", text, node.value_start)


def _our_handlers(root: Node) -> list[_Location]:
    hooks = root.member("hooks")
    if hooks is None:
        return []
    found = []
    for event in hooks.items:
        for group in event.items:
            handlers = group.member("hooks")
            if handlers is None:
                continue
            for handler in handlers.items:
                command = handler.member("command")
                if command and is_agentkit_command(command.value):
                    found.append(_Location(event, group, handlers, handler))
    return found
