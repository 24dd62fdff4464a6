"""Limits, outages, refused logins, and an account's `jobs`, in whole runs."""

import pytest

from agentkit.providers.command import PlainTranscript
from tests.support.acp import acp_worker
from tests.support.model_server import fail, say, shell, tool, wait
from tests.support.real import ALL_AGENTS, reports
from tests.support.real import model as model
from tests.support.repo import Repo, kill, until

THREE = ("- [ ] T1 [P] One", "- [ ] T2 [P] Two", "- [ ] T3 [P] Three")
OVERLOADED = "{ echo 'API Error: 529 Overloaded'; exit 1; }"
REFUSED = "{ echo 'Invalid API key'; exit 1; }"
NO_CREDIT = "{ echo 'Your workspace is out of credits.'; exit 1; }"


def limited(seconds):
    return f'{{ echo "Claude AI usage limit reached|$(($(date +%s) + {seconds}))"; exit 1; }}'


def with_first(repo, script, **run):
    """Put another provider before the worker of `repo`, which becomes the fallback."""
    command = ["sh", "-c", f"T=$AGENTKIT_TASK; echo $T >> $NOTES/first; {script}"]
    run |= {"provider": "first", "fallback": ["script"]}
    return repo.settings(run=run, providers={"first": {"command": command}})


def run_all(repo, jobs=1, exits=0):
    return repo.agentkit("run", "--all", "-j", str(jobs), "--attempts", "1", exits=exits)


@pytest.mark.parametrize("trouble", [limited(500_000), NO_CREDIT, OVERLOADED])
@pytest.mark.sampled(3)
def test_the_fallback_continues_the_work_of_an_account_that_is_out(repo, trouble):
    repo.plan(THREE[0]).worker("echo done >> $T")

    run = run_all(with_first(repo, f"echo begun > $T; {trouble}", max_wait="1s"))

    assert "the fallback script took over from first" in run.json["warnings"]
    assert (repo.read("T1"), repo.noted("first")) == ("begun\ndone\n", "T1\n")


@pytest.mark.exhaustive
@pytest.mark.parametrize("trouble", [limited(500_000), NO_CREDIT])
def test_a_fallback_that_is_only_cooling_down_is_waited_for(repo, trouble):
    repo.worker(
        f"""mkdir $NOTES/once && {limited(3)}
        echo done > $T"""
    )
    repo.plan("- [ ] T1 [P] One — provider: script", THREE[1])

    run_all(with_first(repo, trouble))

    assert (repo.read("T1"), repo.read("T2")) == ("done\n", "done\n")


@pytest.mark.exhaustive
def test_a_wait_that_adds_up_to_max_wait_goes_to_the_fallback(repo):
    repo.plan(THREE[0]).worker(f"mkdir $NOTES/once && {limited(9)}; echo done > $T")

    run_all(with_first(repo, limited(4), max_wait="10s"))

    assert repo.read("T1") == "done\n"


@pytest.mark.exhaustive
def test_an_outage_is_named_and_waited_out_at_no_cost(repo):
    repo.plan(*THREE).worker(f"[ -e $NOTES/back ] || {OVERLOADED}; echo done > $T")
    repo.agentkit("run", "--all", "-j", "1", "--attempts", "1", "--detach")

    until(lambda: repo.status().task("T3").reason == "outage")
    assert "script is overloaded or unreachable" in repo.status().task("T3").message
    repo.note("back")

    assert {task["attempts"] for task in repo.agentkit("wait").json["tasks"]} == {1}


@pytest.mark.parametrize(
    ("trouble", "failure", "reason"),
    [(OVERLOADED, "network", "outage"), (NO_CREDIT, "auth", "auth")],
)
@pytest.mark.sampled(2)
def test_later_tasks_spend_no_turn_on_an_account_that_is_out(repo, trouble, failure, reason):
    repo.plan(*THREE).worker(trouble).settings(run={"max_wait": "1s"})

    run = repo.agentkit("run", "--all", "-j", "1", exits=1)

    assert (run.task("T1").failure, run.task("T3").reason) == (failure, reason)
    assert repo.noted("started") == "T1\n"
    repo.worker("echo done > $T").agentkit("run", "--all")


def commit_during_a_limit(repo, first_turn, second_turn):
    """Run a task whose first turn meets a limit, after the user has changed list.txt."""
    repo.commit({"list.txt": "one\n"}).plan(THREE[0]).worker(
        f"""if mkdir $NOTES/once; then {first_turn}; note working; await go; {limited(1)}; fi
        echo "$BRIEF" > $NOTES/brief; {second_turn}"""
    )
    process = repo.spawn("run", "--all")
    repo.await_note("working")
    repo.commit({"list.txt": "one mine\n"}).note("go")
    assert repo.finish(process).states == {"T1": "landed"}
    assert repo.noted("started") == "T1\nT1\n"
    repo.agentkit("verify", "--strict")


