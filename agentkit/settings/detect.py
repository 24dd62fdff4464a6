"""Detect a project's checks and setup, for `init` to write and for `run` to use by default."""

import re
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from string import Template
from typing import NamedTuple

from agentkit.files import shipped_folder
from agentkit.settings.detect_node import detect_node
from agentkit.settings.detect_python import detect_python
from agentkit.settings.project_files import FilesOnDisk, ProjectFiles, Toolchain
from agentkit.settings.schema import format_value

_ANY_MANIFEST = re.compile(
    r"requirements|[Mm]akefile|\.lock$"
    r"|^(?:pyproject\.|setup\.|tox\.|package\.|Cargo\.|go\.mod|test)",
    re.MULTILINE,
)
"""A quick test of the top folder's names. A run with no checks detects again for every task."""


class Detected(NamedTuple):
    """The values of the settings that a project's toolchains give together."""

    checks: tuple[str, ...]
    setup: str | None
    keep: tuple[str, ...]
    setup_inputs: tuple[str, ...]


def detect_toolchains(files: ProjectFiles, search_path: str | None) -> list[Toolchain]:
    """Detect a toolchain for each of the project's languages. `make` is the fallback for a check.

    If the project's own package manager is not on `search_path`, pip or npm is used instead.
    """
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
        found += _detect_make(files)
    return found


def combine_toolchains(chains: Sequence[Toolchain]) -> Detected:
    """Combine toolchains into settings: all their checks, and their setups one after another."""
    return Detected(
        checks=tuple(chain.check for chain in chains if chain.check),
        setup=" && ".join(chain.setup for chain in chains if chain.setup) or None,
        keep=tuple(path for chain in chains for path in chain.keep),
        setup_inputs=tuple(path for chain in chains for path in chain.inputs),
    )


def starter_settings(
    root: Path,
    provider: str | None,
    *,
    copy: Sequence[str] = (),
    ignored: Collection[str] = (),
    search_path: str | None = None,
) -> str:
    """Return the text of a first .agentkit.toml. A setting not detected is a commented example."""
    found = combine_toolchains(detect_toolchains(FilesOnDisk(root, ignored), search_path))
    template = Template((shipped_folder("templates") / "agentkit.toml").read_text(encoding="utf-8"))
    return template.substitute(
        provider=_setting_line("provider", provider, "claude"),
        checks=_setting_line("checks", found.checks, ["make test"]),
        copy=_setting_line("copy", copy, [".env"]),
        keep=_setting_line("keep", found.keep, ["node_modules"]),
        setup=_setting_line("setup", found.setup, "npm ci"),
        setup_inputs=_setting_line("setup_inputs", found.setup_inputs, ["package-lock.json"]),
    )


def _setting_line(key: str, value: object, example: object) -> str:
    if value:
        return f"{key} = {format_value(value)}"
    return f"# {key} = {format_value(example)}"


def _detect_make(files: ProjectFiles) -> list[Toolchain]:
    makefiles = files.present("GNUmakefile", "makefile", "Makefile")  # make reads only the first
    if not makefiles:
        return []
    text = files.text(makefiles[0])
    for target in ("test", "check"):
        if re.search(rf"^{target}[ \t]*:(?!:?=)", text, re.MULTILINE):
            return [Toolchain(f"make {target}", "make")]
    return []
