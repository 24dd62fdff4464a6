"""Desktop notifications, with scripts in place of the system's programs."""

import json

import pytest

from agentkit.engine.project import desktop, run_control
from tests.support.repo import KEY, until
from tests.support.scripts import WRITE, await_note

RECORD = """printf '%s\\n' "$@" >>$NOTES/shown"""


def fake(repo, program, script=RECORD):
    file = repo.base / "bin" / program
    file.parent.mkdir()
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)
    repo.env["PATH"] = f"{file.parent}:{repo.env['PATH']}"


def run_to_exit(repo, *options):
    run = repo.agentkit("run", "T1", *options, exits=(0, 1)).json["run"]
    until(lambda: not run_control.lifeline(repo.project(), run).alive())
    return run


def test_a_detached_run_shows_each_question_and_its_end_as_plain_text(repo):
    ask = {"decision": "ask", "summary": "Hm.", "questions": [f"<b>$(x)</b> & \\074\n{KEY}?"]}
    repo.plan("- [ ] T1 One").worker(f"report '{json.dumps(ask)}'")
    fake(repo, "notify-send")

    run = run_to_exit(repo, "--detach")

    start = ["--app-name=agentkit", "--", "agentkit: repo"]
    assert repo.noted("shown").splitlines() == [
        *(*start, r"T1 asks: &lt;b&gt;$(x)&lt;/b&gt; &amp; \\074 [masked]?"),
        *(*start, f"{run} needs-input: 0 of 1 tasks landed"),
    ]


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    "options", [("--detach", "--notify", "none"), ("--detach", "--notify", "true"), ()]
)
def test_no_other_run_shows_a_notification(repo, options):
    repo.plan("- [ ] T1 One").worker(WRITE)
    fake(repo, "notify-send")

    run_to_exit(repo, *options)

    assert repo.noted("shown") is None
    assert not [warning for warning in repo.status().json["warnings"] if "notify" in warning]


@pytest.mark.exhaustive
def test_a_program_that_hangs_and_fails_delays_no_wait_and_causes_no_warning(repo):
    repo.plan("- [ ] T1 One").worker(WRITE)
    fake(repo, "notify-send", f"{await_note('waited')}; touch $NOTES/failed; exit 1")
    run = repo.agentkit("run", "T1", "--detach").json["run"]

    repo.agentkit("wait")
    repo.note("waited")

    until(lambda: not run_control.lifeline(repo.project(), run).alive())
    assert repo.noted("failed") is not None
    assert not [warning for warning in repo.status().json["warnings"] if "notify" in warning]


def test_applescript_gets_the_text_as_an_argument(repo):
    fake(repo, "osascript")

    desktop.show(repo.project(), '-e "x" & y' + "z" * 500)

    *script, title, text = repo.noted("shown").splitlines()
    assert (title, text) == ("agentkit: repo", '-e "x" & y' + "z" * 290 + "…")
    assert '"x"' not in "".join(script)