@pytest.mark.parametrize("first_turn", ["true", "echo begun > other.txt"])
def test_what_lands_during_a_limit_costs_no_turn_for_a_conflict(repo, first_turn):
    commit_during_a_limit(repo, first_turn, "sed -i 's/$/ T1/' list.txt")

    assert repo.read("list.txt") == "one mine T1\n"
    assert repo.has("other.txt") == (first_turn != "true")
    assert "Other changes have landed while you waited" in repo.noted("brief")


def test_the_turn_after_a_limit_resolves_a_conflict_with_its_earlier_work(repo):
    commit_during_a_limit(repo, "echo one T1 > list.txt", "sed -i '/^[<=>]/d' list.txt")

    assert sorted(repo.read("list.txt").splitlines()) == ["one T1", "one mine"]
    assert "remove the conflict markers in: list.txt" in repo.noted("brief")


@pytest.mark.parametrize(
    ("before_the_limit", "turns"), [("true", 3), ("echo begun > other.txt", 4)]
)
def test_a_conflict_that_waited_for_a_limit_loses_no_work(repo, before_the_limit, turns):
    repo.commit({"list.txt": "one\n"}).plan(THREE[0]).worker(
        f"""if mkdir $NOTES/1; then echo T1 > list.txt; note first; await second-commit
        elif mkdir $NOTES/2; then {before_the_limit}; note retry
            await third-commit; {limited(1)}
        else sed -i '/^[<=>]/d' list.txt; fi"""
    )
    process = repo.spawn("run", "--all")
    repo.await_note("first")
    repo.commit({"list.txt": "two\n"}).note("second-commit")
    repo.await_note("retry")
    repo.commit({"list.txt": "three\n"}).note("third-commit")

    assert repo.finish(process).states == {"T1": "landed"}
    assert {"T1", "three"} <= set(repo.read("list.txt").split())
    assert repo.has("other.txt") == (before_the_limit != "true")
    assert len(repo.noted("started").split()) == turns


@pytest.mark.exhaustive
def test_one_tasks_own_server_errors_do_not_hold_up_the_others(repo):
    repo.plan(*THREE).worker(f"[ $T = T1 ] && {OVERLOADED}; echo done > $T")

    run = repo.agentkit("run", "--all", "-j", "1", exits=1)

    assert run.states == {"T1": "failed", "T2": "landed", "T3": "landed"}
    assert run.task("T1").attempts == 2
    assert "while others succeed" in run.task("T1").message


@pytest.mark.exhaustive
def test_workers_that_are_refused_together_are_tried_once_more(repo):
    repo.plan(*THREE).worker(
        f"""[ -e $NOTES/$T ] && {{ echo done > $T; exit; }}
        note $T; await T1; await T2; await T3; {REFUSED}"""
    )

    assert {task["attempts"] for task in run_all(repo, jobs=3).json["tasks"]} == {1}


@pytest.mark.exhaustive
def test_work_between_two_outages_does_not_count_as_waiting(repo):
    repo.plan(THREE[0]).settings(run={"max_wait": "16s"}).worker(
        f"""mkdir $NOTES/first && {OVERLOADED}
        mkdir $NOTES/second && sleep 3 && {OVERLOADED}
        echo done > $T"""
    )

    assert run_all(repo).states == {"T1": "landed"}


@pytest.mark.exhaustive
def test_a_login_that_worked_in_between_is_forgiven_again(repo, model):
    refused = [fail(401)] * 2
    model.script("Greet", *refused, shell("sleep 3; echo hi > hello"), *refused, reports("Done."))

    run = repo.plan("- [ ] T1 Greet").agentkit("run", "T1", "--provider", "claude")

    assert run.task("T1").attempts == 1


@pytest.mark.parametrize(
    "line",
    [
        "ValueError: insufficient balance",
        "HTTP 402 Payment Required",
        "Error: 500 Internal Server Error",
        "Error: unexpected status 500 from /api/users",
    ],
)
def test_an_error_of_the_users_own_code_is_a_crash(line):
    transcript = PlainTranscript("mine")
    transcript.feed(line)

    assert transcript.finish(1).failure.kind == "crash"


def test_a_login_that_is_refused_twice_bars_the_account(repo):
    run = run_all(repo.plan(*THREE).worker(REFUSED), exits=1)

    assert (run.task("T1").failure, run.task("T3").reason) == ("auth", "auth")
    assert repo.noted("started") == "T1\nT1\n"


