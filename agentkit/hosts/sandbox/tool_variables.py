"""The variables that keep a tool working in the sandbox, where a writable cache is not enough."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from agentkit.hosts.sandbox import caches
from agentkit.hosts.sandbox.locations import Locations, read_text

_SSH_WITHOUT_MASTER = (
    'run() { eval "$(git config core.sshCommand || echo ssh)" -o ControlMaster=no \'"$@"\'; }; run'
)


def for_run(env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables for the installed tools."""
    path, locations = env.get("PATH", ""), Locations(env)
    variables: dict[str, str] = {}
    store = locations.expand(caches.PNPM_STORE)
    if store and shutil.which("pnpm", path=path):
        # pnpm's own folder is on PATH, so it is not writable. Finding that, pnpm would put its
        # store in the worktree. The first name is for version 10, and the second for later ones.
        variables |= dict.fromkeys(("npm_config_store_dir", "pnpm_config_store_dir"), store)
    if shutil.which("java", path=path):
        # A daemon keeps the sandbox that it started in, and would serve other worktrees too.
        variables["GRADLE_OPTS"] = f"{env.get('GRADLE_OPTS', '')} -Dorg.gradle.daemon=false".strip()
    if shutil.which("pyenv", path=path):
        # Older versions take their read-only shims for a lock, and hold each shell up for a minute.
        variables["PYENV_REHASH_TIMEOUT"] = "1"
    shares_connections = "controlmaster" in read_text(locations.expand("~/.ssh/config")).lower()
    if shares_connections and not env.keys() & {"GIT_SSH", "GIT_SSH_COMMAND"}:
        # ssh stops if it cannot create the socket for a shared connection, as in ~/.ssh.
        variables["GIT_SSH_COMMAND"] = _SSH_WITHOUT_MASTER
    return variables


def for_temp_folder(folder: Path) -> dict[str, str]:
    """Return the variables that name the temporary folder.

    Chromium and older versions of nyc would otherwise make a folder in the home, and fail.
    """
    names = ("TMPDIR", "TMP", "TEMP", "CHROME_CONFIG_HOME", "SPAWN_WRAP_SHIM_ROOT")
    return dict.fromkeys(names, str(folder))
