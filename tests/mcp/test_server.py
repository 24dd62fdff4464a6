"""The MCP server through the SDK's client, with a shell script as the worker."""

import json
import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

import jsonschema
import psutil
import pytest
from mcp.shared.exceptions import MCPError

from tests.support.mcp import connected
from tests.support.repo import AGENTKIT, KEY, PROJECT, is_running, until

GREET = {"mode": "custom", "extra_instructions": "Greet"}
LOGIN = ".trellis/tasks/05-30-login"
STATUSES = {
    "no_usable_patch": {"no_patch"},
    "failed": {"failed", "timeout"},
    **{name: {name} for name in ("validation_failed", "blocked", "patch_ready_limited_validation")},
}


def is_server(process):
    with suppress(psutil.NoSuchProcess):  # a worker's `sleep` may have ended
        return process.cmdline()[-1:] == ["mcp"]


def trellis_task(repo):
    repo.write(f"{LOGIN}/task.json", '{"id": "login", "title": "Add the login"}')
    repo.write(f"{LOGIN}/prd.md", "Users sign in by e-mail.")
    repo.write(f"{LOGIN}/implement.jsonl", '{"file": "README.md"}\n{"file": "gone.md"}\n')


def test_the_tools_keep_the_executor_adapters_names_and_arguments(server):
    tools = server.tools()
    arguments = {name: set(tool.input_schema["properties"]) for name, tool in tools.items()}

    assert list(tools) == [
        *("dispatch", "preview_prompt", "smoke", "read_report", "cleanup_runtime"),
        *("plan", "tasks", "run", "status", "wait", "send", "answer", "land", "cancel"),
    ]
    assert arguments["dispatch"] == {
        *("mode", "execution_mode", "task_dir", "trellis_context_id", "working_directory"),
        *("executor", "model", "thinking", "tools", "isolate_executor", "isolate_pi", "base"),
        *("embed_context", "extra_instructions", "scope", "context_files", "dry_run", "channel"),
        *("validation_commands", "timeout_minutes", "min_files_changed", "min_diff_lines"),
        *("required_paths_modified", "forbidden_paths"),
    }
    assert arguments["read_report"] > {"worker_id", "report_file", "log_file", "runtime_dir"}
    for tool in tools.values():
        for schema in (tool.input_schema, tool.output_schema):
            jsonschema.Draft202012Validator.check_schema(schema)
            assert schema["type"] == "object"
            assert "$ref" not in json.dumps(schema)


