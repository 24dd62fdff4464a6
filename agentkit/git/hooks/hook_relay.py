"""The relay: a hooks folder in the git dir that runs the user's hooks, and then agentkit's.

It is for repositories whose hooks folder belongs to a manager, such as husky. The git config gets
one include at its end, which points `core.hooksPath` at the relay. A manager that sets the same key
writes to the `[core]` section above it, so the relay still wins, and no tracked file changes.

`HUSKY=0` skips only husky's hooks, not agentkit's.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from agentkit.core.units import listed
from agentkit.files import remove_tree, shipped_folder, write_atomically
from agentkit.git.command import quote
from agentkit.git.hooks import shim_text
from agentkit.git.hooks.configured_hooks import config_file_of
from agentkit.git.hooks.hook_folders import (
    INSTALL_HINT,
    NAMES,
    RELAY,
    GitHookStatus,
    default_folder,
    display_path,
    gitdir_pattern,
    is_executable,
    is_relay_active,
    list_folder,
    read_text,
    shim_at,
    spare_path,
    users_folder,
)
from agentkit.git.repository import Repository

_ROOT = Path(RELAY).parent
_INCLUDE_KEY = "includeif.gitdir:/.path"
"""An include that always applies. Unlike `include.path`, it gets a new section at the end."""
_INCLUDED_FILE = f"{_ROOT}/config"
_MARK = "# agentkit hook relay."

_ALWAYS_RELAYED = (
    "applypatch-msg",
    "commit-msg",
    "p4-changelist",
    "p4-post-changelist",
    "p4-pre-submit",
    "p4-prepare-changelist",
    "post-applypatch",
    "post-checkout",
    "post-commit",
    "post-merge",
    "post-receive",
    "post-rewrite",
    "post-update",
    "pre-applypatch",
    "pre-auto-gc",
    "pre-commit",
    "pre-merge-commit",
    "pre-push",
    "pre-rebase",
    "pre-receive",
    "prepare-commit-msg",
    "proc-receive",
    "sendemail-validate",
    "update",
)
_RELAYED_IF_PRESENT = ("post-index-change", "push-to-checkout", "reference-transaction")
"""Hooks that are relayed only if the user has them.

Git calls two of them very often, and skips its own work if push-to-checkout exists.
"""

_MANAGER_FILES = (".husky", "*/.husky", ".githooks", "*simple-git-hooks.*")
_MANAGER_IN_PACKAGE = re.compile(
    r'"(simple-git-hooks|yorkie|ghooks)"|core\.hookspath|"(prepare|postinstall)"\s*:\s*"[^"]*husky',
    re.I,
)
"""Signs of a hook manager in package.json.

Husky as a mere dependency does not count: version 4 would take the relay for the user's own hooks.
"""


def expects_manager(repo: Repository) -> bool:
    """Whether the project has a hook manager that `npm install`, or the like, will set up."""
    if any(next(repo.checkout.glob(pattern), None) for pattern in _MANAGER_FILES):
        return True
    return bool(_MANAGER_IN_PACKAGE.search(read_text(repo.checkout / "package.json")))


def status(repo: Repository, name: str) -> GitHookStatus | None:
    """Return a hook's status, or None unless git uses the relay and it has this hook's shim."""
    hook = repo.common / RELAY / name
    shim = shim_at(hook)
    if shim is None or not is_relay_active(repo) or not is_executable(hook):
        return None
    place = display_path(repo, hook)
    if not is_executable(Path(shim.python)):
        return GitHookStatus(name, False, place, f"agentkit has moved; {INSTALL_HINT}")
    skipped = [other for other in _relayed_names(repo) if not is_executable(hook.with_name(other))]
    if skipped:
        return GitHookStatus(name, True, place, f"git skips your {listed(skipped)}; {INSTALL_HINT}")
    return GitHookStatus(
        name, True, place, f"runs {display_path(repo, users_folder(repo) / name)} first"
    )


def install(repo: Repository, names: Sequence[str]) -> list[str]:
    """Relay every hook, and add agentkit's shim to those in `names`. Return lines for the user."""
    wanted = _scripts(repo, names) | _config_files(repo)
    stale = [path for path, text in wanted.items() if not _is_current(path, text)]
    if not stale and is_relay_active(repo):
        return []
    lines = list(_move_out_foreign_files(repo))
    for path in stale:
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = 0o755 if wanted[path].startswith("#!") else 0o644
        write_atomically(path, os.fsencode(wanted[path]), mode, sync=True)
    repo.forget_config()
    if not is_relay_active(repo):
        _remove_include(repo)
        repo.plain_git("config", "--local", "--add", "includeIf.gitdir:/.path", _INCLUDED_FILE)
        repo.forget_config()
    if not is_relay_active(repo):
        where = config_file_of(repo, "core.hooksPath")
        return [
            *lines,
            f"agentkit's git hooks do not run: core.hooksPath in {where} overrides them",
        ]
    folder = display_path(repo, repo.common / RELAY)
    return [
        *lines,
        *(f"{name}: installed {folder}/{name}; your own hook runs first" for name in names),
    ]


