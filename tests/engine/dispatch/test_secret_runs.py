"""Secrets in whole runs and commits: markers, `.env` files, logs and envelopes."""

import pytest

from tests.support.fake_secrets import noise
from tests.support.git_hooks import commit, install
from tests.support.repo import KEY
from tests.support.scripts import for_tasks

VALUE = noise(32)
MARKED = f"{KEY} # agentkit: allow-secret"


@pytest.fixture
def repo(repo):
    return repo.plan("- [ ] T1 Configure").settings(run={"attempts": 1})


def test_a_marker_of_the_tasks_own_holds_it_until_the_user_lands_it(repo):
    repo.worker(f"echo '{MARKED}' > conf").settings(
        run={"checks": [for_tasks("touch $NOTES/checked")]}
    )

    run = repo.agentkit("run", "T1", exits=1)

    task = run.task("T1")
    assert (task.state, task.reason) == ("held", "secret-marker")
    assert "conf:1" in task.message
    assert (repo.notes / "checked").exists()
    assert KEY not in run.out + repo.git("log", "-p", "--branches")
    assert repo.agentkit("land", "T1").task("T1").state == "landed"


@pytest.mark.parametrize(
    "name", ["--all", *(pytest.param(n, marks=pytest.mark.exhaustive) for n in ("run", "T2"))]
)
def test_only_the_tasks_own_name_approves_its_marker(repo, name):
    repo.plan("- [ ] T1 Configure", "- [ ] T2 Use it — depends: T1")
    repo.worker(f"echo b > $T; [ $T = T2 ] || echo '{MARKED}' > conf")
    run = repo.agentkit("run", "--all", "--no-land", exits=1).json["run"]

    repo.agentkit("land", run if name == "run" else name, exits=1)

    assert not repo.has("conf")
    assert repo.agentkit("show", "T1").json["reason"] == "secret-marker"
    assert repo.agentkit("land", "T1").task("T1").state == "landed"


def test_land_approves_no_marker_that_the_user_was_not_told_of(repo):
    repo.plan("- [ ] T1 Configure — files: conf, .pre-commit-config.yaml")
    repo.worker(f"echo '{MARKED}' > conf; echo 'repos: []' > .pre-commit-config.yaml")

    assert repo.agentkit("run", "T1", "--no-land", exits=1).task("T1").reason == "hook-change"
    assert repo.agentkit("land", "T1", exits=1).task("T1").reason == "secret-marker"
    assert not repo.has("conf")


@pytest.mark.exhaustive
def test_a_marker_on_the_target_still_allows_a_new_value(repo):
    repo.commit({"conf": "API_KEY = 'old' # gitleaks:allow\n"})
    repo.worker(f"echo \"API_KEY = '{VALUE}' # gitleaks:allow\" > conf")

    assert repo.agentkit("run", "T1").task("T1").state == "landed"


def test_one_tasks_marker_does_not_let_the_next_tasks_secret_through(repo):
    repo.plan("- [ ] T1 Mark", "- [ ] T2 Fill in — depends: T1")
    repo.worker(f"""[ $T = T2 ] || echo "API_KEY = 'unset' # gitleaks:allow" > conf
    [ $T = T1 ] || sed -i s/unset/{VALUE}/ conf""")

    run = repo.agentkit("run", "--all", exits=1)

    assert (run.task("T1").state, run.task("T2").reason) == ("landed", "secret-marker")


@pytest.mark.exhaustive
def test_work_on_top_of_held_tests_with_a_marker_gets_no_branch(repo):
    repo.plan("- [ ] T1 Write a failing test", "- [ ] T2 Implement — depends: T1")
    repo.settings(run={"checks": ["test ! -e tests/test_a.py -a ! -e T2"]})
    repo.worker(f"""echo b > $T; [ $T = T1 ] || exit 0
    rm T1; mkdir tests; echo '{MARKED}' > tests/test_a.py
    report '{{"decision": "done", "summary": "Red.", "expect_fail": true}}'""")

    assert repo.agentkit("run", "--all", exits=1).task("T2").failure == "check"
    assert KEY not in repo.git("log", "-p", "--branches")


def test_a_marker_that_the_user_commits_on_held_work_lands(repo):
    branch = repo.worker("echo a > conf").agentkit("run", "T1", "--no-land").task("T1").branch
    repo.git("switch", "-q", branch)
    repo.commit({"conf": MARKED}).git("switch", "-q", "main")

    assert repo.agentkit("land", "T1").task("T1").state == "landed"


@pytest.mark.exhaustive
def test_a_marker_fails_a_task_in_direct_mode(repo):
    run = repo.worker(f"echo '{MARKED}' > conf").agentkit("run", "T1", "--mode", "direct", exits=1)

    assert run.task("T1").failure == "secret"


def test_an_ignored_env_file_is_known_whatever_is_copied(repo):
    value = "(tangerine-sky-42"
    repo.commit({".gitignore": "*.env\nlocal.cfg\n"}).write("local.cfg", "")
    repo.write(".env", f"DB_PASSWORD={value}\n").settings(worktree={"copy": ["local.cfg"]})
    repo.write("deploy/prod.env", "API_TOKEN=lemon-moon-17\n")
    repo.worker(f"echo 'x {value} lemon-moon-17' | tee conf")

    assert repo.agentkit("run", "T1", exits=1).task("T1").failure == "secret"
    assert "x [masked] [masked]" in repo.plain("logs", "T1").out
    install(repo)
    assert "known-secret" in commit(repo, {"mine": value}).err


def test_a_secret_in_a_summary_or_over_two_lines_reaches_no_envelope_and_no_log(repo):
    repo.worker(f"""echo a > conf; echo '- name: DB_PASSWORD'; sleep 0.1; echo '  value: {VALUE}'
    report '{{"decision": "done", "summary": "I set the admin password to {VALUE}."}}'""")

    repo.agentkit("run", "T1")
    assert "password to [masked]." in repo.git("log", "-p")
    assert "value: [masked]" in repo.plain("logs", "T1").out


def test_gate_and_hook_see_a_name_on_an_unchanged_line(repo):
    form = "env:\n- name: DB_PASSWORD\n#\n#\n#\n  value: {}\n"
    repo.commit({"pod.yml": form.format("unset")}).worker(f"sed -i s/unset/{VALUE}/ pod.yml")

    assert "pod.yml:6" in repo.agentkit("run", "T1", exits=1).task("T1").message
    assert "value: [masked]" in repo.plain("diff", "T1").out
    install(repo)
    assert "pod.yml:6" in commit(repo, {"pod.yml": form.format(VALUE)}).err
