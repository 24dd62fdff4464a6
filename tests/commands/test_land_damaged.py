"""`agentkit land` fails if a held task cannot land because its record is damaged."""

import sqlite3
from contextlib import closing


def damage_record(repo, task):
    with closing(sqlite3.connect(repo.path / ".git/agentkit/ledger.db")) as db, db:
        db.execute("UPDATE tasks SET record = ? WHERE id = ?", (b'{"run": nul', task))


def test_land_fails_until_a_task_with_a_damaged_record_has_run_again(repo):
    repo.plan("- [ ] T1 One").worker("echo one > one.txt")
    run = repo.agentkit("run", "T1", "--no-land").json["run"]
    damage_record(repo, "T1")

    assert repo.agentkit("land", "--all", exits=1).task("T1").reason == "damaged-record"
    assert repo.agentkit("land", run, exits=1).task("T1").reason == "damaged-record"

    repo.agentkit("run", "T1")

    repo.agentkit("land", "--all", exits=0)


def test_the_other_held_tasks_still_land(repo):
    repo.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two").worker("echo $T > $T.txt")
    repo.agentkit("run", "--all", "--no-land")
    damage_record(repo, "T2")

    assert repo.agentkit("land", "--all", exits=1).states == {"T1": "landed", "T2": "failed"}
