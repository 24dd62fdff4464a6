"""Tests that are written before their code are held, and land once they pass.

A test here is a shell script in tests/, and the check runs them all.
"""

import pytest

from tests.support.repo import KEY, until
from tests.support.scripts import RUN_TESTS, assert_no_commit_is_red, await_note

RED = """report '{"decision": "done", "summary": "Wrote tests.", "expect_fail": true}'"""
WRITES_TEST = f"echo 'test -e a' > tests/a.sh; {RED}"
AWAITS = ("held", "awaits-implementation")


def project(repo, *lines, **scripts):
    """Each task's script is given by its id. `again` is true in a task's later turns."""
    cases = "".join(f"{task}) {script}\n;;\n" for task, script in scripts.items())
    again = 'again() { [ "$(grep -cx "$T" "$NOTES/started")" -gt 1 ]; }'
    repo.plan(*(lines or (f"- [ ] {task} Do it" for task in scripts)))
    repo.worker(f"{again}\nmkdir -p tests\ncase $T in\n{cases}esac")
    return repo.settings(run={"checks": [RUN_TESTS]})


def standing(result, name):
    return result.task(name).state, result.task(name).reason


def landed(repo):
    return [subject.partition(":")[0] for subject in repo.subjects()]


def files_of(repo, task):
    paths = repo.git("show", "--name-only", "--format=", task.commit).split()
    return [path for path in paths if path != "PLAN.md" and not path.startswith(".agentkit/")]


def assert_sound(repo):
    """No commit is red, each is what was checked, and no work is left on a ref."""
    assert_no_commit_is_red(repo)
    repo.agentkit("verify", "--strict")
    assert repo.own_refs() == []


def test_tests_land_after_their_implementation_with_no_further_turn(repo):
    plan = ("## Phase 1", "- [ ] T1 Test", "## Phase 2", "- [ ] T2 Docs", "- [ ] T3 Implement")
    project(repo, *plan, T1=WRITES_TEST, T2="touch docs", T3="test -e tests/a.sh && touch a")

    result = repo.agentkit("run", "--all")

    assert landed(repo) == ["T2", "T3", "T1"]
    assert repo.noted("started").split() == ["T1", "T2", "T3"]
    assert [files_of(repo, result.task(name)) for name in ("T1", "T3")] == [["tests/a.sh"], ["a"]]
    assert "- T1: tests/a.sh" in repo.noted("brief-T3-1")
    assert "await their implementation" not in repo.noted("brief-T1-1")
    assert_sound(repo)


@pytest.mark.exhaustive
def test_each_of_several_held_tasks_lands_when_its_own_tests_pass(repo):
    names = "abc"
    tests = {f"T{n}": f"echo 'test -e {x}' > tests/{x}.sh; {RED}" for n, x in enumerate(names, 1)}
    code = {f"T{n}": f"ls tests > {x}" for n, x in enumerate(names, 4)}
    lines = [f"- [ ] {task} [P] Do it" for task in (*tests, *code)]
    project(repo, "## Phase 1", *lines[:3], "## Phase 2", *lines[3:], **tests, **code)

    repo.agentkit("run", "--all")
    assert len(repo.noted("started").split()) == 6
    assert {repo.read(name) for name in names} == {"a.sh\nb.sh\nc.sh\n"}
    assert_sound(repo)


@pytest.mark.parametrize(
    ("edit", "path"),
    [
        ("echo 'test -e b' > tests/a.sh", "tests/a.sh"),
        ("mv tests/a.sh tests/b.sh; touch a", "tests/b.sh"),
    ],
)
@pytest.mark.sampled(2)
def test_a_later_tasks_edits_go_to_the_held_task(repo, edit, path):
    project(repo, T1=WRITES_TEST, T2=f"{edit}; touch b")

    result = repo.agentkit("run", "--all")

    assert files_of(repo, result.task("T1")) == [path]
    assert path not in files_of(repo, result.task("T2"))
    assert repo.noted("started").split() == ["T1", "T2"]
    assert "land with T1" in result.json["warnings"][0]
    assert_sound(repo)


