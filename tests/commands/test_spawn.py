"""Workers that start children, within a grant."""

import json

import pytest

from tests.support.model_server import shell
from tests.support.real import model as model
from tests.support.real import reports
from tests.support.repo import KEY, until
from tests.support.scripts import for_tasks

# `ask NAME TOKENS` and `look NAME [--wait]` leave their answers in the notes.
_VERBS = """\
ask() { echo "Part $1" | agentkit spawn --prompt-file - --reserve-tokens "$2" >"$NOTES/ask-$1"; }
field() { sed "s/.*\\"$1\\": \\"\\([^\\"]*\\)\\".*/\\1/" "$NOTES/$2"; }
look() { agentkit spawn --request-id "$(field requestId "ask-$1")" $2 >"$NOTES/look-$1"; }
take() { look "$1" --wait; eval "$(field takeIn "look-$1")"; }
PART=$(echo "$BRIEF" | sed -n 's/^Part //p')
"""


def family(repo, parent, child):
    repo.plan("- [ ] T1 Divide and conquer")
    return repo.worker(f'{_VERBS}if [ -n "$PART" ]; then\n{child}\nelse\n{parent}\nfi')


def grant(children=2, tokens=1000, depth=1):
    return "--spawn-grant", json.dumps({"depth": depth, "children": children, "tokens": tokens})


def said(repo, name):
    return json.loads(repo.noted(name))


def test_child_starts_from_its_parents_work_and_is_taken_in(repo):
    family(
        repo,
        parent="echo mine >parent.txt; ask a 100; mkdir sub; cd sub; take a\n"
        'git show "$(field branch look-a):child.txt" >$NOTES/shown',
        child="""cp parent.txt child.txt; report '{"decision":"done","summary":"Copied."}'""",
    )

    task = repo.agentkit("run", "T1", "-j", "1", "--check", "test -e child.txt", *grant()).task(
        "T1"
    )

    name = f"{task.dispatch}.c1"
    assert said(repo, "ask-a") == {
        "disposition": "spawn-requested",
        "requestId": name,
        "state": "requested",
    }
    looked = said(repo, "look-a")
    assert (looked["state"], looked["report"]["summary"]) == ("done", "Copied.")
    assert looked["branch"].startswith("agentkit/")
    assert repo.noted("shown") == "mine\n"
    assert (task.state, repo.read("child.txt")) == ("landed", "mine\n")
    assert [(child["id"], child["dispatch"]) for child in task.children] == [(name, name)]
    assert repo.envelope(task, "handoff")["grant"] == {"depth": 1, "children": 2, "tokens": 1000}
    assert "agentkit spawn --prompt-file" in repo.noted("brief-T1-1")
    assert "agentkit spawn" not in repo.noted(f"brief-{name}-1")
    assert "+mine" in repo.plain("diff", name).out
    assert repo.agentkit("show", task.dispatch[:8]).json["id"] == "T1"
    assert repo.agentkit("land", name, exits=1).error.code == "nested-task"
    assert repo.own_refs() == [f"refs/agentkit/{name}"]
    repo.agentkit("gc", "--older-than", "0s")
    assert repo.own_refs() == []


@pytest.mark.parametrize("text", ['{"depth":1,"children":1,"tokens":101}', "["])
def test_bad_grant_is_wrong_usage(repo, text):
    options = ("--spawn-grant", text, "--reserve-tokens", "100")

    repo.worker(":").agentkit("run", "--prompt", "x", *options, exits=2)


@pytest.mark.exhaustive
def test_refusals_in_their_order(repo):
    def refusal(place=repo, **identity):
        env = {f"AGENTKIT_{name.upper()}": value for name, value in identity.items()}
        caller = place.at(place.path)
        caller.env = repo.env | env
        result = caller.agentkit(
            "spawn", "--prompt-file", "-", "--reserve-tokens", "1", stdin="x", exits=1
        )
        assert result.json["disposition"] == "refused"
        return result.json["reason"]

    assert refusal() == "not-worker-session"
    assert refusal(task="T1") == "identity-incomplete"
    assert refusal(task="T1", dispatch="d-0") == "no-dispatch-run"
    assert not repo.has(".git/agentkit")

    family(repo, '[ "$AGENTKIT_ATTEMPT" = 2 ] || exit 1; note working; await go; : >x', ":")
    repo.agentkit("run", "T1", "--detach")
    repo.await_note("working")
    name = repo.agentkit("status").task("T1").dispatch
    slot = repo.at(repo.path / ".agentkit/dispatch-worktrees/1")
    assert refusal(task="T1", dispatch=name) == "no-matching-dispatch"
    assert refusal(slot, task="T2", dispatch=name) == "no-matching-dispatch"
    assert refusal(slot, task="T1", dispatch="d-") == "identity-ambiguous"
    assert refusal(slot, task="T1", dispatch=name) == "spawning-denied"
    repo.agentkit("pause")
    assert refusal(slot, task="T1", dispatch=name) == "run-paused"
    assert not slot.has(".agentkit/out/spawn")
    repo.note("go")
    repo.agentkit("wait")
    assert refusal(slot, task="T1", dispatch=name) == "granter-not-running"


def test_worker_that_is_being_cancelled_is_refused(repo):
    family(repo, "trap 'ask a 1; exit' TERM; note working; await never", ":")
    repo.agentkit("run", "T1", "--detach", *grant())
    repo.await_note("working")

    repo.agentkit("cancel")

    assert said(repo, "ask-a")["reason"] == "run-cancelled"


