"""A host's own folder, with its cached repositories and their slots."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from agentkit.core.errors import UsageError
from agentkit.files import private_folder, write_atomically

FOLDER_VARIABLE = "AGENTKIT_HOST_FOLDER"


def host_folder(env: Mapping[str, str]) -> Path:
    """Return the host's folder: $AGENTKIT_HOST_FOLDER, or one in the user's data folder."""
    data = env.get("XDG_DATA_HOME") or Path(env.get("HOME", "/"), ".local", "share")
    return Path(env.get(FOLDER_VARIABLE) or Path(data, "agentkit", "host")).absolute()


def lock_folder(folder: Path, held: ExitStack) -> str:
    """Lock the folder against other Dask workers until `held` closes. Return the host's id."""
    import filelock  # for start-up time: a cluster run's supervisor imports this module too

    # Not thread-local, because another thread may close `held`.
    lock_file = private_folder(folder) / "lock"
    lock = filelock.FileLock(lock_file, timeout=0, mode=0o600, thread_local=False)
    try:
        held.enter_context(lock)
    except filelock.Timeout:
        message = f"another `agentkit cluster worker` is using {folder}"
        raise UsageError("folder-in-use", message, "give each host its own --folder") from None
    file = folder / "id"
    if not file.is_file() or not file.read_bytes().isalnum():
        write_atomically(file, os.urandom(8).hex().encode())
    return file.read_text()
