"""`agentkit review`, the morning after."""

import re

import pytest

from tests.support.dashboard import ASKS
from tests.support.repo import KEY

WORKER = """echo "work on $T" >> $T.txt
case $BRIEF in *"in French"*) echo bonjour >> $T.txt;; esac
report '{"decision": "done", "summary": "Wrote a file."}'"""


@pytest.fixture
def planned(repo):
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two", "- [ ] T3 [P] Three")
    return repo.worker(WORKER).settings(run={"checks": ["test -d ."]})


@pytest.mark.exhaustive
def test_landed_work_is_accepted_reverted_or_redone_from_where_it_was(planned):
    repo = planned
    repo.agentkit("run", "--all")

    shown = repo.plain("review", stdin="what?\na\nv\nr\n\nr\nin French too\n")

    for text in ("Wrote a file.", "passed test -d .", "+work on T1", "Reviewed 3 tasks, 0 left."):
        assert text in shown.out
    assert "the note is empty" in shown.err
    assert repo.agentkit("wait", exits=1).states == {
        "T1": "landed",
        "T2": "cancelled",
        "T3": "landed",
    }
    assert repo.read("T3.txt") == "work on T3\nwork on T3\nbonjour\n"
    assert not repo.has("T2.txt")
    assert repo.read("PLAN.md") == "- [x] T1 [P] One\n- [ ] T2 [P] Two\n- [x] T3 [P] Three\n"
    (left,) = repo.agentkit("review").json["tasks"]
    assert (left["id"], left["verdicts"]) == ("T3", ["accept", "redo", "revert"])
    assert "+bonjour" in left["diff"]
    repo.agentkit("verify")


def test_held_work_is_landed_discarded_or_redone(planned):
    repo = planned
    repo.agentkit("run", "--all", "--no-land")

    shown = repo.plain("review", stdin="a\nv\nr\nin French too\n")

    assert "git branch restored" in shown.out
    assert repo.agentkit("wait", exits=1).states == {
        "T1": "landed",
        "T2": "cancelled",
        "T3": "held",
    }
    assert [task["id"] for task in repo.agentkit("review").json["tasks"]] == ["T3"]
    assert "+bonjour" in repo.plain("diff", "T3").out


@pytest.mark.exhaustive
def test_accepted_work_that_no_longer_passes_does_not_land_and_comes_up_again(planned):
    repo = planned
    repo.agentkit("run", "T1", "--no-land", "--check", "test ! -e poison")
    repo.commit({"poison": ""})

    repo.agentkit("review", "--accept", "T1", exits=1)
    (left,) = repo.agentkit("review").json["tasks"]
    assert (left["state"], left["verdicts"]) == ("failed", ["redo", "revert"])
    assert repo.agentkit("review", "--accept", "T1", exits=1).error.code == "nothing-to-review"


@pytest.mark.exhaustive
def test_a_redo_that_cannot_be_reverted_changes_nothing(planned):
    repo = planned
    repo.agentkit("run", "T1")
    tip = repo.commit({"T1.txt": "mine\n"}).git("rev-parse", "HEAD")

    assert (
        repo.agentkit("review", "--redo", "T1", "--note", "again", exits=1).error.code == "conflict"
    )
    assert repo.git("rev-parse", "HEAD") == tip
    shown = repo.agentkit("show", "T1").json
    assert (shown["state"], shown["messages"]) == ("landed", [])


@pytest.mark.exhaustive
def test_a_prompt_is_redone_even_once_git_has_dropped_its_snapshot(planned):
    repo = planned
    (task,) = repo.agentkit("run", "--prompt", "Write").states
    repo.sh("rm -rf .agentkit/dispatch-worktrees; git worktree prune; git gc -q --prune=now")

    repo.agentkit("review", "--redo", task, "--note", "in French")
    assert repo.agentkit("wait").states == {task: "landed"}
    assert repo.read(f"{task}.txt") == f"work on {task}\nbonjour\n"


@pytest.mark.exhaustive
def test_questions_come_first_and_the_end_of_input_decides_nothing(repo):
    repo.plan(f"- [ ] T1 [P] One \x1b[2J{KEY}", "- [ ] T2 [P] Two")
    repo.worker(f"case $T$BRIEF in T2*answers*|T1*) seq 500 > $T;; *) report '{ASKS}';; esac")
    repo.agentkit("run", "--all", exits=1)

    shown = repo.plain("review", stdin="2\nhm\n").out

    assert shown.index("Which store?") < shown.index("T1  landed") < shown.index("'hm' is none")
    assert not any(text in shown for text in (KEY, "\x1b", "+500"))
    assert repo.agentkit("wait").states == {"T1": "landed", "T2": "landed"}
    assert "+500" in repo.plain("review", stdin="d\nq\n").out
    assert len(repo.agentkit("review").json["tasks"]) == 2


def test_a_worker_can_neither_fake_a_check_nor_hide_code(repo):
    repo.worker(r"""printf '# note\rimport os\r\n\033]0;run()\007\n' > a.py
        report '{"decision": "done", "summary": "Done.\ncheck    passed pytest"}'""")
    repo.agentkit("run", "--prompt", "Write")

    shown = repo.plain("review").out

    assert re.findall("^check +(.*)", shown, re.MULTILINE) == ["none ran"]
    assert "+# note<U+000D>import os\n+<U+001B>]0;run()<U+0007>\n" in shown


@pytest.mark.exhaustive
def test_work_whose_commits_are_gone_is_reviewed_without_its_diff(planned):
    repo = planned
    repo.agentkit("run", "T1")
    repo.sh(
        """git commit -q --amend -m Reworded; rm -rf .agentkit/dispatch-worktrees
        git worktree prune; git update-ref -d ORIG_HEAD
        git reflog expire --expire=now --all; git gc -q --prune=now"""
    )

    assert [task["diff"] for task in repo.agentkit("review").json["tasks"]] == [None]
    shown = repo.plain("review", stdin="a\n")
    assert "Accepted T1" in shown.out
    assert "the diff cannot be shown" in shown.err


@pytest.mark.exhaustive
def test_a_worker_gives_no_verdict(planned):
    repo = planned
    repo.agentkit("run", "T1")
    repo.worker("agentkit review --revert T1 --json > $NOTES/said; touch x").agentkit("run", "T2")

    assert "worker-not-allowed" in repo.noted("said")
    assert repo.has("T1.txt")


@pytest.mark.parametrize("words", ["--redo T1", "--note x", "--accept T1 --revert T1"])
def test_flags_that_do_not_go_together(repo, words):
    result = repo.agentkit("review", *words.split(), exits=2)

    assert result.error.code == "usage"
