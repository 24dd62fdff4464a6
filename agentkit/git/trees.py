"""Read, edit and merge trees, and write commits, without a worktree."""

import os
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from agentkit.core.errors import UsageError
from agentkit.files import private_folder
from agentkit.git import changelogs, listings
from agentkit.git.command import Git, GitError
from agentkit.git.repository import Repository, is_on

OURSELVES = "agentkit <agentkit@invalid>"
"""The author and committer of agentkit's private commits."""


class TreeEntry(NamedTuple):
    """A file in a tree or an index: its mode and its object id."""

    mode: str
    id: str


class File(NamedTuple):
    """A file's content and mode."""

    content: bytes
    mode: str = "100644"


class Merge(NamedTuple):
    tree: str
    """The merged tree, with conflict markers in the files that conflict."""
    conflicts: tuple[str, ...] = ()


@contextmanager
def scratch(repo: Repository) -> Iterator[Path]:
    """Yield a private temporary folder on the repository's file system."""
    with tempfile.TemporaryDirectory(dir=private_folder(repo.state / "tmp")) as folder:
        yield Path(folder)


def tree_of(repo: Repository, commit: str) -> str:
    return repo.objects.tree_of(commit)


def trees_of_refs(repo: Repository, prefix: str) -> list[str]:
    """Return the tree of each ref below a prefix."""
    return repo.git("for-each-ref", "--format=%(tree)", prefix).text.split()


def entries(repo: Repository, tree: str, *paths: str) -> dict[str, TreeEntry]:
    """Return the files at or below these paths. With no paths, return all files."""
    found = {}
    for field in repo.git("ls-tree", "-rz", "--full-tree", tree, "--", *paths).fields:
        summary, _, path = field.partition("\t")
        mode, _, object_id = summary.split(" ")
        found[path] = TreeEntry(mode, object_id)
    return found


def read_blobs(repo: Repository, ids: Sequence[str]) -> Iterator[bytes]:
    """Yield the content of each object, in order, or b"" for a missing object."""
    if not ids:
        return
    with repo.git.output("cat-file", "--batch", stdin="\n".join([*ids, ""]).encode()) as output:
        for _ in ids:
            size = output.readline().split()[-1]
            if size.isdigit():
                yield output.read(int(size) + 1)[:-1]
            else:
                yield b""


def read_file(repo: Repository, tree: str, path: str) -> File | None:
    """Return a file of a tree or a commit, or None if there is no such file."""
    item = listings.file_at(repo.objects, tree_of(repo, tree), os.fsencode(path))
    if item is None:
        return None
    mode, blob = item
    return File(repo.objects.read(blob.hex()), mode.decode())


def same_as_committed(repo: Repository, commit: str, paths: Sequence[str]) -> set[str]:
    """Return those of the checkout's files that have the same content in `commit`."""
    if not paths:
        return set()
    committed = entries(repo, commit, *paths)
    present = [path for path in paths if path in committed]
    if not present:
        return set()
    ids = repo.git("hash-object", "--", *present).text.split()
    return {path for path, id_ in zip(present, ids, strict=True) if committed[path].id == id_}


def with_files(repo: Repository, tree: str, files: Mapping[str, File | TreeEntry | None]) -> str:
    """Return a tree with these files written, or removed where they are None."""
    items = {os.fsencode(path): _to_item(repo, file) for path, file in files.items()}
    return repo.objects.write_tree(listings.edit(repo.objects, tree_of(repo, tree), items))


def _to_item(repo: Repository, file: File | TreeEntry | None) -> listings.Item | None:
    if file is None:
        return None
    id_ = repo.objects.write("blob", file.content) if isinstance(file, File) else file.id
    return file.mode.encode(), bytes.fromhex(id_)


def with_files_from(repo: Repository, tree: str, paths: Sequence[str], *, source: str) -> str:
    """Return `tree` with these files as they are in `source`, or removed if `source` lacks them."""
    before = entries(repo, source, *paths)
    return with_files(repo, tree, {path: before.get(path) for path in paths})


def private_commit(repo: Repository, tree: str, parent: str | None, message: str) -> str:
    """Write a commit for agentkit's own use, which needs no identity and no signing key."""
    lines = [f"tree {tree_of(repo, tree)}"]
    if parent:
        lines.append(f"parent {repo.objects.require(f'{parent}^{{commit}}')}")
    now = f"{int(time.time())} {time.strftime('%z')}"
    lines += [f"author {OURSELVES} {now}", f"committer {OURSELVES} {now}", "", message]
    text = "\n".join(lines).replace("\0", "")
    return repo.objects.write("commit", text.encode(errors="replace"))


