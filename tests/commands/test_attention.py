"""The list of what needs the user, across runs and target branches."""

import json

import pytest

from agentkit import api
from agentkit.commands import attention
from tests.support.dashboard import ASKS
from tests.support.repo import KEY, kill, until
from tests.support.scripts import RUN_TESTS, UNCHANGED

BLOCKED = '{"decision": "blocked", "summary": "No.", "blocked_reason": "needs a login"}'
WORKER = f"""case $BRIEF in *"The user answers"*|*"try harder"*) echo $T > $T.txt; exit;; esac
case $(echo "$BRIEF" | head -n 3) in
*Asks*) report '{ASKS}';;
*Fails*) echo $T > bad;;
*Blocks*) report '{BLOCKED}';;
*Stubs*) echo 'pass  # TODO: later' > $T.py;;
*Hangs*) echo $T > $T.txt; note began-$T; await never;;
*) echo $T > $T.txt;;
esac"""


@pytest.fixture
def checked(repo):
    return repo.worker(WORKER).settings(run={"checks": ["test ! -e bad"], "attempts": 1})


def listed(repo):
    return [(item.task, item.state, item.reason) for item in api.attention(repo.project()).items]


def flags(result, task):
    return {flag["kind"]: flag["evidence"] for flag in result.task(task).flags}


def test_the_list_outlasts_later_runs_and_empties_as_the_user_decides(checked):
    repo = checked
    titles = ("Stubs", "Blocks", "Fails", "Plain", "Asks", "Plain", "Plain")
    repo.plan(*(f"- [ ] T{n} [P] {title}" for n, title in enumerate(titles, 1)))
    night = repo.agentkit("run", "T1", "T2", "T3", "T4", "T5", "--onto", "night", exits=1).json
    repo.agentkit("run", "T6", "--no-land")
    repo.agentkit("run", "T7")

    status = repo.agentkit("status").json
    assert listed(repo) == [
        ("T5", "asking", "question"),
        ("T6", "held", "no-land"),
        ("T3", "failed", "check"),
        ("T2", "blocked", "blocked"),
        ("T1", "landed", "flagged"),
    ]
    assert [item["task"] for item in status["attention"]] == ["T5", "T6", "T3", "T2", "T1"]
    assert status["attention"][0]["run"] == night["run"]
    assert status["rest"] == {"landed": 2, "in_progress": 0, "not_started": 0, "older": 0}
    text = repo.plain("status").out
    order = ("Which store?", "T6", "T3", "needs a login", "T1.py:1: pass", "2 landed", "T7")
    assert sorted(order, key=text.index) == list(order)
    to_review = repo.agentkit("review").json["tasks"]
    assert [task["id"] for task in to_review] == ["T5", "T6", "T3", "T2", "T1", "T4", "T7"]

    walked = repo.plain("review", stdin="\na\nv\ns\na\nq\n").out
    assert "left a TODO or a stub" in walked
    assert "T1.py | 1 +" in walked
    assert [task for task, _, _ in listed(repo)] == ["T5", "T2"]
    repo.agentkit("answer", "T5", "SQLite")
    repo.agentkit("send", "T2", "try harder")
    repo.agentkit("wait", night["run"], exits=1)
    assert listed(repo) == []
    assert "Nothing needs you" in repo.plain("status").out
    assert len(repo.agentkit("review", "--accept-landed").json["accepted"]) == 4
    assert repo.agentkit("review").json["tasks"] == []


