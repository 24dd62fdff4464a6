"""Check out a slot's submodules, and find the work that was done inside them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from agentkit.files import remove_tree
from agentkit.git import conversions
from agentkit.git.command import Git

GITLINK = "160000"
"""The mode of a submodule in a tree or an index."""
_REFLOG_ACTION_WITHOUT_COMMIT = re.compile(r"(checkout|clone|reset)\b|.*: Fast-forward$")


class Submodule(NamedTuple):
    parent: Git
    name: str
    path: str
    """Relative to the parent."""
    commit: str
    """The commit that the parent's index has for it."""
    declared: dict[str, str]
    """Its settings in .gitmodules."""

    @property
    def folder(self) -> Path:
        return self.parent.cwd / self.path

    @property
    def is_populated(self) -> bool:
        return (self.folder / ".git").exists()

    @property
    def git(self) -> Git:
        return git_inside(self.parent, self.folder)


def git_inside(git: Git, folder: Path) -> Git:
    """Return a git for the nested repository in `folder`. It never finds the outer one."""
    return Git.at(folder, git.env).quiet().on(folder / ".git", folder)


def is_linked_worktree(folder: Path) -> bool:
    link = folder / ".git"
    return link.is_file() and bool(re.search(rb"/worktrees/[^/]+$", link.read_bytes()))


def list_submodules(git: Git) -> Iterator[Submodule]:
    """Yield the submodules of the worktree of `git`, except those behind a symlink."""
    if not (git.cwd / ".gitmodules").is_file():
        return
    sections: dict[str, dict[str, str]] = {}
    for field in git("config", "-lz", "--file", ".gitmodules", ok=None).fields:
        if match := re.fullmatch(r"submodule\.(.+)\.(\w+)\n(.*)", field):
            sections.setdefault(match[1], {})[match[2]] = match[3]
    names = {keys["path"]: name for name, keys in sections.items() if keys.get("path")}
    if not names:
        return
    for field in git("ls-files", "-sz", "--", *names, ok=None).fields:
        summary, _, path = field.partition("\t")
        mode, commit, _ = summary.split(" ")
        if mode != GITLINK or path not in names:
            continue
        module = Submodule(git, names[path], path, commit, sections[names[path]])
        if module.folder.resolve() == module.folder:
            yield module


def reset_all(git: Git, users_folder: Path) -> None:
    """Reset each submodule, at any depth, to exactly its commit.

    `users_folder` is the same folder in the user's checkout. The user's copy of a submodule is
    tried first: it needs no network, and has unpushed commits. `git submodule init` is never run,
    because it writes to the config that the slot shares with the user.
    """
    for module in list_submodules(git):
        users_copy = users_folder / module.path
        if not module.is_populated:
            remove_tree(module.folder)
            module.folder.mkdir(parents=True)
        if _check_out(module) or _fetch_and_check_out(module, users_copy):
            module.git("clean", "-qffdx")
            module.git("update-ref", "-d", "refs/stash")
            module.git("reflog", "expire", "--expire=all", "HEAD")
            reset_all(module.git, users_copy)


def _check_out(module: Submodule) -> bool:
    """Check out the submodule's commit if it is available locally. Return whether that worked."""
    options = ("-q", "--force", "--detach", "--no-recurse-submodules")
    return module.is_populated and not module.git("checkout", *options, module.commit, ok=None).code


def _fetch_and_check_out(module: Submodule, users_copy: Path) -> bool:
    """Get the submodule's commit from the user's copy or from its URL. Return whether that worked.

    A submodule that the user has not checked out stays empty if it has `update = none`, or cannot
    be fetched.
    """
    if not (users_copy / ".git").exists():
        url = _declared_url(module, users_copy)
        if not url or module.declared.get("update") == "none":
            return False
        return _update(module, url, module.parent, ok=None)
    source = str(users_copy)
    url = (
        git_inside(module.parent, users_copy)("config", "remote.origin.url", ok=None).text or source
    )
    local = "protocol.file.allow=always"
    if not module.is_populated:
        _update(module, source, module.parent.configured(local), ok=None)
    if module.is_populated:
        module.git("config", "remote.origin.url", url)
        fetch = ("fetch", "-q", "--no-recurse-submodules", "--", source, module.commit)
        module.git.configured(local)(*fetch, ok=None)
    return _check_out(module) or _update(module, url, module.parent, ok=(0,))


