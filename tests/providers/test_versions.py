"""`run` refuses an agent CLI that is too old, and `doctor` checks the CLI's version and flags."""

import os
import time

import pytest

from agentkit import api
from agentkit.commands.doctor.flags import flags_of
from agentkit.core.errors import UsageError
from agentkit.engine.project.cli_probes import probe
from agentkit.providers import BUILT_IN
from agentkit.providers.releases import find_version, numbers, releases_of
from tests.support.agents import PROVIDERS_BIN
from tests.support.mcp import connected
from tests.support.real import AGENTS, ALL_AGENTS
from tests.support.real import model as model
from tests.support.repo import is_running, until
from tests.support.scripts import WRITE

OLDEST = releases_of(BUILT_IN["claude"]).oldest
SHIM = """#!/bin/sh
case "$*" in
--version) echo asked >>$NOTES/asked; . $NOTES/{name}.version;;
*--help | *made-up*) . $NOTES/{name}.help;;
*) touch $NOTES/turn; echo hi >hello.txt
   printf '%s\\n' '{{"type": "result", "result": "{{\\"decision\\": \\"done\\", \\"summary\\": \\"Hi.\\"}}"}}';;
esac
"""  # noqa: E501


def install(repo, answer, name="claude"):
    """Put a shim on PATH that runs `answer` for `--version`. A second call keeps its file."""
    shim = repo.base / "shims" / name
    if not shim.exists():
        shim.parent.mkdir(exist_ok=True)
        shim.write_text(SHIM.format(name=name))
        shim.chmod(0o755)
        repo.env["PATH"] = f"{shim.parent}:{repo.env['PATH']}"
    (repo.notes / f"{name}.version").write_text(answer)
    return shim


def times_asked(repo):
    return len(repo.noted("asked").split())


@pytest.fixture(autouse=True)
def planned(repo):
    repo.plan("- [ ] T1 Greet").settings(hooks={"install": False})


@pytest.mark.parametrize(
    ("name", "output", "version"),
    [
        ("claude", "2.1.358 (Claude Code)\n", "2.1.358"),
        ("codex", "WARNING: no aliases in /opt/1.2.3\ncodex-cli 0.177.3-alpha.2\n", "0.177.3"),
        ("grok", "grok 1.0.41 (4220f3b224a6)", "1.0.41"),
        ("copilot", "GitHub Copilot CLI 1.0.102.\nRun 'copilot update'", "1.0.102"),
        ("pi", "Now using node v0.12.1\nv0.12.1\nnpm 0.1.0\n1.10.0\r\n", "1.10.0"),
        ("opencode", "0.0.0-dev-202612011200", None),
        ("gemini", "nightly", None),
    ],
)
def test_the_version_is_found_among_other_output(name, output, version):
    assert find_version(BUILT_IN[name], output) == version


@pytest.mark.parametrize("provider", BUILT_IN.values(), ids=BUILT_IN)
def test_the_tested_version_is_not_too_old(provider):
    assert numbers(releases_of(provider).oldest) <= numbers(provider.tested_version)


def test_an_old_cli_is_refused_until_it_is_updated_behind_its_shim(repo):
    install(repo, "echo '2.0.9 (Claude Code)'")

    error = repo.agentkit("run", "T1", exits=2).error

    assert error.code == "provider-outdated"
    assert f"claude 2.0.9 is older than {OLDEST}" in error.message
    assert "`claude update`" in error.hint
    assert not (repo.notes / "turn").exists()
    assert not repo.has(".git/agentkit/ledger.db")

    install(repo, f"echo {OLDEST}")
    assert repo.agentkit("run", "T1").states == {"T1": "landed"}
    assert times_asked(repo) == 2


def test_the_hint_names_a_command_that_lets_an_old_cli_run(repo):
    install(repo, "echo 2.0.9")
    hint = repo.agentkit("run", "T1", exits=2).error.hint

    repo.agentkit(*hint.split("`")[-2].split()[1:])

    assert repo.agentkit("run", "T1").states == {"T1": "landed"}


def test_an_old_reviewer_is_refused_through_the_api(repo):
    install(repo, "echo codex-cli 0.9.0", "codex")
    repo.worker(WRITE).settings(review={"provider": "codex"})

    with pytest.raises(UsageError, match=r"codex 0\.9\.0 is older"):
        api.start(repo.project(), api.RunRequest(tasks=("T1",)))


@pytest.mark.exhaustive
def test_an_old_cli_is_refused_through_mcp(repo):
    install(repo, "echo 2.0.9")

    with connected(repo.path, repo.env) as session:
        refusal = session.refusal("dispatch", mode="custom", extra_instructions="Greet")

    assert refusal.code == "provider-outdated"


def test_an_old_fallback_is_skipped_with_a_warning(repo):
    install(repo, "echo codex-cli 0.9.0", "codex")
    install(repo, f"echo {OLDEST}")
    repo.settings(run={"provider": "grok", "fallback": ["codex", "claude"]})

    result = repo.agentkit("run", "T1")

    assert repo.envelope(result.task("T1"), "result")["agentkit"]["provider"] == "claude"
    assert "a fallback is skipped: codex 0.9.0 is older" in str(result.json["warnings"])