@pytest.mark.parametrize("report", [RED, "true"])
@pytest.mark.sampled(2)
def test_a_task_that_only_adds_to_held_tests_lands_after_them(repo, report):
    adds = f"echo 'test -e b' >> tests/a.sh; {report}"
    project(repo, T1=WRITES_TEST, T2=adds, T3="touch a b")

    repo.agentkit("run", "--all")
    assert landed(repo) == ["T3", "T1", "T2"]
    assert repo.read("tests/a.sh") == "test -e a\ntest -e b\n"
    assert_sound(repo)


@pytest.mark.exhaustive
def test_tests_that_were_written_into_one_file_side_by_side_are_joined(repo):
    second = f"""if again; then printf 'test -e a\\ntest -e b\\n' > tests/a.sh
        else note began; await held; echo 'test -e b' > tests/a.sh; fi; {RED}"""
    plan = ("- [ ] T1 [P] One", "- [ ] T2 [P] Two", "- [ ] T3 Implement")
    project(repo, *plan, T1=f"await began; {WRITES_TEST}", T2=second, T3="touch a b")

    running = repo.spawn("run", "--all")
    repo.await_note("began")
    until(lambda: repo.status().states["T1"] == "held")
    repo.note("held")

    assert repo.finish(running).code == 0
    assert repo.read("tests/a.sh") == "test -e a\ntest -e b\n"


@pytest.mark.exhaustive
def test_an_edit_to_other_tests_in_the_same_file_stays_with_its_task(repo):
    repo.commit({"tests/all.sh": "test -e old\n" + "true\n" * 9, "old": ""})
    adds = f"echo 'test -e a' >> tests/all.sh; {RED}"
    plan = ("- [ ] T1 Test", "- [ ] T2 Rename — tests: change", "- [ ] T3 Write")
    project(repo, *plan, T1=adds, T2="mv old new; sed -i s/old/new/ tests/all.sh", T3="touch a")

    repo.agentkit("run", "--all")
    assert landed(repo) == ["T2", "T3", "T1"]
    assert_sound(repo)


def test_code_that_breaks_the_old_tests_lands_with_the_new_ones(repo):
    repo.commit({"tests/greeting.sh": "grep hello greeting\n", "greeting": "hello\n"})
    changes = f"echo 'grep hi greeting' > tests/greeting.sh; {RED}"
    project(repo, T1=changes, T2=WRITES_TEST, T3="echo hi > greeting", T4="touch a")

    result = repo.agentkit("run", "--all")

    assert repo.noted("started").split() == ["T1", "T2", "T3", "T4"]
    assert files_of(repo, result.task("T3")) == ["greeting", "tests/greeting.sh"]
    assert_sound(repo)


def test_a_check_that_names_a_held_test_can_pass(repo):
    plan = ("- [ ] T1 Test", "- [ ] T2 Implement — files: a; check: sh tests/a.sh")
    project(repo, *plan, T1=WRITES_TEST, T2="touch a").settings(gates={"scope": "enforce"})

    repo.agentkit("run", "--all")
    assert landed(repo) == ["T2", "T1"]
    assert_sound(repo)


def test_only_the_held_files_that_a_task_needs_land_with_it(repo):
    plan = (
        "- [ ] T1 Test — check: sh tests/a.sh && sh tests/b.sh",
        "- [ ] T2 Implement a — check: sh tests/a.sh",
        "- [ ] T3 Implement b",
    )
    tests = f"echo 'test -e b' > tests/b.sh; {WRITES_TEST}"
    project(repo, *plan, T1=tests, T2="touch a", T3="touch b").settings(run={"checks": []})

    result = repo.agentkit("run", "--all")

    assert files_of(repo, result.task("T2")) == ["a", "tests/a.sh"]
    assert_sound(repo)


@pytest.mark.exhaustive
def test_with_pytest_in_a_project_that_has_no_tests_yet(repo):
    def writes(name):
        test = f"import {name}\ndef test_it(one): assert {name}.VALUE == one"
        return f"echo '{test}' > tests/test_{name}.py; {RED}"

    fixture = "import pytest\n@pytest.fixture\ndef one(): return 1"
    scripts = {
        "T1": f"echo '{fixture}' > tests/conftest.py; {writes('cart')}",
        "T2": writes("tax"),
        "T3": "echo 'VALUE = 1' > tax.py",
        "T4": "echo 'VALUE = 1' > cart.py",
    }
    repo.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    project(repo, **scripts).settings(run={"checks": ["python -m pytest -q"]})

    repo.agentkit("run", "--all")
    assert repo.noted("started").split() == list(scripts)


