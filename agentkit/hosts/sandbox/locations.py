"""Find where other tools keep their files, from patterns such as `$CARGO_HOME/registry`."""

import os
import pwd
import re
import sys
from collections.abc import Mapping
from contextlib import suppress

_DEFAULTS = {
    "XDG_CACHE_HOME": "~/.cache",
    "XDG_CONFIG_HOME": "~/.config",
    "XDG_DATA_HOME": "~/.local/share",
    "XDG_STATE_HOME": "~/.local/state",
    "BUN_INSTALL": "~/.bun",
    "BUNDLE_USER_HOME": "~/.bundle",
    "CARGO_HOME": "~/.cargo",
    "DOCKER_CONFIG": "~/.docker",
    "GH_CONFIG_DIR": "$XDG_CONFIG_HOME/gh",
    "GOENV": "@config/go/env",
    "GOPATH": "~/go",
    "GRADLE_USER_HOME": "~/.gradle",
    "HF_HOME": "$XDG_CACHE_HOME/huggingface",
    "PNPM_HOME": "$XDG_DATA_HOME/pnpm",
    "POETRY_CONFIG_DIR": "@config/pypoetry",
    "POETRY_DATA_DIR": "@data/pypoetry",
    "RUSTUP_HOME": "~/.rustup",
    "UV_TOOL_DIR": "$XDG_DATA_HOME/uv/tools",
    "npm_config_userconfig": "~/.npmrc",
}
_ON_LINUX = {
    "@cache": "$XDG_CACHE_HOME",
    "@config": "$XDG_CONFIG_HOME",
    "@data": "$XDG_DATA_HOME",
    "@state": "$XDG_STATE_HOME",
}
_ON_MACOS = {
    "@cache": "~/Library/Caches",
    "@config": "~/Library/Application Support",
    "@data": "~/Library/Application Support",
    "@state": "~/Library/Logs",
    "PNPM_HOME": "~/Library/pnpm",
}

_IN_SETTINGS = {
    "GOCACHE": ("$GOENV", "GOCACHE"),
    "GOMODCACHE": ("$GOENV", "GOMODCACHE"),
    "GOPATH": ("$GOENV", "GOPATH"),
    "PIP_CACHE_DIR": ("$XDG_CONFIG_HOME/pip/pip.conf", "cache-dir"),
    "POETRY_CACHE_DIR": ("$POETRY_CONFIG_DIR/config.toml", "cache-dir"),
    "UV_CACHE_DIR": ("$XDG_CONFIG_HOME/uv/uv.toml", "cache-dir"),
    "npm_config_cache": ("$npm_config_userconfig", "cache"),
    "npm_config_store_dir": ("$npm_config_userconfig", "store-dir"),
}
"""The file and the key that a tool reads if the variable is not set."""


class Locations:
    """Expands patterns for one environment.

    A pattern starts with `~`, with a `$VARIABLE`, or with the system's usual folder for `@cache`,
    `@config`, `@data` or `@state`. In `A | B`, B counts only if A's variable is not set.
    """

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._defaults = _DEFAULTS | (_ON_MACOS if sys.platform == "darwin" else _ON_LINUX)
        home = env.get("HOME", "")
        self._known = {"~": home if os.path.isabs(home) and os.path.isdir(home) else None}

    def expand(self, pattern: str) -> str | None:
        """Return the absolute path, or None if the pattern names none in this environment."""
        for choice in pattern.split(" | "):
            start, slash, rest = choice.partition("/")
            if start not in self._known:
                self._known[start] = self._look_up(start.removeprefix("$"))
            folder = self._known[start]
            if folder:
                return folder + slash + rest
        return None

    def _look_up(self, name: str) -> str | None:
        # npm reads its variables in either case.
        value = self._env.get(name) or self._env.get(name.upper()) or self._in_settings(name)
        if name == "GOPATH":  # a list, and downloads go to its first folder
            value = value.partition(os.pathsep)[0]
        if value.startswith("~/"):
            return self.expand(value)
        if os.path.isabs(value):
            return value
        return self.expand(self._defaults[name]) if name in self._defaults else None

    def _in_settings(self, name: str) -> str:
        if name not in _IN_SETTINGS:
            return ""
        file, key = _IN_SETTINGS[name]
        for line in read_text(self.expand(file)).splitlines():
            found, _, value = line.partition("=")
            if found.strip() == key:
                unquoted = re.sub(r"\s+#.*", "", value).strip(" \t\"'")
                return unquoted.replace("${HOME}", "~")
        return ""


def with_home(env: Mapping[str, str]) -> Mapping[str, str]:
    """Return `env` with HOME set. Without it, as in a service, tools use the account's home."""
    if not env.get("HOME"):
        with suppress(KeyError):  # a container's user may have no account
            return {**env, "HOME": pwd.getpwuid(os.getuid()).pw_dir}
    return env


def read_text(path: str | None) -> str:
    """Return a tool's settings file, or "" if it is not a readable, regular file."""
    if path and os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return os.fsdecode(file.read()).replace("\0", "")
    return ""
