"""Move commits between repositories that share no remote, as git bundles."""

import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import IO

from agentkit.files import private_folder, write_atomically
from agentkit.git.command import Git, GitError
from agentkit.git.repository import Repository
from agentkit.git.version import require_supported_git

_SIGNATURE = b"# v3 git bundle\n"
_RECEIVED_REF = "refs/agentkit/received"
_MAX_HEADER_LINE = 200
_UNPACK_LIMIT = 100
"""As in `git fetch`, a pack with fewer objects is unpacked, so that packs do not pile up."""
_LOCAL_RULE_FILES = ("info/exclude", "info/attributes", "shallow")
_CACHE_SETTINGS = {
    "user.name": "agentkit worker",
    "user.email": "agentkit@invalid",
    # Only the source's rules count: this machine's own would drop or rewrite a worker's files.
    "core.excludesFile": os.devnull,
    "core.attributesFile": os.devnull,
    "core.autocrlf": "false",
}


def write(repo: Repository, commit: str, known: Collection[str], file: IO[bytes]) -> bool:
    """Write a bundle of `commit` for a repository that has the `known` commits.

    Return False, and write nothing, if that repository lacks no object. `git bundle create` is not
    used: it needs a ref for the commit, and resends the files of a known commit that is not an
    ancestor, such as an earlier snapshot.
    """
    wanted = "".join([f"{commit}\n", *(f"^{name}\n" for name in known)]).encode()
    options = ("--revs", "--thin", "--shallow", "--delta-base-offset", "--stdout", "-q")
    with repo.git.output("pack-objects", *options, stdin=wanted) as pack:
        if not _object_count(pack.read(12)):
            return False
        prerequisites = "".join(f"-{name} \n" for name in known)
        header = (
            f"@object-format={_object_format(commit)}\n{prerequisites}{commit} {_RECEIVED_REF}\n\n"
        )
        file.write(_SIGNATURE + header.encode())
        pack.seek(0)
        shutil.copyfileobj(pack, file)
    return True


def read(repo: Repository, file: IO[bytes], *, trusted: bool) -> None:
    """Store a bundle's objects without moving any ref. Unless `trusted`, validate each object."""
    if file.readline(_MAX_HEADER_LINE) != _SIGNATURE:
        raise GitError("bad-bundle", "the data received is not a git bundle")
    while file.readline(_MAX_HEADER_LINE).strip():
        continue
    pack = file.read()
    if _object_count(pack[:12]) < _UNPACK_LIMIT:
        command = ["unpack-objects", "-q"]
    else:
        command = ["index-pack", "--stdin", "--fix-thin"]
    if not trusted:
        command.append("--strict")
    reply = repo.git(*command, stdin=pack, ok=None)
    if reply.code:
        raise GitError("bad-bundle", f"git rejected the bundle: {' '.join(reply.error.split())}")


def existing_commits(repo: Repository, commits: Iterable[str]) -> list[str]:
    """Return those of the commits that the repository has."""
    names = "".join(f"{name}\n" for name in commits).encode()
    if not names:
        return []
    lines = repo.git("cat-file", "--batch-check", stdin=names).text.splitlines()
    rows = (line.split(" ") for line in lines)
    return [row[0] for row in rows if row[1] == "commit"]


def record_received(repo: Repository, commit: str) -> None:
    """Record a received commit in a reflog, which also protects it from `git gc`."""
    repo.set_ref(_RECEIVED_REF, commit)


def last_received(repo: Repository, most: int) -> list[str]:
    """Return the commits that were last received, newest first."""
    return repo.git("rev-list", "-g", f"-{most}", _RECEIVED_REF, "--", ok=None).text.split()


def open_cache(folder: Path, env: Mapping[str, str], like: str) -> Repository:
    """Create or open a repository that only bundles fill. `like` is any commit id of its source."""
    require_supported_git(env)
    git = Git.at(private_folder(folder), env).quiet()
    git("init", "-q", "--template=", f"--object-format={_object_format(like)}")
    for key, value in _CACHE_SETTINGS.items():
        git("config", key, value)
    repo = Repository.find(folder, env)
    git("-c", "gc.auto=6700", "-c", "gc.autoDetach=false", "gc", "--auto", "-q", ok=None)
    return repo


def local_rules(repo: Repository) -> dict[str, bytes]:
    """Return the uncommitted rule files that a worktree elsewhere needs to see the same files."""
    files = {name: repo.common / name for name in _LOCAL_RULE_FILES}
    rules = {name: file.read_bytes() for name, file in files.items() if file.is_file()}
    home = repo.git.env.get("XDG_CONFIG_HOME") or Path(repo.git.env.get("HOME", "/"), ".config")
    global_ignore = Path(
        os.path.expanduser(repo.config.get("core.excludesfile", f"{home}/git/ignore"))
    )
    if global_ignore.is_file():
        rules["info/exclude"] = global_ignore.read_bytes() + b"\n" + rules.get("info/exclude", b"")
    return rules


def write_local_rules(repo: Repository, rules: Mapping[str, bytes]) -> None:
    """Write the result of another repository's `local_rules` into this one."""
    for name in _LOCAL_RULE_FILES:
        file = repo.common / name
        if name in rules:
            private_folder(file.parent)
            write_atomically(file, rules[name])
        elif name != "shallow":  # this repository may still lack the older history
            file.unlink(missing_ok=True)


def unsupported_feature(repo: Repository, commit: str) -> str | None:
    """Name a feature of the repository that a worktree built from bundles cannot reproduce."""
    if repo.is_set("core.sparsecheckout"):
        return "a sparse checkout"
    if any(key.endswith(".promisor") and repo.is_set(key) for key in repo.config):
        return "a partial clone"
    git = repo.git.with_globs()
    pattern, files = r"^[^#]*[[:space:]]filter=", ":(top,glob)**/.gitattributes"
    if git("grep", "-qE", pattern, commit, "--", files, ok=(0, 1)).code == 0:
        return "git-lfs, or another filter in .gitattributes"
    return None


def _object_format(commit: str) -> str:
    return "sha256" if len(commit) == 64 else "sha1"


def _object_count(pack_header: bytes) -> int:
    """Return the number of objects that a pack's first 12 bytes announce."""
    if len(pack_header) < 12:
        return 0
    return int.from_bytes(pack_header[8:12], "big")