def test_dispatch_gives_a_patch_that_applies_and_lands_nothing(repo, mcp):
    repo.commit({"old.txt": "one\ntwo\nthree\n", "gone.txt": "x\n", "tool.sh": "true\n"})
    repo.sh("git config diff.noprefix true; git config diff.context 0; mkdir sub")
    mcp.worker(r"""
        printf '\000\001\377' >logo.bin; printf 'caf\351\r\nend' >"$(printf 'caf\351.txt')"
        mv old.txt new.txt; rm gone.txt; chmod +x tool.sh; ln -s new.txt link; echo more >>README.md
        echo "I saw very-private-words"; report '{"decision": "done", "summary": "Greeted."}'
    """)
    tip = repo.git("rev-parse", "HEAD")

    done = mcp("dispatch", **GREET, validation_commands=["test -f logo.bin"], timeout_minutes=500)

    assert (done.result_class, done.summary) == ("patch_ready", "Greeted.")
    assert {"logo.bin", "old.txt", "new.txt", "gone.txt", "tool.sh"} < set(done.changed_files)
    assert [ran["exit_code"] for ran in done.validation] == [0]
    assert (done.status, done.exit_code, done.project_mode) == ("done", 0, "standalone_worktree")
    assert done.validation_scope.startswith("static/auto validation passed; ")
    assert done.data_validation == "not_attempted"
    assert "limit of 120" in done.warnings[0]
    assert json.loads(Path(done.report_file).read_text())["worker_id"] == done.worker_id
    assert (repo.git("rev-parse", "HEAD"), repo.git("status", "--porcelain")) == (tip, "")
    steps = [step for step, _ in mcp.server.progress]
    assert steps
    assert steps == sorted(set(steps))

    repo.sh(f"cd sub; {done.apply_command}; git add -A ..")
    assert repo.git("write-tree") == repo.git("rev-parse", f"{done.branch}^{{tree}}")

    for name in ("worker_id", "report_file", "log_file", "runtime_dir"):
        again = mcp.server.call("read_report", **{name: getattr(done, name)}, lines=1)
        assert (again.worker_id, again.log_tail) == (done.worker_id, "I saw [masked]\n")


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("script", "arguments", "result", "reason"),
    [
        ("true", {}, "no_usable_patch", "changed nothing"),
        ("echo >a", {"validation_commands": ["exit 3"]}, "validation_failed", "exit 3"),
        ("echo >a", {"forbidden_paths": ["a"]}, "validation_failed", "forbidden"),
        ("echo >a", {"required_paths_modified": ["b"]}, "validation_failed", "required"),
        ("echo >a", {"min_files_changed": 2}, "validation_failed", "1 file"),
        ("echo >a", {"min_diff_lines": 2}, "validation_failed", "1 line"),
        pytest.param(
            "true", {"min_files_changed": 0}, "no_usable_patch", "", marks=pytest.mark.exhaustive
        ),
        ("exit 1", {}, "failed", ""),
        pytest.param(
            "sleep 100", {"timeout_minutes": 0.005}, "failed", "time", marks=pytest.mark.exhaustive
        ),
        (
            """report '{"decision": "blocked", "summary": "No.", "blocked_reason": "no key"}'""",
            {},
            "blocked",
            "no key",
        ),
        (
            """echo >a; report '{"decision": "done", "summary": "Missing data: prices.csv"}'""",
            {},
            "patch_ready_limited_validation",
            "",
        ),
        (
            """echo >a; report '{"decision": "done", "summary": "Missing data: prices.csv"}'""",
            {"validation_commands": ["false"]},
            "validation_failed",
            "false",
        ),
    ],
)
def test_the_result_class_says_what_came_of_it(repo, mcp, script, arguments, result, reason):
    mcp.worker(script)

    done = mcp("dispatch", **GREET, **arguments)

    assert done.result_class == result
    assert done.status in STATUSES[result]
    assert done.ok == result.startswith("patch_ready")
    assert done.exit_code == {"exit 1": 1, "sleep 100": None}.get(script, 0)
    assert ("failed" in done.validation_scope) == (result == "validation_failed")
    assert reason in done.status_reason
    assert bool(done.apply_command) == result.startswith("patch_ready")
    assert done.orchestrator_next_steps
    assert len(repo.noted("started").split()) == 1


@pytest.mark.exhaustive
def test_the_same_words_again_get_a_new_worker_and_a_clean_start(repo, mcp):
    mcp.worker("echo hi >$AGENTKIT_DISPATCH")

    both = [mcp.begin("dispatch", **GREET) for _ in range(2)]
    earlier = [call.result().structured_content["worker_id"] for call in both]
    last = mcp("dispatch", **GREET)

    assert len({*earlier, last.worker_id}) == 3
    assert last.changed_files == [last.worker_id]
    mcp("land", task=earlier[0])
    assert [repo.has(name) for name in earlier] == [True, False]
    repo.agentkit("revert", earlier[0])


def test_a_title_and_a_reports_artifacts_are_kept(repo, mcp):
    mcp.worker("""
        echo >a; report '{"decision": "done", "summary": "Did.", "artifacts": ["a"],
            "story_complete_reason": "All of it."}'
    """)

    assert mcp("run", prompt="Greet", title="Hello", land=False).tasks[0]["title"] == "Hello"

    mcp("wait")
    report = mcp("read_report")
    assert (report.artifacts, report.story_complete_reason) == (["a"], "All of it.")


def test_work_with_a_secret_gives_no_patch(repo, mcp):
    report = '{"decision": "blocked", "summary": "No.", "blocked_reason": "stuck"}'
    mcp.worker(f"echo 'token = \"{KEY}\"' | tee conf.py; report '{report}'")

    done = mcp("dispatch", **GREET)

    assert (done.result_class, done.patch_file) == ("blocked", None)
    assert not Path(done.runtime_dir, "diff.patch").exists()
    assert KEY not in Path(done.log_file).read_text() + Path(done.report_file).read_text()


