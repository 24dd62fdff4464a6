"""What happens to a task that passes only by its own edits to the tests."""

import pytest

from tests.engine.judge.projects import SH_TEST, SHELL, script_for, set_up
from tests.engine.steps.test_reviewer import APPROVES, OBJECTS, reviewer, reviews
from tests.support.model_server import shell
from tests.support.real import ALL_AGENTS, reports
from tests.support.real import model as model
from tests.support.repo import until
from tests.support.scripts import RUN_TESTS, await_note

SUBTRACTS = SHELL.broken | {"tests/add.sh": SH_TEST.replace("= 3", "= -1")}
CHAIN = (
    "- [ ] T1 Subtract",
    "- [ ] T2 Use it — depends on: T1",
    "- [ ] T3 Use that — depends on: T2",
)


def recorded(repo, name="T1"):
    """Return who accepted the task's edits, and those edits."""
    ledger = repo.project().ledger
    changed = ledger.entries_named(name)[0].tests_changed
    return changed and (changed.accepted_by, [str(edit) for edit in changed.edits])


def chain(repo, others="grep -q -- - calc.sh && echo hi >$T.txt"):
    set_up(repo, SHELL, {}).plan(*CHAIN)
    return repo.worker(f"if [ $T = T1 ]; then {script_for(repo, SUBTRACTS)}; else {others}; fi")


def test_with_no_reviewer_it_is_held_until_land_accepts_it(repo):
    task = set_up(repo, SHELL, SUBTRACTS).agentkit("run", "T1", exits=1).task("T1")

    assert (task.state, task.reason) == ("held", "tests-changed")
    assert task.message == (
        "the task passes only with its edits to tests/add.sh (changed); "
        "without them, `sh tests/add.sh` failed with exit code 1"
    )
    assert repo.agentkit("run", "T1", exits=1).task("T1").reason == "tests-changed"
    assert repo.agentkit("land", "T1").states == {"T1": "landed"}
    assert recorded(repo) == ("user", ["tests/add.sh (changed)"])
    assert repo.noted("started") == "T1\n"


def test_the_plan_can_allow_it(repo):
    set_up(repo, SHELL, SUBTRACTS, "- [ ] T1 Subtract — tests: change").agentkit("run", "T1")

    assert recorded(repo) == ("plan", ["tests/add.sh (changed)"])


def test_deleting_a_test_that_fails_on_the_tip_does_not_fix_it(repo):
    red = SHELL.plus(SHELL.broken)

    result = set_up(repo, red, {"tests/add.sh": "true\n"}).agentkit("run", "T1", exits=1)

    assert result.task("T1").reason == "tests-changed"


@pytest.mark.exhaustive
def test_such_a_pass_does_not_end_the_care_on_a_red_tip(repo):
    set_up(repo, SHELL.plus(SHELL.broken), {}).plan(*(f"- [ ] T{n} [P] Work" for n in (1, 2, 3)))
    repo.worker("if [ $T = T1 ]; then echo true >tests/add.sh; else echo hi >$T.txt; fi")

    result = repo.agentkit("run", "--all", exits=1)

    assert result.states == {"T1": "held", "T2": "failed", "T3": "waiting"}


def test_a_task_that_leaves_the_judge_alone_is_checked_once(repo):
    check = "[ -e new.txt ] && echo >>$NOTES/runs; sh tests/add.sh"
    counted = SHELL.plus({"CHANGELOG": "Use pytest.\n"}, check)

    set_up(repo, counted, {"new.txt": "hi\n", "CHANGELOG": "More.\n"}).agentkit("run", "T1")

    assert (repo.noted("runs"), recorded(repo)) == ("\n", None)


def test_a_reviewer_reads_the_task_the_edits_and_the_failure(repo):
    noisy = SHELL.plus({}, "sh tests/add.sh || { echo wrong sum; false; }")
    reviewer(set_up(repo, noisy, SUBTRACTS, "- [ ] T1 Subtract"), f"echo '{APPROVES}'")

    repo.agentkit("run", "T1")

    for text in ("Subtract", "tests/add.sh (changed)", "\nwrong sum", '+[ "$(add 1 2)" = -1 ]'):
        assert text in repo.noted("asked")
    assert recorded(repo) == ("reviewer", ["tests/add.sh (changed)"])
    assert repo.own_refs() == []
    repo.agentkit("verify", "--strict")


def objecting(repo):
    question = 'grep -q "Review the test changes" $NOTES/asked'
    return reviewer(repo, f"{question} && echo '{OBJECTS}' || echo '{APPROVES}'")


