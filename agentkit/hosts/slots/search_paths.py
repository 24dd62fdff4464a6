"""Search paths that lead into the user's checkout would have a check test the wrong code."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

_FINDER_TABLE = re.compile(r"^MAPPING\b.*", re.MULTILINE)
_FINDER_PLACE = re.compile(r": '([^']+)'")


def turned_to_slot(env: Mapping[str, str], checkout: Path, slot: Path) -> dict[str, str]:
    """The variables to change, so that the slot's programs and modules come first."""

    def twin(entry: str) -> str | None:
        real = Path(os.path.realpath(entry))
        if not os.path.isabs(entry) or not real.is_relative_to(checkout):
            return None
        return str(slot / real.relative_to(checkout))

    def entries(name: str) -> list[str]:
        return env[name].split(os.pathsep) if env.get(name) else []

    def present_twin(entry: str) -> str:
        found = twin(entry)
        return found if found and os.path.exists(found) else entry

    active = env.get("VIRTUAL_ENV") or env.get("CONDA_PREFIX")
    editable = filter(None, map(twin, _editable_roots(Path(active)))) if active else ()
    paths = {
        # The user's stay behind, for a slot that has no virtualenv or node_modules of its own.
        "PATH": [p for entry in entries("PATH") for p in (twin(entry), entry) if p is not None],
        "PYTHONPATH": [*map(present_twin, entries("PYTHONPATH")), *dict.fromkeys(editable)],
        "NODE_PATH": list(map(present_twin, entries("NODE_PATH"))),
        "VIRTUAL_ENV": list(map(present_twin, entries("VIRTUAL_ENV"))),
    }
    return {name: os.pathsep.join(found) for name, found in paths.items() if found != entries(name)}


def _editable_roots(environment: Path) -> Iterator[str]:
    """The folders from which a Python environment imports its editable installs."""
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