def uninstall(repo: Repository) -> list[str]:
    """Remove the relay. Return lines for the user."""
    _remove_include(repo)
    if not (repo.common / _ROOT).exists():
        return []
    removed = [f"{name}: removed" for name in NAMES if shim_at(repo.common / RELAY / name)]
    lines = [*removed, *_move_out_foreign_files(repo)]
    remove_tree(repo.common / _ROOT)
    return lines


def _remove_include(repo: Repository) -> None:
    if (_INCLUDE_KEY, _INCLUDED_FILE) in repo.config_entries:
        repo.plain_git(
            "config", "--local", "--fixed-value", "--unset-all", _INCLUDE_KEY, _INCLUDED_FILE
        )
        repo.forget_config()


def _relayed_names(repo: Repository) -> list[str]:
    folder = users_folder(repo)
    return [*_ALWAYS_RELAYED, *(n for n in _RELAYED_IF_PRESENT if is_executable(folder / n))]


def _scripts(repo: Repository, names: Sequence[str]) -> dict[Path, str]:
    """Return the relay's scripts by path.

    A shim first runs the script of its name in `../hooks.chained`, so the relay script goes there.
    """
    relay = (shipped_folder("hooks") / "git-relay").read_text(encoding="utf-8")
    scripts = {repo.common / _ROOT / "hooks.chained" / name: relay for name in names}
    for name in _relayed_names(repo):
        scripts[repo.common / RELAY / name] = (
            shim_text.new_shim(name).text if name in names else relay
        )
    return scripts


def _config_files(repo: Repository) -> dict[Path, str]:
    """Return the config files that point `core.hooksPath` at the relay, by path.

    Only an absolute path works in linked worktrees, so that setting comes last and wins. It applies
    only while the repository stays where it is. After a move, the relative path applies.
    """
    pattern = gitdir_pattern(repo)
    conditions = {"**/.git": "relative", pattern: "absolute", f"{pattern}/": "absolute"}
    includes = ""
    for git_dir, file in conditions.items():
        condition = quote(f"gitdir:{git_dir}")
        includes += f"[includeIf {condition}]\n\tpath = {file}\n"
    root = repo.common / _ROOT
    return {
        root / "relative": f"[core]\n\thooksPath = .git/{RELAY}\n",
        root / "absolute": f"[core]\n\thooksPath = {quote(str(repo.common / RELAY))}\n",
        repo.common / _INCLUDED_FILE: includes,
    }


def _is_current(path: Path, text: str) -> bool:
    """Whether a file has this text and, if it is a script, is executable."""
    return read_text(path) == text and (is_executable(path) or not text.startswith("#!"))


def _move_out_foreign_files(repo: Repository) -> Iterator[str]:
    """Move to `.git/hooks` what another tool wrote into the relay, and yield a line for each."""
    for path in list_folder(repo.common / RELAY):
        shim = shim_at(path)
        if _MARK in read_text(path) or (shim and not shim.has_additions):
            continue
        target = default_folder(repo) / path.name
        if shim or os.path.lexists(target):
            target = spare_path(repo, path.name)
        target.parent.mkdir(exist_ok=True)
        path.rename(target)
        yield f"{path.name}: moved from agentkit's hooks folder to {display_path(repo, target)}"