def test_each_flag_of_a_diff_has_its_evidence(checked):
    repo = checked
    moved = "".join(f"line {n}  # TODO: old\n" for n in range(9000))
    repo.commit({"gone.txt": "x\n", "moved.py": moved, "requirements.txt": "rich==1\n"})
    repo.plan("- [ ] T1 [P] All — files: a.py", "- [ ] T2 [P] Nothing", "- [ ] T3 [P] Says")
    said = '{"decision": "done", "summary": "I stubbed it out."}'
    repo.worker(
        f"""case $T in T2) {UNCHANGED}; exit;; T3) touch b.py; report '{said}'; exit;; esac
        rm gone.txt; mv moved.py kept.py; printf 'rich==2\\nhttpx\\n' > requirements.txt
        seq 30000 > big.csv; printf 'a\\0b' > logo.png; printf '\\n# FIXME: slow\\n' > c.py
        mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml"""
    )

    ended = repo.agentkit("run", "--all")

    found = flags(ended, "T1")
    assert "big.csv" in found.pop("outside-scope")
    assert found == {
        "stub": ["c.py:2: # FIXME: slow"],
        "ci-changed": [".github/workflows/ci.yml"],
        "new-dependency": ["httpx (requirements.txt)"],
        "deleted-files": ["gone.txt"],
        "large-files": ["big.csv (169 KB)"],
        "binary-files": ["logo.png"],
        "missed-files": ["a.py"],
    }
    assert list(flags(ended, "T2")) == ["unchanged"]
    assert flags(ended, "T3") == {"stub": ['the worker says: "I stubbed it out."']}


@pytest.mark.exhaustive
def test_a_moved_file_is_large_only_by_what_it_gains(checked):
    repo = checked.commit({"a.txt": "".join(f"{n}\n" for n in range(60_000))}).plan("- [ ] T1 One")
    repo.worker("mv a.txt b.txt; seq 100000 119999 >> b.txt")

    assert flags(repo.agentkit("run", "T1"), "T1") == {"large-files": ["b.txt (140 KB)"]}


def test_a_task_that_the_user_does_or_drops_leaves_the_list(checked):
    repo = checked
    lines = ["- [ ] T1 [P] Fails", "- [ ] T2 [P] Fails", "- [ ] T3 [P] Fails", "- [ ] T4 [P] Stubs"]
    repo.plan(*lines).agentkit("run", "--all", exits=1)
    assert len(listed(repo)) == 4

    repo.git("revert", "--no-edit", "HEAD")
    repo.write("PLAN.md", "- [x] T1 [P] Fails\n- [ ] T3 [P] Fails\n")
    assert listed(repo) == [("T3", "failed", "check")]

    repo.sh("git commit -qam Done; git switch -qc other; git rm -q PLAN.md; git commit -qm None")
    assert listed(repo) == [("T3", "failed", "check")]
    repo.sh("git switch -q main; printf '\\0\\0\\0' > PLAN.md")
    assert len(listed(repo)) == 3  # a plan that cannot be read hides nothing


def test_cancel_all_stops_every_live_run_and_runs_names_them(checked):
    repo = checked
    repo.plan("- [ ] T1 Hangs", "- [ ] T2 Next — depends-on: T1")
    repo.agentkit("run", "--prompt", f"Greet {KEY}")
    first = repo.agentkit("run", "--all", "--detach").json["run"]
    second = repo.agentkit("run", "--prompt", "Hangs too", "--onto", "night", "--detach")
    (prompt,) = second.states
    repo.await_note("began-T1")
    repo.await_note(f"began-{prompt}")
    assert api.attention(repo.project()).rest.in_progress == 3
    assert len(repo.agentkit("runs", "--limit", "1").json["runs"]) == 2

    cancelled = repo.agentkit("cancel", "--all").json["runs"]

    assert [run["run"] for run in cancelled] == [second.json["run"], first]
    shown = repo.agentkit("runs")
    runs = [(run["name"][:26], run["state"]) for run in shown.json["runs"]]
    assert runs[:2] == [("Hangs too", "cancelled"), ("T1 Hangs, and 1 more task", "cancelled")]
    assert runs[2][1] == "finished"
    assert KEY not in shown.out + repo.plain("runs").out
    assert listed(repo) == [("T1", "cancelled", "cancelled"), (prompt, "cancelled", "cancelled")]
    assert repo.agentkit("cancel", "--all").json == {"runs": []}
    assert repo.agentkit("cancel", "--all", "T1", exits=2).error.code == "usage"


