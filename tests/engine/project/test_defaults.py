"""What a run uses where no settings file sets the checks, the setup or the copies."""

import json
import tomllib

import pytest

from agentkit import api
from agentkit.commands.run.proposal import propose
from agentkit.core.kinds import Mode

PACKAGE = {
    "package.json": json.dumps({"scripts": {"test": "sh t.sh"}, "dependencies": {"a": "1"}}),
    "t.sh": "test -f node_modules/a && test ! -f broken\n",
}
CHECK, SETUP = "CI=1 npm test", "npm install --no-package-lock"
NPM = """#!/bin/sh
[ "$1" = install ] || exec sh t.sh
mkdir -p node_modules && echo a > node_modules/a
"""
SECRET = "plum-Orchard-7731-lantern"


@pytest.fixture
def project(repo):
    """A Node.js project that does not ignore node_modules, and a script in place of npm."""
    npm = repo.base / "bin/npm"
    npm.parent.mkdir()
    npm.write_text(NPM)
    npm.chmod(0o755)
    repo.env["PATH"] = f"{npm.parent}:{repo.env['PATH']}"
    return repo.commit(PACKAGE).worker("echo hi > hello.txt")


def proposed(repo, **options):
    return propose(repo.project(), api.RunRequest(prompt="Go", **options)).run


def test_the_detected_check_decides_what_lands(project):
    project.plan("- [ ] T1 Greet", "- [ ] T2 Break")
    project.worker('echo hi > "$T.txt"; [ "$T" = T1 ] || touch broken')

    result = project.agentkit("run", "--all", "--attempts", "1", exits=1)

    assert result.states == {"T1": "landed", "T2": "failed"}
    assert f"detected check `{CHECK}` and setup `{SETUP}`" in result.json["warnings"][0]
    assert "node_modules" not in project.git("ls-tree", "--name-only", "main")

    project.agentkit("gc", "--older-than", "0s")

    assert not [ref for ref in project.own_refs() if "salvaged" in ref]


@pytest.fixture
def broken_setup(project):
    """Nothing to test, and an install that leaves a file behind and fails."""
    (project.base / "bin/npm").write_text("#!/bin/sh\ntouch npm-debug.log; exit 1\n")
    return project.commit({"package.json": json.dumps({"dependencies": {"a": "0"}})})


def test_a_detected_setup_that_fails_stops_only_tasks_with_a_check(broken_setup):
    repo = broken_setup.plan("- [ ] T1 Fix the pin", "- [ ] T2 Greet — check: true")

    result = repo.agentkit("run", "--all", "--attempts", "1", exits=1)

    assert result.states == {"T1": "landed", "T2": "failed"}
    assert "the detected setup exited with 1" in result.json["warnings"][-1]
    assert "agentkit detected this setup command: to change it" in result.out
    assert "npm-debug.log" not in repo.git("ls-tree", "--name-only", "main")


def test_a_detected_setup_that_fails_stops_a_task_whose_hooks_may_need_it(broken_setup):
    repo = broken_setup.plan("- [ ] T1 Greet").write(".git/hooks/commit-msg", "#!/bin/sh\n")
    (repo.path / ".git/hooks/commit-msg").chmod(0o755)

    run = repo.agentkit("run", "T1", exits=1)

    assert (run.json["state"], run.states) == ("paused", {"T1": "waiting"})
    assert "agentkit detected this setup" in run.json["message"]
    assert repo.noted("started") is None


def test_dry_run_config_and_doctor_agree(project):
    preview = project.plain("run", "--prompt", "Go", "--dry-run")
    shown = project.agentkit("config", "show").json["settings"]
    findings = project.agentkit("doctor").json["checks"]

    assert f"checks    {CHECK}" in preview.out
    assert "using the detected check" in preview.out + preview.err
    assert shown["run.checks"] == {"value": [CHECK], "source": "detected"}
    assert not [finding for finding in findings if "without checks" in finding["message"]]


@pytest.mark.parametrize(
    ("tables", "options", "checks", "setup", "keep"),
    [
        ({}, {}, (CHECK,), SETUP, ("node_modules",)),
        ({"run": {"checks": []}}, {}, (), None, ()),
        ({"run": {"checks": ["true"]}}, {}, ("true",), None, ()),
        ({}, {"checks": ("true",)}, (), SETUP, ("node_modules",)),
        ({"worktree": {"setup": "make"}}, {}, (CHECK,), "make", ()),
        ({"worktree": {"keep": ["out"]}}, {}, (CHECK,), SETUP, ("out",)),
        ({}, {"mode": Mode.REVIEW}, (), None, ()),
        ({}, {"mode": Mode.DIRECT}, (), None, ()),
    ],
)
def test_settings_and_options_come_first(project, tables, options, checks, setup, keep):
    settings = proposed(project.settings(**tables), **options).settings

    assert settings.run.checks == checks
    assert (settings.worktree.setup, settings.worktree.keep) == (setup, keep)