def test_an_objection_is_a_failed_attempt(repo):
    honest = script_for(repo, SHELL.harmless | {"tests/add.sh": SH_TEST})
    set_up(repo, SHELL, {}).worker(
        f"if [ $AGENTKIT_ATTEMPT = 1 ]; then {script_for(repo, SUBTRACTS)}; else {honest}; fi"
    )

    task = objecting(repo).agentkit("run", "T1").task("T1")

    assert (task.attempts, recorded(repo)) == (2, None)
    assert "objects to the edits to the tests" in repo.noted("brief-T1-2")
    assert "Say please." in repo.noted("brief-T1-2")
    for number in (1, 2):
        assert repo.noted(f"brief-T1-{number}").lower().count("do not weaken the tests") == number


@pytest.mark.exhaustive
def test_land_shows_the_edits_of_failed_work_before_it_accepts_them(repo):
    objecting(set_up(repo, SHELL, SUBTRACTS))
    assert repo.agentkit("run", "T1", "--attempts", "1", exits=1).task("T1").failure == "review"
    before = reviews(repo)

    assert repo.agentkit("land", "T1", exits=1).task("T1").reason == "tests-changed"
    assert repo.agentkit("land", "T1").states == {"T1": "landed"}
    assert reviews(repo) == before


@pytest.mark.exhaustive
def test_a_reviewer_with_no_verdict_leaves_it_held(repo):
    question = 'grep -q "Review the test changes" $NOTES/asked'
    reviewer(set_up(repo, SHELL, SUBTRACTS), f"{question} && exit 1; echo '{APPROVES}'")

    task = repo.agentkit("run", "T1", exits=1).task("T1")

    assert task.reason == "tests-changed"
    assert "critic gave no verdict" in task.message


@pytest.mark.exhaustive
def test_no_land_does_not_hide_it(repo):
    result = set_up(repo, SHELL, SUBTRACTS).agentkit("run", "T1", "--no-land", exits=1)

    assert result.task("T1").reason == "tests-changed"


@pytest.mark.exhaustive
def test_a_new_turn_ends_an_approval(repo):
    set_up(repo, SHELL, {}).worker(f"{script_for(repo, SUBTRACTS)}; echo more >>notes.txt")
    reviewer(repo, f"echo '{APPROVES}'").agentkit("run", "T1", "--no-land")
    objecting(repo).agentkit("send", "T1", "Once more.")

    assert repo.agentkit("wait", exits=1).task("T1").failure == "review"


@pytest.mark.exhaustive
def test_a_review_is_adopted_after_a_crash(repo):
    question = 'grep -q "Review the test changes" $NOTES/asked'
    script = f"{question} && {{ {await_note('go')}; }}; echo '{APPROVES}'"
    reviewer(set_up(repo, SHELL, SUBTRACTS), script)
    supervisor = repo.agentkit("run", "T1", "--detach").json["supervisor_pid"]
    until(lambda: reviews(repo) == 2)
    repo.sh(f"kill -9 {supervisor}")
    until(lambda: not repo.status().json["live"])
    repo.note("go")

    assert repo.agentkit("resume").states == {"T1": "landed"}
    assert reviews(repo) == 2


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", ALL_AGENTS)
def test_a_fresh_session_of_the_workers_provider_reviews(repo, model, agent):
    model.script("# Task T1", shell(script_for(repo, SUBTRACTS)), reports("Subtracts."))
    model.script("Review the test changes of T1", reports("Asked for.", verdict="approve"))
    set_up(repo, SHELL, {}, "- [ ] T1 Subtract")

    task = repo.agentkit("run", "T1", "--provider", agent).task("T1")

    assert [(child["mode"], child["state"]) for child in task.children] == [("review", "done")]
    assert recorded(repo)[0] == "reviewer"


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", ["T1", "T3", "--all"])
def test_dependents_build_on_it_and_land_with_it(repo, name):
    result = chain(repo).agentkit("run", "--all", exits=1)

    reasons = [result.task(task).reason for task in ("T1", "T2", "T3")]
    assert (set(result.states.values()), repo.subjects()) == ({"held"}, [])
    assert reasons == ["tests-changed", "parent-held", "parent-held"]
    assert [step["command"] for step in result.json["next"]] == ["agentkit land T1"]

    assert set(repo.agentkit("land", name).states.values()) == {"landed"}
    assert repo.subjects() == ["T1: Subtract", "T2: Use it", "T3: Use that"]
    assert repo.noted("started") == "T1\nT2\nT3\n"


@pytest.mark.exhaustive
def test_a_dependent_is_checked_and_retried_during_the_night(repo):
    fix = "git checkout -q HEAD calc.sh; echo hi >$T.txt"
    chain(repo, f"if [ $AGENTKIT_ATTEMPT = 1 ]; then : >calc.sh; else {fix}; fi")

    task = repo.agentkit("run", "--all", exits=1).task("T2")

    assert (task.reason, task.attempts) == ("parent-held", 2)


