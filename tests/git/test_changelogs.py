"""`trees.replay` keeps the lines that both sides added to a changelog, where git would not."""

import pytest

from agentkit.git import trees
from agentkit.git.repository import Repository
from tests.support.repo import needs

BASE, TARGET, TASK = "- old\n", "- old\n- target\n", "- old\n- task\n"
BOTH = b"- old\n- target\n- task\n"


def replayed(repo, name="CHANGELOG.md", sides=(BASE, TARGET, TASK)):
    """Commit the three sides and replay the task. Return the conflicts and the checked-out file."""
    base, target, task = sides
    repo.commit({name: base})
    repo.git("branch", "task")
    repo.commit({name: target}).git("switch", "-q", "task")
    repo.commit({name: task})
    found = Repository.find(repo.path, repo.env)
    merge = trees.replay(found, *map(found.commit, ("task~", "task", "main")))
    repo.git("read-tree", "--reset", "-u", merge.tree)
    return merge.conflicts, (repo.path / name).read_bytes()


@pytest.mark.parametrize("style", ["merge", "diff3", "zdiff3"])
def test_both_lines_are_kept_whatever_the_conflict_style(repo, style):
    repo.git("config", "merge.conflictStyle", style)

    assert replayed(repo, "é pkg/docs/History.rst") == ((), BOTH)


def test_a_heading_that_git_would_repeat_appears_once(repo):
    file = "### Added\n\n- old\n{}\n{}## 1.0\n"
    target = file.format("- a\n", "### Fixed\n\n- b\n\n")
    task = file.format("", "### Fixed\n\n- c\n\n")
    both = file.format("- a\n", "### Fixed\n\n- b\n- c\n\n")

    assert replayed(repo, sides=(file.format("", ""), target, task)) == ((), both.encode())


def test_any_other_file_conflicts(repo):
    assert replayed(repo, "history.py")[0] == ("history.py",)


def test_a_real_conflict_keeps_its_markers(repo):
    conflicts, content = replayed(repo, sides=(BASE, "- new\n", "- newer\n"))

    assert (conflicts, content[:8]) == (("CHANGELOG.md",), b"<<<<<<< ")


@pytest.mark.parametrize("attribute", ["-merge", "binary", "merge=mine", "filter=lfs"])
def test_the_users_own_way_to_merge_or_store_the_file_is_respected(repo, attribute):
    repo.commit({".gitattributes": f"CHANGELOG.md {attribute}\n"})
    repo.git("config", "merge.mine.driver", "false")

    assert replayed(repo)[0] == ("CHANGELOG.md",)


def test_the_users_default_driver_is_respected(repo):
    repo.sh("git config merge.mine.driver false; git config merge.default mine")

    assert replayed(repo)[0] == ("CHANGELOG.md",)


def test_a_file_that_both_sides_renamed_is_not_taken_for_new(repo):
    old = "".join(f"- entry {number}\n" for number in range(20))
    repo.commit({"CHANGES": old}).git("branch", "task")
    for branch in ("main", "task"):
        repo.sh(f"git switch -q {branch}; git mv CHANGES NEWS; echo - {branch} >>NEWS")
        repo.git("commit", "-qam", "Rename")
    found = Repository.find(repo.path, repo.env)

    merge = trees.replay(found, *map(found.commit, ("task~", "task", "main")))

    assert merge.conflicts == ("NEWS",)


@needs("git-crypt")
def test_an_encrypted_changelog_is_merged_and_stays_encrypted(repo):
    repo.sh("git-crypt init")
    repo.commit({".gitattributes": "CHANGELOG.md filter=git-crypt\n"})

    assert replayed(repo) == ((), BOTH)
    assert repo.git("cat-file", "blob", ":CHANGELOG.md").startswith("\0GITCRYPT\0")