def two_repositories_with_one_job(repo):
    """Start a task that uses the account's only job, and another in a second repository."""
    repo.user_settings(providers={"script": {"accounts": {"one": {"jobs": 1}}}})
    other = Repo(repo.base, repo.base / "other").init()
    started = []
    for each, task in ((repo, "T1"), (other, "T2")):
        each.plan(f"- [ ] {task} Do it — account: one").worker("note $T; await go; touch $T")
        started.append(each.agentkit("run", "--all", "--detach").json)
        repo.await_note("T1")
    until(lambda: other.status().task("T2").reason == "account-busy")
    return other, started[0]["supervisor_pid"]


@pytest.mark.exhaustive
def test_an_accounts_jobs_are_shared_by_repositories(repo):
    other, _ = two_repositories_with_one_job(repo)
    assert repo.noted("T2") is None

    repo.note("go")

    assert other.agentkit("wait").states == {"T2": "landed"}
    repo.agentkit("wait")


@pytest.mark.exhaustive
def test_a_crashed_runs_job_counts_until_its_worker_ends(repo):
    other, supervisor = two_repositories_with_one_job(repo)
    kill(supervisor)
    other.agentkit("pause")
    other.agentkit("resume", "--detach")
    until(lambda: other.status().task("T2").reason == "account-busy")
    assert repo.noted("T2") is None

    repo.note("go")

    assert other.agentkit("wait").states == {"T2": "landed"}


def in_background(command):
    return tool("Bash", {"command": command, "run_in_background": True})


@pytest.mark.exhaustive
def test_claude_is_ended_soon_after_its_result_and_its_server_with_it(repo, model):
    model.script("Greet", shell("echo hi > hello"), in_background("sleep 600"), reports("Done."))

    run = repo.plan("- [ ] T1 Greet").agentkit("run", "T1", "--provider", "claude")

    assert (run.task("T1").attempts, len(model.requests_for("Greet"))) == (1, 3)
    until(lambda: not repo.processes())


@pytest.mark.exhaustive
def test_claude_may_wait_for_its_background_command_before_it_reports(repo, model):
    steps = in_background("sleep 9; echo hi > hello"), say("Waiting."), reports("Done.")
    model.script("Greet", *steps)
    repo.settings(hooks={"install": False})

    repo.plan("- [ ] T1 Greet").agentkit("run", "T1", "--provider", "claude", "--attempts", "1")

    assert repo.read("hello") == "hi\n"


@pytest.mark.exhaustive
def test_a_result_that_was_printed_while_no_run_watched_still_counts(repo, model):
    held = wait()
    steps = shell("echo hi > hello"), in_background("sleep 600"), held, reports("Done.")
    model.script("Greet", *steps)
    started = repo.plan("- [ ] T1 Greet").agentkit("run", "T1", "--provider", "claude", "--detach")
    until(held.reached.is_set)
    kill(started.json["supervisor_pid"])
    held.gate.set()

    assert repo.agentkit("resume").states == {"T1": "landed"}
    assert len(model.requests_for("Greet")) == 3


@pytest.mark.exhaustive
@pytest.mark.parametrize("agent", ALL_AGENTS)
def test_a_real_clis_outage_goes_to_the_fallback(repo, model, agent):
    model.script("Greet", shell("echo begun > hello"), fail(529, "Overloaded"))
    repo.plan("- [ ] T1 Greet").worker("echo done >> hello")
    repo.settings(run={"provider": agent, "fallback": ["script"], "timeout": "140s"})

    run_all(repo)

    assert repo.read("hello") == "begun\ndone\n"


@pytest.mark.exhaustive
def test_an_acp_agents_crash_shows_its_last_lines(repo):
    stderr = b"Error: no socket\n    at main.js:1\nNode.js v22\n"
    crash = f"import os; os.write(2, {stderr!r}); os._exit(3)"

    run = run_all(acp_worker(repo.plan(THREE[0]), crash), exits=1)

    assert run.task("T1").message == "mine exited with 3: Error: no socket | Node.js v22"


def test_catching_up_after_a_limit_never_drops_the_workers_side_of_a_binary_file(repo):
    first_turn = f"printf '\\0worker' > logo.bin; note first; await moved; {limited(1)}"
    repo.commit({"logo.bin": "\0old"}).plan("- [ ] T1 One")
    repo.worker(f"if mkdir $NOTES/1; then {first_turn}; fi; tail -c 6 logo.bin >> $NOTES/seen")
    running = repo.spawn("run", "--all")
    repo.await_note("first")
    repo.commit({"logo.bin": "\0user"}).note("moved")

    repo.finish(running)

    assert repo.noted("seen").startswith("worker")