@pytest.mark.sampled(2)
@pytest.mark.parametrize("merge", ["merge night", "merge --squash night && git commit -qm All"])
def test_work_on_another_branch_is_pointed_to_until_it_is_merged(checked, merge):
    repo = checked.plan("- [ ] T1 Plain")
    repo.agentkit("run", "T1", "--onto", "night")
    repo.agentkit("run", "--prompt", "Later")
    commands = ("status", "tasks", "why T1.txt", "why PLAN.md", "run T1 --dry-run")

    def said(command):
        result = repo.plain(*command.split(), exits=(0, 2))
        return result.out + result.err

    assert [command for command in commands if "git merge night" not in said(command)] == []
    repo.sh(f"git {merge}")
    assert [command for command in commands if "git merge night" in said(command)] == []


@pytest.mark.exhaustive
def test_tasks_points_to_the_branch_of_the_setting_too(checked):
    repo = checked.plan("- [ ] T1 Plain").settings(run={"onto": "night"})
    repo.agentkit("run", "T1")

    assert "git merge night" in repo.plain("tasks").err


@pytest.mark.exhaustive
def test_a_run_that_died_or_stopped_itself_is_listed(checked):
    repo = checked.plan("- [ ] T1 Hangs", "- [ ] T2 [P] Plain", "- [ ] T3 [P] Plain")
    started = repo.agentkit("run", "T1", "--detach").json
    repo.await_note("began-T1")
    kill(started["supervisor_pid"])
    repo.settings(worktree={"setup": "false"}).agentkit("run", "--prompt", "Plain", exits=1)

    died, stopped = api.attention(repo.project()).items

    assert (died.task, died.state) == ("T1", "interrupted")
    assert f"agentkit resume {started['run']}" in died.hint
    assert stopped.state == "waiting"
    assert "setup" in stopped.message


@pytest.mark.exhaustive
def test_fifty_tasks_fit_on_a_screen_even_with_no_checks(repo):
    titles = {7: "Stubs", 20: "Asks", 33: "Blocks"}
    repo.plan(*(f"- [ ] T{n} [P] {titles.get(n, 'Plain')}" for n in range(50))).worker(WORKER)
    repo.agentkit("run", "--all", exits=1)

    text = repo.plain("status").out

    assert len(text.splitlines()) <= 24, text
    assert "48 landed with no check" in text
    assert flags(repo.status(), "T0") == {"unchecked": ["no check is set"]}


@pytest.mark.exhaustive
def test_tasks_with_one_cause_share_an_entry(checked):
    repo = checked.plan(*(f"- [ ] T{n} [P] Plain" for n in range(12)))
    repo.agentkit("run", "--all", "--no-land")

    text = repo.plain("status").out

    assert text.count("you asked not to land it") == 1
    assert "12 tasks  held" in text


@pytest.mark.exhaustive
def test_accepted_work_returns_to_the_list_after_another_turn(checked):
    repo = checked.plan("- [ ] T1 Stubs")
    repo.agentkit("run", "T1")
    repo.agentkit("review", "--accept", "T1")
    assert listed(repo) == []
    assert [task["id"] for task in repo.agentkit("review", "--again").json["tasks"]] == ["T1"]

    repo.agentkit("review", "--redo", "T1", "--note", "once more")
    repo.agentkit("wait")

    assert listed(repo) == [("T1", "landed", "flagged")]


@pytest.mark.exhaustive
def test_a_failed_direct_edit_is_dismissed_by_accepting_it(checked):
    repo = checked.plan("- [ ] T1 Fails")
    repo.agentkit("run", "T1", "--mode", "direct", exits=1)
    assert listed(repo) == [("T1", "failed", "check")]

    repo.agentkit("review", "--accept", "T1")

    assert listed(repo) == []


