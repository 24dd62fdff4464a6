"""The submodules of a slot: filling them in, and finding the work that was done inside them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from agentkit.files import remove_tree
from agentkit.git import conversions
from agentkit.git.command import Git

GITLINK = "160000"
_MAKES_NO_COMMIT = re.compile(r"(checkout|clone|reset)\b|.*: Fast-forward$")


class Submodule(NamedTuple):
    parent: Git
    name: str
    path: str
    """Within the parent."""
    commit: str
    """The one that the parent's index has."""
    declared: dict[str, str]
    """Its keys in .gitmodules."""

    @property
    def folder(self) -> Path:
        return self.parent.cwd / self.path

    @property
    def is_filled(self) -> bool:
        return (self.folder / ".git").exists()

    @property
    def git(self) -> Git:
        return inside(self.parent, self.folder)


def inside(git: Git, folder: Path) -> Git:
    """For a repository within another. Without its `.git` this fails, and does not look above."""
    return Git.at(folder, git.env).quiet().on(folder / ".git", folder)


def is_linked_worktree(folder: Path) -> bool:
    link = folder / ".git"
    return link.is_file() and bool(re.search(rb"/worktrees/[^/]+$", link.read_bytes()))


def listed(git: Git) -> Iterator[Submodule]:
    """Those of the worktree that `git` is at."""
    if not (git.cwd / ".gitmodules").is_file():
        return
    sections: dict[str, dict[str, str]] = {}
    for field in git("config", "-lz", "--file", ".gitmodules", ok=None).fields:
        if match := re.fullmatch(r"submodule\.(.+)\.(\w+)\n(.*)", field):
            sections.setdefault(match[1], {})[match[2]] = match[3]
    names = {keys["path"]: name for name, keys in sections.items() if keys.get("path")}
    for field in git("ls-files", "-sz", "--", *names, ok=None).fields if names else ():
        about, _, path = field.partition("\t")
        mode, commit, _ = about.split(" ")
        module = path in names and Submodule(git, names[path], path, commit, sections[names[path]])
        if module and mode == GITLINK and module.folder.resolve() == module.folder:
            yield module


def fill(git: Git, users: Path) -> None:
    """Bring each submodule to its commit, and nothing else. `users` is the user's same folder.

    Their copy is the first source: it needs no network, and has what they have not pushed.
    `git submodule init` is never run, since it would write to the settings that they share.
    """
    for module in listed(git):
        theirs = users / module.path
        if not module.is_filled:
            remove_tree(module.folder)
            module.folder.mkdir(parents=True)
        if _check_out(module) or _obtain(module, theirs):
            module.git("clean", "-qffdx")
            module.git("update-ref", "-d", "refs/stash")
            module.git("reflog", "expire", "--expire=all", "HEAD")
            fill(module.git, theirs)


def _check_out(module: Submodule) -> bool:
    options = ("-q", "--force", "--detach", "--no-recurse-submodules")
    return module.is_filled and not module.git("checkout", *options, module.commit, ok=None).code


def _obtain(module: Submodule, theirs: Path) -> bool:
    """One that the user does without stays empty, if it is marked so or cannot be had."""
    if not (theirs / ".git").exists():
        url = _declared_url(module, theirs)
        is_wanted = module.declared.get("update") != "none"
        return bool(url and is_wanted and _update(module, url, module.parent, ok=None))
    source = str(theirs)
    url = inside(module.parent, theirs)("config", "remote.origin.url", ok=None).text or source
    local = "protocol.file.allow=always"
    if not module.is_filled:
        _update(module, source, module.parent.configured(local), ok=None)
    if module.is_filled:
        module.git("config", "remote.origin.url", url)
        fetch = ("fetch", "-q", "--no-recurse-submodules", "--", source, module.commit)
        module.git.configured(local)(*fetch, ok=None)
    return _check_out(module) or _update(module, url, module.parent, ok=(0,))


def _update(module: Submodule, url: str, git: Git, ok: tuple[int, ...] | None) -> bool:
    section = f"submodule.{module.name}"
    # A submodule would inherit the filters that name the git-crypt keys of its parent.
    filters = [option.partition("=")[0] for option in git.options if option.startswith("filter.")]
    git = git.configured(*(f"{setting}=" for setting in filters))
    git = git.configured(f"{section}.url={url}", f"{section}.active=true")
    update = ("submodule", "--quiet", "update", "--force", "--checkout", "--", module.path)
    return not git.with_globs()(*update, ok=ok).code


def _declared_url(module: Submodule, theirs: Path) -> str:
    """A relative one starts from the parent's remote, or else from the user's folder for it."""
    url = module.parent("config", f"submodule.{module.name}.url", ok=None).text
    url = url or module.declared.get("url", "")
    if not url.startswith(("./", "../")):
        return url
    base = module.parent("config", "remote.origin.url", ok=None).text.rstrip("/") + "/"
    if base == "/":
        base = f"{theirs.parents[module.path.count('/')]}/"
    url = url.removeprefix("./")
    while url.startswith("../"):
        base, url = re.sub(r"[^/:]+/$", "", base), url.removeprefix("../")
    return base + url


def with_work(git: Git) -> Iterator[Path]:
    """The folders of those, at any depth, that hold what exists nowhere else."""
    for module in listed(git):
        if module.is_filled:
            if has_work(module.git, module.commit):
                yield module.folder
            yield from with_work(module.git)
        elif module.folder.is_dir() and any(module.folder.iterdir()):
            yield module.folder


def changed_files(git: Git) -> Iterator[Path]:
    """Their tracked files, at any depth, that differ from the commits that they were given."""
    options = ("-z", "--name-only", "--no-renames", "--diff-filter=a", "--ignore-submodules=dirty")
    for module in listed(git):
        if module.is_filled:
            names = module.git("diff", *options, module.commit, "--").fields
            untouched = conversions.falsely_modified(module.git, names)
            yield from (module.folder / name for name in names if name not in untouched)
            yield from changed_files(module.git)


def has_work(git: Git, given: str | None) -> bool:
    """Edits, or commits that are neither the `given` one nor known to be published."""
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
    """The latest of those that were made here, on any branch or in the stash, and not pushed."""
    log = ("log", "-g", "-s", "--no-show-signature", "--format=%H %gs")
    moves = [line.partition(" ") for line in git(*log, "HEAD", "--", ok=None).text.splitlines()]
    made = [commit for commit, _, how in moves if not _MAKES_NO_COMMIT.match(how)]
    if not is_linked_worktree(git.cwd):  # whose stash is the user's
        made += git("rev-list", "-g", "refs/stash", "--", ok=None).text.split()
    if not made:
        return []
    known = ("--not", "--remotes", *filter(None, [given]))
    unpublished = set(git("rev-list", "--ignore-missing", *made, *known).text.split())
    made = [commit for commit in made if commit in unpublished]
    return git("merge-base", "--independent", *made).text.split() if made else []
