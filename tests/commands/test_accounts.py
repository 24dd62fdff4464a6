"""Accounts, models, fallback and compaction."""

import json

import pytest
import tomlkit

from tests.support.model_server import fail, say, shell
from tests.support.real import model as model
from tests.support.real import reports
from tests.support.repo import until
from tests.support.scripts import LIMITED

GREET = shell("echo hi > hello.txt")


def users_settings(repo, **providers):
    """Replace the providers in the user's own settings."""
    settings = tomlkit.loads(repo.user_file.read_text()).unwrap() | {"providers": providers}
    repo.user_file.write_text(tomlkit.dumps(settings))
    return repo


def latest(repo, task):
    return repo.agentkit("show", task).json["dispatches"][-1]


@pytest.mark.exhaustive
def test_an_account_is_its_home_for_the_whole_session(repo, model):
    work = repo.home / "work"
    work.mkdir()
    users_settings(repo, claude={"accounts": {"work": {"home": "~/work"}}})
    asks = reports("Unsure.", "ask", questions=[{"question": "Which?"}])
    model.script("Greet", asks, shell("echo $CLAUDE_CONFIG_DIR > home.txt"), reports("Done."))
    repo.plan("- [ ] T1 Greet").agentkit(
        "run", "T1", "--provider", "claude", "--account", "work", exits=1
    )

    assert repo.agentkit("run", "T1", "--provider", "codex", exits=1).states == {"T1": "asking"}
    repo.agentkit("answer", "T1", "That one")

    repo.agentkit("wait")
    assert (repo.read("home.txt").strip(), latest(repo, "T1")["account"]) == (str(work), "work")
    assert ((work / "settings.json").exists(), (repo.home / ".claude/settings.json").exists()) == (
        True,
        False,
    )
    assert repo.agentkit("hooks", "uninstall", "--account", "work").json["changes"]


def test_accounts_are_listed_by_probing_and_refused_by_name(repo):
    for name in ("in", "keychain"):
        (repo.home / name).mkdir()
    repo.sh("mkfifo ~/in/.credentials.json; touch ~/keychain/settings.json")  # a read would hang
    homes = {name: {"home": f"~/{name}"} for name in ("in", "keychain", "out")}
    users_settings(repo, claude={"accounts": homes | {"off": {"enabled": False}}})

    listed = {a["account"]: a["state"] for a in repo.agentkit("accounts").json["accounts"]}
    codes = {
        name: repo.agentkit(
            "run", "--prompt", "x", "--provider", "claude", "--account", name, exits=2
        ).error.code
        for name in ("inn", "off", "out")
    }

    assert listed == {
        None: "unknown",
        "in": "logged-in",
        "keychain": "unknown",
        "out": "logged-out",
        "off": "disabled",
    }
    assert codes == {
        "inn": "unknown-account",
        "off": "account-disabled",
        "out": "account-logged-out",
    }


def test_a_repositorys_own_accounts_are_ignored(repo):
    repo.settings(providers={"claude": {"accounts": {"mine": {"home": "."}}}})

    assert (
        repo.agentkit(
            "run", "--prompt", "x", "--provider", "claude", "--account", "mine", exits=2
        ).error.code
        == "unknown-account"
    )


@pytest.mark.exhaustive
def test_an_account_takes_no_more_jobs_than_its_limit(repo):
    users_settings(repo, script={"accounts": {"one": {"jobs": 1}}})
    repo.plan(
        "- [ ] T1 [P] One — account: one", "- [ ] T2 [P] Two — account: one", "- [ ] T3 [P] Three"
    )
    repo.worker("touch $T; await go").agentkit("run", "--all", "--detach")

    until(lambda: repo.status().states["T3"] == "running")

    assert repo.agentkit("status").task("T2").reason == "account-busy"
    repo.note("go")
    repo.agentkit("wait")


