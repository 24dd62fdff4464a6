"""The repository's own hooks have their say on each task before it lands."""

import pytest

from tests.support.git_hooks import hook
from tests.support.repo import KEY

REFUSES = 'echo ran >> $NOTES/hook; ! git diff --cached | grep "^+.*forbidden word"'


@pytest.mark.parametrize(
    ("folder", "setting"),
    [
        (".git/hooks", "true"),
        (".git/hooks", "agentkit init"),
        ("../hooks", "git config core.hooksPath $PWD/../hooks"),
        ("../hooks", "git config --global core.hooksPath $PWD/../hooks"),
        (".husky/_", "echo '*' > .husky/_/.gitignore; git config core.hooksPath .husky/_"),
    ],
)
@pytest.mark.sampled(6)
def test_a_refusal_goes_back_to_the_worker(repo, folder, setting):
    repo.plan("- [ ] T1 One")
    repo.worker("[ $AGENTKIT_ATTEMPT = 1 ] && echo forbidden word > a || echo fine > a")
    hook(repo, "pre-commit", REFUSES, folder).sh(setting)
    config = repo.read(".git/config")

    task = repo.agentkit("run", "T1").task("T1")

    assert (task.state, task.attempts, repo.read("a")) == ("landed", 2, "fine\n")
    assert "+forbidden word" in repo.noted("brief-T1-2")
    assert (repo.noted("hook"), repo.read(".git/config")) == ("ran\nran\n", config)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("ending", ["git add a", "exit 1", "true"])
def test_a_formatters_changes_are_taken_in_and_checked(repo, ending):
    repo.plan("- [ ] T1 One").worker("echo messy > a")
    script = f"""git diff --cached --name-only > $NOTES/staged; touch cache
    grep -q tidy a && exit; echo tidy > a; {ending}"""
    hook(repo, "pre-commit", script)

    task = repo.agentkit("run", "T1", "--check", "grep tidy a && test ! -e cache").task("T1")

    assert (task.state, task.attempts, repo.read("a")) == ("landed", 1, "tidy\n")
    assert (repo.noted("staged"), repo.has("cache")) == ("a\n", False)
    repo.agentkit("verify", "--strict")


@pytest.mark.parametrize(
    ("script", "failure"), [("echo more >> a", "hook"), (f"echo {KEY} > a", "secret")]
)
def test_a_hook_cannot_get_anything_past_the_gates(repo, script, failure):
    hook(repo.plan("- [ ] T1 One").worker("echo x > a"), "pre-commit", script)

    assert repo.agentkit("run", "T1", "--attempts", "1", exits=1).task("T1").failure == failure


@pytest.mark.exhaustive
def test_a_refused_message_holds_the_task_and_names_the_setting(repo):
    repo.plan("- [ ] T1 One").worker("touch a")
    hook(repo, "commit-msg", 'grep -q "^SHOP-" "$1" && echo "Change-Id: I123" >> "$1"')

    task = repo.agentkit("run", "T1", exits=1).task("T1")

    assert (task.state, "[commit] subject" in task.message) == ("held", True)
    repo.settings(commit={"subject": "SHOP-7 {id}: {title}"})
    repo.agentkit("land", "T1")
    assert repo.git("log", "-1", "--format=%B") == (
        f"SHOP-7 T1: One\n\nAgentkit-Task: T1\nAgentkit-Dispatch: {task.dispatch}\nChange-Id: I123"
    )


@pytest.mark.sampled(2)
@pytest.mark.parametrize("path", [".pre-commit-config.yaml", "tools/hooks/pre-push"])
def test_a_change_to_the_hooks_waits_for_the_user(repo, path):
    repo.plan("- [ ] T1 One").worker(f"mkdir -p tools/hooks; echo x > {path}")
    repo.git("config", "core.hooksPath", "tools/hooks")

    assert repo.agentkit("run", "T1", exits=1).task("T1").reason == "hook-change"
    assert repo.agentkit("run", "T1", exits=1).task("T1").reason == "hook-change"
    repo.agentkit("land", "T1")


def test_hook_in_gits_settings_runs_just_where_git_would_run_it(repo):
    repo.plan("- [ ] T1 Greet").worker("echo hi >hello.txt")
    for name, command in (("off", "false"), ("lint", 'echo "No greetings."; exit 3 #')):
        repo.git("config", f"hook.{name}.event", "pre-commit")
        repo.git("config", f"hook.{name}.command", command)
    repo.git("config", "hook.off.enabled", "false")
    git_refuses = repo.run("git", "commit", "--allow-empty", "-m", "Try").code  # from 2.54 on

    task = repo.agentkit("run", "T1", "--attempts", "1").task("T1")

    refused = ("failed", "the pre-commit hook failed with exit code 3")
    assert (task.state, task.message) == (refused if git_refuses else ("landed", None))
