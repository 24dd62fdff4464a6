"""Runs on a real Dask cluster, as a user starts them."""

import os
import re
import select
import signal
import socket
import subprocess
import sys
from contextlib import closing

import pytest

from agentkit import api
from agentkit.hosts.cluster.access import Certificates, parse_address
from agentkit.hosts.cluster.client.link import Link
from tests.support.agents import agent_env
from tests.support.cluster import cluster as cluster
from tests.support.cluster import write_settings
from tests.support.dashboard import Dashboard
from tests.support.model_server import shell, wait
from tests.support.real import model as model
from tests.support.real import reports
from tests.support.repo import KEY, Repo, is_running, kill, until
from tests.support.scripts import for_tasks

exhaustive = pytest.mark.exhaustive
HOSTS_OWN = "only-this-host-knows-8c1f52e7"
ASK = '{"decision": "ask", "summary": "Unsure.", "questions": [{"question": "Which?"}]}'
HALF_THEN_WHOLE = """
if [ -e half.txt ]; then echo "$HOST" >whole.txt; exit; fi
echo "$HOST" >half.txt; echo $$ >"$NOTES/pid"; echo "$HOST" >"$NOTES/host"
await go; echo late >late.txt; note late
"""


def tasks(count):
    return [f"- [ ] T{n} Write — files: T{n}.txt" for n in range(1, count + 1)]


def has_snapshot(repo, name):
    return any(repo.run("git", "cat-file", "-e", f"{r}:{name}").code == 0 for r in repo.own_refs())


def halfway(repo, cluster):
    """The name of the host on which T1 waits, once its first file has reached the repository."""
    repo.plan("- [ ] T1 Write").worker(HALF_THEN_WHOLE).settings(run={"snapshot_every": "0.2s"})
    cluster.run("--all", "--detach")
    return until(lambda: has_snapshot(repo, "half.txt") and (repo.noted("host") or "").strip())


def test_turns_setup_and_checks_run_on_hosts_over_tls_and_the_work_lands(repo, cluster):
    repo.env["COORDINATOR_ONLY"] = "yes"
    repo.commit({".gitignore": ".env\nbuilt\nready\n"}).write(".env", "MODE=local\n")
    repo.plan(*tasks(4)).worker("""
        note "on-$HOST"; await on-a; await on-b
        test -e ready && test -s "$AGENTKIT_HANDOFF" || exit 3
        echo "$HOST ${COORDINATOR_ONLY-} $(cat .env 2>/dev/null)" >"$T.txt"; echo "wrote $T"
    """)
    repo.settings(
        run={"checks": ['test "$HOST" && touch built', "test -e built -a -e ready"]},
        worktree={"setup": 'test "$HOST" && touch ready', "keep": ["ready"], "copy": [".env"]},
    )
    cluster.start("a", "b", tls=True)

    refused = repo.agentkit("run", "--all", exits=2)
    assert (refused.error.code, repo.noted("started")) == ("local-host", None)
    ended = cluster.run("--all")

    assert set(ended.states.values()) == {"landed"}, ended
    assert {repo.read(f"T{n}.txt").strip() for n in range(1, 5)} == {"a", "b"}
    assert "wrote T1" in repo.plain("logs", "T1").out
    repo.agentkit("verify")


@pytest.mark.exhaustive
def test_a_lost_host_costs_only_the_work_since_its_last_snapshot(repo, cluster):
    first = halfway(repo, cluster.start("a", "b", patience="5s"))

    cluster.kill(first)
    task = repo.agentkit("wait").task("T1")

    assert (task.state, task.attempts) == ("landed", 1)
    assert {repo.read("half.txt"), repo.read("whole.txt")} == {"a\n", "b\n"}
    assert repo.noted("started") == "T1\nT1\n"
    assert f"host {first} is lost" in repo.plain("status").err