def test_resume_refuses_an_old_cli(repo):
    repo.settings(run={"provider": "claude"})
    assert repo.agentkit("run", "T1", exits=1).task("T1").reason == "provider-missing"
    install(repo, "echo 2.0.9")

    assert repo.agentkit("resume", exits=2).error.code == "provider-outdated"
    assert repo.agentkit("resume", "T1", exits=2).error.code == "provider-outdated"

    install(repo, f"echo {OLDEST}")
    assert repo.agentkit("resume").states == {"T1": "landed"}
    shim = install(repo, "echo 2.0.9")
    shim.touch()
    assert repo.agentkit("resume").states == {"T1": "landed"}  # nothing is left to refuse


@pytest.mark.exhaustive
def test_a_task_that_is_woken_waits_for_an_update(repo):
    install(repo, f"echo {OLDEST}")
    repo.agentkit("run", "T1", "--no-land")
    (repo.notes / "turn").unlink()
    install(repo, "echo 2.0.9").touch()

    repo.agentkit("send", "T1", "Hurry")

    task = repo.agentkit("wait", exits=1).task("T1")
    assert (task.state, task.reason) == ("waiting", "provider-outdated")
    assert not (repo.notes / "turn").exists()


@pytest.mark.parametrize(
    "answer",
    [
        "echo 1.0.0; exit 1",
        *(
            pytest.param(answer, marks=pytest.mark.exhaustive)
            for answer in ("echo 99.0.0", r"printf '\377 nightly'", "sleep 600")
        ),
    ],
)
def test_a_newer_or_unknown_version_does_not_stop_a_run(repo, answer):
    install(repo, answer)

    assert repo.agentkit("run", "T1").states == {"T1": "landed"}
    assert times_asked(repo) == 1


@pytest.mark.exhaustive
@pytest.mark.parametrize("change", ["another file", "a day later"])
def test_a_version_that_passed_is_asked_again_after_a_change(repo, change):
    shim = install(repo, f"echo {OLDEST}")
    repo.agentkit("run", "T1")
    install(repo, "echo 2.0.9")
    repo.agentkit("run", "T1", "--again", "--dry-run")
    assert times_asked(repo) == 1

    if change == "another file":
        shim.write_text(shim.read_text())
    else:
        os.utime(repo.path / ".git/agentkit/versions/claude", (time.time() - 90_000,) * 2)

    assert repo.agentkit("run", "T1", "--again", exits=2).error.code == "provider-outdated"


def test_a_dry_run_writes_nothing_and_the_probe_gets_no_secret_or_input(repo):
    install(repo, f"env >$NOTES/env; cat >$NOTES/input; echo {OLDEST}")
    repo.env |= {"ANTHROPIC_API_KEY": "made-up-key", "DEPLOY_TOKEN": "made-up-token"}
    repo.user_settings(env={"pass": ["DEPLOY_TOKEN"]})

    repo.agentkit("run", "T1", "--dry-run", stdin="typed")

    assert not repo.has(".git/agentkit")
    assert "made-up" not in repo.noted("env")
    assert "DISABLE_AUTOUPDATER=1" in repo.noted("env")
    assert (repo.notes / "input").read_text() == ""


def test_a_program_from_the_settings_is_not_asked(repo):
    install(repo, "echo 2.0.9")
    repo.settings(providers={"claude": {"command": ["claude", "-p"]}})

    repo.agentkit("run", "T1", "--dry-run")

    assert not (repo.notes / "asked").exists()


def test_probes_run_at_the_same_time(repo):
    repo.sh("mkfifo $NOTES/meet")
    commands = [("sh", "-c", script) for script in ("cat $NOTES/meet", "echo hi >$NOTES/meet")]

    assert probe(repo.project(), commands, 60) == [(True, "hi\n"), (True, "")]


@pytest.mark.exhaustive
def test_a_probe_that_hangs_is_killed_with_its_children(repo):
    hangs = ("sh", "-c", "sleep 600 & echo $! >$NOTES/child; wait")

    (reply,) = probe(repo.project(), [hangs], 5)

    assert not reply.succeeded
    until(lambda: not is_running(int(repo.noted("child"))))


def findings(repo, *, exits=0):
    return {each["check"]: each for each in repo.agentkit("doctor", exits=exits).json["checks"]}


def test_doctor_names_an_old_version_and_a_missing_flag_but_not_a_hidden_one(repo):
    install(repo, "echo 2.0.9")
    listed = {flag.name for flag in flags_of(BUILT_IN["claude"])} - {"--effort", "--verbose"}
    (repo.notes / "claude.help").write_text(f"""
        case $1 in
        --help) echo {" ".join(listed)} --effort-level;;
        --verbose) echo "error: unknown option '$2'" >&2; exit 1;;
        *) echo "error: unknown option '$1'" >&2; exit 1;;
        esac
    """)

    found = findings(repo, exits=1)

    assert (found["claude"]["status"], OLDEST in found["claude"]["message"]) == ("error", True)
    assert found["claude flags"]["message"].endswith(": `claude --effort`")
    assert not (repo.notes / "turn").exists()


@pytest.mark.parametrize(
    "agent",
    [
        pytest.param(name, marks=() if name in AGENTS else pytest.mark.exhaustive)
        for name in ALL_AGENTS
    ],
)
def test_doctor_finds_the_version_and_every_flag_of_the_real_cli(repo, model, agent):
    if not (PROVIDERS_BIN / agent).exists():
        pytest.skip(f"needs {agent}: tests/install-providers says why it is missing")

    found = findings(repo.settings(run={"provider": agent}))

    assert [found[name]["status"] for name in (agent, f"{agent} flags")] == ["ok", "ok"], found
    assert not model.requests