@pytest.mark.exhaustive
def test_a_flaky_check_is_flagged(repo):
    flaky = "test ! -e a.txt || ! mkdir $NOTES/failed-once"
    repo.plan("- [ ] T1 One").worker("echo a > a.txt")

    assert flags(repo.agentkit("run", "T1", "--check", flaky), "T1") == {"flaky-check": [flaky]}


@pytest.mark.exhaustive
def test_evidence_never_quotes_a_secret(checked):
    secret = "Zq7Lk2Xw9Rt4Vb8Nm3Hj6Yc1"
    repo = checked.plan("- [ ] T1 One")
    repo.worker(f"""printf 'password = (\\n  "{secret}"  # TODO\\n)\\n' > a.py""")

    ended = repo.agentkit("run", "T1", exits=1)

    assert flags(ended, "T1") == {"stub": ["a.py:2"]}
    assert secret not in json.dumps(repo.agentkit("status").json)


@pytest.mark.exhaustive
@pytest.mark.parametrize("afterwards", ["true", "git branch -d night", "git switch -c other"])
def test_merged_work_is_reverted_where_it_was_merged_and_is_not_redone(checked, afterwards):
    repo = checked.plan("- [ ] T1 Stubs")
    repo.agentkit("run", "T1", "--onto", "night")
    tip = repo.sh(f"git merge -q night; {afterwards} >&2; git rev-parse main")

    refused = repo.agentkit("review", "--redo", "T1", "--note", "finish", exits=1)
    assert (refused.error.code, repo.git("rev-parse", "main")) == ("target-changed", tip)
    assert repo.agentkit("review").json["tasks"][0]["verdicts"] == ["accept", "revert"]

    assert "on main" in repo.plain("review", "--revert", "T1").out
    assert "T1.py" not in repo.git("ls-tree", "main")
    assert listed(repo) == []


@pytest.mark.exhaustive
def test_the_list_and_its_advice_follow_a_renamed_or_deleted_target(checked):
    repo = checked.plan("- [ ] T1 Stubs")
    repo.agentkit("run", "T1", "--onto", "night")

    repo.git("branch", "-m", "night", "cart")
    assert listed(repo) == [("T1", "landed", "flagged")]
    assert "git merge cart" in repo.plain("status").out
    assert "git merge cart" in repo.plain("tasks").err

    repo.git("branch", "-D", "cart")
    assert listed(repo) == []


@pytest.mark.exhaustive
def test_no_merge_is_advised_for_work_that_is_here_or_was_not_sent_elsewhere(checked):
    repo = checked.plan("- [ ] T1 Plain")
    repo.git("branch", "release")
    repo.agentkit("run", "T1", "--onto", "night")
    repo.agentkit("run", "T1")
    assert repo.agentkit("status").json["unmerged"] == []

    repo.git("switch", "release")
    assert [other["branch"] for other in repo.agentkit("status").json["unmerged"]] == ["night"]


