"""The way through: from a plan to commits."""

import json
import signal
import stat

import jsonschema
import pytest

from tests.support.repo import KEY, PROJECT, is_running, until
from tests.support.scripts import WRITE


def test_each_task_lands_as_one_commit_with_its_code_tick_and_envelopes(repo):
    repo.plan("- [ ] T1 One — files: T1.txt", "- [ ] T2 Two — files: T2.txt; depends-on: T1")
    repo.worker(WRITE + """; report '{"decision": "done", "summary": "Wrote '$PWD/$T.txt'"}'""")

    run = repo.agentkit("run", "--all", "--check", "test -f T1.txt")

    assert repo.subjects() == ["T1: One", "T2: Two"]
    task = run.task("T2")
    folder = f".agentkit/dispatch-envelopes/{task.dispatch}"
    changed = repo.git("show", "--name-only", "--format=", task.commit).split()
    assert changed == [f"{folder}.handoff.json", f"{folder}.result.json", "PLAN.md", "T2.txt"]
    assert repo.git("log", "-1", "--format=%an|%cn|%(trailers)") == (
        f"Test User|Test User|Agentkit-Task: T2\nAgentkit-Dispatch: {task.dispatch}"
    )
    assert repo.read("PLAN.md").count("[x]") == 2
    assert (repo.git("status", "--porcelain"), repo.own_refs()) == ("", [])
    result, handoff = repo.envelope(task, "result"), repo.envelope(task, "handoff")
    for kind, document in (("result", result), ("handoff", handoff)):
        (schema,) = (PROJECT / "docs/schemas").glob(f"*{kind}*")
        jsonschema.validate(document, json.loads(schema.read_text()))
        assert str(repo.base) not in json.dumps(document)
    assert result["summary"] == "Wrote T2.txt"
    assert result["evidence"] == [{"id": "check-1", "kind": "test-result", "exitCode": 0}]
    landed_before = {"path": "T1.txt", "change": "A", "dispatchId": run.task("T1").dispatch}
    assert handoff["deltas"]["changes"] == [landed_before]


def test_a_second_run_has_nothing_to_do_even_in_a_clone_without_the_ticks(repo):
    repo.plan("- [ ] T1 One").worker(WRITE).agentkit("run", "--all")
    repo.git("clone", "-q", ".", "../clone")
    clone = repo.at(repo.base / "clone").write("PLAN.md", "- [ ] T1 One\n")

    assert repo.agentkit("run", "--all").states == {"T1": "done"}
    assert clone.agentkit("tasks").task("T1").done
    assert repo.noted("started") == "T1\n"


def test_again_runs_a_task_that_is_done(repo):
    repo.plan("- [x] T1 One").worker(WRITE)

    assert repo.agentkit("run", "t1", "--again").states == {"T1": "landed"}


def test_a_dependent_sees_its_dependency_and_hears_of_it(repo):
    repo.plan("- [ ] A1 First", "- [ ] B1 Second — depends-on: A1", "- [ ] C1 Other")
    repo.worker(
        """[ $T = A1 ] || cp A1.txt copy.txt; echo $T > $T.txt
        report '{"decision": "done", "summary": "the flag is --fast"}'"""
    )

    assert repo.agentkit("run", "B1").states == {"A1": "landed", "B1": "landed"}
    assert repo.read("copy.txt") == "A1\n"
    assert "the flag is --fast" in repo.noted("brief-B1-1")


@pytest.mark.parametrize(
    ("script", "failure"),
    [
        ("""report '{"decision": "done", "summary": "All done!"}'""", "no-changes"),
        ("echo x > x; exit 3", "crash"),
    ],
)
def test_a_claim_of_success_counts_for_nothing(repo, script, failure):
    repo.plan("- [ ] A1 First", "- [ ] B1 Second — depends-on: A1", "- [ ] C1 Next")
    repo.worker(f"[ $T = A1 ] || {{ {WRITE}; exit; }}\n{script}")

    run = repo.agentkit("run", "--all", exits=1)

    assert run.states == {"A1": "failed", "B1": "skipped", "C1": "landed"}
    assert (run.task("A1").failure, run.task("A1").attempts) == (failure, 2)
    assert "agentkit resume A1" in run.task("A1").hint
    assert repo.read("PLAN.md").count("[x]") == 1
    if failure == "crash":
        assert repo.file_at(run.task("A1").branch, "x") == "x"