@pytest.mark.exhaustive
def test_logs_cancel_questions_and_a_dead_supervisor_work_as_they_do_locally(repo, cluster):
    repo.plan(*tasks(3)).worker(f"""
        echo "$T is at work"; echo draft >"$T.txt"
        case $T in
        T1) echo $$ >"$NOTES/pid"; note T1; await never ;;
        T2) case $BRIEF in *green*) echo green >T2.txt ;; *) report '{ASK}' ;; esac ;;
        T3) note T3; await go ;;
        esac
    """)
    started = cluster.start("a", slots=3).run("--all", "--detach")
    repo.await_note("T1")
    repo.await_note("T3")
    until(lambda: "T1 is at work" in "".join(api.logs(repo.project(), "T1")))
    until(lambda: repo.status().states["T2"] == "asking")

    kill(started.json["supervisor_pid"])
    repo.note("go")
    repo.agentkit("answer", "T2", "green")
    repo.agentkit("cancel", "T1")
    ended = repo.agentkit("wait", exits=1)

    assert ended.states == {"T1": "cancelled", "T2": "landed", "T3": "landed"}
    assert repo.file_at(ended.task("T1").branch, "T1.txt") == "draft"
    assert not is_running(repo.noted("pid"))
    assert repo.read("T2.txt") == "green\n"
    assert sorted(repo.noted("started").split()) == ["T1", "T2", "T2", "T3"]


def test_what_comes_back_is_gated_and_a_hosts_secrets_stay_there(repo, cluster):
    write_settings(cluster.home("a"), env={"pass": ["DEPLOY_TOKEN"]})
    cluster.start(send_copies=True).add("a", slots=6, env={"DEPLOY_TOKEN": HOSTS_OWN})
    repo.commit({".gitignore": "*.env\n"}).write("app.env", "MODE=test\n")
    repo.write("keys.env", "ANTHROPIC_API_KEY=made-up-for-this-test\n")
    repo.plan(*tasks(4), "- [ ] T5 Hang — files: T5.txt; timeout: 1s").worker(f"""
        case $T in
        T1) echo "use $DEPLOY_TOKEN" | tee T1.txt ;;
        T2) echo "token = {KEY}" >T2.txt ;;
        T3) echo x >.agentkit.toml; git add -f .agentkit.toml ;;
        T4) cat *.env >T4.txt ;;
        T5) await never ;;
        esac
    """)
    repo.settings(worktree={"copy": ["*.env"]})

    ended = cluster.run("--all", "--attempts=1", exits=1)

    failures = [ended.task(f"T{n}").failure for n in range(1, 6)]
    assert failures == ["secret", "secret", "gate", None, "timeout"], ended
    assert repo.read("T4.txt") == "MODE=test\n"
    assert "use [masked]" in repo.plain("logs", "T1").out
    assert repo.run("grep", "-r", HOSTS_OWN, ".").code == 1
    assert HOSTS_OWN not in repo.git("cat-file", "--batch", "--batch-all-objects")