@pytest.mark.exhaustive
def test_tasks_stay_listed_on_a_branch_whose_plan_lacks_them(checked):
    repo = checked.plan("- [ ] T0 Plain")
    repo.git("branch", "night")
    repo.write("PLAN.md", "- [ ] T0 Plain\n- [ ] T1 [P] Asks\n- [ ] T2 [P] Fails\n")
    repo.agentkit("run", "T1", "T2", "--parallel", "--onto", "night", exits=1)

    repo.sh("git stash -q; git switch -q night")

    assert [task for task, _, _ in listed(repo)] == ["T1", "T2"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("commit", ["true", "git commit -qm Move"])
def test_a_tick_counts_in_a_moved_plan_and_after_again(checked, commit):
    repo = checked.plan("- [ ] T1 [P] Fails", "- [x] T2 [P] Fails", "- [ ] T3 [P] Fails")
    repo.agentkit("run", "--all", "--again", exits=1)

    repo.sh(f"git mv PLAN.md TASKS.md; {commit}; sed -i 's/. . T1/[x] T1/' TASKS.md")

    assert [task for task, _, _ in listed(repo)] == ["T2", "T3"]


@pytest.mark.exhaustive
def test_a_flagged_landing_stays_listed_when_its_task_runs_again(checked):
    repo = checked.plan("- [ ] T1 Stubs")
    first = repo.agentkit("run", "T1").json["run"]
    repo.worker("touch other").agentkit("run", "T1", "--again")

    assert [item.run for item in api.attention(repo.project()).items] == [first]
    repo.agentkit("review", "--accept", f"{first}:T1")
    assert listed(repo) == []


@pytest.mark.exhaustive
def test_cancel_all_stops_the_workers_of_a_dead_run(checked):
    repo = checked.plan("- [ ] T1 Hangs")
    started = repo.agentkit("run", "T1", "--detach").json
    repo.await_note("began-T1")
    kill(started["supervisor_pid"])

    (cancelled,) = repo.agentkit("cancel", "--all").json["runs"]

    assert [task["state"] for task in cancelled["tasks"]] == ["cancelled"]
    until(lambda: not repo.processes())


@pytest.mark.exhaustive
def test_a_paused_run_is_listed_by_its_next_task(checked):
    repo = checked.plan("- [ ] T1 [P] One", "- [ ] T2 [P] Two", "- [ ] T3 [P] Three")
    repo.worker("note began; await go; touch $T")
    run = repo.agentkit("run", "--all", "--detach", "-j", "1").json["run"]
    repo.await_note("began")
    repo.agentkit("pause")
    repo.note("go")
    repo.agentkit("wait", exits=1)

    assert listed(repo) == [("T2", "waiting", "paused")]
    assert repo.agentkit("status").json["rest"]["not_started"] == 1
    repo.agentkit("cancel", run)
    assert listed(repo) == []


@pytest.mark.exhaustive
def test_the_keys_of_a_review_are_not_taken_for_answers(checked):
    repo = checked.plan("- [ ] T1 [P] Asks", "- [ ] T2 [P] Asks", "- [ ] T3 [P] Stubs")
    repo.agentkit("run", "--all", exits=1)

    repo.plain("review", stdin="s\nq\na\n")

    assert [state for _, state, _ in listed(repo)] == ["asking", "asking", "landed"]


@pytest.mark.exhaustive
def test_landings_past_the_limit_are_counted_apart_and_still_reviewed(checked, monkeypatch):
    repo = checked.plan("- [ ] T1 Stubs", "- [ ] T2 Plain")
    repo.agentkit("run", "--all")
    monkeypatch.setattr(attention, "MOST_LANDINGS", 1)

    assert api.attention(repo.project()).rest == api.Rest(landed=1, older=1)
    assert len(api.awaiting_verdict(repo.project())) == 2


@pytest.mark.exhaustive
def test_changed_tests_are_listed_unless_the_user_approved_them(repo):
    tests = {f"tests/{name}.sh": f"grep -q old {name}\n" for name in ("T1", "T2")}
    repo.commit({"T1": "old\n", "T2": "old\n", **tests}).settings(run={"checks": [RUN_TESTS]})
    repo.plan("- [ ] T1 [P] One — tests: change", "- [ ] T2 [P] Two")
    ended = repo.worker("sed -i s/old/new/ $T tests/$T.sh").agentkit("run", "--all", exits=1)
    assert flags(ended, "T2") == {"tests-changed": ["tests/T2.sh (changed)", "not accepted"]}

    repo.agentkit("land", "T2")

    assert listed(repo) == [("T1", "landed", "flagged")]


@pytest.mark.exhaustive
def test_a_denied_tool_is_flagged(checked):
    ended = checked.plan("- [ ] T1 Plain").agentkit("run", "T1")

    checked.project().ledger.update_entry(ended.json["run"], "T1", denied_tools=("git push",))

    assert flags(checked.status(), "T1") == {"denied-tool": ["git push"]}
    assert listed(checked) == [("T1", "landed", "flagged")]
