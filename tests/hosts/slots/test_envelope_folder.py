"""Slots lack the committed envelopes unless a check, a hook or `setup` runs there."""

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
    ],
)
def test_workers_get_a_clean_worktree_without_envelopes(repo, script):
    repo.plan(*THREE).worker(f"{IS_CLEAN} || exit; {WRITE}; [ $T != T2 ] || {{ {script}; }}")

    run = repo.agentkit("run", "--all", "-j", "1", "--attempts", "1")

    assert run.states == ALL_LANDED
    assert repo.noted("started").split() == ["T1", "T2", "T3"]
    assert_envelopes_are_whole(repo)


@pytest.mark.parametrize(
    "script",
    [
        f'mkdir -p {ENVELOPES}; echo forged > "{OLD_ENVELOPE}"',
        f"ln -s $NOTES {ENVELOPES}",
        "git checkout -q HEAD~1; git checkout -q -",
    ],
)
def test_what_a_worker_puts_in_their_place_is_gone_for_the_next(repo, script):
    is_gone = f"[ ! -L {ENVELOPES} ] && ! grep -rqs forged {ENVELOPES}"
    repo.plan(*THREE).worker(f"{is_gone} || exit; {WRITE}; [ $T != T2 ] || {{ {script}; }}")

    assert repo.agentkit("run", "--all", "-j", "1", "--attempts", "1").states == ALL_LANDED
    assert_envelopes_are_whole(repo)


def test_absent_envelopes_are_not_taken_for_work_when_the_index_is_lost(repo):
    repo.plan(*THREE).worker(WRITE).agentkit("run", "T1", "T2", "-j", "1")
    repo.sh("echo junk > .git/agentkit/slots/1.index")

    run = repo.agentkit("run", "T3")

    assert run.json["warnings"] == []
    assert_envelopes_are_whole(repo)


@pytest.mark.parametrize("reader", ["check", "setup", "hook"])
def test_a_command_finds_every_tracked_file_even_in_a_slot_that_lacked_some(repo, reader):
    repo.plan(*THREE).worker(WRITE).agentkit("run", "T1", "T2", "-j", "1")
    if reader == "check":
        repo.settings(run={"checks": [READS_TRACKED_FILES]})
    elif reader == "setup":
        repo.settings(worktree={"setup": READS_TRACKED_FILES})
    else:
        hook(repo, "pre-commit", READS_TRACKED_FILES)

    run = repo.agentkit("run", "T3", "--attempts", "1")

    assert (run.states, run.json["warnings"]) == ({"T3": "landed"}, [])
    assert_envelopes_are_whole(repo)


def test_a_check_for_a_forbidden_word_is_not_fooled_by_absent_files(repo):
    check = "! grep -s 'DO NOT[ ]SHIP' $(git ls-files)"
    repo.plan(*THREE[:2], f"- [ ] T3 Three — check: {check}")
    repo.worker(f"{WRITE}; [ $T != T3 ] || echo DO NOT SHIP > b.txt")

    run = repo.agentkit("run", "--all", "-j", "1", "--attempts", "1", exits=1)

    assert run.states == {**ALL_LANDED, "T3": "failed"}