@pytest.mark.parametrize("order", ["discard", "pause"])
@pytest.mark.sampled(2)
def test_tests_that_the_user_has_stopped_land_with_no_other_task(repo, order):
    repo.commit({"slow": f"touch $NOTES/began; {await_note('go')}"})
    plan = ("- [ ] T1 Test", "- [ ] T2 Implement — check: sh tests/a.sh && sh slow; attempts: 1")
    running = start_and_hold(project(repo, *plan, T1=WRITES_TEST, T2="touch a"))

    repo.agentkit(order, "T1")
    repo.note("go")

    assert (repo.finish(running).task("T2").state, repo.has("tests/a.sh")) == ("failed", False)


@pytest.mark.exhaustive
def test_again_names_the_held_tests_that_it_drops(repo):
    project(repo, T1=WRITES_TEST).agentkit("run", "T1", exits=1)

    (warning,) = repo.agentkit("run", "T1", "--again", exits=1).json["warnings"]

    repo.sh(warning.split("`")[1])
    assert repo.file_at("restored", "tests/a.sh") == "test -e a"


def test_a_secret_cannot_be_handed_to_a_held_task(repo):
    project(repo, T1=WRITES_TEST, T2=f"touch a; echo '# {KEY}' >> tests/a.sh")

    result = repo.agentkit("run", "--all", "--attempts", "1", exits=1)

    assert (result.task("T2").failure, standing(result, "T1")) == ("secret", AWAITS)
    assert KEY not in repo.git("log", "-p", "--branches")


def test_the_last_turn_is_on_the_present_tip_and_may_change_code(repo):
    turns = f"if again; then cp docs a; else {WRITES_TEST}; fi"
    project(repo, "- [ ] T1 Test — files: tests/", "- [ ] T2 Docs", T1=turns, T2="touch docs")
    repo.settings(gates={"scope": "enforce"})

    result = repo.agentkit("run", "--all")

    assert repo.noted("started").split() == ["T1", "T2", "T1"]
    assert files_of(repo, result.task("T1")) == ["a", "tests/a.sh"]
    assert "you may also change the product's code" in repo.noted("brief-T1-1")
    assert_sound(repo)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "last_turn",
    [
        "echo wrong > b",
        RED,
        "rm tests/a.sh; touch b",
        "exit 3",
        """rm tests/a.sh; report '{"decision": "unchanged", "summary": "Fine."}'""",
        "rm tests/a.sh",
        """report '{"decision": "blocked", "summary": "No.", "blocked_reason": "No way."}'""",
    ],
)
def test_it_stays_held_if_the_last_turn_does_not_help(repo, last_turn):
    project(repo, T1=f"if again; then {last_turn}; else {WRITES_TEST}; fi")

    result = repo.agentkit("run", "--all", exits=1)

    assert (standing(result, "T1"), landed(repo)) == (AWAITS, [])
    assert repo.noted("started").split() == ["T1", "T1"]
    if "wrong" in last_turn:
        assert repo.file_at(result.task("T1").message.split()[-1], "b") == "wrong"
    assert standing(repo.agentkit("land", "T1", exits=1), "T1") == AWAITS
    repo.commit({"a": ""})
    repo.agentkit("land", "T1")
    assert not repo.has("b")
    assert repo.noted("started").split() == ["T1", "T1"]


@pytest.mark.exhaustive
def test_no_last_turn_does_the_work_that_waits_for_an_answer(repo):
    asks = """again && touch a ||
        report '{"decision": "ask", "summary": "Which?", "questions": ["Which?"]}'"""
    project(repo, T1=WRITES_TEST, T2=asks)

    assert repo.agentkit("run", "--all", exits=1).states == {"T1": "held", "T2": "asking"}
    repo.agentkit("answer", "T2", "This one.")

    repo.agentkit("wait")
    assert repo.noted("started").split() == ["T1", "T2", "T2"]


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (f"touch stub.py; {WRITES_TEST}", "but tests changed, and this task changes stub.py"),
        ("echo false > tests/a.sh", "failed with exit code 1"),
        (RED, "the worker changed nothing"),
    ],
)
@pytest.mark.sampled(3)
def test_other_red_work_fails(repo, script, said):
    task = project(repo, T1=script).agentkit("run", "T1", "--attempts", "1", exits=1).task("T1")

    assert (task.state, task.message.endswith(said)) == ("failed", True)