def test_a_question_is_answered_the_work_corrected_and_landed(repo, mcp):
    mcp.worker("""
        case $BRIEF in
        *louder*) echo HELLO >hello.txt ;;
        *French*) echo salut >hello.txt ;;
        *) report '{"decision": "ask", "summary": "Unsure.", "questions": ["Which language?"]}' ;;
        esac
    """)
    asked = mcp("dispatch", **GREET, validation_commands=["grep HELLO hello.txt"])
    assert (asked.result_class, asked.questions[0]["question"]) == ("blocked", "Which language?")
    call, name = mcp.server.call, asked.worker_id

    call("answer", task=name, text="French")
    assert call("wait", run=name).tasks[0]["failure"] == "check"
    call("send", task=name, text="louder")
    call("wait", run=name)
    report = call("read_report", worker_id=name)
    assert report.result_class == "patch_ready"
    assert "+HELLO" in Path(report.patch_file).read_text()

    assert call("land", task=name).tasks[0]["state"] == "landed"
    assert repo.read("hello.txt") == "HELLO\n"
    assert call("read_report", worker_id=name).result_class == "completed"
    assert not Path(report.patch_file).exists()


def test_cancelling_a_dispatch_stops_its_worker_and_keeps_the_work(repo, mcp):
    mcp.worker('echo half >half.txt; echo $$ >"$NOTES/pid"; note working; await never')
    call = mcp.begin("dispatch", **GREET)
    repo.await_note("working")
    until(lambda: any("running" in message for _, message in mcp.server.progress))
    assert mcp("read_report").result_class is None

    call.cancel()

    until(lambda: mcp("status").state == "cancelled")
    assert not is_running(repo.noted("pid"))
    assert repo.file_at(mcp("read_report").branch, "half.txt") == "half"


@pytest.mark.exhaustive
def test_a_dispatch_does_not_wait_out_a_rate_limit(repo, mcp):
    mcp.worker("echo 'Usage limit reached. Try again in 2 hours.'; exit 1")

    done = mcp("dispatch", **GREET, timeout_minutes=0.2)

    assert (done.result_class, done.state) == ("failed", "cancelled")
    assert "rate limit" in done.warnings[0]


def test_a_plan_is_run_waited_for_and_cancelled(repo, mcp):
    repo.plan("- [x] T0 Start", "- [ ] T1 [P] Greet", "- [ ] T2 [P] Linger")
    mcp.worker('echo >"$T.txt"; note "$T"; await "go-$T"')
    page = mcp("tasks", open_only=True, limit=1)
    assert (page.total, [task["id"] for task in page.tasks]) == (2, ["T1"])

    started = mcp("run", all=True, timeout="5m")
    assert mcp("wait", timeout_seconds=0).live
    mcp.server.progress.clear()
    waiting = mcp.begin("wait")
    until(lambda: mcp.server.progress)
    waiting.cancel()
    repo.note("go-T1")
    until(repo.subjects)
    repo.await_note("T2")
    mcp("cancel", run="T2")

    ended = mcp.server.call("wait", run=started.run)
    assert [task["state"] for task in ended.tasks] == ["done", "landed", "cancelled"]


def test_the_prompt_has_the_active_trellis_task(repo, mcp):
    mcp.worker("true")
    trellis_task(repo)
    script = f"import os\nif os.environ.get('TRELLIS_CONTEXT_ID') == 'mine': print('{LOGIN}')"
    repo.write(".trellis/scripts/task.py", script).write("notes.md", "Mind the cookies.")
    asked = {"scope": "only src/", "extra_instructions": "Be brief.", "context_files": ["notes.md"]}

    shown = mcp("preview_prompt", trellis_context_id="mine", **asked)

    for part in ("Add the login", "by e-mail", "A project.", "only src/", "Be brief.", "cookies"):
        assert part in shown.prompt
    assert shown.warnings == ["the task lists gone.md, which is missing"]
    named = mcp("dispatch", task_dir=LOGIN, embed_context=False, dry_run=True, model=None)
    assert "README.md" in named.prompt
    assert "A project." not in named.prompt
    assert "login" not in mcp("preview_prompt", task_dir=LOGIN, **GREET).prompt
    assert mcp.refusal("dispatch").code == "no-active-task"
    assert not repo.has(".git/agentkit")


