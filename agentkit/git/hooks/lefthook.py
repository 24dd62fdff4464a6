"""Install agentkit's hooks as lefthook jobs.

Lefthook overwrites whichever hooks folder git uses, so neither a shim nor the relay would last. The
jobs are in a file in the git dir, and the user's untracked local settings extend that file.

Whatever makes lefthook skip a hook, such as `LEFTHOOK=0`, also skips agentkit's job.
"""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from agentkit.files import remove_tree, rewrite, write_atomically
from agentkit.git.hooks import shim_text
from agentkit.git.hooks.hook_folders import (
    INSTALL_HINT,
    NAMES,
    GitHookStatus,
    chained_folder,
    default_folder,
    display_path,
    is_executable,
    read_bytes,
    read_text,
    real_path,
    shim_at,
    users_folder,
)
from agentkit.git.hooks.lefthook_settings import extends_insertion
from agentkit.git.repository import Repository

_SETTINGS_FILES = ("lefthook*.*", ".lefthook*.*", ".config/lefthook*.*")

_ROOT = "agentkit-lefthook"
_JOBS = f"{_ROOT}/jobs.toml"
_INSERTIONS = f"{_ROOT}/insertions.json"
"""The file that records the text inserted into each of the user's files, for `uninstall`."""
_EXTENSIONS = (".yml", ".yaml", ".json", ".jsonc", ".toml")
_LOCAL_NAMES = ("lefthook-local", ".lefthook-local", ".config/lefthook-local")
_NEW_LOCAL_FILE = ".lefthook-local.toml"
"""The local settings file to create if there is none.

Lefthook reads only one local file. It looks for this name late, so a file of the user's wins.
"""


def owns(hook: Path) -> bool:
    """Whether lefthook wrote this hook file."""
    return "call_lefthook" in read_text(hook)


def settings_files(checkout: Path) -> list[Path]:
    """Return lefthook's settings files in a checkout."""
    files = (file for pattern in _SETTINGS_FILES for file in checkout.glob(pattern))
    return sorted(file for file in files if file.suffix in _EXTENSIONS)


def is_used(repo: Repository) -> bool:
    """Whether lefthook has installed its hooks, or will when the project's packages are."""
    folder = users_folder(repo)
    has_settings = any(file.name != _NEW_LOCAL_FILE for file in settings_files(repo.checkout))
    is_default = real_path(folder) == default_folder(repo)
    return has_settings and (is_default or any(owns(folder / name) for name in NAMES))


def status(repo: Repository, name: str) -> GitHookStatus | None:
    """Return a hook's status, or None unless lefthook owns it and has agentkit's job for it."""
    local, shim = _local_file(repo), shim_at(repo.common / _ROOT / "hooks" / name)
    hook = users_folder(repo) / name
    if shim is None or not owns(hook) or not is_executable(hook) or _JOBS not in read_text(local):
        return None
    if not is_executable(Path(shim.python)):
        return GitHookStatus(
            name, False, display_path(repo, local), f"agentkit has moved; {INSTALL_HINT}"
        )
    return GitHookStatus(name, True, display_path(repo, local), "lefthook runs it")


def install(repo: Repository, names: Sequence[str]) -> list[str]:
    """Add a job for each hook that lefthook controls, or will. Return lines for the user."""
    names = [name for name in names if _should_add_job(repo, name)]
    if not names:
        return []
    wanted = {repo.common / _ROOT / "hooks" / name: shim_text.new_shim(name).text for name in names}
    wanted[repo.common / _JOBS] = "\n".join(map(_job_toml, names))
    stale = [path for path, text in wanted.items() if read_text(path) != text]
    for path in stale:
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = 0o644 if path.suffix else 0o755
        write_atomically(path, os.fsencode(wanted[path]), mode, sync=True)
    local = _local_file(repo)
    if _JOBS not in read_text(local):
        jobs = os.path.relpath(repo.common / _JOBS, repo.checkout)
        insertion = extends_insertion(read_text(local), local.suffix, jobs)
        if insertion is None or local.is_symlink():  # a link in a clone could lead anywhere
            return [f"add `{jobs}` to the list `extends` in {display_path(repo, local)}"]
        if not local.exists():
            ignored = f"/{local.name}\n"
            _insert(repo, repo.common / "info" / "exclude", 0, f"# added by agentkit\n{ignored}")
        _insert(repo, local, *insertion)
    elif not stale:
        return []
    return [f"{name}: added a lefthook job, through {display_path(repo, local)}" for name in names]


def uninstall(repo: Repository) -> list[str]:
    """Remove the jobs, and the text inserted into the user's files. Return lines for the user."""
    lines = [
        f"{n}: removed from lefthook" for n in NAMES if shim_at(repo.common / _ROOT / "hooks" / n)
    ]
    for stored, (inserted, is_new) in _insertions(repo).items():
        path = repo.from_stored_path(stored)
        rest = read_text(path).replace(inserted, "", 1)
        if is_new and not rest:
            path.unlink(missing_ok=True)
        elif inserted in read_text(path):
            rewrite(path, os.fsencode(rest))
        elif _JOBS in rest:
            lines.append(f"remove {_JOBS} from `extends` in {display_path(repo, path)}")
    remove_tree(repo.common / _ROOT)
    return lines


def _should_add_job(repo: Repository, name: str) -> bool:
    """Whether to run this hook as a job.

    A job makes lefthook take over the hook's file, which must not displace a script of the user's.
    """
    hook = users_folder(repo) / name
    settings = "\n".join(map(read_text, settings_files(repo.checkout)))
    if owns(hook) or re.search(rf"^[^#\n]*(?<![\w/-]){name}[\"']?\s*[:.\]]", settings, re.M):
        return True
    shim = shim_at(hook)
    if shim is None:
        has_script = os.path.lexists(hook)
    else:
        has_script = shim.has_additions or os.path.lexists(chained_folder(repo) / name)
    # The secret gate must also last if lefthook gets pre-commit jobs later, or from a remote.
    return name == "pre-commit" and not has_script


def _job_toml(name: str) -> str:
    command = f'"$(git rev-parse --git-common-dir)/{_ROOT}/hooks/{name}"'
    if name != "pre-commit":
        command += ' "{1}"'
    job = f"[{name}.commands.agentkit]\nrun = '{command}'\n"
    if name == "pre-push":
        job += "use_stdin = true\n"
    return job


def _local_file(repo: Repository) -> Path:
    """Return the local settings file that lefthook reads, or the one to create."""
    for extension in _EXTENSIONS:
        for name in _LOCAL_NAMES:
            file = repo.checkout / f"{name}{extension}"
            if os.path.lexists(file):
                return file
    return repo.checkout / _NEW_LOCAL_FILE


def _insert(repo: Repository, path: Path, position: int, addition: str) -> None:
    """Insert text into a file, and record it for `uninstall`. Do nothing if it is there already."""
    text = read_text(path)
    insertions = _insertions(repo)
    earlier = insertions.get(repo.to_stored_path(path))
    if earlier and earlier[0] in text:
        return
    insertions[repo.to_stored_path(path)] = (addition, not path.exists())
    write_atomically(repo.common / _INSERTIONS, json.dumps(insertions).encode(), sync=True)
    path.parent.mkdir(exist_ok=True)
    rewrite(path, os.fsencode(text[:position] + addition + text[position:]))


def _insertions(repo: Repository) -> dict[str, tuple[str, bool]]:
    """Return, for each file, the inserted text and whether agentkit created the file."""
    stored = json.loads(read_bytes(repo.common / _INSERTIONS) or b"{}")
    return msgspec.convert(stored, dict[str, tuple[str, bool]])
