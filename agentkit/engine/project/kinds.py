"""Read kinds. A kind is a Markdown file of guidance, with TOML defaults between `+++` lines."""

import re
import tomllib
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from agentkit.core import layout
from agentkit.core.errors import UsageError, did_you_mean
from agentkit.core.kinds import Kind, Mode
from agentkit.core.settings import Positive
from agentkit.core.text import decode
from agentkit.core.units import parse_duration
from agentkit.engine.project.project import Project
from agentkit.files import shipped_folder

_PROJECT_KINDS = f"{layout.TEMPLATES}/kinds"
_FENCE = re.compile(r"(?m)^\+\+\+[ \t]*$")
_MAX_BYTES = 256 * 1024


class _FrontMatter(Struct, forbid_unknown_fields=True):
    """The keys that a kind's file may set."""

    mode: Mode = Mode.WORKTREE
    interactive: bool = False
    land: bool = True
    attempts: Positive | None = None
    timeout: str | None = None
    required: tuple[str, ...] = ()
    worker: bool = True
    needs: Literal["each", "parent"] | None = None


def kind_names(project: Project) -> list[str]:
    """Return the names of the built-in kinds and of the repository's own, sorted."""
    return list(_kind_files(project.repo.checkout))


def _kind_files(checkout: Path) -> dict[str, Path]:
    """Return each kind's file by name. A repository's kind replaces the built-in of that name."""
    files = (
        *(shipped_folder("templates") / "kinds").glob("*.md"),
        *(checkout / _PROJECT_KINDS).glob("*.md"),
    )
    return dict(sorted({file.stem: file for file in files if file.is_file()}.items()))


def read_kind(checkout: Path, name: str) -> Kind:
    """Read a kind. Raise `UsageError` if it is unknown or its file is invalid."""
    files = _kind_files(checkout)
    if name not in files:
        choices = f"use one of {', '.join(files)}, or add one in {_PROJECT_KINDS}/"
        hint = did_you_mean(name, files) or choices
        raise UsageError("unknown-kind", f"there is no kind {name!r}", hint)
    try:
        front_matter, guidance = _read_parts(files[name])
        defaults = msgspec.convert(tomllib.loads(front_matter), _FrontMatter)
        timeout = None if defaults.timeout is None else parse_duration(defaults.timeout, "timeout")
    except (ValueError, RecursionError, msgspec.ValidationError, UsageError) as error:
        keys = ", ".join(_FrontMatter.__struct_fields__)
        hint = f"the settings between the two `+++` lines may be: {keys}"
        raise UsageError("invalid-kind", f"{_PROJECT_KINDS}/{name}.md: {error}", hint) from None
    fields = msgspec.structs.asdict(defaults)
    fields |= {"name": name, "guidance": guidance.strip(), "timeout": timeout}
    return msgspec.convert(fields, Kind)


def _read_parts(file: Path) -> tuple[str, str]:
    """Return a kind's front matter and its guidance.

    The front matter keeps the blank lines before it, so that a TOML error names the right line.
    """
    if file.stat().st_size > _MAX_BYTES:
        raise ValueError("the file is over 256 KB")
    try:
        text = re.sub(r"\r\n?", "\n", decode(file.read_bytes()))
    except UnicodeDecodeError:
        raise ValueError("the file is not UTF-8") from None
    before, *parts = _FENCE.split(text, maxsplit=2)
    if not parts or before.strip():
        return "", text
    if len(parts) == 1:
        raise ValueError("the `+++` at the top of the file is never closed")
    return before + parts[0], parts[1]
