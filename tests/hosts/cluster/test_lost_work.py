"""A worker's last edits come back, whichever process of a real cluster is lost."""

import re
import shutil
import signal

import pytest

from tests.support.cluster import cluster as cluster
from tests.support.cluster import write_settings
from tests.support.repo import is_running, until

exhaustive = pytest.mark.exhaustive
HOSTS_OWN = "only-this-host-knows-8c1f52e7"
EDIT_THEN_FINISH = """
if [ -e "$NOTES/pid" ]; then ls >"$NOTES/found"; note again; await finish; echo "$HOST" >whole.txt
else {edit}; echo "$HOST" >"$NOTES/host"; echo $$ >"$NOTES/pid"; await never
fi
"""


def start_editing(repo, cluster, edit="echo edit >edit.txt", *, finish=True):
    """Return the host on which T1 has made an edit that is in no snapshot."""
    repo.plan("- [ ] T1 Write").worker(EDIT_THEN_FINISH.format(edit=edit))
    if finish:
        repo.note("finish")
    cluster.run("--all", "--detach")
    until(lambda: repo.noted("pid"))
    return repo.noted("host").strip()


def assert_continued(repo, ended):
    assert (ended.task("T1").state, ended.task("T1").attempts) == ("landed", 1), ended
    assert repo.read("edit.txt") == "edit\n"
    assert repo.noted("started") == "T1\nT1\n"


@pytest.mark.exhaustive
def test_a_killed_host_ends_its_agent_at_the_restart_and_the_task_keeps_the_edits(repo, cluster):
    start_editing(repo, cluster.start("a"))

    cluster.kill("a")
    cluster.add("a")

    assert not is_running(repo.noted("pid"))
    assert_continued(repo, repo.agentkit("wait"))


@exhaustive
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_host_that_is_shut_down_first_hands_its_edits_over(repo, cluster, number):
    big = "echo edit >edit.txt; head -c 9000000 /dev/urandom >big.bin"
    first = start_editing(repo, cluster.start("a", "b"), big)

    cluster.processes[first].send_signal(number)

    assert cluster.processes[first].wait(60) == 0
    assert "Traceback" not in cluster.log(first)
    assert_continued(repo, repo.agentkit("wait"))
    assert repo.read("whole.txt").strip() != first
    assert (repo.path / "big.bin").stat().st_size == 9000000


@exhaustive
def test_a_service_manager_that_signals_every_process_costs_no_attempt(repo, cluster):
    first = start_editing(repo, cluster.start("a", "b"))

    cluster.processes[first].terminate()
    repo.run("kill", repo.noted("pid").strip())

    assert_continued(repo, repo.agentkit("wait"))


@exhaustive
def test_a_task_waits_for_its_host_to_restart_although_another_is_free(repo, cluster):
    first = start_editing(repo, cluster.start("a", "b", patience="60s"))

    cluster.kill(first)
    until(lambda: cluster.events("lost"))
    cluster.add(first)

    assert_continued(repo, repo.agentkit("wait"))


@exhaustive
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("command", [("resume",), ("run", "--all", "--allow-local")])
def test_the_edits_outlast_the_scheduler(repo, cluster, number, command):
    start_editing(repo, cluster.start("a"))

    cluster.processes["scheduler"].send_signal(number)
    ended = repo.agentkit("wait", exits=1)
    assert "were left on host a" in " ".join(ended.json["warnings"])
    assert cluster.processes["a"].wait(60) == 1
    cluster.start_scheduler()
    cluster.add("a")

    ended = repo.agentkit(*command)
    assert_continued(repo, ended)
    assert "agentkit resume" not in " ".join(ended.json["warnings"])
    assert "settings that changed" not in ended.out


