"""Edit a repository's files so that reviews fold envelopes away, and formatters skip them."""

import os
from collections.abc import Iterator
from pathlib import Path

from agentkit.core.layout import ENVELOPES, HOME
from agentkit.envelopes.formatter_settings import is_biome_1, overrides_prettier_settings
from agentkit.files import rewrite, with_line
from agentkit.git.repository import Repository

_ATTRIBUTES = f"{ENVELOPES}/** linguist-generated=true -text"
_BIOME_FILES = ("biome.json", "biome.jsonc")
_EXCLUSIONS: tuple[tuple[tuple[str, ...], str], ...] = (
    ((".pre-commit-config.y*ml",), rf"`exclude: ^\{ENVELOPES}/` at the top level"),
    (("prek.toml",), rf"`exclude = '^\{ENVELOPES}/'` at the top level"),
    (("dprint.json*", ".dprint.json*"), f'`"{ENVELOPES}"` to `excludes`'),
)
"""Settings files that agentkit leaves to the user to edit, and what to add to each."""


def protect_envelopes(repo: Repository) -> list[str]:
    """Edit the files that can be edited safely.

    Return what was done, and what the user must add.
    """
    root = repo.checkout
    lines = list(
        _append_line(
            root / ".gitattributes",
            _ATTRIBUTES,
            "marked agentkit's task records (envelopes) as generated files",
        )
    )
    ignore, package = root / ".prettierignore", _read(root / "package.json")
    # The ignore file also covers a `prettier --config` that a landing cannot detect.
    # If package.json shows such a flag, the landing edits the ignore file itself.
    if os.path.lexists(ignore) and not overrides_prettier_settings(package):
        lines += _append_line(
            ignore, f"{ENVELOPES}/", "excluded agentkit's task records (envelopes)"
        )
    exclusions = list(_EXCLUSIONS)
    if is_biome_1(package + b"".join(map(_read, _matching_files(root, _BIOME_FILES)))):
        exclusions.append((_BIOME_FILES, f'`"{HOME}/"` to `files.ignore`'))
    for patterns, addition in exclusions:
        files = _matching_files(root, patterns)
        if files and not any(map(_mentions_envelopes, files)):
            lines.append(_advice(str(files[0].relative_to(root)), addition))
    return lines


def _append_line(path: Path, line: str, done: str) -> Iterator[str]:
    """Add a line that the file lacks, and yield a message about that."""
    text = _read(path)
    if line.encode().split() in (present.split() for present in text.splitlines()):
        return
    if path.is_symlink() or path.is_dir():  # a link in a cloned repository could lead anywhere
        yield _advice(path.name, f"the line `{line}`")
        return
    rewrite(path, with_line(text, line))
    yield f"{path.name}: {done}"


def _advice(file: str, addition: str) -> str:
    return f"{file}: add {addition}, so that formatters skip agentkit's task records (envelopes)"


def _mentions_envelopes(path: Path) -> bool:
    text = _read(path)
    return any(f"{HOME}{end}".encode() in text for end in "/\"'")


def _matching_files(root: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [file for pattern in patterns for file in sorted(root.glob(pattern))]


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
