"""Redirecting search paths from the checkout to a slot, so that checks test the slot's code.

Editable installs are found only in an active environment. A check that names the user's interpreter
by its full path, with none active, still imports the checkout's code.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

_FINDER_TABLE = re.compile(r"^MAPPING\b.*", re.MULTILINE)
_FINDER_PLACE = re.compile(r": '([^']+)'")


def redirect_to_slot(env: Mapping[str, str], checkout: Path, slot: Path) -> dict[str, str]:
    """Return the variables to change so that the slot's programs and modules are found first."""

    def in_slot(entry: str) -> list[str]:
        """Return the slot's counterpart of a path in the checkout; nothing for other paths."""
        real = Path(os.path.realpath(entry))
        if not os.path.isabs(entry) or not real.is_relative_to(checkout):
            return []
        return [str(slot / real.relative_to(checkout))]

    def entries(name: str) -> list[str]:
        return env[name].split(os.pathsep) if env.get(name) else []

    def in_slot_if_present(entry: str) -> str:
        return next(filter(os.path.exists, in_slot(entry)), entry)

    # The user's entries stay on PATH, for a slot that has no virtualenv or node_modules.
    paths: dict[str, list[str]] = {"PATH": []}
    for entry in entries("PATH"):
        paths["PATH"] += [*in_slot(entry), entry]
    for name in ("PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV"):
        paths[name] = [in_slot_if_present(entry) for entry in entries(name)]
    active = env.get("VIRTUAL_ENV") or env.get("CONDA_PREFIX")
    if active:
        editable = [path for root in _editable_roots(Path(active)) for path in in_slot(root)]
        paths["PYTHONPATH"] += dict.fromkeys(editable)
    return {name: os.pathsep.join(found) for name, found in paths.items() if found != entries(name)}


def _editable_roots(environment: Path) -> Iterator[str]:
    """Yield the folders from which a Python environment imports its editable installs."""
    for packages in environment.glob("lib/python*/site-packages"):
        for file in sorted(packages.glob("*.pth")):
            yield from filter(os.path.isabs, _text(file).splitlines())
        for file in sorted(packages.glob("__editable__*finder.py")):
            for table in _FINDER_TABLE.findall(_text(file)):
                yield from map(os.path.dirname, _FINDER_PLACE.findall(table))


def _text(file: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(file.read_bytes())
    return ""
