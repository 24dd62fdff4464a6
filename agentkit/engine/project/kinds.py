"""Reading a kind: a Markdown file of guidance, with its defaults in TOML between `+++` lines."""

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
from agentkit.core.units import seconds
from agentkit.engine.project.project import Project
from agentkit.files import shipped

_OWN = f"{layout.TEMPLATES}/kinds"
_FENCE = re.compile(r"(?m)^\+\+\+[ \t]*$")
_LARGEST = 256 * 1024


class _Defaults(Struct, forbid_unknown_fields=True):
    mode: Mode = Mode.WORKTREE
    interactive: bool = False
    land: bool = True
    attempts: Positive | None = None
    timeout: str | None = None
    required: tuple[str, ...] = ()
    worker: bool = True
    needs: Literal["each", "parent"] | None = None


def kind_names(project: Project) -> list[str]:
    return list(_files(project.repo.checkout))


def _files(checkout: Path) -> dict[str, Path]:
    """By name. A repository's own replaces a built-in one."""
    files = (*(shipped("templates") / "kinds").glob("*.md"), *(checkout / _OWN).glob("*.md"))
    return dict(sorted({file.stem: file for file in files if file.is_file()}.items()))


def kind_named(checkout: Path, name: str) -> Kind:
    files = _files(checkout)
    if name not in files:
        hint = did_you_mean(name, files) or f"use one of {', '.join(files)}, or add one in {_OWN}/"
        raise UsageError("unknown-kind", f"there is no kind {name!r}", hint)
    try:
        head, guidance = _parts(files[name])
        defaults = msgspec.convert(tomllib.loads(head), _Defaults)
        timeout = None if defaults.timeout is None else seconds(defaults.timeout, "timeout")
    except (ValueError, RecursionError, msgspec.ValidationError, UsageError) as error:
        hint = (
            f"its first lines, between two `+++`, may set {', '.join(_Defaults.__struct_fields__)}"
        )
        raise UsageError("invalid-kind", f"{_OWN}/{name}.md: {error}", hint) from None
    own = {"name": name, "guidance": guidance.strip(), "timeout": timeout}
    return msgspec.convert(msgspec.structs.asdict(defaults) | own, Kind)


def _parts(file: Path) -> tuple[str, str]:
    """The defaults keep their place in the file, so that an error names the right line."""
    if file.stat().st_size > _LARGEST:
        raise ValueError("it is over 256 KB")
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8") from None
    before, *parts = _FENCE.split(text, maxsplit=2)
    if not parts or before.strip():
        return "", text
    if len(parts) == 1:
        raise ValueError("the `+++` at its top is never closed")
    return before + parts[0], parts[1]