def test_an_ignored_trellis_folder_gives_its_markdown_and_nothing_else(repo, mcp):
    mcp.worker("true")
    trellis_task(repo)
    repo.commit({".gitignore": ".trellis/\n.env\n"}).write(".env", "not for a brief")
    repo.write(f"{LOGIN}/check.jsonl", '{"file": ".env"}').sh(
        f"ln -s ../../../.env {LOGIN}/info.md"
    )

    shown = mcp("preview_prompt", task_dir="05-30-login")

    assert "by e-mail" in shown.prompt
    assert "not for a brief" not in shown.prompt
    assert sum("left out" in warning for warning in shown.warnings) == 2


def test_a_check_is_a_review_of_what_is_not_committed_too(repo, mcp):
    mcp.worker("""
        report '{"decision": "done", "summary": "One.", "findings": ["'"$(cat new.txt)"'"]}'
    """)
    trellis_task(repo)
    repo.write("new.txt", "a typo")

    done = mcp("dispatch", mode="check", task_dir=LOGIN, base="main", min_files_changed=1)

    assert (done.result_class, done.execution_mode) == ("completed", "review")
    assert (done.findings[0]["text"], done.changed_files, done.patch_file) == ("a typo", [], None)
    (brief,) = repo.notes.glob("brief-*")
    assert f"git diff {repo.git('rev-parse', 'HEAD')}" in brief.read_text()


@pytest.mark.exhaustive
def test_the_modes_patch_and_direct(repo, mcp):
    mcp.worker(r"printf '```diff\n--- /dev/null\n+++ b/hello.txt\n@@ -0,0 +1 @@\n+hi\n```\n'")
    done = mcp("dispatch", **GREET, execution_mode="patch", validation_commands=["cat hello.txt"])
    assert (done.result_class, done.changed_files) == ("patch_ready", ["hello.txt"])
    assert not repo.has("hello.txt")

    mcp.worker("echo hi >hello.txt")
    done = mcp("dispatch", **GREET, execution_mode="direct")
    assert (done.result_class, done.changed_files) == ("completed", ["hello.txt"])
    assert repo.git("status", "--porcelain") == "?? hello.txt"


@pytest.mark.exhaustive
def test_a_worker_may_look_but_not_hand_out_work(repo):
    repo.plan("- [ ] T1 Greet").worker(f"""
        echo hi >hello.txt; PYTHONPATH={PROJECT} python -m tests.support.mcp_worker >"$NOTES/said"
    """)

    assert repo.agentkit("run", "T1").task("T1").state == "landed"

    said = json.loads(repo.noted("said"))
    assert said.pop("status") == "running"
    assert set(said.values()) == {"worker-not-allowed"}
    assert repo.noted("started") == "T1\n"


def test_the_channel_hears_of_the_start_and_the_end_and_holds_nothing_up(repo, mcp):
    mcp.worker("echo >very-private-words.txt; exit 1")
    (repo.base / "trellis.sh").write_text(
        'until [ -e ../notes/go ]; do sleep 0.02; done; echo "$* $(cat)" >>../notes/channel'
    )
    trellis_task(repo)

    done = mcp("dispatch", task_dir="05-30-login", channel="team")
    assert repo.noted("channel") is None
    repo.note("go")

    until(lambda: "dispatch_failed" in (repo.noted("channel") or ""))
    start, end = repo.noted("channel").split("channel send team --as agentkit --stdin ")[1:]
    assert start.startswith("agentkit: dispatch_start\n\n{")
    start, end = (json.loads(text.partition("\n\n")[2]) for text in (start, end))
    for metadata in (start, end):
        assert (metadata["schema"], metadata["task"]) == ("pi-adapter.dispatch.v1", LOGIN)
        for name in ("worker_id", "report_file", "log_file"):
            assert metadata[name] == getattr(done, name)
    assert (start["patch_file"], end["patch_file"]) == (f"{done.runtime_dir}/diff.patch", None)
    assert (end["status"], end["exit_code"], end["changed_files"]) == (
        "failed",
        1,
        ["[masked].txt"],
    )
    assert done.project_mode == mcp("read_report").project_mode == "trellis_channel_bridge"