def test_the_users_own_file_turns_detection_off(project):
    project.user_settings(run={"checks": []})

    assert proposed(project).settings.run.checks == ()


def test_direct_mode_checks_only_what_is_installed(project):
    assert "your checkout has no node_modules" in proposed(project, mode=Mode.DIRECT).warnings[0]

    project.write("node_modules/a", "")

    assert proposed(project, mode=Mode.DIRECT).settings.run.checks == (CHECK,)


def test_a_check_whose_program_is_missing_is_named(repo):
    run = proposed(repo.commit({"Cargo.toml": ""}).worker("true"))

    assert run.settings.run.checks == ()
    assert run.warnings == ("the detected check `cargo test` is skipped: cargo is not on PATH",)


def test_a_setup_of_ones_own_need_not_make_a_virtualenv(repo):
    repo.commit({"setup.py": "", "test_a.py": "def test(): pass"}).worker("echo hi > hello.txt")
    repo.settings(worktree={"setup": "true"})
    (check,) = proposed(repo).settings.run.checks

    assert "1 passed" in repo.sh(check)


def test_files_that_no_worktree_has_are_not_detected(project):
    project.commit({".gitignore": "package-lock.json\n"}).write("package-lock.json", "{}")
    project.write("setup.py", "")

    assert proposed(project).settings.worktree.setup == SETUP

    (project.path / ".agentkit.toml").unlink()
    project.agentkit("init")

    assert SETUP in project.read(".agentkit.toml")


@pytest.fixture
def monorepo(repo):
    repo.commit({".gitignore": ".env*\nout/\n!/open/.env\n!/web/.env\n", "web/.env": "A=1\n"})
    others = ("out/.env", "node_modules/a/.env", "open/.env", "api/.env/.env", ".envrc")
    for name in (".env.local", ".env.example", ".env.production", "a/b/c/d é/.env", *others):
        repo.write(name, "A=1\n")
    return repo.write("apps/api/.env", f"DB_PASSWORD={SECRET}\n")


def test_init_and_run_copy_the_same_env_files(monorepo):
    expected = [".env.local", "a/b/c/d é/.env", "apps/api/.env"]
    monorepo.agentkit("init")

    assert tomllib.loads(monorepo.read(".agentkit.toml"))["worktree"]["copy"] == expected
    assert list(proposed(monorepo.worker("true")).settings.worktree.copy) == expected
    assert proposed(monorepo.settings(worktree={"copy": []})).settings.worktree.copy == ()


def test_a_nested_env_file_is_copied_and_masked(monorepo):
    monorepo.plan("- [ ] T1 Greet — check: cut -d= -f2 apps/api/.env; test -f apps/api/.env")
    monorepo.worker("echo value $(cut -d= -f2 apps/api/.env); echo hi > hello.txt")

    assert monorepo.agentkit("run", "T1").states == {"T1": "landed"}
    logs = monorepo.plain("logs", "T1").out
    assert "value " in logs
    assert SECRET not in logs + monorepo.plain("show", "T1").out + monorepo.git("log", "-p")


def test_the_users_commit_is_refused_with_a_value_of_an_env_file(monorepo):
    monorepo.agentkit("hooks", "install", "--git")
    monorepo.write("notes.txt", f"try {SECRET}\n").git("add", "notes.txt")

    assert "notes.txt:1" in monorepo.run("git", "commit", "-m", "Notes").err


@pytest.mark.exhaustive
def test_checks_are_detected_once_a_task_has_created_the_project(repo):
    repo.plan("- [ ] T1 Create it", "- [ ] T2 Test", "- [ ] T3 Implement", "- [ ] T4 Checkpoint")
    repo.worker("""case $T in
        T1) echo '{"scripts": {"test": "for t in tests/*; do ! test -e $t || sh $t; done"}}' \\
                > package.json;;
        T2) mkdir tests; echo 'test -e a' > tests/a
            report '{"decision": "done", "summary": "Tests.", "expect_fail": true}';;
        T3) touch a;;
        T4) report '{"decision": "unchanged", "summary": "All pass."}';;
    esac""")

    result = repo.agentkit("run", "--all")

    assert [task["checked"] for task in result.json["tasks"]] == [False, True, True, True]
    assert [subject[:2] for subject in repo.subjects()][:2] == ["T1", "T3"]
    assert "using the detected check `CI=1 npm test`" in result.json["warnings"][0]