def users_commit(
    repo: Repository, tree: str, parent: str, message: str, settings: Mapping[str, str]
) -> str:
    """Write a commit with the identity and the signature that `git commit` would give it.

    `settings` are from `branch_view.commit_settings`. A run reads them once, because a worker
    with no sandbox could change them.
    """
    sign = "-S" if is_on(settings, "commit.gpgsign") else "--no-gpg-sign"
    git = _with_settings(repo, settings).configured("i18n.commitEncoding=UTF-8")
    return git("commit-tree", sign, "-p", parent, tree, stdin=message.encode(errors="replace")).text


def author_variables(repo: Repository, settings: Mapping[str, str]) -> dict[str, str]:
    """Return the variables in which `git commit` tells its hooks who the author is."""
    identity = _with_settings(repo, settings)("var", "GIT_AUTHOR_IDENT").text
    name, _, rest = identity.partition(" <")
    email, _, date = rest.rpartition("> ")
    return {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{date}"}


def _with_settings(repo: Repository, settings: Mapping[str, str]) -> Git:
    return repo.git.configured(*(f"{key}={value}" for key, value in settings.items()))


def require_identity(repo: Repository) -> None:
    """Raise `UsageError` unless the user has configured a name and an email address."""
    git = repo.git.configured("user.useConfigOnly=true")
    if any(git("var", f"GIT_{role}_IDENT", ok=None).code for role in ("AUTHOR", "COMMITTER")):
        raise UsageError(
            "no-identity",
            "git cannot commit: user.name or user.email is not set",
            'run `git config user.name "Your Name"` and `git config user.email you@example.com`',
        )


def require_signing(repo: Repository, tip: str, settings: Mapping[str, str]) -> None:
    """Raise `UsageError` if commits must be signed, but signing fails."""
    if not is_on(settings, "commit.gpgsign"):
        return
    try:
        users_commit(repo, f"{tip}^{{tree}}", tip, "agentkit: can commits be signed?", settings)
    except GitError as error:
        raise UsageError(
            "cannot-sign",
            f"commit.gpgSign is set, but signing fails: {error.message}",
            "unlock the key in gpg-agent or ssh-agent, so that signing needs no prompt",
        ) from None


def replay(repo: Repository, base: str, work: str, onto: str) -> Merge:
    """Apply what `work` changed since `base`, its only parent, to the tree of `onto`.

    The tree of `onto` is first committed on top of `base`, so its real history plays no part. A
    commit that the user has dropped therefore cannot come back, and a shallow clone needs no merge
    base. Where both sides only added lines at one place in a changelog, both are kept.
    """
    if onto == base:
        return Merge(tree_of(repo, work))
    with suppress(listings.NeedsFullMerge):
        sides = (tree_of(repo, commit) for commit in (base, onto, work))
        return Merge(repo.objects.write_tree(listings.merge_disjoint(repo.objects, *sides)))
    ours = private_commit(repo, f"{onto}^{{tree}}", base, "agentkit: the target's side")
    options = ("--write-tree", "-z", "--name-only", "--no-messages")
    reply = repo.git("merge-tree", *options, ours, work, ok=(0, 1))
    if not reply.fields:
        raise GitError("git-failed", f"git merge-tree failed: {reply.error}")
    tree, *conflicts = filter(None, reply.fields)
    if reply.code and not conflicts:
        return Merge(tree, ("a renamed folder",))
    blobs = changelogs.merge_all(repo, onto, base, work, merged_tree=tree)
    conflicts = [path for path in conflicts if path not in blobs]
    for path in list(conflicts):
        # To git, an encrypted file is binary, and any two edits of it conflict.
        merged = repo.crypt.merge(path, onto, base, work)
        if merged:
            blobs[path], has_markers = merged
            if not has_markers:
                conflicts.remove(path)
    return Merge(_with_blobs(repo, tree, blobs), tuple(conflicts))


def _with_blobs(repo: Repository, tree: str, blobs: Mapping[str, str]) -> str:
    """Return a tree in which these files have other content, and the same modes."""
    if not blobs:
        return tree
    files = entries(repo, tree, *blobs)
    return with_files(repo, tree, {path: files[path]._replace(id=blobs[path]) for path in blobs})