def diamond_beside_a_slow_task(repo, slow, left="true"):
    """Each worker notes in `counts` how many are alive. S1 runs `slow`, and B1 ends with `left`."""
    repo.plan(
        "- [ ] S1 [P] Slow",
        "- [ ] A1 [P] Top",
        "- [ ] B1 Left — depends-on: A1",
        "- [ ] C1 Right — depends-on: A1",
        "- [ ] D1 Bottom — depends-on: B1, C1",
    )
    repo.worker(
        f"""mkdir $NOTES/live-$T; ls -d $NOTES/live-* | wc -l >> $NOTES/counts; {WRITE}
        note did-$T-$AGENTKIT_ATTEMPT; [ $T != S1 ] || {{ {slow}; }}
        rmdir $NOTES/live-$T; [ $T != B1 ] || {left}"""
    )


def test_jobs_bound_the_workers_and_a_free_one_is_filled_at_once(repo):
    diamond_beside_a_slow_task(repo, slow="await did-D1-1")

    repo.agentkit("run", "--all", "-j", "2")
    assert max(map(int, repo.noted("counts").split())) == 2


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("left", "states", "exits"),
    [("false", "failed skipped", 1), ("[ $AGENTKIT_ATTEMPT = 2 ]", "landed landed", 0)],
)
def test_a_failure_or_a_retry_in_a_diamond_keeps_the_bound_and_frees_the_job(
    repo, left, states, exits
):
    diamond_beside_a_slow_task(repo, slow="await did-B1-2; await did-C1-1", left=left)

    ended = repo.agentkit("run", "--all", "-j", "2", "--attempts", "2", exits=exits).states

    assert [ended[task] for task in ("S1", "C1", "B1", "D1")] == ["landed"] * 2 + states.split()
    assert max(map(int, repo.noted("counts").split())) == 2


def test_two_rewrites_of_one_line_leave_no_markers(repo):
    repo.commit({"line.txt": "old\n"}).plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two")
    repo.worker(
        """if [ $AGENTKIT_ATTEMPT = 1 ]; then echo $T > line.txt; note $T; await T1; await T2
        else cp line.txt $NOTES/found; echo both > line.txt; fi"""
    )

    repo.agentkit("run", "--all", "--attempts", "1")

    assert repo.read("line.txt") == "both\n"
    assert "<<<<<<< " in repo.noted("found")
    assert "<<<<<<<" not in repo.git("log", "-p", "main", "--", "line.txt")


def test_a_retry_starts_from_the_work_and_reads_the_masked_failure(repo):
    repo.plan("- [ ] T1 One").worker("echo try >> tries.txt")
    repo.env["SERVICE_TOKEN"] = "plain-words-of-a-password"
    check = f"echo 'want two {KEY} plain-words-of-a-password'; test $(wc -l < tries.txt) = 2"

    task = repo.agentkit("run", "T1", "--check", check).task("T1")

    assert (task.state, task.attempts) == ("landed", 2)
    failure = repo.noted("brief-T1-2").partition("## The previous attempt")[2]
    assert "want two [masked] [masked]" in failure
    result = repo.envelope(task, "result")
    assert result["agentkit"]["failures"][0]["class"] == "check"
    assert "tries.txt) = 2" not in json.dumps(result)


def test_a_later_run_goes_on_from_failed_work(repo):
    repo.plan("- [ ] T1 One").worker("echo try >> tries.txt")
    command = ("run", "T1", "--attempts", "1", "--check", "test $(wc -l < tries.txt) = 2")

    assert repo.agentkit(*command, exits=1).states == {"T1": "failed"}
    assert repo.agentkit(*command).states == {"T1": "landed"}
    assert repo.own_refs() == []