@pytest.fixture
def untouched_port():
    """A port of the test's own, which must get no call."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]
        assert not select.select([server], [], [], 0)[0]


@pytest.mark.parametrize(
    ("host", "code"), [("tcp://0.0.0.0", "tls-required"), ("127.0.0.1", "no-certificates")]
)
def test_without_tls_only_loopback_is_contacted(repo, untouched_port, host, code):
    repo.plan(*tasks(1)).worker("true")

    refused = repo.agentkit("run", "--all", "--cluster", f"{host}:{untouched_port}", exits=2)

    assert refused.error.code == code


@exhaustive
def test_a_repositorys_settings_cannot_name_a_cluster(repo, untouched_port):
    repo.plan(*tasks(1)).worker("echo x >$T.txt")
    repo.settings(cluster={"address": f"tcp://127.0.0.1:{untouched_port}"})

    ended = repo.agentkit("run", "--all")

    assert ended.states == {"T1": "landed"}
    assert "cluster" in ended.out


@exhaustive
@pytest.mark.parametrize(
    ("attributes", "flags", "code"),
    [("*.bin filter=lfs -text", [], "cannot-travel"), ("", ["--mode=direct"], "usage")],
)
def test_what_a_cluster_cannot_do_is_refused_first(repo, untouched_port, attributes, flags, code):
    repo.commit({"assets/.gitattributes": attributes}).plan(*tasks(1)).worker("true")

    refused = repo.agentkit(
        "run", "T1", f"--cluster=tcp://127.0.0.1:{untouched_port}", *flags, exits=2
    )

    assert refused.error.code == code


@exhaustive
def test_a_host_that_was_cut_off_and_comes_back_lands_nothing(repo, cluster):
    first = halfway(repo, cluster.start("a", "b", patience="5s"))
    frozen = cluster.processes[first]

    frozen.send_signal(signal.SIGSTOP)
    repo.note("go")
    repo.await_note("late")
    until(lambda: repo.status().states == {"T1": "landed"})
    frozen.send_signal(signal.SIGCONT)
    repo.worker("echo again >again.txt")

    cluster.run("--prompt", "Write again")
    assert repo.read("again.txt") == "again\n"
    assert repo.subjects().count("T1: Write") == 1
    assert not repo.has("late.txt")


@exhaustive
def test_checks_start_again_elsewhere_when_their_host_is_lost(repo, cluster):
    build = 'echo "$HOST" >built; echo "$HOST" >>"$NOTES/built"'
    use = (
        'test -e built; echo "$HOST" >>"$NOTES/used"; until [ -e "$NOTES/go" ]; do sleep 0.1; done'
    )
    repo.commit({".gitignore": "built\n"}).plan(*tasks(1)).worker("echo x >$T.txt")
    cluster.start("a", "b").run("--all", "--detach", "--check", build, "--check", f"set -e; {use}")
    first = until(lambda: (repo.noted("used") or "").strip())

    cluster.kill(first)
    repo.note("go")
    task = repo.agentkit("wait").task("T1")

    assert (task.state, task.attempts) == ("landed", 1)
    assert sorted(repo.noted("built").split()) == ["a", "b"]


@exhaustive
def test_a_host_that_restarts_ends_what_it_left_running_and_is_sent_no_history(repo, cluster):
    repo.commit({"noise": os.urandom(100_000).hex()})
    halfway(repo, cluster.start("a", patience="60s"))

    cluster.kill("a")
    cluster.add("a")

    assert repo.agentkit("wait").states == {"T1": "landed"}
    assert not is_running(repo.noted("pid"))
    sizes = (re.search(r"([\d,]+) bytes? sent", event)[1] for event in cluster.events("placed"))
    first, second = (int(size.replace(",", "")) for size in sizes)
    assert second < 2000 < 100_000 < first


@exhaustive
def test_stopping_a_host_stops_its_workers_and_a_run_with_no_host_can_be_resumed(repo, cluster):
    halfway(repo, cluster.start("a", patience="3s"))

    cluster.processes["a"].terminate()
    cluster.processes["a"].wait(60)
    assert not is_running(repo.noted("pid"))
    task = repo.agentkit("wait", exits=1).task("T1")
    assert (task.state, task.reason) == ("interrupted", "no-host")
    cluster.add("b")

    assert repo.agentkit("resume").states == {"T1": "landed"}
    assert (repo.read("half.txt"), repo.read("whole.txt")) == ("a\n", "b\n")


@exhaustive
def test_a_lost_scheduler_interrupts_the_run_and_keeps_its_work(repo, cluster):
    repo.settings(worktree={"setup": 'touch "$NOTES/set-up-${HOST-here}"'})
    halfway(repo, cluster.start("a", patience="5s"))

    cluster.kill("scheduler")
    task = repo.agentkit("wait", exits=1).task("T1")

    assert (task.state, task.reason) == ("interrupted", "cluster-unreachable")
    repo.note("go")
    assert repo.agentkit("run", "--all", "--cluster", "none").states == {"T1": "landed"}
    assert repo.read("half.txt") == "a\n"
    assert repo.noted("set-up-here") is not None


@exhaustive
def test_every_kind_of_change_comes_back_from_a_shallow_clone(repo, cluster):
    repo.commit({"old.txt": "old\n", "gone.txt": "gone\n", "dir/x": "x\n", ".gitignore": "*.log\n"})
    repo.plan("- [ ] T1 Change everything")
    repo.git("clone", "-q", "--depth=1", f"file://{repo.path}", str(repo.base / "clone"))
    clone = repo.at(repo.base / "clone")
    clone.sh("git config user.name U; git config user.email u@example.invalid")
    clone.worker(r"""
        git mv old.txt new.txt; git commit -qm Mine; rm -r gone.txt dir; echo file >dir
        ln -s new.txt link; chmod +x README.md; echo x >"$(printf 'odd \377\nname')"
        echo kept >forced.log; git add -f forced.log; echo litter >other.log
        head -c 9000000 /dev/urandom >big.bin; seq 900000
    """)
    cluster.start("a")

    clone.agentkit("run", "--all", "--allow-local", "--check=test -L link")
    changes = clone.git("show", "--no-renames", "--name-status", "--format=", "--", ":!.agentkit")
    assert set(changes.splitlines()) == {
        *("M\tPLAN.md", "M\tREADME.md", "D\tgone.txt", "D\tdir/x", "D\told.txt", "A\tdir"),
        *("A\tnew.txt", "A\tlink", "A\tforced.log", "A\tbig.bin", 'A\t"odd \\377\\nname"'),
    }
    assert clone.plain("logs", "T1").out.split()[-900000:] == [*map(str, range(1, 900001))]


@exhaustive
def test_a_worker_on_a_host_uses_git_and_its_stash_is_kept_there(repo, cluster):
    repo.plan("- [ ] T1 Write").worker("""set -e
        git config user.name W; git config user.email w@example.invalid
        touch side; git stash -qu; git switch -qc mine; touch a; git add a; git commit -qm a""")
    cluster.start("a")

    ended = cluster.run("--all", "--check", "git branch mine")

    assert (ended.states, repo.has("a"), repo.has("side")) == ({"T1": "landed"}, True, False)
    (warning,) = ended.json["warnings"]
    assert "in its stash is saved on refs/agentkit/aside/kept/" in warning


@exhaustive
def test_a_repository_with_sha256_ids_and_a_hook_of_its_own(repo, cluster):
    other = Repo(repo.base, repo.base / "other").init("--object-format=sha256")
    other.plan(*tasks(1)).worker("echo x >$T.txt").settings(worktree={"setup": "touch ready"})
    other.write(".git/hooks/pre-commit", 'test -z "$HOST" -a -e ready\n')
    other.sh("chmod +x .git/hooks/pre-commit")
    cluster.start("a")

    assert other.agentkit("run", "--all", "--allow-local").states == {"T1": "landed"}


@exhaustive
@pytest.mark.parametrize(
    ("flags", "setup", "failure"),
    [
        (["--check=echo more >>T1.txt"], "true", "check"),
        (["--check=echo it broke; exit 4"], "true", "check"),
        ([], "touch unkept; " + for_tasks("exit 5"), "setup"),
    ],
)
def test_failures_on_a_host_have_their_usual_classes(repo, cluster, flags, setup, failure):
    repo.plan(*tasks(1)).worker("echo x >$T.txt").settings(worktree={"setup": setup})

    assert (
        cluster.start("a").run("--all", "--attempts=1", *flags, exits=1).task("T1").failure
        == failure
    )


@exhaustive
def test_hosts_are_told_apart_by_machine_id_alone(repo, cluster):
    if subprocess.run(
        ["unshare", "--mount", "mount", "--bind", "/etc/machine-id", "/etc/machine-id"]
    ).returncode:
        pytest.skip("needs mount namespaces and /etc/machine-id")
    hide = 'for f in /etc /var/lib/dbus; do mount --bind "$0" $f/machine-id; done; exec "$@"'
    cluster.start()
    for name, identity in (("elsewhere", "1" * 32), ("nameless", "")):
        (repo.base / name).write_text(identity)
        cluster.add(name, within=("unshare", "--mount", "sh", "-c", hide, str(repo.base / name)))
    repo.plan(*tasks(1)).worker("echo $HOST >$T.txt")

    assert repo.agentkit("run", "--all", exits=2).error.code == "unknown-host"
    cluster.kill("nameless")
    until(lambda: len(api.cluster_hosts(repo.env)) == 1)
    assert repo.agentkit("run", "--all").states == {"T1": "landed"}


@exhaustive
def test_a_worker_without_agentkit_is_left_out_and_a_missing_provider_is_named(repo, cluster):
    cluster.start("a")
    bare = [sys.executable, "-m", "dask", "worker", cluster.address, "--name=bare", "--no-nanny"]
    cluster.spawn("bare", [*bare, "--dashboard-address=127.0.0.1:0"], repo.env)
    cluster.await_host("bare")
    repo.plan(*tasks(1)).worker("echo $HOST >$T.txt")

    listed = repo.plain("cluster", "hosts", "--allow-local").out
    assert re.search(r"a +ready +2 tasks at once.*\nbare +refused", listed)
    assert (
        "no host in the cluster has codex" in cluster.run("--all", "--provider=codex", exits=2).out
    )
    assert cluster.run("--all").states == {"T1": "landed"}


@exhaustive
def test_a_review_and_a_patch_run_on_a_host_too(repo, cluster):
    patch = r"--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1 @@\n+%s\n"
    repo.worker(f"""test "$AGENTKIT_READ_ONLY" && printf -- '{patch}' "$HOST" """)
    cluster.start("a")

    reviewed = cluster.run("--prompt=Look", "--mode=review", '--check=test "$HOST"')
    patched = cluster.run("--prompt=Add it", "--mode=patch", "--check=test -e new.txt")

    assert [*reviewed.states.values(), *patched.states.values()] == ["done", "landed"]
    assert repo.read("new.txt") == "a\n"


@exhaustive
def test_a_large_patch_lands_whole_and_one_with_a_hosts_secret_not_at_all(repo, cluster):
    write_settings(cluster.home("a"), env={"pass": ["DEPLOY_TOKEN"]})
    cluster.start().add("a", slots=4, env={"DEPLOY_TOKEN": HOSTS_OWN})
    repo.plan(*tasks(4)).worker(r"""
        adds() { printf -- '--- /dev/null\n+++ b/%s\n@@ -0,0 +1 @@\n' "$T.txt"; sed s/^/+/; }
        case $T in
        T1) seq 200000 | adds >.agentkit/out/answer.patch ;;
        T2) echo "$DEPLOY_TOKEN" | adds >.agentkit/out/answer.patch ;;
        T3) echo "$DEPLOY_TOKEN" | adds ;;
        T4) echo "I saw $DEPLOY_TOKEN."; echo '```diff'; echo clean | adds; echo '```' ;;
        esac
    """)

    ended = cluster.run("--all", "--mode=patch", "--attempts=1", exits=1)

    assert [ended.task(f"T{n}").failure for n in range(1, 5)] == [None, "secret", "secret", None]
    assert (len(repo.read("T1.txt").split()), repo.read("T4.txt")) == (200000, "clean\n")
    assert repo.run("grep", "-r", HOSTS_OWN, ".").code == 1


@exhaustive
def test_a_review_sends_uncommitted_files_but_no_copies(repo, cluster):
    repo.write("draft.txt", "").write("local.env", "MODE=local\n")
    repo.worker('ls >"$NOTES/seen"; echo Fine.').settings(worktree={"copy": ["*.env"]})

    cluster.start("a").run("--prompt=Look", "--mode=review")
    assert repo.noted("seen").split() == ["README.md", "draft.txt"]


@exhaustive
def test_a_turn_on_a_host_is_followed_live_and_gets_its_second_opinion_there(repo, cluster):
    approves = '{"decision": "done", "summary": "Good.", "verdict": "approve"}'
    critic = ["sh", "-c", f"test \"$HOST\" && grep -q a T1.txt && echo '{approves}'"]
    repo.plan(*tasks(1)).worker("echo thinking; await go; echo $HOST >$T.txt; echo written")
    repo.settings(review={"provider": "critic"}, providers={"critic": {"command": critic}})
    cluster.start("a", slots=1).run("--all", "--detach")
    follower, dash = repo.spawn("logs", "T1", "-f"), Dashboard(repo)

    until(lambda: "thinking" in dash.get("/api/log?task=T1").text)
    until(lambda: "thinking" in dash.get("/api/status").text)
    repo.note("go")
    task = repo.agentkit("wait").task("T1")

    assert repo.envelope(task, "result")["agentkit"]["review"]["verdict"] == "approve"
    assert repo.finish(follower).json == {"log": "thinking\nwritten\n"}


@exhaustive
def test_no_turn_waits_at_a_full_host_while_another_has_room_for_its_account(repo, cluster):
    def script(**work):
        return {"script": {"command": ["sh"], "accounts": {"work": work}}}

    cluster.start()
    write_settings(repo.home, providers=script(), cluster={"address": cluster.address})
    for name, slots, jobs in (("a", 16, 1), ("b", 2, 2)):
        write_settings(cluster.home(name), providers=script(jobs=jobs))
        cluster.add(name, slots=slots)
    repo.plan(*tasks(3)).worker("note $T; await T1; await T2; await T3; echo $HOST >$T.txt")

    cluster.run("--all", "--account=work")
    assert sorted(repo.read(f"T{n}.txt") for n in (1, 2, 3)) == ["a\n", "b\n", "b\n"]


@exhaustive
def test_a_link_does_not_outlast_its_scheduler(repo, cluster):
    access = parse_address(cluster.start("a").address, Certificates(repo.base))
    with closing(Link(access, allow_local=True, patience=20)) as link:
        cluster.kill("scheduler")
        until(lambda: not link.is_up)
        cluster.start_scheduler()
        until(lambda: link._client.status != "connecting")

        assert not link.is_up


@exhaustive
def test_checks_that_the_train_cuts_short_start_again_on_the_tree_that_lands(repo, cluster):
    first = "echo T?.txt >built"
    second = """case $(cat built) in
        T1.txt) touch "$NOTES/first"; until [ -e "$NOTES/stacked" ]; do sleep 0.1; done; exit 1 ;;
        "T1.txt T2.txt") touch "$NOTES/stacked"; sleep 900 ;;
        *) cat built >>"$NOTES/passed" ;;
    esac"""
    repo.commit({".gitignore": "built\n"}).plan(*tasks(2))
    repo.worker("test $T = T1 || await first; echo x >$T.txt")

    ended = cluster.start("a").run(
        "--all", "--attempts=1", "--check", first, "--check", for_tasks(second), exits=1
    )

    assert ended.states == {"T1": "failed", "T2": "landed"}
    assert repo.noted("passed") == "T2.txt\n"


def with_agents(repo, cluster, model, *names):
    """The agents and their keys are on the hosts alone."""
    cluster.start()
    for name in names:
        cluster.add(name, env=agent_env(cluster.home(name), model.url))
    repo.env = Repo(repo.base).env
    return repo.plan("- [ ] T1 Greet")


@exhaustive
@pytest.mark.parametrize("agent", ["claude", "codex", "copilot", "gemini"])
def test_a_real_agent_gets_its_messages_and_resumes_on_its_own_host(repo, cluster, model, agent):
    held, asks = wait(), reports("Unsure.", "ask", questions=[{"question": "Which?"}])
    greet = shell("echo hi > hello.txt")
    model.script("Greet", held, shell("echo first-step"), asks, greet, reports("Greeted."))
    with_agents(repo, cluster, model, "a", "b")
    cluster.run("--all", "--provider", agent, "--detach")
    assert held.reached.wait(90)
    if agent != "gemini":
        repo.agentkit("send", "T1", "use the v2 API")
        until(lambda: list(repo.base.glob("host-*/**/inbox/pending")))
    held.gate.set()
    assert repo.agentkit("wait", exits=1).states == {"T1": "asking"}

    repo.agentkit("answer", "T1", "the short one")
    ended = repo.agentkit("wait")

    assert ended.states == {"T1": "landed"}, ended
    assert ended.task("T1").tokens > 0
    last = model.requests_for("Greet")[-1].text
    assert all(words in last for words in ("first-step", "the short one"))
    assert agent == "gemini" or "use the v2 API" in last
    assert len({re.search(r"on host (\w+)", e)[1] for e in cluster.events("placed")}) == 1
    assert "did not run agentkit's drain hook" not in ended.out


@exhaustive
def test_a_session_whose_host_has_gone_starts_afresh_from_its_snapshot(repo, cluster, model):
    asks = reports("Unsure.", "ask", questions=[{"question": "Which?"}])
    model.script("Greet", shell("echo first-step > hello.txt"), asks, reports("Greeted."))
    with_agents(repo, cluster, model, "a")
    assert cluster.run("--all", "--provider=claude", exits=1).states == {"T1": "asking"}
    cluster.kill("a")
    cluster.add("b", env=agent_env(cluster.home("b"), model.url))

    repo.agentkit("answer", "T1", "the short one")

    assert repo.agentkit("wait").states == {"T1": "landed"}
    assert repo.read("hello.txt") == "first-step\n"
    last = model.requests_for("Greet")[-1].text
    assert ("the short one" in last, "first-step" in last) == (True, False)
