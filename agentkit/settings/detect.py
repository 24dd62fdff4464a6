"""Detect a project's checks and setup, for `init` to write and for `run` to use by default."""

import re
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from string import Template
from typing import NamedTuple

from agentkit.files import shipped
from agentkit.settings.detect_node import detect_node
from agentkit.settings.detect_python import detect_python
from agentkit.settings.project_files import FilesOnDisk, ProjectFiles, Toolchain
from agentkit.settings.schema import written

_ANY_MANIFEST = re.compile(
    r"requirements|[Mm]akefile|\.lock$"
    r"|^(?:pyproject\.|setup\.|tox\.|package\.|Cargo\.|go\.mod|test)",
    re.MULTILINE,
)
"""A quick first look at the top folder, since a run with no checks detects for every task."""


class Detected(NamedTuple):
    """Several toolchains, as the values of settings."""

    checks: tuple[str, ...]
    setup: str | None
    keep: tuple[str, ...]
    setup_inputs: tuple[str, ...]


def toolchains(files: ProjectFiles, search_path: str | None) -> list[Toolchain]:
    """Where a project's own package manager is not on `search_path`, pip or npm stands in."""

    if not _ANY_MANIFEST.search("\n".join(files.names(""))):
        return []

    def has_program(name: str) -> bool:
        return shutil.which(name, path=search_path) is not None

    candidates = (detect_python(files, has_program), detect_node(files, has_program))
    found = [chain for chain in candidates if chain]
    if files.has("Cargo.toml"):
        found.append(Toolchain("cargo test", "cargo", keep=("target",)))
    if files.has("go.mod"):
        found.append(Toolchain("go test ./...", "go"))
    if not any(chain.check for chain in found):
        found += _make(files)
    return found


def combined(chains: Sequence[Toolchain]) -> Detected:
    return Detected(
        checks=tuple(chain.check for chain in chains if chain.check),
        setup=" && ".join(chain.setup for chain in chains if chain.setup) or None,
        keep=tuple(path for chain in chains for path in chain.keep),
        setup_inputs=tuple(path for chain in chains for path in chain.inputs),
    )


def starter(
    root: Path,
    provider: str | None,
    *,
    copy: Sequence[str] = (),
    ignored: Collection[str] = (),
    search_path: str | None = None,
) -> str:
    """The text of a first .agentkit.toml. What was not detected is an example in a comment."""
    found = combined(toolchains(FilesOnDisk(root, ignored), search_path))
    template = Template((shipped("templates") / "agentkit.toml").read_text(encoding="utf-8"))
    return template.substitute(
        provider=_line("provider", provider, "claude"),
        checks=_line("checks", found.checks, ["make test"]),
        copy=_line("copy", copy, [".env"]),
        keep=_line("keep", found.keep, ["node_modules"]),
        setup=_line("setup", found.setup, "npm ci"),
        setup_inputs=_line("setup_inputs", found.setup_inputs, ["package-lock.json"]),
    )


def _line(key: str, value: object, example: object) -> str:
    return f"{key} = {written(value)}" if value else f"# {key} = {written(example)}"


def _make(files: ProjectFiles) -> list[Toolchain]:
    for name in files.present("GNUmakefile", "makefile", "Makefile")[:1]:
        for target in ("test", "check"):
            if re.search(rf"^{target}[ \t]*:(?!:?=)", files.text(name), re.MULTILINE):
                return [Toolchain(f"make {target}", "make")]
    return []