def _update(module: Submodule, url: str, git: Git, ok: tuple[int, ...] | None) -> bool:
    """Run `git submodule update` with this URL. Return whether it succeeded."""
    section = f"submodule.{module.name}"
    # A submodule would inherit the filters that name the git-crypt keys of its parent.
    filters = [option.partition("=")[0] for option in git.options if option.startswith("filter.")]
    git = git.configured(*(f"{setting}=" for setting in filters))
    git = git.configured(f"{section}.url={url}", f"{section}.active=true")
    update = ("submodule", "--quiet", "update", "--force", "--checkout", "--", module.path)
    return not git.with_globs()(*update, ok=ok).code


def _declared_url(module: Submodule, users_copy: Path) -> str:
    """Return a submodule's URL.

    A relative URL is resolved against the parent's remote, or else the user's copy of the parent.
    """
    url = module.parent("config", f"submodule.{module.name}.url", ok=None).text
    url = url or module.declared.get("url", "")
    if not url.startswith(("./", "../")):
        return url
    base = module.parent("config", "remote.origin.url", ok=None).text.rstrip("/") + "/"
    if base == "/":
        base = f"{users_copy.parents[module.path.count('/')]}/"
    url = url.removeprefix("./")
    while url.startswith("../"):
        base, url = re.sub(r"[^/:]+/$", "", base), url.removeprefix("../")
    return base + url


def folders_with_work(git: Git) -> Iterator[Path]:
    """Yield the folders of the submodules, at any depth, with work that exists nowhere else."""
    for module in list_submodules(git):
        if module.is_populated:
            if has_work(module.git, module.commit):
                yield module.folder
            yield from folders_with_work(module.git)
        elif module.folder.is_dir() and any(module.folder.iterdir()):
            yield module.folder


def changed_files(git: Git) -> Iterator[Path]:
    """Yield the tracked files of submodules, at any depth, that differ from their commits."""
    options = ("-z", "--name-only", "--no-renames", "--diff-filter=a", "--ignore-submodules=dirty")
    for module in list_submodules(git):
        if module.is_populated:
            names = module.git("diff", *options, module.commit, "--").fields
            untouched = conversions.falsely_modified(module.git, names)
            yield from (module.folder / name for name in names if name not in untouched)
            yield from changed_files(module.git)


def has_work(git: Git, given: str | None) -> bool:
    """Whether a repository has edits, or commits that are neither in `given` nor published."""
    options = ("--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty")
    status = git("status", *options, ok=None)
    changed = {field[3:] for field in status.fields}
    if status.code or changed - conversions.falsely_modified(git, changed):
        return True
    if own_commits(git, given):
        return True
    if given and not git("merge-base", "--is-ancestor", "HEAD", given, ok=None).code:
        return False
    return not git("for-each-ref", "--contains=HEAD", "refs/remotes", "refs/tags", ok=None).out


def own_commits(git: Git, given: str | None) -> list[str]:
    """Return the tips of the unpushed commits made here, on any branch or in the stash."""
    log = ("log", "-g", "-s", "--no-show-signature", "--format=%H %gs")
    moves = [line.partition(" ") for line in git(*log, "HEAD", "--", ok=None).text.splitlines()]
    made = [
        commit for commit, _, action in moves if not _REFLOG_ACTION_WITHOUT_COMMIT.match(action)
    ]
    if not is_linked_worktree(git.cwd):  # a linked worktree has no stash of its own
        made += git("rev-list", "-g", "refs/stash", "--", ok=None).text.split()
    if not made:
        return []
    known = ["--not", "--remotes"]
    if given:
        known.append(given)
    unpublished = set(git("rev-list", "--ignore-missing", *made, *known).text.split())
    made = [commit for commit in made if commit in unpublished]
    if not made:
        return []
    return git("merge-base", "--independent", *made).text.split()
