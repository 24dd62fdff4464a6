"""Each view names the edits that made a task's checks pass, and who accepted them."""

import json

import pytest

from tests.engine.steps.test_reviewer import reviewer
from tests.support.dashboard import Dashboard
from tests.support.dashboard_page import expect, item, launch, needs_chromium, new_page, press
from tests.support.scripts import RUN_TESTS

TEST = "tests/test_<b id=made>`x`.sh"
OUTPUT = "expected hello, got hi"


def prepare(repo, fields=""):
    """Make a worker that changes the greeting, and the test of it."""
    test = (
        'got=$(sh greet.sh); [ "$got" = hello ] || { echo "expected hello, got $got"; exit 1; }\n'
    )
    repo.commit({"greet.sh": "echo hello\n", TEST: test})
    repo.plan(f"- [ ] T1 Say hi{fields}").settings(run={"checks": [RUN_TESTS]})
    repo.git("branch", "before")
    return repo.worker("sed -i s/hello/hi/g greet.sh tests/*.sh")


def approves(repo, reason):
    verdict = {"decision": "done", "summary": reason, "verdict": "approve"}
    return reviewer(repo, f"echo '{json.dumps(verdict)}'")


def pull_request_in_a_clone(repo):
    repo.sh("git clone -q . ../clone")
    clone = repo.at(repo.base / "clone")
    clone.git("branch", "before", "origin/before")
    return clone.plain("pr", "create", "--dry-run", "--base", "before").out


def test_a_held_task_shows_its_edits_and_then_that_the_user_accepted_them(repo):
    held = prepare(repo).agentkit("run", "T1", exits=1).task("T1")

    edits = [{"path": TEST, "change": "changed"}]
    assert held.reason == "tests-changed"
    assert held.tests_changed == {"edits": edits, "check": RUN_TESTS, "accepted_by": None}
    for view in (["show", "T1"], ["review"]):
        text = repo.plain(*view).out
        assert f"reason   {held.message}\n" in text
        assert text.count(f"{TEST} (changed)") == 1
        assert text.count(f"| {OUTPUT}") == 1

    landed = repo.agentkit("land", "T1").task("T1")

    assert repo.envelope(landed, "result")["agentkit"]["testsChanged"] == {
        "edits": edits,
        "total": 1,
        "check": "check-1",
        "acceptedBy": "user",
        "review": None,
    }
    assert f"{TEST} (changed); accepted by the user" in repo.plain("status").out


def test_a_task_that_the_plan_allows_is_marked_in_the_summary_and_the_pull_request(repo):
    summary = prepare(repo, " — tests: change").plain("run", "T1").out

    assert "changed what the tests expect: T1" in summary
    body = pull_request_in_a_clone(repo)
    assert f"**Changed what the tests expect:** `` {TEST} (changed) ``" in body
    assert "a check fails; allowed by the task's `tests: change`" in body


def test_the_reviewers_reason_is_shown_and_committed_without_local_paths(repo):
    approves(prepare(repo), f"The task asks for {repo.path}/greet.sh to say hi.")

    repo.agentkit("run", "T1")

    text = repo.plain("show", "T1").out
    assert "approved by a reviewer" in text
    assert "to say hi. (critic)" in text
    body = pull_request_in_a_clone(repo)
    assert "Reviewer's reason: `The task asks for greet.sh to say hi.`" in body


@pytest.mark.exhaustive
@needs_chromium
def test_the_dashboard_shows_the_edits_as_text(repo):
    approves(prepare(repo), "The task asks for <b id=made>hi.").agentkit("run", "T1")

    with launch("chromium") as browser:
        page = new_page(browser)
        page.goto(Dashboard(repo).url)
        press(item(page, "T1"), "Review")

        for text in (TEST, "Approved by a reviewer.", "asks for <b id=made>hi.", OUTPUT):
            expect(page.locator("#panel-body")).to_contain_text(text)
        assert page.locator("#made").count() == 0