@pytest.mark.parametrize("is_installed", [pytest.param(True, marks=pytest.mark.exhaustive), False])
def test_the_channel_hears_of_a_worker_that_cannot_start(repo, mcp, is_installed):
    program = repo.base / "agent"
    if is_installed:
        program.write_text("#!/no/such/shell\n")
        program.chmod(0o755)
    repo.settings(run={"provider": "script"}, providers={"script": {"command": [str(program)]}})
    (repo.base / "trellis.sh").write_text("cat >../notes/part; mv ../notes/part ../notes/channel")

    assert mcp.begin("dispatch", **GREET, channel="team").result().is_error

    until(lambda: "spawn_error" in (repo.noted("channel") or ""))
    heading, _, metadata = repo.noted("channel").partition("\n\n")
    assert heading == "agentkit: spawn_error"
    assert "agent" in json.loads(metadata)["error"]
    assert bool(json.loads(metadata)["report_file"]) == is_installed


def test_smoke_and_cleanup(repo, mcp):
    mcp.worker("echo hi >hello.txt")
    assert mcp("smoke").ok
    done = mcp("dispatch", **GREET)

    assert not mcp("cleanup_runtime").removed
    assert mcp("cleanup_runtime", retain_days=0, dry_run=True).bytes_freed
    assert Path(done.patch_file).exists()
    mcp("cleanup_runtime", retain_days=0)
    assert not Path(done.patch_file).exists()
    assert "+hi" in Path(mcp("read_report").patch_file).read_text()


@pytest.mark.parametrize(
    ("tool", "arguments", "code", "words"),
    [
        ("dispatch", {"mode": "custom"}, "empty-prompt", "extra_instructions"),
        ("dispatch", {"mode": "fix"}, "usage", "implement"),
        ("dispatch", {"execution_mode": "cloud"}, "usage", "worktree"),
        ("dispatch", {"executer": "pi"}, "usage", "did you mean executor?"),
        ("dispatch", GREET | {"executor": "kodex"}, "unknown-provider", "codex"),
        ("dispatch", GREET | {"timeout_minutes": 0}, "usage", "timeout_minutes"),
        ("dispatch", GREET | {"min_diff_lines": -1}, "usage", "min_diff_lines"),
        ("dispatch", GREET | {"validation_commands": "true"}, "usage", "array"),
        ("dispatch", {"task_dir": "a\0b"}, "usage", "NUL"),
        ("dispatch", {"task_dir": "../notes"}, "unknown-task-dir", "task.json"),
        ("status", {"working_directory": None}, "not-a-repository", "git repository"),
        ("status", {"working_directory": "nowhere"}, "not-a-repository", "no folder"),
        ("read_report", {}, "no-run", "dispatch"),
        ("read_report", {"worker_id": "../../README.md"}, "unknown-task", ""),
        ("read_report", {"log_file": "README.md"}, "not-our-file", "worker_id"),
        ("read_report", {"runtime_dir": ".git/agentkit/dispatches/.."}, "not-our-file", ""),
        ("read_report", {"report_file": "../notes/report.json"}, "not-our-file", ""),
        ("run", {"prompt": "Greet", "timeout": "soon"}, "", "soon"),
        ("send", {"task": "T1"}, "usage", "text"),
        ("run", {"prompt": "Greet", "jobs": 0}, "usage", "`jobs` must be more than 0"),
        ("run", {}, "usage", "give `all` or `prompt`"),
        ("run", {"prompt": "Greet", "context": ["x"]}, "missing-context", "`context`: x"),
        ("dispatch", GREET | {"context_files": ["x"]}, "missing-context", "`context_files`: x"),
        ("dispatch", GREET | {"thinking": " "}, "usage", "`thinking` is empty"),
        ("cancel", {"run": ""}, "blank-id", "run"),
        ("cancel", {"run": "r-"}, "unknown-task", "r-"),
        ("wait", {"run": " \n"}, "blank-id", "run"),
        ("land", {"task": ""}, "blank-id", "task"),
        ("answer", {"task": "T1", "text": "Yes", "question": ""}, "blank-id", "question"),
        ("run", {"tasks": [""], "onto": ""}, "usage", "give `all` or `prompt`"),
        ("read_report", {"worker_id": ""}, "blank-id", "worker_id"),
        ("read_report", {"worker_id": None, "log_file": ""}, "blank-id", "log_file"),
        ("status", {"run": "", "cursor": "x/1"}, "unknown-cursor", "next_cursor"),
        ("status", {"cursor": "../../x/1"}, "unknown-cursor", "next_cursor"),
        pytest.param("status", {"run": "é " * 50_000}, "unknown-task", "[...]", id="long"),
        ("land", {"task": "very-private-words"}, "unknown-task", "[masked]"),
    ],
)
def test_bad_arguments_are_named(repo, mcp, tool, arguments, code, words):
    mcp.worker("true")

    error = mcp.refusal(tool, **arguments)

    assert code in error.code
    assert words in f"{error.message} {error.hint}"
    assert " --" not in f" {error.message} {error.hint}"
    assert not repo.has(".git/agentkit")


