"""Every added line must be read, under its file's exact name: the secret gate depends on it."""

import os

import pytest

from agentkit.core.changes import Hunk
from agentkit.git import commit_log, diffs, trees
from agentkit.git.blame import FileCommit, WorktreePath
from agentkit.git.repository import Repository
from agentkit.git.staged import Staged
from agentkit.git.trees import File
from tests.support.repo import Repo

NAMES = ("a b", " a", "a ", 'a"b', "a\\b", "a\tb ", "a\nend\n", "é", "\udcff\t", "x b/y")
BEFORE = {
    "empty and deleted": File(b""),
    "mode only": File(b"same\n"),
    "no newline": File(b"old"),
    "type": File(b"was a file\n"),
}
EDITS = {
    "binary": File(b"a\0b\nsecret\n"),
    "crlf": File(b"one\r\n"),
    "empty and deleted": None,
    "empty and new": File(b""),
    "like a patch": File(b"end\ndiff --git a/q b/q\n++ b/q\n@@ -1 +1 @@\n"),
    "mode only": File(b"same\n", "100755"),
    "no newline": File(b"new"),
    "type": File(b"target", "120000"),
    **{name: File(os.fsencode(repr(name)) + b"\n") for name in NAMES},
}


@pytest.fixture(params=["sha1", "sha256"])
def ours(request, tmp_path):
    repo = Repo(tmp_path.resolve()).init(f"--object-format={request.param}")
    return Repository.find(repo.path, repo.env)


def commit(ours, parent, files):
    tree = trees.with_files(ours, parent or ours.objects.write_tree({}), files)
    return trees.private_commit(ours, tree, parent, "Edit")


def odd_change(ours):
    """Two commits that differ in every odd way, and the hunks between them."""
    old = commit(ours, None, BEFORE)
    new = commit(ours, old, EDITS | {"submodule": trees.TreeEntry("160000", old)})
    hunks = [
        Hunk("binary", 1, (), (b"a\0b", b"secret")),
        Hunk("crlf", 1, (), (b"one\r",)),
        Hunk("like a patch", 1, (), (b"end", b"diff --git a/q b/q", b"++ b/q", b"@@ -1 +1 @@")),
        Hunk("no newline", 1, (b"old",), (b"new",)),
        Hunk("submodule", 1, (), (f"Subproject commit {old}".encode(),)),
        Hunk("type", 0, (b"was a file",), ()),
        Hunk("type", 1, (), (b"target",)),
        *(Hunk(name, 1, (), (os.fsencode(repr(name)),)) for name in NAMES),
    ]
    return old, new, sorted(hunks, key=lambda hunk: os.fsencode(hunk.path))


def test_hunks_between_trees(ours):
    old, new, expected = odd_change(ours)
    ours.git("config", "diff.submodule", "log")

    assert list(diffs.hunks(ours, old, new)) == expected
    assert list(diffs.hunks(ours, new, new)) == []


def test_staged_hunks_beside_an_unmerged_file(ours):
    old, new, expected = odd_change(ours)
    ours.git("read-tree", new)
    blob = ours.objects.write("blob", b"theirs\n")
    ours.git("update-index", "--index-info", stdin=f"100644 {blob} 3\tconflict\n".encode())

    with Staged.find(ours.checkout, ours.git.env).diff(old) as (changes, hunks):
        assert {change.path for change in changes} == {*EDITS, "submodule", "conflict"}
        assert list(hunks) == expected


def test_each_commit_gets_its_own_hunks_even_if_some_are_not_read(ours):
    old, new, expected = odd_change(ours)
    excluded = commit(ours, new, {"skip/file": File(b"x\n")})
    names = [f"folder/{number:04}" for number in range(300)]
    many = commit(ours, excluded, dict.fromkeys(names, File(b"x\n")))

    patches = commit_log.read_hunks(ours, [new, excluded, old, many, new], "skip")

    next(patches)
    assert [list(hunks) for hunks in patches] == [
        [],
        [],
        [Hunk(name, 1, (), (b"x",)) for name in names],
        expected,
    ]


def test_blame_gives_the_exact_name(ours):
    _, new, _ = odd_change(ours)
    ours.git("reset", "-q", "--hard", new)

    for name in NAMES:
        assert WorktreePath.find(ours, ours.checkout, name).line(1) == FileCommit(new, [name])