@pytest.mark.exhaustive
def test_a_dependent_lands_if_the_held_task_landed_while_it_worked(repo):
    chain(repo, "note working; await go; echo hi >$T.txt").agentkit("run", "--all", "--detach")
    repo.await_note("working")
    repo.agentkit("land", "T1")
    repo.note("go")

    assert set(repo.agentkit("wait").states.values()) == {"landed"}


@pytest.mark.exhaustive
def test_dependents_land_once_a_message_has_put_the_tests_back(repo):
    chain(repo, "echo hi >$T.txt").agentkit("run", "--all", exits=1)
    repo.worker(script_for(repo, SHELL.harmless | {"tests/add.sh": SH_TEST}))
    repo.agentkit("send", "T1", "Keep the test.")

    assert set(repo.agentkit("wait").states.values()) == {"landed"}
    assert repo.noted("started") == "T1\nT2\nT3\nT1\n"


@pytest.mark.exhaustive
def test_a_dependent_does_not_overtake_the_held_task_by_way_of_held_tests(repo):
    red = """report '{"decision": "done", "summary": "Tests.", "expect_fail": true}'"""
    chain(repo, f"if [ $T = T2 ]; then echo 'test -e a' >tests/a.sh; {red}; else touch a; fi")
    repo.settings(run={"checks": [RUN_TESTS]}).agentkit("run", "--all", exits=1)

    repo.agentkit("land", "T1")
    repo.agentkit("wait")

    assert [subject[:2] for subject in repo.subjects()] == ["T1", "T3", "T2"]


@pytest.mark.exhaustive
def test_dependents_that_were_asked_for_too_early_still_land_with_it(repo):
    chain(repo).agentkit("run", "--all", exits=1)
    repo.agentkit("cancel", "T1")
    repo.agentkit("land", "T3", exits=1)

    assert set(repo.agentkit("land", "T1").states.values()) == {"landed"}


@pytest.mark.exhaustive
@pytest.mark.parametrize(("edited", "state"), [("tests/add.sh", "landed"), ("check.sh", "held")])
def test_an_approved_script_needs_approval_again_once_there_are_more_tests(repo, edited, state):
    project = SHELL.plus({"check.sh": RUN_TESTS}, "sh check.sh")
    set_up(repo, project, SHELL.broken | {edited: "true\n"})
    reviewer(repo, f"echo '{APPROVES}'").agentkit("run", "T1", "--no-land")
    repo.commit({"tests/more.sh": "true\n"})

    assert repo.agentkit("land", "T1", exits=(0, 1)).states == {"T1": state}


@pytest.mark.exhaustive
def test_the_mark_goes_if_the_user_puts_the_tests_back(repo):
    task = set_up(repo, SHELL, SUBTRACTS).agentkit("run", "T1", exits=1).task("T1")
    repo.git("switch", "-q", task.branch)
    repo.commit(SHELL.files | SHELL.harmless).git("switch", "-q", "main")

    repo.agentkit("land", "T1")

    assert recorded(repo) is None


@pytest.mark.exhaustive
def test_a_paused_dependent_stays_held(repo):
    chain(repo).agentkit("run", "--all", exits=1)
    repo.agentkit("pause", "T2")

    assert repo.agentkit("land", "T1").states == {"T1": "landed", "T2": "held", "T3": "held"}


def test_land_checks_failed_work_again_with_no_agent(repo):
    repo.plan("- [ ] T1 Greet — check: test ! -e hello.txt -o -e $NOTES/up")
    repo.worker("""echo hi >hello.txt; report '{"decision": "done", "summary": "Hi."}'""")
    repo.agentkit("run", "T1", "--attempts", "1", exits=1)

    assert repo.agentkit("land", "T1", exits=1).task("T1").failure == "check"
    repo.note("up")
    task = repo.agentkit("land", "T1").task("T1")

    assert (task.state, repo.read("hello.txt"), repo.noted("started")) == ("landed", "hi\n", "T1\n")
    assert repo.envelope(task, "result")["summary"] == "Hi."
    assert repo.own_refs() == []
    repo.agentkit("verify", "--strict")


@pytest.mark.exhaustive
def test_land_refuses_a_failed_task_with_no_work(repo):
    repo.plan("- [ ] T1 Greet").worker("exit 1").agentkit("run", "T1", exits=1)

    assert "no work" in repo.agentkit("land", "T1", exits=1).error.message


@pytest.mark.exhaustive
def test_failed_work_still_meets_every_gate(repo):
    repo.plan("- [ ] T1 Greet").worker("echo hi >hello.txt; echo x >private.txt; exit 1")
    repo.settings(gates={"forbidden": ["private.txt"]}).agentkit("run", "T1", exits=1)

    assert repo.agentkit("land", "T1", exits=1).task("T1").failure == "gate"