def test_a_check_that_the_tip_fails_too_pauses_the_run(repo):
    repo.plan(*(f"- [ ] T{n} Task" for n in range(1, 6))).worker(WRITE)

    run = repo.agentkit("run", "--all", "--attempts", "1", "--check", "test -f mended", exits=1)

    assert run.json["state"] == "paused"
    assert "before any change" in run.json["message"]
    assert run.states["T5"] == "waiting"
    repo.commit({"mended": ""})
    assert set(repo.agentkit("resume").states.values()) == {"landed"}


def test_a_prompt_is_a_task_outside_the_plan(repo):
    repo.worker("echo hi > hi.txt")

    run = repo.agentkit("run", "--prompt-file", "-", stdin="Say $(hi) [bold]\n\nand {{rules}}")

    (name,) = run.states
    assert len(name) == 8
    assert repo.subjects() == [f"{name}: Say $(hi) [bold]"]
    assert "and {{rules}}" in repo.noted(f"brief-{name}-1")


def test_a_dry_run_shows_order_argv_and_brief_and_writes_nothing(repo):
    repo.plan("- [ ] T2 Second — depends-on: T1", "- [ ] T1 [P] First").worker(WRITE)
    before = repo.sh("find . -type f | sort | xargs ls -l --full-time")

    preview = repo.agentkit("run", "--all", "--dry-run", "--check", "make test").json

    assert preview["order"] == ["T1", "T2"]
    assert preview["tasks"][0]["argv"][0] == "sh"
    assert "make test" in preview["tasks"][0]["brief"]
    assert repo.sh("find . -type f | sort | xargs ls -l --full-time") == before


def test_a_repository_can_have_its_own_brief(repo):
    repo.plan("- [ ] T1 One").worker(WRITE)
    repo.write(".agentkit/templates/brief.md", "Kindly: {{task}}\n## Failure\n{{failure}}\n")
    repo.agentkit("run", "T1")
    repo.write(".agentkit/templates/brief.md", "{{task}}\n{{chekcs}}")

    assert repo.noted("brief-T1-1") == "Kindly: One"
    assert repo.agentkit("run", "T1", exits=2).error.hint == "did you mean checks?"


def test_a_worker_and_a_check_get_their_variables_and_no_secrets(repo):
    repo.plan("- [ ] T1 One").worker(f"env > $NOTES/worker; cp $AGENTKIT_HANDOFF $NOTES; {WRITE}")
    repo.env |= {"DEPLOY_TOKEN": "hush-hush-hush", "ANTHROPIC_API_KEY": "made-up-key"}
    repo.settings(run={"checks": ["env > $NOTES/check"]}).agentkit("doctor", "--checks")

    task = repo.agentkit("run", "T1").task("T1")

    for who in ("worker", "check"):
        env = dict(line.split("=", 1) for line in repo.noted(who).splitlines() if "=" in line)
        assert (env["AGENTKIT_DISPATCH"], env["AGENTKIT_SLOT"]) == (task.dispatch, "1")
        assert int(env["AGENTKIT_PORT"]) > 1024
        assert not {"DEPLOY_TOKEN", "ANTHROPIC_API_KEY"} & env.keys()
    assert json.loads(repo.noted("handoff.json")) == repo.envelope(task, "handoff")


@pytest.mark.exhaustive
def test_a_detached_run_can_be_watched_and_waited_for(repo):
    repo.plan("- [ ] T1 One").worker(f"echo thinking hard; {WRITE}; await go")

    started = repo.agentkit("run", "T1", "--detach")
    follower = repo.spawn("logs", "T1", "-f")

    assert started.json["state"] == "running"
    assert is_running(started.json["supervisor_pid"])
    until(lambda: repo.status().task("T1").action == "thinking hard")
    assert repo.agentkit("run", "T1", exits=1).error.code == "already-running"
    repo.note("go")
    assert repo.agentkit("wait", started.json["run"][:6]).states == {"T1": "landed"}
    assert repo.finish(follower).json == {"log": "thinking hard\n"}
    events = [json.loads(line) for line in repo.plain("events").out.splitlines()]
    states = [event["state"] for event in events if event["type"] == "task"]
    assert states == ["running", "checking", "landed"]
    assert "+T1" in repo.plain("diff", "T1").out
    assert "envelopes" not in repo.plain("diff", "T1").out
    assert "attempt 1" in repo.plain("show", "T1").out
    assert "landed without checks: T1" in repo.plain("status").out


