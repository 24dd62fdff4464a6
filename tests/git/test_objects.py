"""What agentkit works out from trees by itself must be what git would have said."""

import random

import pytest

from agentkit.git import diffs, listings, trees
from agentkit.git.command import GitError
from agentkit.git.repository import Repository
from tests.support.repo import Repo

NAMES = ("a", "a.b", "a-", "b", "é \n", "\udcff")
MODES = ("100644", "100644", "100755", "120000")


@pytest.fixture(params=["sha1", "sha256"])
def ours(request, tmp_path):
    repo = Repo(tmp_path.resolve()).init(f"--object-format={request.param}")
    return Repository.find(repo.path, repo.env)


def some_edits(chance, existing):
    """New, changed, removed and moved files. Few names, so that files and folders collide."""
    edits = {}
    for _ in range(chance.randint(1, 3)):
        path = "/".join(chance.choices(NAMES, k=chance.randint(1, 3)))
        kind = chance.choice(("new", "change", "remove", "move")) if existing else "new"
        old = chance.choice(sorted(existing)) if existing else None
        file = trees.File(b"line %d\n" % chance.randrange(10**6) * 9, chance.choice(MODES))
        if kind in ("remove", "move"):
            edits[old] = None
        if kind != "remove":
            edits[old if kind == "change" else path] = existing[old] if kind == "move" else file
    return {p: e for p, e in edits.items() if not any(o.startswith(f"{p}/") for o in edits)}


def edited(ours, chance, commit):
    edits = some_edits(chance, trees.entries(ours, commit))
    return trees.private_commit(ours, trees.with_files(ours, commit, edits), commit, "Edit")


def test_an_edited_tree_is_the_one_that_an_index_gives(ours, tmp_path):
    chance, git = random.Random(1), ours.git.with_index(tmp_path / "index")
    tree = git("write-tree").text
    for _ in range(30):
        edits = some_edits(chance, trees.entries(ours, tree))
        tree = trees.with_files(ours, tree, edits)
        for path, edit in edits.items():
            if isinstance(edit, trees.File):
                edit = trees.TreeEntry(
                    edit.mode, git("hash-object", "--stdin", stdin=edit.content).text
                )
            mode, id_ = edit or ("0", "0" * len(tree))
            line = f"{mode} {id_}\t{path}\0".encode(errors="surrogateescape")
            if edit or path in git("ls-files", "-z").fields:
                git("update-index", "-z", "--index-info", stdin=line)
        assert tree == git("write-tree").text


@pytest.mark.parametrize("rounds", [40, pytest.param(1500, marks=pytest.mark.exhaustive)])
def test_changes_and_merges_are_those_of_git(ours, rounds):
    chance, united = random.Random(rounds), 0
    base = trees.private_commit(ours, ours.objects.write_tree({}), None, "Start")
    for _ in range(rounds):
        mine, theirs = edited(ours, chance, base), edited(ours, chance, base)
        raw = ours.git("diff-tree", "-r", "-z", "--raw", "--no-abbrev", "-C", base, mine).fields
        assert diffs.changes(ours, base, mine) == tuple(diffs.read_changes(raw))
        sides = [trees.tree_of(ours, commit) for commit in (base, mine, theirs)]
        try:
            tree = ours.objects.write_tree(listings.merge_disjoint(ours.objects, *sides))
        except listings.NeedsFullMerge:
            pass
        else:
            assert tree == ours.git("merge-tree", "--write-tree", mine, theirs).text
            united += 1
        base = mine
    assert rounds / 10 < united < rounds
    assert ours.git("fsck", "--no-dangling", ok=None).code == 0


def test_a_running_git_sees_what_others_have_done_since(repo):
    ours = Repository.find(repo.commit({"a": "1"}).path, repo.env)
    assert ours.tip("other") is None

    repo.sh("git switch -qc other && echo 2 >a && git commit -qam Two && git gc -q --prune=now")

    assert ours.tip("other") == repo.git("rev-parse", "other")
    assert trees.read_file(ours, "other", "a").content == b"2\n"


def test_a_refused_ref_costs_neither_the_next_one_nor_an_answer(repo):
    ours = Repository.find(repo.commit({"a": "1"}).path, repo.env)
    tip = ours.tip("main")

    with pytest.raises(GitError, match="refs/heads/main"):
        ours.set_ref("refs/heads/main/below", tip)
    ours.set_ref("refs/agentkit/kept", tip)

    assert ours.tip("main\ninfo HEAD") is None
    assert ours.objects.resolve("refs/agentkit/kept") == tip
