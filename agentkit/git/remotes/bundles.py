"""Moving commits between repositories that share no remote, as git bundles."""

import os
import shutil
import struct
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import IO

from agentkit.files import private_folder, write_atomically
from agentkit.git.command import Git, GitError
from agentkit.git.repository import Repository

_SIGNATURE = b"# v3 git bundle\n"
_RECEIVED = "refs/agentkit/received"
_LONGEST_HEADER_LINE = 200
_MOST_KEPT_LOOSE = 100
"""As in `git fetch`: a small pack is unpacked, so that packs do not pile up."""
_CACHE_SETTINGS = {
    "user.name": "agentkit worker",
    "user.email": "agentkit@invalid",
    # Only the source's rules count: this machine's own would drop or rewrite a worker's files.
    "core.excludesFile": os.devnull,
    "core.attributesFile": os.devnull,
    "core.autocrlf": "false",
}


def write(repo: Repository, commit: str, known: Collection[str], file: IO[bytes]) -> bool:
    """A bundle for a repository that has the `known` commits. False if that lacks nothing.

    `git bundle create` would need a ref for the commit, and sends again the files of a known
    commit that is no ancestor, such as an earlier snapshot.
    """
    wanted = "".join([f"{commit}\n", *(f"^{name}\n" for name in known)]).encode()
    options = ("--revs", "--thin", "--shallow", "--delta-base-offset", "--stdout", "-q")
    with repo.git.output("pack-objects", *options, stdin=wanted) as pack:
        if not _count(pack.read(12)):
            return False
        needs = "".join(f"-{name} \n" for name in known)
        header = f"@object-format={_format_of(commit)}\n{needs}{commit} {_RECEIVED}\n\n"
        file.write(_SIGNATURE + header.encode())
        pack.seek(0)
        shutil.copyfileobj(pack, file)
    return True


def read(repo: Repository, file: IO[bytes], *, trusted: bool) -> None:
    """Take a bundle's objects and move no ref. Unless `trusted`, each must pass `git fsck`."""
    if file.readline(_LONGEST_HEADER_LINE) != _SIGNATURE:
        raise GitError("bad-bundle", "what was sent is no git bundle")
    while file.readline(_LONGEST_HEADER_LINE).strip():
        continue
    pack = file.read()
    is_small = _count(pack[:12]) < _MOST_KEPT_LOOSE
    command = ("unpack-objects", "-q") if is_small else ("index-pack", "--stdin", "--fix-thin")
    reply = repo.git(*command, *(() if trusted else ("--strict",)), stdin=pack, ok=None)
    if reply.code:
        raise GitError("bad-bundle", f"git refuses the bundle: {' '.join(reply.error.split())}")


def present(repo: Repository, commits: Iterable[str]) -> list[str]:
    asked = "".join(f"{name}\n" for name in commits).encode()
    lines = repo.git("cat-file", "--batch-check", stdin=asked).text.splitlines() if asked else []
    return [line.split(" ")[0] for line in lines if line.split(" ")[1] == "commit"]


def keep(repo: Repository, commit: str) -> None:
    repo.set_ref(_RECEIVED, commit)


def kept(repo: Repository, most: int) -> list[str]:
    """The commits that were last received, newest first."""
    return repo.git("rev-list", "-g", f"-{most}", _RECEIVED, "--", ok=None).text.split()


def cache_at(folder: Path, env: Mapping[str, str], like: str) -> Repository:
    """A repository that is filled by bundles alone. `like` is any commit id of its source."""
    git = Git.at(private_folder(folder), env).quiet()
    git("init", "-q", "--template=", f"--object-format={_format_of(like)}")
    for key, value in _CACHE_SETTINGS.items():
        git("config", key, value)
    repo = Repository.find(folder, env)
    git("-c", "gc.auto=6700", "-c", "gc.autoDetach=false", "gc", "--auto", "-q", ok=None)
    return repo


def local_rules(repo: Repository) -> dict[str, bytes]:
    """What no commit holds, and a worktree elsewhere needs in order to see the same files."""
    files = {name: repo.common / name for name in ("info/exclude", "info/attributes", "shallow")}
    rules = {name: file.read_bytes() for name, file in files.items() if file.is_file()}
    home = repo.git.env.get("XDG_CONFIG_HOME") or Path(repo.git.env.get("HOME", "/"), ".config")
    users = Path(os.path.expanduser(repo.config.get("core.excludesfile", f"{home}/git/ignore")))
    if users.is_file():
        rules["info/exclude"] = users.read_bytes() + b"\n" + rules.get("info/exclude", b"")
    return rules


def adopt_rules(repo: Repository, rules: Mapping[str, bytes]) -> None:
    for name in ("info/exclude", "info/attributes", "shallow"):
        file = repo.common / name
        if name in rules:
            private_folder(file.parent)
            write_atomically(file, rules[name])
        elif name != "shallow":  # history that was cut off here stays so
            file.unlink(missing_ok=True)


def what_cannot_travel(repo: Repository, commit: str) -> str | None:
    """A feature with which a worktree made from bundles would not hold the user's files."""
    if repo.is_set("core.sparsecheckout"):
        return "a sparse checkout"
    if any(key.endswith(".promisor") and repo.is_set(key) for key in repo.config):
        return "a partial clone"
    git = repo.git.with_globs()
    pattern, files = r"^[^#]*[[:space:]]filter=", ":(top,glob)**/.gitattributes"
    if git("grep", "-qE", pattern, commit, "--", files, ok=(0, 1)).code == 0:
        return "git-lfs, or another filter in .gitattributes"
    return None


def _format_of(commit: str) -> str:
    return "sha256" if len(commit) == 64 else "sha1"


def _count(pack_header: bytes) -> int:
    return int(struct.unpack(">I", pack_header[8:12])[0]) if len(pack_header) == 12 else 0
