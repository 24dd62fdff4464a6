"""`agentkit doctor`."""

import pytest

from agentkit.hosts.sandbox import support
from agentkit.providers import BUILT_IN
from agentkit.providers.releases import releases_of
from tests.support.scripts import WAITS, WRITE


def problems(repo, *, exits=0):
    result = repo.agentkit("doctor", exits=exits)
    found = {c["check"]: c for c in result.json["checks"] if c["status"] != "ok"}
    assert all(finding["fix"] for finding in found.values())
    assert result.code == any(finding["status"] == "error" for finding in found.values())
    return found


def test_doctor_finds_nothing_in_a_repository_that_is_ready(repo):
    repo.worker(WRITE).settings(run={"checks": ["true"]}).agentkit("init")

    of_the_machine = {"disk", "sandbox"} if support.why_unavailable("auto") else {"disk"}
    assert problems(repo).keys() <= of_the_machine


def test_doctor_looks_at_the_entrants_of_races(repo):
    repo.plan("- [ ] T1 One — race: script, codex").worker(WRITE)
    repo.settings(run={"race_on_retry": ["grok:big"]})

    checks = repo.agentkit("doctor", exits=(0, 1)).json["checks"]

    assert {"codex", "grok"} <= {check["check"] for check in checks}


def test_doctor_names_each_problem_with_its_fix(repo):
    repo.git("config", "--unset", "user.name")

    assert problems(repo, exits=1).keys() >= {"checks", "git", "providers", "git hooks"}
    assert not repo.has(".git/agentkit/ledger.db")


def test_doctor_does_not_judge_the_defaults_when_the_settings_are_invalid(repo):
    repo.write(".agentkit.toml", "[rnu]\n")

    assert problems(repo, exits=1).keys() - {"disk"} == {"settings", "git hooks"}


@pytest.mark.parametrize(
    ("version", "word"), [(releases_of(BUILT_IN["pi"]).oldest, "older"), ("99.0.0", "newer")]
)
def test_doctor_warns_of_an_untested_version(repo, version, word):
    repo.sh(f"printf '#!/bin/sh\necho {version}' >$NOTES/pi; chmod +x $NOTES/pi")
    repo.env["PATH"] += f":{repo.notes}"

    found = [c for c in repo.agentkit("doctor").json["checks"] if c["check"] == "pi"]

    assert [(c["status"], word in c["message"]) for c in found] == [("warning", True)]


def test_doctor_finds_a_worker_whose_supervisor_is_gone(repo):
    started = repo.plan("- [ ] T1 One").worker(WAITS).agentkit("run", "T1", "--detach").json
    repo.await_note("working")
    repo.sh(f"kill -9 {started['supervisor_pid']}")

    assert f"pid {repo.noted('pid').strip()}" in problems(repo)["processes"]["message"]
