"""Merge the changelogs of two commits, keeping the lines that both added at one place."""

import os

from agentkit.core.changelog.merge import merge
from agentkit.core.changelog.reader import is_changelog
from agentkit.git import conversions, crypt, crypt_keys, listings
from agentkit.git.command import nul_terminated
from agentkit.git.repository import Repository

_LINE_DRIVERS = ("set", "text", "union")
"""The values of the `merge` attribute with which git itself merges a file line by line."""


def merge_all(
    repo: Repository, target: str, base: str, task: str, *, merged_tree: str
) -> dict[str, str]:
    """Merge the changelogs that two commits changed since `base`, and return the new blobs by path.

    A file that needs a decision is left out. Git's result in `merged_tree` is replaced even if it
    has no conflict, because git may repeat a heading that both sides added.
    """
    objects = repo.objects
    changes = listings.differences(objects, objects.tree_of(base), objects.tree_of(task))
    paths = [os.fsdecode(path) for path, _, _ in changes if is_changelog(os.fsdecode(path))]
    base_blobs, target_blobs, task_blobs, merged_blobs = (
        conversions.regular_files(objects, objects.tree_of(side), paths)
        for side in (base, target, task, merged_tree)
    )
    may_have_renamed = bool(base_blobs.keys() - task_blobs.keys())
    blobs = {}
    for path in target_blobs.keys() & task_blobs.keys() & merged_blobs.keys():
        sides = (base_blobs.get(path), target_blobs[path], task_blobs[path])
        if len(set(sides)) < len(sides) or not _is_merged_as_text(repo, path):
            continue
        if path not in base_blobs and may_have_renamed:
            continue  # its lines may not be new
        if blob := _merge_blobs(repo, *sides):
            blobs[path] = blob
    return blobs


def _merge_blobs(
    repo: Repository, base_blob: str | None, target_blob: str, task_blob: str
) -> str | None:
    contents = []
    for blob in (base_blob, target_blob, task_blob):
        content = _read(repo, blob) if blob else b""
        if content is None:
            return None
        contents.append(content)
    merged = merge(*contents)
    if merged is None:
        return None
    for blob in (target_blob, task_blob):
        if decrypted := repo.crypt.plaintext(blob):
            return repo.crypt.store(decrypted[0], merged)
    return repo.objects.write("blob", merged)


def _read(repo: Repository, blob: str) -> bytes | None:
    """Return a blob's content, or None if it is encrypted and the repository is locked."""
    content = repo.objects.read(blob)
    if not content.startswith(crypt.HEADER):
        return content
    decrypted = repo.crypt.plaintext(blob)
    return decrypted[1] if decrypted else None


def _is_merged_as_text(repo: Repository, path: str) -> bool:
    """Whether the file has no merge driver of the user's, no `-merge`, and no filter like LFS."""
    options = ("-z", "--stdin", "merge", "filter")
    driver, filter_ = repo.git("check-attr", *options, stdin=nul_terminated([path])).fields[2::3]
    if driver == "unspecified":
        driver = repo.git("config", "--default=text", "--get", "merge.default").text
    stores_text = filter_ in ("unspecified", "unset") or crypt_keys.is_filter(filter_)
    return driver in _LINE_DRIVERS and stores_text
