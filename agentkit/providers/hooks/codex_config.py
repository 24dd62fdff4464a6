"""Read and edit the records of trusted hooks in Codex's `config.toml`."""

import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct, field

from agentkit.core.errors import AgentkitError
from agentkit.providers.hooks.home import Home, Receipt, Undo

_FILE_NAME = "config.toml"


class _TrustRecord(Struct):
    trusted_hash: str | None = None
    enabled: bool = True


class _Hooks(Struct):
    state: dict[str, _TrustRecord] = {}


class _Config(Struct):
    hooks: _Hooks = field(default_factory=_Hooks)
    features: dict[str, object] = {}


class CodexConfig:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._file = home.path / _FILE_NAME
        self._text = home.read(_FILE_NAME)
        try:
            config = msgspec.convert(tomllib.loads(self._text), _Config)
        except ValueError as error:
            raise self._unreadable(f"cannot be read: {error}") from error
        self._records = config.hooks.state
        self._features = config.features

    def trusts(self, hashes: Mapping[str, str]) -> bool:
        """Whether there is a trust record for each of these hooks, with this hash."""
        return bool(hashes) and all(self._has_record(key, value) for key, value in hashes.items())

    def disabled_reason(self, keys: Iterable[str]) -> str | None:
        """Describe the user's setting that keeps these hooks from running, if there is one."""
        if self._features.get("hooks", self._features.get("codex_hooks")) is False:
            return f"{self._file} turns hooks off, under [features]"
        if any(not self._records.get(key, _TrustRecord()).enabled for key in keys):
            return f"{self._file} disables agentkit's drain hook, under [hooks.state]"
        return None

    def add_trust(self, receipt: Receipt, hashes: Mapping[str, str]) -> bool:
        """Trust these hooks instead of those on the receipt. Return whether the file changed."""
        stale = {key: value for key, value in receipt.trusted.items() if key not in hashes}
        text = self._without_records(stale)
        for key, value in hashes.items():
            if not self._has_record(key, value):
                text = self._with_hash(text, key, None, value)
        if text != self._text:
            original = self._text_before_install(receipt, hashes)
            receipt.untrust = None if original is None else Undo.of(original, text)
        receipt.trusted = stale | dict(hashes)
        return self._save(text, receipt)

    def remove_trust(self, receipt: Receipt) -> bool:
        """Remove the records that are on the receipt. Return whether the file changed."""
        text = None
        if receipt.untrust:
            text = receipt.untrust.apply(self._text)
        if text is None:
            text = self._without_records(receipt.trusted)
        return self._save(text, receipt)

    def _text_before_install(self, receipt: Receipt, hashes: Mapping[str, str]) -> str | None:
        """Return the text from before agentkit's first record. None if that is not known."""
        if not receipt.trusted and not self._trusts_any(hashes):
            return self._text
        return receipt.untrust.apply(self._text) if receipt.untrust else None

    def _without_records(self, hashes: Mapping[str, str]) -> str:
        """Return the text without these records.

        A record with another hash stays, because its key may belong to another hook by now.
        """
        text = self._text
        for key, value in hashes.items():
            if self._has_record(key, value):
                text = self._with_hash(text, key, value, None)
        return text

    def _save(self, text: str, receipt: Receipt) -> bool:
        if text != self._text:
            self._home.write(_FILE_NAME, text, receipt)
        return text != self._text

    def _trusts_any(self, hashes: Mapping[str, str]) -> bool:
        return any(self._has_record(key, value) for key, value in hashes.items())

    def _has_record(self, key: str, value: str) -> bool:
        return self._records.get(key, _TrustRecord()).trusted_hash == value

    def _with_hash(self, text: str, key: str, old: str | None, new: str | None) -> str:
        """Return the text with one record's hash set to `new`, or the record removed for None.

        Each candidate edit is parsed, to make sure that it changes nothing else.
        """
        wanted = tomllib.loads(text)
        _set_hash(wanted, key, new)
        for candidate in _candidate_edits(text, key, old, new):
            try:
                parsed = tomllib.loads(candidate)
            except tomllib.TOMLDecodeError:
                continue
            if _without_empty_tables(parsed) == _without_empty_tables(wanted):
                return candidate
        raise self._unreadable("its [hooks.state] is written in a way that agentkit cannot edit")

    def _unreadable(self, why: str) -> AgentkitError:
        hint = "correct the file, then run `agentkit hooks install`"
        return AgentkitError("unreadable-settings", f"{self._file}: {why}", hint)


def _candidate_edits(text: str, key: str, old: str | None, new: str | None) -> Iterator[str]:
    """Yield the text edited as plain text, and then edited by tomlkit.

    The plain edit can be undone byte for byte. Other layouts, such as inline tables, need tomlkit.
    """
    name = json.dumps(key, ensure_ascii=False)
    block = f"\n[hooks.state.{name}]\ntrusted_hash = {json.dumps(new or old)}\n"
    if "\r\n" in text:
        block = block.replace("\n", "\r\n")
    if new:
        yield text + block
    else:
        yield text.replace(block, "", 1)

    import tomlkit  # for start-up time

    document = tomlkit.parse(text)
    _set_hash(document, key, new)
    yield tomlkit.dumps(document)


def _set_hash(document: dict[str, Any], key: str, value: str | None) -> None:
    if value is None:
        del document["hooks"]["state"][key]
        return
    for name in ("hooks", "state", key):
        if name not in document:
            document[name] = {}
        document = document[name]
    document["trusted_hash"] = value


def _without_empty_tables(table: Mapping[str, object]) -> dict[str, object]:
    kept = {}
    for key, value in table.items():
        if isinstance(value, dict):
            value = _without_empty_tables(value)
        if value != {}:
            kept[key] = value
    return kept