@pytest.mark.exhaustive
def test_tests_that_pass_already_land_at_once(repo):
    project(repo.commit({"a": ""}), T1=WRITES_TEST)

    repo.agentkit("run", "T1")


@pytest.mark.exhaustive
def test_a_pre_commit_hook_that_runs_the_tests_holds_them_too(repo):
    project(repo, T1=WRITES_TEST, T2="touch a").write(".git/hooks/pre-commit", RUN_TESTS)
    (repo.path / ".git/hooks/pre-commit").chmod(0o755)

    repo.agentkit("run", "--all")
    assert landed(repo) == ["T2", "T1"]


def start_and_hold(repo):
    """Start a run, and return once T1 is held and T2's worker waits for the note `go`."""
    running = repo.spawn("run", "--all")
    repo.await_note("began")
    return running


@pytest.mark.parametrize(
    ("order", "state"), [("cancel", "cancelled"), ("pause", "held"), ("discard", "cancelled")]
)
@pytest.mark.sampled(3)
def test_the_users_order_keeps_held_tests_from_landing(repo, order, state):
    project(repo, T1=WRITES_TEST, T2="note began; await go; touch a")
    running = start_and_hold(repo)

    repo.agentkit(order, "T1")
    repo.note("go")

    assert repo.finish(running).states == {"T1": state, "T2": "landed"}
    assert not repo.has("tests/a.sh")
    if order != "discard":
        repo.agentkit("resume", "T1")
        assert landed(repo) == ["T2", "T1"]


def test_held_tests_outlast_a_crash(repo):
    edits = "echo 'test -e b' > tests/a.sh; touch b; again || { note began; await go; }"
    running = start_and_hold(project(repo, T1=WRITES_TEST, T2=edits))

    repo.kill_everything()
    repo.finish(running)

    repo.agentkit("run", "--all")
    assert landed(repo) == ["T2", "T1"]
    assert repo.noted("started").split().count("T1") == 1
    assert_sound(repo)


@pytest.mark.exhaustive
def test_later_runs_have_the_held_tests_and_land_them(repo):
    project(repo, T1=WRITES_TEST, T2="touch docs", T3="touch b", T4="cp tests/a.sh a")
    assert standing(repo.agentkit("run", "T1", exits=1), "T1") == AWAITS

    unrelated = repo.agentkit("run", "T2")

    assert standing(unrelated, "T1") == AWAITS
    assert repo.agentkit("run", "T3", "--check", "true").states == {"T3": "landed"}
    assert repo.agentkit("run", "T4").states == {"T4": "landed", "T1": "landed"}
    assert repo.noted("started").split() == ["T1", "T1", "T2", "T3", "T4"]


@pytest.mark.exhaustive
def test_a_message_gives_the_held_task_a_turn_on_the_present_tip(repo):
    turns = f'case $BRIEF in *"Use the docs"*) cp docs a;; *) {WRITES_TEST};; esac'
    project(repo, T1=turns, T2="touch docs").agentkit("run", "--all", exits=1)

    repo.agentkit("send", "T1", "Use the docs.")

    repo.agentkit("wait")
    assert landed(repo) == ["T2", "T1"]


@pytest.mark.exhaustive
def test_under_no_land_they_are_checked_on_the_held_work(repo):
    plan = ("## Phase 1", "- [ ] T1 Test", "## Phase 2", "- [ ] T2 Implement")
    project(repo, *plan, T1=WRITES_TEST, T2="echo 'test -e b' > tests/a.sh; touch b")

    result = repo.agentkit("run", "--all", "--no-land")

    assert (standing(result, "T1"), landed(repo)) == (("held", "no-land"), [])
    repo.agentkit("land", "--all")
    assert landed(repo) == ["T2", "T1"]
    assert_sound(repo)
