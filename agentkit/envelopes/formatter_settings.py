"""The settings files that keep code formatters out of the envelope folder.

They are the only files in that folder that are not envelopes. `verify` recognises them by their
bytes, so their content must never change.
"""

import hashlib
import re
from typing import NamedTuple

from agentkit.core import layout


class SettingsFile(NamedTuple):
    name: str
    content: bytes


PRETTIER = SettingsFile(
    ".prettierrc",
    b"# Written by agentkit, so that Prettier skips this folder.\n"
    b"# Prettier's JSON parser ignores requirePragma, but its YAML parser does not.\n"
    b"parser: yaml\n"
    b"requirePragma: true\n",
)
BIOME = SettingsFile("biome.json", b'{ "root": false, "files": { "includes": ["!**"] } }\n')

_BIOME_1 = re.compile(rb'biomejs\.dev/schemas/1\.|"@biomejs/biome"\s*:\s*"[~^=v]?1\.')
_PRETTIER_WITH_CONFIG = re.compile(rb"\bprettier[@\s][^\n;&|]*?--(no-)?config(?![\w-])")
BY_PATH = {f"{layout.ENVELOPES}/{file.name}": file for file in (PRETTIER, BIOME)}


def is_formatter_settings(path: str, blob: str) -> bool:
    """Whether `path`, with the blob id `blob`, is such a file exactly as agentkit writes it."""
    file = BY_PATH.get(path)
    if file is None:
        return False
    git_object = b"blob %d\0%s" % (len(file.content), file.content)
    return blob in (hashlib.sha1(git_object).hexdigest(), hashlib.sha256(git_object).hexdigest())


def is_biome_1(settings_and_package: bytes) -> bool:
    """Whether the project uses Biome 1, which would report a nested settings file as invalid."""
    return bool(_BIOME_1.search(settings_and_package))


def overrides_prettier_settings(commands: bytes) -> bool:
    """Whether a command calls Prettier with an option that makes it skip nested settings."""
    return bool(_PRETTIER_WITH_CONFIG.search(commands))