@pytest.mark.exhaustive
def test_grant_bounds_depth_live_children_and_tokens(repo):
    family(
        repo,
        parent="ask a 60; ask b 1; note go; look a --wait; ask c 41; ask d 40; look d --wait\n"
        'agentkit spawn --request-id d-000000000000.c1 >"$NOTES/other"; : >x',
        child="await go; ask deeper 1 || :",
    )

    task = repo.agentkit("run", "T1", *grant(children=1, tokens=100)).task("T1")

    answers = [said(repo, name) for name in ("ask-deeper", "ask-b", "ask-c", "other")]
    assert [answer["reason"] for answer in answers] == [
        "depth-exceeded",
        "concurrency-exceeded",
        "budget-exceeded",
        "unknown-request",
    ]
    assert said(repo, "ask-d")["requestId"] == f"{task.dispatch}.c2"


@pytest.mark.exhaustive
def test_racing_requests_never_overspend_and_ending_the_parent_ends_its_children(repo):
    family(
        repo,
        parent="for n in 1 2 3 4 5; do ask $n 40 & done; wait\n"
        'until [ "$(wc -l <"$NOTES/working")" = 2 ]; do sleep 0.02; done; : >x',
        child='echo half >half.txt; echo >>"$NOTES/working"; await never',
    )
    repo.note("working")

    task = repo.agentkit("run", "T1", *grant(children=4, tokens=100)).task("T1")

    answers = [said(repo, f"ask-{n}") for n in range(1, 6)]
    assert sorted(a.get("reason", "") for a in answers) == ["", "", *["budget-exceeded"] * 3]
    assert (task.state, [child["state"] for child in task.children]) == (
        "landed",
        ["cancelled", "cancelled"],
    )
    assert repo.file_at(f"refs/agentkit/{task.dispatch}.c1", "half.txt") == "half"
    until(lambda: not repo.processes())


@pytest.mark.exhaustive
def test_child_that_cannot_start_is_not_shown_under_its_parent(repo):
    family(repo, "ask a 1; look a --wait; : >x", ":")
    repo.settings(worktree={"setup": "touch unkept; " + for_tasks('[ "$AGENTKIT_TASK" = T1 ]')})

    task = repo.agentkit("run", "T1", *grant()).task("T1")

    assert (task.state, task.children) == ("landed", [])
    assert (said(repo, "look-a")["state"], said(repo, "look-a")["failure"]) == ("failed", "setup")


def test_child_gets_no_branch_over_its_parents_secret(repo):
    family(repo, f'echo "token = {KEY}" >key; ask a 1; take a; rm key', "echo x >child.txt")

    assert repo.agentkit("run", "T1", *grant()).states == {"T1": "landed"}
    assert said(repo, "look-a")["branch"].startswith("refs/agentkit/")


@pytest.mark.exhaustive
def test_child_outlives_a_dead_supervisor_and_is_not_started_twice(repo):
    family(repo, "ask a 1; await resumed; take a", "note working; await go; echo x >child.txt")
    supervisor = repo.agentkit("run", "T1", "--detach", *grant()).json["supervisor_pid"]
    repo.await_note("working")
    until(lambda: repo.noted("ask-a"))
    repo.sh(f"kill -9 {supervisor}")
    until(lambda: not repo.status().json["live"])

    repo.agentkit("resume", "--detach")
    repo.note("resumed")
    repo.note("go")

    assert (repo.agentkit("wait").states, repo.read("child.txt")) == ({"T1": "landed"}, "x\n")
    assert len(repo.noted("started").split()) == 2


@pytest.mark.exhaustive
def test_user_cancels_one_child(repo):
    family(repo, "ask a 1; look a --wait; : >x", "note working; await never")
    repo.agentkit("run", "T1", "--detach", *grant())
    repo.await_note("working")

    repo.agentkit("cancel", repo.agentkit("status").task("T1").dispatch + ".c1")

    assert repo.agentkit("wait").states == {"T1": "landed"}
    assert said(repo, "look-a")["state"] == "cancelled"


@pytest.mark.exhaustive
@pytest.mark.parametrize("sandbox", ["ours", "its own"])
def test_real_codex_spawns_from_inside_a_sandbox(repo, model, sandbox):
    if sandbox == "its own":
        repo.unconfined()
    script = """\
touch "$(git rev-parse --git-common-dir)/../../../probe" || echo sandboxed >proof.txt
echo "Write the helper" | agentkit spawn --prompt-file - --reserve-tokens 5000
agentkit spawn --request-id "$AGENTKIT_DISPATCH.c1" --wait >.agentkit/out/child.json
eval "$(sed 's/.*"takeIn": "\\([^"]*\\)".*/\\1/' .agentkit/out/child.json)"
"""
    waits = shell("until [ -e helper.txt ]; do sleep 0.2; done")
    model.script("# Task T1", shell(script), *[waits] * 3, reports("Took it in."))
    model.script("Write the helper", shell("echo help >helper.txt"), reports("Wrote it."))
    with (repo.home / ".codex/config.toml").open("a") as config:  # the repository is in /tmp
        config.write("\n[sandbox_workspace_write]\nexclude_slash_tmp = true\n")
    repo.plan("- [ ] T1 Delegate")

    task = repo.agentkit("run", "T1", "--provider", "codex", *grant(tokens=5000)).task("T1")

    assert (task.state, repo.read("helper.txt")) == ("landed", "help\n")
    assert repo.read("proof.txt") == "sandboxed\n"
    assert task.tokens > task.children[0]["tokens"] > 0
