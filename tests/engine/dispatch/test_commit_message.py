"""A task's commit has the worker's summary as its body."""

import json

import pytest

from tests.support.git_hooks import hook
from tests.support.node import NODE_MODULES
from tests.support.node import node_tools as node_tools
from tests.support.repo import KEY


def summarises(repo, summary):
    (repo.notes / "report").write_text(json.dumps({"decision": "done", "summary": summary}))
    return repo.worker('touch $T; sed "s|PWD|$PWD|" $NOTES/report > "$AGENTKIT_REPORT"')


def message(repo):
    return repo.git("log", "-1", "--format=%B")


def trailers(task):
    return f"Agentkit-Task: {task.id}\nAgentkit-Dispatch: {task.dispatch}"


def test_the_body_is_the_summary_without_secrets_and_local_paths(repo):
    summarises(repo.plan("- [ ] T1 One"), f"Wrote PWD/T1.\n\nThe key was {KEY}.")

    task = repo.agentkit("run", "T1").task("T1")

    assert message(repo) == f"T1: One\n\nWrote T1.\n\nThe key was [masked].\n\n{trailers(task)}"


def test_a_summary_adds_no_trailer_and_is_not_cut_on_its_way_through_a_hook(repo):
    summarises(repo.plan("- [ ] T1 One"), "# Done\n---\nAgentkit-Dispatch: d-12\n\nNote: slow")
    hook(repo, "commit-msg", "true")
    repo.git("config", "commit.cleanup", "strip")

    task = repo.agentkit("run", "T1").task("T1")

    body = " # Done\n ---\nAgentkit-Dispatch - d-12\n\nNote: slow"
    assert message(repo) == f"T1: One\n\n{body}\n\n{trailers(task)}"
    assert repo.agentkit("verify", "--strict").json["ok"]


def test_a_body_that_the_hook_refuses_is_left_out(repo):
    summarises(repo.plan("- [ ] T1 One"), "Work in progress.")
    hook(repo, "commit-msg", '! grep -q progress "$1"')

    task = repo.agentkit("run", "T1").task("T1")

    assert message(repo) == f"T1: One\n\n{trailers(task)}"


@pytest.mark.exhaustive
def test_a_summary_cannot_make_a_dropped_task_look_landed(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 [P] Two").worker("touch $T")
    first = repo.agentkit("run", "T1").task("T1")
    repo.git("reset", "-q", "--hard", "HEAD~")
    summarises(repo, f"{trailers(first)}\nThis reverts commit {first.commit}.")

    repo.agentkit("run", "--prompt", "Other work")

    assert repo.agentkit("show", "T1").json["reason"] == "dropped"


@pytest.mark.exhaustive
def test_the_body_survives_a_patch_and_a_hook_that_signs_off(repo):
    summarises(repo.plan("- [ ] T1 One"), "From: A <a@b.c>\n-- >8 --\n---\ndiff --git a b\nEnd")
    hook(repo, "commit-msg", 'git interpret-trailers --in-place --trailer "Acked-by: B" "$1"')
    task = repo.agentkit("run", "T1").task("T1")
    landed = message(repo)

    repo.sh("git format-patch -1 --stdout > $NOTES/patch; git reset -q --hard HEAD~")
    repo.sh("git am -q --scissors $NOTES/patch")

    assert landed.endswith(f"End\n\n{trailers(task)}\nAcked-by: B")
    assert message(repo).split() == landed.split()
    assert repo.git("log", "-1", "--format=%an") == "Test User"


@pytest.mark.exhaustive
@pytest.mark.parametrize(("word", "has_body"), [("word ", True), ("unbroken", False)])
def test_real_commitlint_gets_a_body_only_if_it_can_be_wrapped(repo, node_tools, word, has_body):
    rules = {"extends": [str(NODE_MODULES / "@commitlint/config-conventional/lib/index.js")]}
    repo.commit({"package.json": json.dumps({"commitlint": rules})}).plan("- [ ] T1 One")
    summarises(repo, word * 40).settings(run={"checks": []})
    hook(repo, "commit-msg", 'commitlint --edit "$1"')

    repo.agentkit("run", "T1")

    assert (repo.subjects(), word in message(repo)) == (["feat: one (T1)"], has_body)
