"""The oldest release of each agent CLI that is known to work, and how to read a CLI's version."""

import re
from typing import NamedTuple

from agentkit.providers.base import Provider

Version = tuple[int, ...]


class Releases(NamedTuple):
    """What agentkit knows about the releases of one CLI."""

    oldest: str
    """The oldest version that passed the conformance tests of landing, tokens, guard and resume.

    It also knows every flag of a turn without a window.
    """
    update: str
    """The command that updates the CLI."""


_RELEASES = {
    "claude": Releases("2.1.128", "claude update"),
    "codex": Releases("0.129.0", "npm install -g @openai/codex@latest"),
    "grok": Releases("1.0.41", "grok update"),
    "pi": Releases("1.5.0", "pi update self"),
    # Not `copilot update`: workers run the installed program, and ignore what that downloads.
    "copilot": Releases("1.0.83", "npm install -g @github/copilot@latest"),
    "gemini": Releases("0.72.0", "npm install -g @google/gemini-cli@latest"),
    "opencode": Releases("1.17.18", "opencode upgrade"),
}


def releases_of(provider: Provider) -> Releases | None:
    """Return what is known about a built-in CLI. None for a program that the settings define."""
    return _RELEASES.get(provider.name) if provider.tested_version else None


def find_version(provider: Provider, output: str) -> str | None:
    """Return the version in the output of `--version`, or None if it has none.

    The version starts a line or follows the CLI's name, because a wrapper may print the versions
    of other programs. A build from source, which calls itself 0.0.0, has no version.
    """
    name = rf"(?:[a-z]+ )?{re.escape(provider.program)}[a-z -]* "
    found = re.search(rf"(?im)^(?:{name}v?)?(\d{{1,9}}(?:\.\d{{1,9}}){{2}})", output)
    return found[1] if found and any(numbers(found[1])) else None


def numbers(version: str) -> Version:
    """Return a version such as `1.10.0` in a form that can be compared."""
    return tuple(map(int, version.split(".")))
