"""A failure that the sandbox causes costs one turn, and names the command that fixes it."""

import re
import shlex
import sys

import pytest

from tests.support.sandbox import needs_landlock
from tests.support.scripts import for_tasks

pytestmark = needs_landlock

PYTHON = f"{sys.executable} -c"


@pytest.fixture
def repo(repo):
    return repo.plan("- [ ] T1 Greet").worker("echo hi >hello.txt")


def suggested(text):
    return re.search(r"run `(.*?)`", text)[1]


@pytest.mark.sampled(6)
@pytest.mark.parametrize(
    ("check", "denied", "granted"),
    [
        ("mkdir -p ~/.cache/tool/v1", ".cache/tool", ".cache/tool"),
        ("echo x >~/data/out.log", "data/out.log", "data"),
        ("echo x >>~/.bashrc", ".bashrc", ".bashrc"),
        ("echo x >~/out.txt", "out.txt", "out.txt"),
        ("echo x >~/history", "history", "history"),
        ("mkdir -p ~/tool.cache", "tool.cache", "tool.cache/"),
        ("touch ~/'my data/it'", "my data/it", "my data"),
        ("echo x >~/'my data/it'", "my data/it", "my data"),
        (f"{PYTHON} \"open('$HOME/data/é', 'w')\"", "data/é", "data"),
        ("cat ~/.aws/config", ".aws/config", ".aws"),
        (f"{PYTHON} \"import os; os.makedirs('$HOME/.tool/v1', 0o777, True)\"", ".tool", ".tool"),
        (
            f"{PYTHON} \"import os; os.makedirs('$HOME/.cache/tool', exist_ok=True)\"",
            ".cache/tool",
            ".cache/tool",
        ),
    ],
)
def test_the_suggested_command_lands_the_work_with_no_further_turn(repo, check, denied, granted):
    repo.sh("cd; mkdir -p .cache data 'my data' .aws; : >.bashrc; : >.aws/config")
    repo.settings(run={"checks": [check]})

    task = repo.agentkit("run", "T1", exits=1).task("T1")

    assert task.state == "failed"
    assert task.message.endswith(f" {repo.home}/{denied}")
    setting = f"sandbox.write {shlex.quote(f'{repo.home}/{granted}')} --add"
    assert suggested(task.hint).endswith(f"agentkit config set --user {setting}")
    repo.sh(suggested(task.hint))
    assert repo.agentkit("resume", "T1").states == {"T1": "landed"}
    assert repo.noted("started") == "T1\n"


@pytest.mark.exhaustive
def test_a_new_run_needs_no_turn_either(repo):
    repo.settings(run={"checks": ["mkdir -p ~/data"]})
    repo.sh(suggested(repo.agentkit("run", "T1", exits=1).task("T1").hint))

    task = repo.agentkit("run", "T1").task("T1")

    assert repo.noted("started") == "T1\n"
    assert repo.envelope(task, "result")["agentkit"]["sandbox"]["grantedPaths"] == 2
    repo.agentkit("verify")


@pytest.mark.exhaustive
def test_a_task_that_was_reworded_meanwhile_gets_a_turn(repo):
    repo.settings(run={"checks": ["mkdir -p ~/data"]})
    repo.sh(suggested(repo.agentkit("run", "T1", exits=1).task("T1").hint))

    repo.plan("- [ ] T1 Greet in French").agentkit("run", "T1")

    assert repo.noted("started") == "T1\nT1\n"


def test_with_the_same_settings_the_worker_gets_to_fix_it(repo):
    repo.worker("[ -e test.sh ] && echo true >test.sh || echo 'mkdir ~/data' >test.sh")
    repo.settings(run={"checks": ["sh test.sh"]}).agentkit("run", "T1", exits=1)

    assert repo.agentkit("resume", "T1").states == {"T1": "landed"}
    assert "the sandbox denied a write" in repo.noted("brief-T1-2")


@pytest.mark.sampled(3)
@pytest.mark.parametrize("role", ["setup", "hook", "crash", "no-changes", "blocked"])
def test_every_role_has_its_denial_named(repo, role):
    write = "mkdir ~/data"
    if role == "setup":
        repo.settings(worktree={"setup": f"touch unkept; {for_tasks(write)}"})
    elif role == "hook":
        repo.write(".git/hooks/pre-commit", f"#!/bin/sh\n{write}").sh("chmod +x .git/hooks/*")
    else:
        blocked = """report '{"decision": "blocked", "summary": "s", "blocked_reason": "No."}'"""
        ending = {"crash": "exit", "no-changes": "true", "blocked": blocked}[role]
        repo.worker(f"{write}; {ending}")

    task = repo.agentkit("run", "T1", exits=(1, 3)).task("T1")

    assert f"the sandbox denied a write to {repo.home}/data" in task.message
    assert "config set --user sandbox.write" in f"{task.message} {task.hint}"
    assert (repo.noted("started") or "") == ("" if role == "setup" else "T1\n")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "settings", [{"worktree": {"setup": "mkdir ~/data"}}, {"run": {"checks": ["mkdir -p ~/data"]}}]
)
def test_a_denial_on_the_tip_is_named_by_the_run_and_by_doctor(repo, settings):
    doctor = repo.settings(**settings).agentkit("doctor", "--checks", exits=1)

    run = repo.agentkit("run", "T1", exits=1)

    for text in (doctor.out, run.json["message"]):
        assert f"the sandbox denied a write to {repo.home}/data" in text
        assert "config set --user sandbox.write" in text


