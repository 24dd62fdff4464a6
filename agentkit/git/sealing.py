"""Keep the plaintext of git-crypt's files out of every tree that agentkit commits.

Git's filter is not enough. It does nothing in a locked repository, after its attribute is removed,
for a patch, or for a copy of an encrypted file at a path that it does not cover. To "seal" a tree
is to encrypt what the filter missed.

After sealing, the secret gate refuses a tree whose encryption disagrees with its attributes.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from agentkit.core.changes import Change
from agentkit.core.secrets.plaintext import Plaintext, find_quotes, mask_quotes, stripped_lines
from agentkit.git import conversions, diffs, trees
from agentkit.git.repository import Repository

RULE = "git-crypt"
"""The secret gate's name for what `exposed_files` finds."""
ADVICE = (
    "The content of an encrypted file must stay in files that .gitattributes marks for git-crypt. "
    "Do not copy it or move it elsewhere, and do not remove that attribute."
)
HINT = (
    "no comment or setting allows this; mark the file for git-crypt in .gitattributes, "
    "or commit the text yourself if it is not secret"
)

Line = tuple[str, int, bytes]
"""A path, a line's number and the line."""

_parse_plaintext = lru_cache(maxsize=4096)(Plaintext)


class Sealed(NamedTuple):
    tree: str
    locked: tuple[str, ...] = ()
    """Files that must be encrypted, but whose key is missing. The tree omits their changes."""


def seal(repo: Repository, base: str, tree: str) -> Sealed:
    """Encrypt each file that `tree` changes and that is, or copies from, an encrypted file.

    A copy is encrypted in place, so no work is lost. `exposed_files` then keeps it from landing.
    """
    crypt, old = repo.crypt, trees.tree_of(repo, base)
    changes = diffs.changes(repo, old, tree, renames=False)
    if not _may_involve_crypt(repo, old, tree, changes):
        return Sealed(tree)
    before, after = crypt.covered(old), crypt.covered(tree)
    paths = {change.path for change in changes} | (after.keys() - before.keys())
    files = conversions.regular_files(repo.objects, tree, sorted(paths))
    committed = set(conversions.regular_files(repo.objects, old, before).values())
    encrypted, plain, locked = {}, {}, []
    for path, blob in files.items():
        name = after.get(path) or before.get(path)
        if crypt.is_encrypted(blob) and (blob in committed or crypt.plaintext(blob)):
            continue
        if name is None:
            plain[path] = blob
        elif name in crypt.keys:
            encrypted[path] = crypt.store(name, repo.objects.read(blob))
        else:
            locked.append(path)
    secret = committed | {encrypted.get(path, files[path]) for path in files.keys() - plain}
    encrypted |= _encrypt_copies(repo, old, plain, secret)
    if encrypted:
        entries = trees.entries(repo, tree, *encrypted)
        edits = {path: entries[path]._replace(id=blob) for path, blob in encrypted.items()}
        tree = trees.with_files(repo, tree, edits)
    if locked:
        tree = trees.with_files_from(repo, tree, locked, source=old)
    return Sealed(tree, tuple(locked))


def has_plaintext(repo: Repository, base: str, commit: str) -> bool:
    """Whether any commit after `base`, up to `commit`, has plaintext that `seal` would encrypt."""
    old, new = trees.tree_of(repo, base), trees.tree_of(repo, commit)
    paths = [change.path for change in diffs.changes(repo, old, new, renames=False)]
    if not repo.crypt.may_cover(old, paths):
        return False
    commit_trees = repo.git("rev-list", "--no-commit-header", "--format=%T", commit, f"^{base}")
    return any(seal(repo, base, tree).tree != tree for tree in commit_trees.text.split())


def exposed_files(repo: Repository, base: str, tree: str, changes: Sequence[Change]) -> list[str]:
    """Return the files in `tree` whose encryption disagrees with their attributes.

    Such a file was copied or moved out of git-crypt's patterns, lost its attribute, or is not
    encrypted.
    """
    crypt, old, new = repo.crypt, trees.tree_of(repo, base), trees.tree_of(repo, tree)
    if not _may_involve_crypt(repo, old, new, changes):
        return []
    before, after = crypt.covered(old), crypt.covered(new)
    paths = {change.path for change in changes} | (before.keys() - after.keys())
    files = conversions.regular_files(repo.objects, new, sorted(paths))
    return [path for path, blob in files.items() if crypt.is_encrypted(blob) != (path in after)]


