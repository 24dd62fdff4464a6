"""Read Beads' issues through `bd`.

Since 1.0.5, Beads writes `issues.jsonl` only if asked to, so that file may be months old. Nothing
shows how old, so it is read only where there is no database for it to lag behind.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from agentkit.core.errors import UsageError
from agentkit.core.plan.task import Plan
from agentkit.core.text import decode
from agentkit.plans.plan_files import CheckoutFiles
from agentkit.plans.readers import beads
from agentkit.plans.source import MAX_BYTES

_TIME_LIMIT = 60
_COMMAND = ("--readonly", "--sandbox", "export")
_ONLY_READ = {"BD_EXPORT_AUTO": "false", "BD_BACKUP_ENABLED": "false", "BD_DISABLE_METRICS": "1"}
_NO_DATABASE = "no beads database found"
_DATABASES = ("embeddeddolt", "dolt", "redirect", "*.db")
_USES_DOLT = re.compile(r'"(?:backend|database)"\s*:\s*"dolt"|"dolt_mode"')
_USES_SERVER = re.compile(r'"dolt_mode"\s*:\s*"[^"]*server"')
_EXPORTS = re.compile(
    r"^export(?:\.auto|:\s*\n(?:[ \t].*\n)*?[ \t]+auto)\s*:\s*[\"']?true", re.MULTILINE
)


def read(root: Path, path: str, env: Mapping[str, str]) -> Plan:
    """Return the issues of the `.beads` folder that holds the export `path`, or would hold it."""
    files, folder = CheckoutFiles(root), PurePosixPath(path).parent
    export = files.read(path)
    program = shutil.which("bd", path=env.get("PATH", os.defpath))
    current = _export(program, root / folder.parent, env) if program else None
    if current is None:
        current = _trusted_export(root, files, folder, export, has_bd=bool(program))
    elif not current.strip() and export and export.strip():
        message = f"Beads' database is empty, although {path} is not"
        raise UsageError("stale-export", message, f"load the issues with `bd import {path}`")
    return beads.parse(path, current, None)


def _export(program: str, folder: Path, env: Mapping[str, str]) -> bytes | None:
    """Return what `bd export` prints, or None if it finds no database.

    The output goes to files, because a database server that `bd` starts could hold a pipe open.
    """
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            code = subprocess.run(
                [program, *_COMMAND],
                cwd=folder,
                env={**env, **_ONLY_READ},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                timeout=_TIME_LIMIT,
            ).returncode
        except subprocess.TimeoutExpired:
            hint = "another `bd` may be holding the database; try again when it has ended"
            raise UsageError("bd-failed", "`bd export` did not answer in time", hint) from None
        output.seek(0)
        errors.seek(0)
        if not code:
            return output.read(MAX_BYTES + 1)
        cause = " ".join(decode(errors.read(2000), "replace").split())
    if _NO_DATABASE in cause:
        return None
    message = f"`bd export` failed: {cause or f'exit {code}'}"
    raise UsageError("bd-failed", message, "`bd doctor` may show why")


def _trusted_export(
    root: Path, files: CheckoutFiles, folder: PurePosixPath, export: bytes | None, *, has_bd: bool
) -> bytes:
    """Return the export, or raise if it is missing or may be stale."""

    def text_of(name: str) -> str:
        return decode(files.read(str(folder / name)) or b"", "replace")

    metadata = text_of("metadata.json")
    has_database = _USES_SERVER.search(metadata) or any(
        next((root / folder).glob(pattern), None) for pattern in _DATABASES
    )
    is_leftover = _USES_DOLT.search(metadata) and not _EXPORTS.search(text_of("config.yaml"))
    if export is not None and not has_database and not is_leftover:
        return export
    step = (
        "set up Beads' database with `bd bootstrap`"
        if has_bd
        else "install `bd`, or put it on PATH"
    )
    if export is None:
        raise UsageError("no-bd", f"the issues in {folder} can be read only through `bd`", step)
    message = f"the export in {folder} may be out of date, because Beads keeps a database"
    hint = f"{step}; or copy the export out of {folder}, and name the copy with --plan"
    raise UsageError("stale-export", message, hint)