def test_ctrl_c_stops_the_worker_and_keeps_its_work(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two")
    repo.worker("echo $$ > $NOTES/pid; echo part >> $T.txt; note working; await go")
    running = repo.spawn("run", "--all")
    repo.await_note("working")

    running.send_signal(signal.SIGINT)
    run = repo.finish(running)

    assert (run.code, run.json["state"]) == (1, "interrupted")
    assert run.states == {"T1": "interrupted", "T2": "waiting"}
    assert not is_running(repo.noted("pid"))
    assert repo.file_at(run.task("T1").branch, "T1.txt") == "part"
    repo.note("go")
    again = repo.agentkit("run", "--all")
    assert again.json["run"] == run.json["run"]
    assert repo.read("T1.txt") == "part\npart\n"


def test_a_worker_past_its_time_is_stopped_with_its_work_kept(repo):
    repo.plan("- [ ] T1 One").worker(f"{WRITE}; note wrote; sleep 600")

    for limit in ("0.5s", "5s", "60s"):  # on a busy machine, a limit can pass before the write
        task = repo.agentkit("run", "T1", "--timeout", limit, "--attempts", "1", exits=1).task("T1")
        if repo.noted("wrote") is not None:
            break

    assert task.failure == "timeout"
    assert repo.file_at(task.branch, "T1.txt") == "T1"


def test_a_key_is_masked_everywhere_and_gets_no_branch(repo):
    repo.plan("- [ ] T1 One")
    repo.worker(
        f"echo 'using {KEY}'; printf 'a\\nkey = \"{KEY}\"\\n' >app.py; git add .; git commit -qmx"
    )

    task = repo.agentkit("run", "T1", exits=1).task("T1")

    assert (task.state, task.failure) == ("failed", "secret")
    assert "app.py:2" in task.message
    assert task.branch.startswith("refs/agentkit/")
    assert KEY not in repo.git("log", "-p", "--branches")
    for command in ("status", "events", "logs T1", "show T1", "diff T1"):
        assert KEY[4:] not in repr(repo.plain(*command.split()))
    assert "using [masked]" in repo.plain("logs", "T1").out
    folder = repo.path / ".git/agentkit/dispatches" / task.dispatch
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))}
    assert modes == {0o600, 0o700}


def test_the_log_stays_masked_for_a_shell_that_does_not_know_the_secret(repo):
    repo.commit({".gitignore": ".env\n"}).write(".env", "DB_PASSWORD=correct-horse-battery\n")
    repo.plan("- [ ] T1 One").worker(f"cut -d= -f2 .env; {WRITE}").settings(
        worktree={"copy": [".env"]}
    )
    repo.agentkit("run", "T1")
    repo.write(".env", "")

    assert repo.plain("logs", "T1").out == "[masked]\n"


@pytest.mark.exhaustive
def test_escape_sequences_in_a_plan_or_a_log_are_not_passed_on(repo):
    repo.plan("- [ ] T1 Be \x1b[31mred").worker(f"printf '\\033]0;title\\007hello\\n'; {WRITE}")

    outputs = [
        repo.plain(*words.split()).out for words in ("run T1", "logs T1", "tasks", "show T1")
    ]

    assert not any("\x1b" in out for out in outputs)
    assert repo.subjects() == ["T1: Be red"]


@pytest.mark.exhaustive
def test_the_demo_lands_three_tasks(repo):
    result = repo.plain("demo", "../sample")

    assert "a script, not an agent" in result.out
    assert len(repo.at(repo.base / "sample").subjects()) == 3
    assert repo.agentkit("demo", "../sample", exits=2).error.code == "not-empty"