def decrypt_in_worktree(repo: Repository, folder: Path, base: str, tree: str) -> None:
    """In a worktree that has `tree`, decrypt the files that git checked out still encrypted.

    `seal` encrypted these although no attribute covers them.
    """
    paths = exposed_files(repo, base, tree, diffs.changes(repo, base, tree, renames=False))
    files = conversions.regular_files(repo.objects, trees.tree_of(repo, tree), paths)
    for path, blob in files.items():
        decrypted = repo.crypt.plaintext(blob)
        if decrypted and conversions.has_bytes_of(folder / path, blob):
            (folder / path).write_bytes(decrypted[1])


def added_lines(repo: Repository, base: str, changes: Sequence[Change]) -> Iterator[Line]:
    """Yield the lines that the changes add to the plaintext of encrypted files."""
    if not repo.crypt.keys:
        return
    written = {change.path: change.blob for change in changes if change.mode.startswith("100")}
    before = conversions.regular_files(repo.objects, trees.tree_of(repo, base), written)
    for path, blob in written.items():
        old: set[bytes] = set()
        if path in before:
            old.update(_plaintext_lines(repo, before[path]))
        for number, line in enumerate(_plaintext_lines(repo, blob), start=1):
            if line not in old:
                yield path, number, line


def mask_private_quotes(repo: Repository, text: str, base: str, target: str) -> str:
    """Mask what `text` quotes from the encrypted files of `base`, unless `target` shows it too."""
    quotes = find_quotes(text, _plaintexts(repo, base))
    return mask_quotes(text, quotes - _already_public(repo, target, frozenset(quotes)))


def _plaintexts(repo: Repository, commit: str) -> list[Plaintext]:
    """Return the content of every encrypted file of a commit that a key decrypts."""
    if not repo.crypt.keys:
        return []
    tree = trees.tree_of(repo, commit)
    blobs = conversions.regular_files(repo.objects, tree, repo.crypt.covered(tree)).values()
    return [_parse_plaintext(content) for _, content in _decrypt_all(repo, blobs)]


def _plaintext_lines(repo: Repository, blob: str) -> list[bytes]:
    decrypted = repo.crypt.plaintext(blob)
    return decrypted[1].split(b"\n") if decrypted else []


def _may_involve_crypt(repo: Repository, old: str, new: str, changes: Sequence[Change]) -> bool:
    paths = [path for change in changes for path in change.paths]
    return bool(paths) and (repo.crypt.may_cover(old, paths) or repo.crypt.may_cover(new, paths))


def _encrypt_copies(
    repo: Repository, base: str, plain: dict[str, str], secret: set[str]
) -> dict[str, str]:
    """Encrypt each `plain` file that reveals one of the `secret` blobs, with that blob's key.

    Return the new blobs by path.
    """
    if not plain:
        return {}
    sources = _decrypt_all(repo, sorted(secret))
    if not sources:
        return {}
    encrypted = {}
    for path, blob in plain.items():
        content = repo.objects.read(blob)
        lines = stripped_lines(content)
        for name, text in sources:
            source = _parse_plaintext(text)
            pieces = source.pieces_in(content, lines)
            is_copy = bool(lines) and content == text
            if is_copy or source.is_revealed_by(pieces):
                private = pieces - _already_public(repo, base, frozenset(pieces))
                if (is_copy and private) or source.is_revealed_by(private):
                    encrypted[path] = repo.crypt.store(name, content)
                    break
    return encrypted


def _decrypt_all(repo: Repository, blobs: Iterable[str]) -> list[tuple[str, bytes]]:
    """Return the filter name and the plaintext of each blob that a key decrypts."""
    decrypted = map(repo.crypt.plaintext, blobs)
    return [result for result in decrypted if result is not None]


@lru_cache(maxsize=32)
def _already_public(repo: Repository, tree: str, pieces: frozenset[bytes]) -> set[bytes]:
    """Return the pieces that an unencrypted file of the tree has too, such as a licence header."""
    patterns = b"\n".join(piece for piece in pieces if b"\0" not in piece and b"\n" not in piece)
    if not patterns:
        return set()
    options = ("-F", "-I", "-h", "--no-color", "--no-recurse-submodules", "-f", "-")
    found = repo.git("grep", *options, tree, stdin=patterns + b"\n", ok=(0, 1)).out
    return {piece for piece in pieces if piece in found}