def test_a_providers_key_is_masked_whatever_its_variable_is_called(repo, mcp):
    repo.plan("- [ ] T1 Send tulip-4417-quartz")

    assert mcp("tasks").tasks[0]["text"] == "Send [masked]"


def test_a_blank_item_is_not_the_whole_checkout(repo, mcp):
    mcp.worker("true")

    shown = mcp("preview_prompt", **GREET, context_files=[""], validation_commands=["", None])

    assert "A project." not in shown.prompt
    assert shown.validation_commands == []


def test_a_blank_optional_argument_counts_as_absent(repo, mcp):
    repo.plan("- [ ] T1 Greet")
    mcp.worker("echo hi >hello.txt")

    assert mcp("tasks", plan="", tag="").total == 1
    assert mcp("dispatch", **GREET, task_dir="", trellis_context_id="", dry_run=True).prompt
    run = mcp("run", all=True, tasks=[""], plan="", onto="", parent="", idempotency_key="").run
    (task,) = mcp("wait", run=run, cursor="").tasks
    assert mcp("read_report", worker_id=task["dispatch"], report_file="", log_file="").ok


def test_an_unknown_tool_is_an_error_of_the_protocol(server):
    with pytest.raises(MCPError, match="did you mean dispatch"):
        server.call("dispach")


@pytest.mark.exhaustive
def test_a_client_that_leaves_stops_its_dispatch_but_not_its_run(repo):
    repo.worker('echo >"$T.txt"; note "${T%%-*}"; await go').plan("- [ ] T1 Greet")
    env = repo.env | {"TRELLIS_CHANNEL": "team"}
    with connected(repo.path, env, mode="legacy") as session:
        session.call("run", all=True)
        session.begin("dispatch", **GREET)
        repo.await_note("p")

    until(lambda: repo.status().json["state"] == "cancelled")
    assert "trellis could not be run" in repo.agentkit("status").json["warnings"][0]
    repo.note("go")
    assert repo.agentkit("wait", "T1").task("T1").state == "landed"


@pytest.mark.exhaustive
def test_a_dispatch_outlives_a_server_that_is_killed(repo):
    repo.worker("note working; await go; echo hi >hello.txt")
    with connected(repo.path, repo.env) as session:
        session.begin("dispatch", **GREET)
        repo.await_note("working")
        (server,) = filter(is_server, repo.processes())
        server.kill()
    repo.note("go")

    with connected(repo.path, repo.env) as session:
        session.call("wait")
        assert session.call("read_report").result_class == "patch_ready"


@pytest.mark.exhaustive
def test_many_waiting_calls_leave_the_server_able_to_answer(repo, mcp):
    mcp.worker("await go; echo >a")
    mcp("run", prompt="Greet")
    mcp.server.progress.clear()
    calls = [mcp.begin("wait") for _ in range(45)]
    until(lambda: sum(step == 1 for step, _ in mcp.server.progress) == len(calls))

    assert mcp("cancel").state == "cancelled"
    assert not any(call.result().structured_content["live"] for call in calls)


def test_init_offers_the_skill_and_never_overwrites_it(repo):
    skill = ".agents/skills/agentkit/SKILL.md"
    assert "init --skill" in repo.plain("init").out
    assert not repo.has(skill)

    ours, theirs = pty.openpty()
    os.write(ours, b"y\n")
    subprocess.run([AGENTKIT, "init"], cwd=repo.path, env=repo.env, stdin=theirs, stdout=theirs)
    os.close(ours)
    os.close(theirs)
    assert repo.read(skill).startswith("---\nname: agentkit\n")

    repo.write(skill, "mine")
    repo.agentkit("init", "--skill")
    assert repo.read(skill) == "mine"
