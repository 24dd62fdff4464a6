"""`show`, `init`, `doctor` and a run's summary say first, and once, what matters."""

import re

from tests.support.scripts import WRITE


def put_on_path(repo, *programs):
    """Add programs that note that they were started, and print a version."""
    for program in programs:
        file = repo.notes / program
        file.write_text(f"#!/bin/sh\n: >{repo.notes}/ran-{program}; echo 99.0.0\n")
        file.chmod(0o755)
    repo.env["PATH"] += f":{repo.notes}"


def test_show_starts_with_the_outcome_and_the_summary_offers_the_merge(repo):
    repo.plan("- [ ] T1 One").worker("echo try >>tries")
    check = "test ! -e tries || test $(wc -l <tries) = 2 || { echo too-$((1 + 1))-few; false; }"

    ran = repo.plain("run", "T1", "--onto", "night", "--check", check).out
    shown = repo.plain("show", "T1").out

    assert "T1 will be retried: " in ran
    assert re.search(r"next: git merge night +bring the landed work into main\n", ran)
    commit = repo.git("rev-parse", "night").strip()
    assert shown.startswith(f"T1  landed  One\ncommit   {commit}\n")
    assert re.findall(r"(?m)^(.*attempt \d)  d-", shown) == ["attempt 2", "earlier attempt 1"]
    assert "too-2-few" not in shown
    earlier = re.search(r"`agentkit show (d-\w+)`", shown)[1]
    assert "output   | too-2-few\n" in repo.plain("show", earlier).out

    repo.git("merge", "-q", "night")
    assert "git merge" not in repo.plain("status").out


def test_a_check_that_fails_before_any_change_is_reported_with_its_test(repo):
    repo.plan("- [ ] T1 One", "- [ ] T2 Two").worker(WRITE)

    check = "echo FAILED: t/base.sh; false"

    ran = repo.plain("run", "--all", "--check", check, "--attempts", "1", exits=1)
    shown = repo.plain("show", "T1").out

    assert f"warning: on main before any change, `{check}` failed: t/base.sh\n" in ran.err
    assert ran.out.count("on main before any change") == 1
    assert re.findall(r"next: agentkit (\w+ \S+)", ran.out)[0] == "show T1"
    assert "check: " not in ran.out
    assert re.match(r"T1  failed  One\nreason   `.*` failed.*\nnext     `agentkit resume", shown)


def test_init_and_doctor_leave_out_the_providers_that_the_project_does_not_use(repo):
    put_on_path(repo, "claude", "codex", "grok", "pi", "gemini")
    repo.plan("- [ ] T1 One — provider: pi", "- [x] T2 Two — provider: grok")
    repo.settings(review={"provider": "gemini"})

    first, second = repo.plain("init").out, repo.plain("init").out
    findings = repo.agentkit("doctor").json["checks"]

    outside = first.partition("Changed outside this repository:\n")[2]
    assert f"{repo.home}/.claude/settings.json" in outside
    assert "installed the git hooks pre-commit, commit-msg, pre-push\n" in first
    assert "Nothing outside this repository was changed." in second
    assert {path.name for path in repo.home.iterdir()}.isdisjoint({".codex", ".grok", ".pi"})
    assert not re.search("codex|grok", first + str(findings))
    started = {path.name for path in repo.notes.glob("ran-*")}
    assert started == {"ran-claude", "ran-gemini", "ran-pi"}


def test_doctor_names_what_is_fine_in_one_line_and_says_which_check_it_is_running(repo):
    repo.worker(WRITE).settings(run={"checks": ["true"]})

    result = repo.plain("doctor", "--checks")

    (fine,) = re.findall(r"(?m)^ok +(.*)", result.out)
    assert {"worktrees", "script", "checks on this branch"} <= set(fine.split(", "))
    assert "git hooks: pre-commit, commit-msg, pre-push are not installed\n" in result.out
    assert result.err == "Running the check `true` ...\n"