@pytest.mark.parametrize("trouble", [LIMITED, "echo 'Invalid API key'; exit 1", None])
@pytest.mark.sampled(4)
def test_the_fallback_takes_over_the_work_at_no_cost(repo, trouble):
    first = (
        ["sh", "-c", f"echo begun > $AGENTKIT_TASK; {trouble}"] if trouble else ["not-installed"]
    )
    repo.plan("- [ ] T1 One — model: only-for-first", "- [ ] T2 Two").worker(
        'echo "done$AGENTKIT_MODEL" >> $T'
    )
    repo.settings(
        run={"provider": "first", "fallback": ["script"]}, providers={"first": {"command": first}}
    )

    repo.agentkit("run", "--all", "--attempts", "1")
    assert (repo.read("T1"), repo.read("T2")) == (
        "begun\ndone\n" if trouble else "done\n",
        "done\n",
    )
    assert latest(repo, "T1")["provider"] == "script"
    states = {a["provider"]: a["state"] for a in repo.agentkit("accounts").json["accounts"]}
    assert (states["first"] == "cooling-down") == (trouble == LIMITED)


@pytest.mark.exhaustive
def test_the_model_comes_from_flag_task_account_or_provider(repo):
    table = {
        "model": "usual",
        "models": {"reviewer": "sharp"},
        "accounts": {"own": {"model": "theirs"}},
    }
    users_settings(repo, script=table).worker("echo $AGENTKIT_MODEL > $T")
    repo.plan(
        "- [ ] T1 One — model: reviewer; account: own",
        "- [ ] T2 Two — account: own",
        "- [ ] T3 Three",
        "- [ ] T4 Four — model: mine",
    )

    repo.agentkit("run", "T1", "T2", "T3")
    repo.agentkit("run", "T4", "--model", "flagged")

    chosen = [
        (repo.read(f"T{n}").strip(), latest(repo, f"T{n}")["model_source"]) for n in range(1, 5)
    ]
    assert chosen == [
        ("sharp", "task"),
        ("theirs", "account"),
        ("usual", "provider"),
        ("flagged", "flag"),
    ]


@pytest.mark.parametrize(
    "table", [{"model": " "}, {"models": {"x": ""}, "model": "x"}, {"effort": "heroic"}]
)
def test_an_empty_or_unsupported_value_is_refused_before_any_launch(repo, table):
    users_settings(repo, claude=table).agentkit(
        "run", "--prompt", "x", "--provider", "claude", exits=2
    )

    assert not repo.has(".git/agentkit")


@pytest.mark.parametrize("works", [True, False])
@pytest.mark.exhaustive
def test_an_idle_session_is_compacted_first_and_resumed_either_way(repo, model, works):
    asks = reports("Unsure.", "ask", questions=[{"question": "Which?"}])
    summary = say("<summary>Greet: asked which.</summary>") if works else fail(400)
    model.script("Greet", GREET, asks, summary, reports("Done."))
    repo.plan("- [ ] T1 Greet").settings(providers={"claude": {"compact_after": "0.01s"}})
    repo.agentkit("run", "T1", "--provider", "claude", exits=1)

    repo.agentkit("answer", "T1", "That one")

    repo.agentkit("wait")
    assert any(
        "compacted" in (json.loads(line)["state"] or "")
        for line in repo.plain("events").out.splitlines()
    )
    assert ("Greet: asked which." in model.requests_for("Greet")[-1].text) == works


def test_a_key_of_any_name_is_masked_and_kept_from_checks_and_other_workers(repo):
    repo.write("../home/work/config.toml", '[model_providers.x]\nenv_key = "CORP_LLM"\n')
    users_settings(
        repo, codex={"accounts": {"work": {"home": "~/work"}}}, script={"credentials": ["MINE"]}
    )
    repo.env |= {"CORP_LLM": "codex-only-words-123", "MINE": "script-only-words-456"}
    repo.plan("- [ ] T1 One").worker('echo "[$CORP_LLM][$MINE]"; touch a')

    repo.agentkit("run", "T1", "--check", 'test -z "$CORP_LLM$MINE"')
    assert repo.plain("logs", "T1").out == "[][[masked]]\n"
