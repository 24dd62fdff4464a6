"""agentkit's entries in a table of hooks of Claude Code's shape, which other CLIs share."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from agentkit.core.errors import AgentkitError
from agentkit.providers.hooks import json_edits
from agentkit.providers.hooks.home import Home, Receipt
from agentkit.providers.hooks.json_edits import Node

_OPENING = '[ -r "${AGENTKIT_DRAIN:-}" ] || exit 0; '
_NO_SETTINGS = "{}\n"


class Entry(NamedTuple):
    """Nothing in an entry may ever change: Codex would silently stop running it."""

    event: str
    provider: str
    step: str
    matcher: str | None = None

    @property
    def command(self) -> str:
        """Sourcing saves a process. The trap keeps a damaged shim from exiting 2, "block"."""
        arguments = f"set -- {self.provider} {self.step}"
        return f"{_OPENING}trap 'exit 0' EXIT; {arguments}; . \"$AGENTKIT_DRAIN\""

    @property
    def group(self) -> dict[str, object]:
        handler = {"type": "command", "command": self.command, "timeout": 30}
        return {**({"matcher": self.matcher} if self.matcher else {}), "hooks": [handler]}


def settings_of(entries: Sequence[Entry]) -> dict[str, object]:
    """Settings that hold these hooks and nothing else."""
    return {"hooks": {entry.event: [entry.group] for entry in entries}}


def is_ours(command: object) -> bool:
    return isinstance(command, str) and command.startswith(_OPENING)


class _Place(NamedTuple):
    event: Node
    group: Node
    handlers: Node
    handler: Node


class HookTable:
    """With `positional`, the provider knows a hook by its index, so no other hook may move."""

    def __init__(
        self, home: Home, name: str, entries: Sequence[Entry], *, positional: bool = False
    ) -> None:
        self.home = home
        self.file = home.path / name
        self._entries = entries
        self._positional = positional

    def read(self) -> Node:
        text = self.home.read(self.file.name)
        return self._parse(text if text.strip() else _NO_SETTINGS)

    def places(self, root: Node) -> list[tuple[str, int]] | None:
        """Each entry's event and index; None unless all are there, once each and unchanged."""
        ours = _ours(root)
        wanted = [(entry.event, entry.group) for entry in self._entries]
        found = [(place.event.key, place.group.value) for place in ours]
        if len(found) != len(wanted) or any(entry not in found for entry in wanted):
            return None
        return [(str(place.event.key), place.event.items.index(place.group)) for place in ours]

    def install(self, receipt: Receipt) -> bool:
        text = self.home.read(self.file.name)
        if not text.strip():
            receipt.blank = True
            text += _NO_SETTINGS
        root = self._parse(text)
        if self.places(root) is not None:
            return False
        if not _ours(root) and (hooks := root.member("hooks")):
            receipt.empty = {str(node.key) for node in (hooks, *hooks.items) if not node.items}
        text = self._without_ours(text, receipt)
        for entry in self._entries:
            text = self._with(text, entry)
        self.home.write(self.file.name, text, receipt)
        return True

    def uninstall(self, receipt: Receipt) -> bool:
        if not _ours(self.read()):
            return False
        text = self._without_ours(self.home.read(self.file.name), receipt)
        if receipt.blank and text.strip() == _NO_SETTINGS.strip():
            text = text.removesuffix(_NO_SETTINGS)
        self.home.write(self.file.name, text, receipt)
        return True

    def _with(self, text: str, entry: Entry) -> str:
        root = self._parse(text)
        if (hooks := root.member("hooks")) is None:
            return json_edits.with_item(text, root, "hooks", {entry.event: [entry.group]})
        if (groups := hooks.member(entry.event)) is None:
            return json_edits.with_item(text, hooks, entry.event, [entry.group])
        return json_edits.with_item(text, groups, None, entry.group)

    def _without_ours(self, text: str, receipt: Receipt) -> str:
        while ours := _ours(root := self._parse(text)):
            text = self._without(text, root, ours[-1], receipt)
        return text

    def _without(self, text: str, root: Node, place: _Place, receipt: Receipt) -> str:
        """Remove a handler, and the containers that were there for it alone."""
        event, group, handlers, handler = place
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
                for entry in self._entries:
                    _expect(text, hooks.member(entry.event), list, f'"{entry.event}" to be a list')
        except json.JSONDecodeError as error:
            message = f"{self.file}:{error.lineno}: cannot be read: {error.msg}"
            hint = "correct the file, then run `agentkit hooks install`"
            raise AgentkitError("unreadable-settings", message, hint) from error
        return root


def _expect(text: str, node: Node | None, kind: type, what: str) -> None:
    if node and not isinstance(node.value, kind):
        raise json.JSONDecodeError(f"Expecting {what}", text, node.opening)


def _ours(root: Node) -> list[_Place]:
    hooks = root.member("hooks")
    return [
        _Place(event, group, handlers, handler)
        for event in (hooks.items if hooks else ())
        for group in event.items
        if (handlers := group.member("hooks"))
        for handler in handlers.items
        if (command := handler.member("command")) and is_ours(command.value)
    ]