@pytest.mark.sampled(2)
@pytest.mark.parametrize("check", ["git config --global user.name X", "sh sudo"])
def test_where_no_path_would_help_the_mode_is_named(repo, check):
    message = 'sudo: The "no new privileges" flag is set, which prevents sudo from running as root.'
    repo.commit({"sudo": f"grep -q 'NoNewPrivs:.1' /proc/self/status && echo '{message}'; exit 1"})
    repo.settings(run={"checks": [check]})

    task = repo.agentkit("run", "T1", exits=1).task("T1")

    assert suggested(task.hint) == "agentkit config set --user sandbox.mode off"
    assert repo.noted("started") == "T1\n"


def test_a_hidden_path_of_the_users_names_that_setting(repo):
    repo.sh(": >~/diary; : >~/letters")
    repo.user_settings(sandbox={"hide": ["~/diary", "~/letters"]})
    repo.settings(run={"checks": ["cat ~/diary"]})

    hint = repo.agentkit("run", "T1", exits=1).task("T1").hint

    assert suggested(hint) == """agentkit config set --user sandbox.hide '["~/letters"]'"""


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "check",
    [
        "./README.md",
        "~/bin/tool",
        "echo \"WARNING: cannot write '$HOME/cache': Permission denied\"; false",
        "echo 'git@example.invalid: Permission denied (publickey).'; false",
    ],
)
def test_a_failure_with_another_cause_gets_its_second_attempt(repo, check):
    repo.sh("mkdir ~/bin; echo '#!/bin/sh' >~/bin/tool")
    task = repo.settings(run={"checks": [check]}).agentkit("run", "T1", exits=1).task("T1")

    assert "sandbox" not in f"{task.message} {task.hint}"
    assert repo.noted("started") == "T1\nT1\n"


@pytest.mark.exhaustive
def test_the_commands_of_several_tasks_add_up(repo):
    repo.plan("- [ ] T1 One — check: `mkdir -p ~/one`", "- [ ] T2 Two — check: `mkdir -p ~/two`")
    ran = repo.worker("echo hi >$T.txt").agentkit("run", "--all", exits=1)

    for name in ("T2", "T1", "T1"):
        repo.sh(suggested(ran.task(name).hint))

    assert repo.agentkit("run", "--all").states == {"T1": "landed", "T2": "landed"}
    granted = repo.agentkit("config", "show").json["settings"]["sandbox.write"]["value"]
    assert granted == [str(repo.notes), f"{repo.home}/two", f"{repo.home}/one"]
    assert repo.agentkit("config", "set", "run.jobs", "2", "--add", exits=2).error.hint


def test_a_denial_is_found_before_much_other_output(repo):
    cut_short = f"FAILED test_a - PermissionError: [Errno 13] Permission denied: '{repo.base}/h..."
    repo.commit({"test.sh": f'mkdir ~/data; seq 20000; echo "{cut_short}"; exit 1'})
    repo.settings(run={"checks": ["sh test.sh"]})

    task = repo.agentkit("run", "T1", exits=1).task("T1")

    assert task.message.endswith(f"denied a write to {repo.home}/data")
    assert repo.noted("started") == "T1\n"


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("check", "caution"),
    [
        ("rm -r {checkout}/src/*", "probably a mistake"),
        ("rm {checkout}/README.md", "probably a mistake"),
        ("cat ~/.ssh/id", "contains credentials"),
    ],
)
def test_a_risky_grant_comes_with_a_caution(repo, check, caution):
    repo.commit({"src/a.txt": "mine"}).sh("mkdir ~/.ssh; : >~/.ssh/id")
    repo.settings(run={"checks": [check.format(checkout=repo.path)]})

    hint = repo.agentkit("run", "T1", exits=1).task("T1").hint

    assert caution in hint
    assert "sandbox.mode" not in hint


def test_a_denied_post_commit_hook_is_explained(repo):
    repo.write(".git/hooks/post-commit", "#!/bin/sh\nmkdir ~/data").sh("chmod +x .git/hooks/*")

    (warning,) = repo.agentkit("run", "T1").json["warnings"]

    assert suggested(warning).endswith(f"sandbox.write {repo.home}/data --add")
