"""A failed check is run again before a turn is spent on it, and no work passes by luck."""

import pytest

from tests.support.repo import until
from tests.support.scripts import WRITE, await_note, for_tasks

exhaustive = pytest.mark.exhaustive


def scripted(results, name="runs"):
    """Return a check that passes (+) and fails (-) in this order, and passes after that."""
    count = f'echo "$AGENTKIT_TASK" >>$NOTES/{name}; n=$(wc -l <$NOTES/{name})'
    return f'{count}; [ "$(echo "{results}" | cut -c$n)" != - ]'


def one_task(repo, *checks, worker=WRITE, **run):
    return repo.plan("- [ ] T1 One").worker(worker).settings(run={"checks": list(checks), **run})


def runs(repo, name="runs"):
    return len(repo.noted(name).split())


def test_a_check_that_fails_once_costs_no_turn_and_is_named(repo):
    check = for_tasks(scripted("-"))

    run = one_task(repo, "true", check).agentkit("run", "T1")

    assert (repo.noted("started"), runs(repo)) == ("T1\n", 3)
    assert run.json["flaky"] == [check]
    evidence = repo.envelope(run.task("T1"), "result")["evidence"]
    assert [(item["id"], item["exitCode"]) for item in evidence] == [("check-1", 0), ("check-2", 0)]


def test_a_check_that_fails_twice_fails_and_is_not_flaky(repo):
    run = one_task(repo, for_tasks(scripted("--")), attempts=1).agentkit("run", "T1", exits=1)

    assert (run.task("T1").failure, runs(repo), run.json["flaky"]) == ("check", 2, [])


def test_a_check_cannot_pass_on_its_own_leftovers(repo):
    check = for_tasks("test -e left || { touch left; exit 1; }")

    run = one_task(repo, check, attempts=1).agentkit("run", "T1", exits=1)

    assert (run.task("T1").failure, run.json["flaky"]) == ("check", [])


@exhaustive
def test_a_rerun_has_what_earlier_checks_build(repo):
    one_task(repo, "touch built", for_tasks(f"{scripted('-')} && test -e built"), attempts=1)

    assert repo.agentkit("run", "T1").states == {"T1": "landed"}


def test_work_that_makes_a_check_flaky_does_not_pass_by_luck_on_its_retry(repo):
    check = for_tasks(scripted("-+" * 9))
    one_task(repo, check, worker="echo $AGENTKIT_ATTEMPT >>T1.txt")

    run = repo.agentkit("run", "T1", exits=1)

    assert (run.task("T1").state, run.json["flaky"]) == ("failed", [check])
    assert "flaky with your change" in repo.noted("brief-T1-2")
    assert repo.agentkit("run", "T1", exits=1).states == {"T1": "failed"}


@exhaustive
def test_a_retry_that_makes_the_check_steady_lands(repo):
    one_task(repo, for_tasks(scripted("-+-")), worker="echo $AGENTKIT_ATTEMPT >>T1.txt")

    assert repo.agentkit("run", "T1").task("T1").attempts == 2
    assert runs(repo) == 6


@exhaustive
def test_the_same_files_that_failed_do_not_land_on_one_pass(repo):
    run = one_task(repo, for_tasks(scripted("--+--"))).agentkit("run", "T1", exits=1)

    assert (run.task("T1").state, runs(repo)) == ("failed", 5)


@exhaustive
def test_held_work_that_was_flaky_does_not_land_on_one_pass(repo):
    one_task(repo, for_tasks(scripted("-++" + "+-+-"))).agentkit("run", "T1", "--no-land")

    repo.agentkit("land", "T1", exits=1)

    assert (repo.subjects(), runs(repo)) == ([], 7)


@exhaustive
def test_a_check_that_is_flaky_on_the_tip_casts_no_doubt_on_the_work(repo):
    one_task(repo, scripted("-++" + "-+-" + "+"), worker="echo $AGENTKIT_ATTEMPT >>T1.txt")
    repo.agentkit("doctor", "--checks")

    run = repo.agentkit("run", "T1")

    assert (run.task("T1").attempts, runs(repo)) == (2, 7)
    assert "flaky with your change" not in repo.noted("brief-T1-2")


@exhaustive
def test_a_check_that_hangs_once_is_run_again(repo):
    one_task(repo, for_tasks(f"{scripted('-')} || sleep 1000"), attempts=1, timeout="5s")

    assert repo.agentkit("run", "T1").states == {"T1": "landed"}


@exhaustive
def test_a_check_in_direct_mode_is_run_again(repo):
    run = one_task(repo, scripted("-"), attempts=1).agentkit("run", "T1", "--mode", "direct")

    assert (run.states, runs(repo), run.json["baseline"]) == ({"T1": "done"}, 3, None)


@exhaustive
@pytest.mark.parametrize(("results", "state"), [("--", "failed"), ("-++", "landed")])
def test_a_task_behind_another_has_its_rerun_when_it_is_first(repo, results, state):
    first = f": >$NOTES/first; {await_note('go')}; : >$NOTES/first-passed"
    second = f"[ ! -e $NOTES/runs ] || [ -e $NOTES/first-passed ] || exit 9; {scripted(results)}"
    check = for_tasks(f"if [ $AGENTKIT_TASK = T1 ]; then {first}; else {second}; fi")
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two").worker(f"{WRITE}; [ $T = T1 ] || await first")
    repo.settings(run={"checks": [check], "attempts": 1}).agentkit("run", "--all", "--detach")
    until(lambda: repo.noted("runs") and repo.status().task("T2").action == "waiting to land")

    repo.note("go")

    run = repo.agentkit("wait", exits=int(state == "failed"))
    assert (run.task("T2").state, runs(repo)) == (state, len(results))


@pytest.mark.parametrize(
    ("results", "state"), [("--", "failed"), ("-++", "landed"), ("-+-", "failed")]
)
def test_a_rerun_does_not_hold_up_the_tasks_behind(repo, results, state):
    first = f"""echo T*.txt >>$NOTES/seen; : >$NOTES/first; {await_note("second")}
        [ ! -e $NOTES/runs ] || {await_note("go")}; {scripted(results)}"""
    check = for_tasks(f"if [ $AGENTKIT_TASK = T1 ]; then {first}; else : >$NOTES/second; fi")
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two").worker(f"{WRITE}; [ $T = T1 ] || await first")
    repo.settings(run={"checks": [check], "attempts": 1}).agentkit("run", "--all", "--detach")

    until(lambda: repo.status().states["T2"] == "landed")
    repo.note("go")

    run = repo.agentkit("wait", exits=int(state == "failed"))
    trees = ["T1.txt", "T1.txt", "T1.txt T2.txt"]
    assert repo.noted("seen").splitlines() == trees[: len(results)]
    assert (run.task("T1").state, repo.has("T1.txt")) == (state, state == "landed")


def test_a_clash_with_a_task_that_landed_during_the_rerun_is_not_called_flaky(repo):
    repo.plan("- [ ] T1 One — files: a", "- [ ] T2 Two — files: b")
    repo.worker("if [ $T = T1 ]; then touch a; else await rerun; touch b; fi")
    check = """[ -e a ] || exit 0; [ ! -e b ] || exit 1; ! mkdir $NOTES/failed || exit 1
    touch $NOTES/rerun; until [ -e $NOTES/go ]; do sleep 0.02; done"""
    running = repo.settings(run={"checks": [check]}).spawn("run", "--all", "--attempts", "1")
    until(lambda: repo.subjects() == ["T2: Two"])
    repo.note("go")

    task = repo.finish(running).task("T1")

    assert (task.state, "flaky" in task.message) == ("failed", False)