@exhaustive
def test_a_host_that_is_back_after_the_run_adds_to_the_snapshots_and_the_users_edits(repo, cluster):
    repo.commit({".gitignore": "local.py\n"}).settings(run={"snapshot_every": "0.2s"})
    edit = "echo draft >edit.txt; await killed; echo edit >edit.txt; echo x >local.py; note edited"
    repo.plan("- [ ] T1 Write").worker(EDIT_THEN_FINISH.format(edit=edit)).note("finish")
    cluster.start("a", patience="3s").run("--all", "--detach")
    mirror = until(lambda: list(repo.path.glob(".agentkit/*/*/edit.txt")))[0].parent

    cluster.kill("a")
    repo.note("killed")
    until(lambda: repo.noted("pid"))
    assert repo.agentkit("wait", exits=1).task("T1").reason == "no-host"
    (mirror / "mine.txt").write_text("mine\n")
    cluster.add("a")

    assert_continued(repo, repo.agentkit("resume"))
    assert repo.read("mine.txt") == "mine\n"
    assert "local.py" in repo.noted("found").split()


@exhaustive
def test_edits_that_come_back_too_late_are_saved_on_a_ref(repo, cluster):
    repo.settings(run={"checks": ["true"]})
    first = start_editing(repo, cluster.start("a", "b", patience="3s"), finish=False)

    cluster.kill(first)
    repo.await_note("again")
    cluster.add(first)
    repo.note("finish")
    ended = repo.agentkit("wait")

    on_host, here = dict.fromkeys(re.findall(r"refs/\S+", " ".join(ended.json["warnings"])))
    (cache,) = cluster.home(first).glob(".local/share/agentkit/host/repositories/*")
    assert repo.git("-C", str(cache), "show", f"{on_host}:edit.txt") == "edit"
    assert (repo.file_at(here, "edit.txt"), repo.has("edit.txt")) == ("edit", False)


@exhaustive
def test_cancel_names_the_ref_of_the_edits_that_a_killed_host_has(repo, cluster):
    start_editing(repo, cluster.start("a"))
    cluster.kill("a")

    (ref,) = re.findall(r"refs/agentkit/turns/\S+", repo.plain("cancel").err)

    cluster.add("a")
    (cache,) = cluster.home("a").glob(".local/share/agentkit/host/repositories/*")
    assert repo.git("-C", str(cache), "show", f"{ref}:edit.txt") == "edit"
    assert_continued(repo, repo.agentkit("resume"))


@exhaustive
def test_a_restart_ends_a_cancelled_agent_even_with_no_scheduler(repo, cluster):
    start_editing(repo, cluster.start("a", patience="60s"))
    cluster.kill("a")
    repo.agentkit("cancel", "T1")
    assert repo.agentkit("wait", exits=1).states == {"T1": "cancelled"}
    cluster.kill("scheduler")

    cluster.add("a", wait=False)

    until(lambda: "waiting for it" in cluster.log("a"))
    assert not is_running(repo.noted("pid"))
    cluster.start_scheduler()
    cluster.await_host("a")
    assert_continued(repo, repo.agentkit("resume", "T1"))


@exhaustive
def test_a_host_with_a_copy_of_anothers_folder_leaves_that_hosts_agent_running(repo, cluster):
    start_editing(repo, cluster.start("a"))
    repo.sh(f"cp -a {cluster.home('a')}/.local {cluster.home('b')}/")
    shutil.rmtree(cluster.home("b") / ".local/share/agentkit/host/dask")

    cluster.add("b")

    assert is_running(repo.noted("pid"))
    assert cluster.processes["a"].poll() is None


@exhaustive
def test_edits_that_are_fetched_after_a_restart_lack_the_hosts_secrets(repo, cluster):
    write_settings(cluster.home("a"), env={"pass": ["DEPLOY_TOKEN"]})
    cluster.start().add("a", env={"DEPLOY_TOKEN": HOSTS_OWN})
    edit = 'echo edit >edit.txt; echo "$DEPLOY_TOKEN" >in.txt; touch "$DEPLOY_TOKEN.txt"'
    start_editing(repo, cluster, edit)

    cluster.kill("a")
    cluster.add("a", env={"DEPLOY_TOKEN": HOSTS_OWN})

    assert_continued(repo, repo.agentkit("wait"))
    assert repo.run("sh", "-c", f"git cat-file --batch --batch-all-objects | grep {HOSTS_OWN}").code
