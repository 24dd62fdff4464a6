"""Slots lack the committed envelopes, and no worker, check or commit is the worse for it."""

import pytest

from agentkit.core.layout import ENVELOPES
from tests.support.git_hooks import hook
from tests.support.scripts import WRITE

THREE = ("- [ ] T1 One", "- [ ] T2 Two", "- [ ] T3 Three")
ALL_LANDED = dict.fromkeys(("T1", "T2", "T3"), "landed")
IS_CLEAN = f'[ ! -e {ENVELOPES} ] && [ -z "$(git status --porcelain)" ]'
READS_TRACKED_FILES = "git ls-files -z | xargs -0 cat >/dev/null"
OLD_ENVELOPE = f"$(git ls-files {ENVELOPES} | head -1)"


def assert_envelopes_are_whole(repo):
    assert len(repo.git("ls-files", ENVELOPES).split()) == 6
    assert repo.git("log", "--diff-filter=DM", "--format=%s", "--", ENVELOPES) == ""
    assert repo.agentkit("verify", "--strict").json["ok"]
    assert (repo.git("status", "--porcelain"), repo.own_refs()) == ("", [])


@pytest.mark.parametrize(
    "script",
    [
        "git add -A; git commit -qm work",
        "git add -A; git stash -q; git reset -q --hard; git stash pop -q",
        "git read-tree HEAD; git add -A",
        "git checkout -q HEAD~1; git checkout -q -",
        f'mkdir -p {ENVELOPES}; echo forged > "{OLD_ENVELOPE}"; chmod 555 .agentkit',
        f"ln -s $NOTES {ENVELOPES}",
    ],
)
def test_workers_and_checks_get_a_clean_worktree_without_envelopes(repo, script):
    repo.plan(*THREE).worker(f"{IS_CLEAN} || exit; {WRITE}; [ $T != T2 ] || {{ {script}; }}")

    run = repo.agentkit("run", "--all", "-j", "1", "--attempts", "1", "--check", IS_CLEAN)

    assert run.states == ALL_LANDED
    assert repo.noted("started").split() == ["T1", "T2", "T3"]
    assert_envelopes_are_whole(repo)


def test_absent_envelopes_are_not_taken_for_work_when_the_index_is_lost(repo):
    repo.plan(*THREE).worker(WRITE).agentkit("run", "T1", "T2", "-j", "1")
    repo.sh("echo junk > .git/agentkit/slots/1.index")

    run = repo.agentkit("run", "T3")

    assert run.json["warnings"] == []
    assert_envelopes_are_whole(repo)


def test_a_worktree_that_has_the_envelopes_loses_them(repo):
    repo.plan(*THREE).worker(WRITE)
    repo.agentkit("run", "T1", "T2", "-j", "1", "--check", READS_TRACKED_FILES)
    repo.sh("rm .git/agentkit/slots/needs-envelopes")

    assert repo.agentkit("run", "T3", "--check", IS_CLEAN).states == {"T3": "landed"}


@pytest.mark.parametrize("reader", ["check", "setup", "hook"])
def test_a_command_that_opens_every_tracked_file_gets_the_envelopes(repo, reader):
    repo.plan(*THREE).worker(f"{WRITE}; [ $T != T3 ] || {READS_TRACKED_FILES}")
    if reader == "check":
        repo.settings(run={"checks": [READS_TRACKED_FILES]})
    elif reader == "setup":
        repo.settings(worktree={"setup": f"{READS_TRACKED_FILES} && touch litter"})
    else:
        hook(repo, "pre-commit", READS_TRACKED_FILES)

    run = repo.agentkit("run", "--all", "-j", "1", "--attempts", "1")

    assert (run.states, run.json["warnings"]) == (ALL_LANDED, [])
    assert "flaky" not in str([task["flags"] for task in run.json["tasks"]])
    assert_envelopes_are_whole(repo)
