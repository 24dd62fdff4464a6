"""What earlier versions stored still opens, whole: envelopes, ledger, settings and hooks."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support import stored
from tests.support.agents import PROVIDERS_BIN
from tests.support.repo import KEY

ARCHIVES = sorted(stored.FOLDER.glob("*.tar.gz"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def old(request, tmp_path):
    repo = stored.unpack(request.param, tmp_path.resolve())
    yield repo
    repo.kill_everything()


def test_there_is_an_archive():
    assert ARCHIVES


def test_envelopes_verify_and_settings_load(old):
    old.agentkit("verify", "--strict")
    assert "T1" in old.plain("why", "T1.txt:1").out
    shown = old.plain("config", "show")
    assert shown.err == ""
    assert "migrations/" in shown.out


def test_ledger_opens_and_its_work_goes_on(old):
    assert old.agentkit("status").states == {"T2": "held", "T3": "asking", "T4": "failed"}
    assert old.agentkit("run", "T1", "--idempotency-key", "first").json["replayed"]
    assert old.agentkit("show", "T3").json["messages"][0]["text"] == "Mind the gap."

    old.agentkit("answer", "T3", "That one.")
    old.agentkit("send", "T4", "Try again.")
    old.agentkit("wait")

    assert set(old.agentkit("land", "--all").states.values()) == {"landed"}
    assert [old.read(f"T{n}.txt") for n in (2, 3, 4)] == ["T2\n", "T3\nT3\n", "T4\nT4\n"]


@pytest.mark.skipif(not PROVIDERS_BIN.is_dir(), reason="run tests/install-providers")
def test_installed_hooks_still_work_and_need_no_change(old):
    old.env["PATH"] += f":{PROVIDERS_BIN}"
    old.write("key.txt", f"token = {KEY}\n").git("add", "key.txt")

    assert "key.txt:1" in old.run("git", "commit", "-m", "Leak").err
    for provider in stored.HOOKED:
        (hook,) = old.agentkit("hooks", "status", "--provider", provider).json["hooks"]
        assert (hook["installed"], hook["note"]) == (True, None), hook


@pytest.mark.exhaustive
def test_no_land_from_before_the_upgrade_still_holds(old):
    assert old.agentkit("run", "--all", exits=1).task("T2").state == "held"


def test_where_several_runs_had_one_task_no_work_is_dropped(tmp_path):
    old = stored.unpack(stored.FOLDER / "rivals/1.tar.gz", tmp_path.resolve())
    later, first = old.agentkit("status"), old.agentkit("status", "T1")
    assert later.states == {"T2": "held", "T3": "held"}
    assert first.states == {"T1": "held", "T2": "held", "T3": "landed"}
    names = {run.task("T2").dispatch: f"{run.json['run']}:T2" for run in (first, later)}
    spare = f"{later.json['run']}:T3"

    old.agentkit("gc", "--older-than", "0s")

    for dispatch, name in names.items():
        assert f"+{dispatch}" in old.plain("diff", name).out
    assert old.agentkit("land", spare, exits=1).error.code == "taken-over"
    assert old.agentkit("discard", spare).json["restore"]
    old.agentkit("land", names[later.task("T2").dispatch])
    old.agentkit("land", "--all")
    assert old.read("T2.txt") == later.task("T2").dispatch + "\n"
    assert old.file_at(first.task("T2").branch, "T2.txt") == first.task("T2").dispatch
    assert sorted(old.subjects()) == ["T1: One", "T2: Two", "T3: Three"]


def test_what_was_accepted_before_the_upgrade_stays_accepted(tmp_path):
    old = stored.unpack(stored.FOLDER / "1.tar.gz", tmp_path.resolve())
    with closing(sqlite3.connect(old.path / ".git/agentkit/ledger.db")) as db, db:
        ((run,),) = db.execute("SELECT run FROM entries WHERE id = 'T1' ORDER BY seq LIMIT 1")
        event = {"time": 1, "run": run, "type": "verdict", "task": "T1", "state": "accept"}
        record = json.dumps(event).encode()
        db.execute("INSERT INTO events (run, record) VALUES (?, ?)", (run, record))

    assert old.agentkit("show", "T1").json["accepted"]
    assert [task["id"] for task in old.agentkit("review").json["tasks"]] == ["T3", "T2", "T4"]


def test_a_process_of_the_old_version_cannot_misread_the_migrated_ledger(tmp_path):
    old = stored.unpack(stored.FOLDER / "1.tar.gz", tmp_path.resolve())
    with closing(sqlite3.connect(old.path / ".git/agentkit/ledger.db")) as still_open:
        assert still_open.execute("SELECT record FROM runs").fetchall()

        old.agentkit("status")

        for table in ("runs", "entries"):
            with pytest.raises(sqlite3.OperationalError, match="no such table"):
                still_open.execute(f"SELECT record FROM {table}")
