"""What a real scheduler and its hosts listen on, and why a machine cannot join them."""

import shutil
import signal
import socket
import sys
from importlib.metadata import distribution
from pathlib import Path

import psutil
import pytest

import agentkit
from agentkit import api
from agentkit.hosts.cluster import certificates
from agentkit.hosts.cluster.access import Certificates
from tests.support.cluster import cluster as cluster
from tests.support.repo import until

exhaustive = pytest.mark.exhaustive


def errors(repo, address, exits):
    """Return the error of a host and of a client, which must be the same."""
    host, client = (
        repo.agentkit("cluster", command, address, exits=exits).error
        for command in ("worker", "hosts")
    )
    assert (host.code, host.message, host.hint) == (client.code, client.message, client.hint)
    assert host.hint
    return host


def replace_certificates(repo):
    shutil.rmtree(repo.home / ".config/agentkit/cluster")
    repo.agentkit("cluster", "certs")


def listening(pid):
    """Return the addresses on which a process and its children listen."""
    top = psutil.Process(pid)
    sockets = (s for p in (top, *top.children(recursive=True)) for s in p.net_connections())
    return [f"{s.laddr.ip}:{s.laddr.port}" for s in sockets if s.status == psutil.CONN_LISTEN]


def test_other_certificates_are_named_as_the_cause(repo, cluster):
    cluster.start(tls=True).await_scheduler()
    replace_certificates(repo)

    refused = errors(repo, cluster.address, 1)

    assert refused.code == "cluster-unreachable"
    assert "has other certificates than this machine" in refused.message


@exhaustive
def test_a_certificate_from_another_authority_and_a_missing_key_are_named(repo, cluster):
    cluster.start(tls=True).await_scheduler()
    own, other = Certificates(repo.home / ".config/agentkit/cluster"), Certificates(repo.base / "c")
    certificates.create(other, 1)
    for file in (other.certificate, other.key):
        shutil.copy(file, own.folder)

    assert "refused this machine's certificate" in errors(repo, cluster.address, 1).message
    own.key.unlink()
    assert "key.pem, which is missing" in errors(repo, cluster.address, 2).message


@exhaustive
def test_an_expired_certificate_is_named(repo, cluster):
    certificates.create(Certificates(repo.home / ".config/agentkit/cluster"), 0)
    cluster.address = f"tls://127.0.0.1:{cluster.port}"
    repo.user_settings(cluster={"address": cluster.address})
    cluster.start_scheduler()

    assert "has expired" in errors(repo, cluster.await_scheduler().address, 1).message


@exhaustive
@pytest.mark.parametrize(
    ("tls", "scheme", "message"), [(True, "tcp", "requires TLS"), (False, "tls", "not use TLS")]
)
def test_tls_on_one_side_only_is_named(repo, cluster, tls, scheme, message):
    cluster.start(tls=tls).await_scheduler()
    if not tls:
        repo.agentkit("cluster", "certs")

    assert message in errors(repo, f"{scheme}://127.0.0.1:{cluster.port}", 1).message
    assert api.cluster_hosts(repo.env) == []


@exhaustive
def test_a_host_that_has_waited_for_the_scheduler_gives_the_same_error(repo, cluster):
    cluster.start(tls=True).kill("scheduler")
    cluster.add("a", wait=False)
    until(lambda: "waiting for it" in cluster.log("a"))

    replace_certificates(repo)
    cluster.start_scheduler()

    assert cluster.processes["a"].wait(60) == 1
    error, hint = cluster.log("a").splitlines()[-2:]
    assert ("other certificates" in error, hint.startswith("hint: ")) == (True, True)
    assert "Traceback" not in cluster.log("a")


@exhaustive
def test_a_name_can_be_taken_once(repo, cluster):
    cluster.start("a")

    refused = repo.agentkit("cluster", "worker", "--name=a", exits=2).error

    assert (refused.code, "--name" in refused.hint) == ("name-taken", True)


@exhaustive
def test_of_hosts_that_join_at_once_with_one_name_the_others_get_an_error(repo, cluster):
    cluster.start().kill("scheduler")
    for name in "abc":
        cluster.add(name, "--name=same", wait=False)
    until(lambda: all("waiting for it" in cluster.log(name) for name in "abc"))

    cluster.start_scheduler()

    until(lambda: [cluster.processes[name].poll() for name in "abc"].count(2) == 2)
    logs = "".join(map(cluster.log, "abc"))
    assert (logs.count("already has a host named same"), logs.count("Traceback")) == (2, 0)


@exhaustive
def test_a_host_replaces_its_dead_process_that_the_scheduler_still_lists(repo, cluster):
    cluster.start("a")
    earlier = cluster.processes["earlier"] = cluster.processes["a"]
    earlier.send_signal(signal.SIGSTOP)  # as after a power cut, its connection is never closed
    (cluster.home("a") / ".local/share/agentkit/host/lock").unlink()
    (before,) = api.cluster_hosts(repo.env)

    cluster.add("a")

    (after,) = api.cluster_hosts(repo.env)
    assert (after.id, after.address != before.address) == (before.id, True)


@exhaustive
@pytest.mark.parametrize("package", ["agentkit", "distributed"])
def test_a_scheduler_of_another_version_is_refused(repo, cluster, package):
    other = repo.base / "other"
    if package == "agentkit":
        shutil.copytree(Path(agentkit.__file__).parent, other / "agentkit")
        with (other / "agentkit/__init__.py").open("a") as file:
            file.write('__version__ = "9.9.9"\n')
    else:
        (record := other / "distributed-9.9.9.dist-info").mkdir(parents=True)
        (record / "METADATA").write_text("Name: distributed\nVersion: 9.9.9\n")
        (record / "entry_points.txt").write_text(
            distribution(package).read_text("entry_points.txt")
        )
    cluster.start().kill("scheduler")
    cluster.start_scheduler(PYTHONPATH=str(other))

    refused = errors(repo, cluster.await_scheduler().address, 2)

    assert (refused.code, f"{package} 9.9.9" in refused.message) == ("version-mismatch", True)


@exhaustive
def test_a_scheduler_without_agentkit_is_refused(repo, cluster):
    (other := repo.base / "other").mkdir()
    (other / "agentkit.py").touch()
    cluster.address = f"tcp://127.0.0.1:{cluster.port}"
    bare = [sys.executable, "-m", "dask", "scheduler", f"--host={cluster.address}"]
    env = repo.env | {"PYTHONPATH": str(other)}
    cluster.spawn("scheduler", [*bare, "--dashboard-address=127.0.0.1:0"], env)

    assert "no usable agentkit" in errors(repo, cluster.await_scheduler().address, 2).message


@exhaustive
def test_another_programs_port_is_named(repo):
    with socket.create_server(("127.0.0.1", 0)) as server:
        client = repo.spawn("cluster", "hosts", f"tcp://127.0.0.1:{server.getsockname()[1]}")
        server.settimeout(60)
        with server.accept()[0] as probe:
            probe.sendall(b"220 a mail server\r\n")
        with server.accept()[0] as dask:
            dask.sendall(b"220 a mail server\r\n")

            assert "another program" in repo.finish(client).error.message


@exhaustive
@pytest.mark.parametrize("tls", [False, True])
def test_the_scheduler_and_a_host_listen_on_one_port_each_and_the_run_on_none(repo, cluster, tls):
    repo.plan("- [ ] T1 Wait").worker("note at-work; await never")
    run = cluster.start("a", tls=tls).run("--all", "--detach")
    repo.await_note("at-work")
    (host,) = api.cluster_hosts(repo.env)

    assert listening(cluster.processes["scheduler"].pid) == [f"127.0.0.1:{cluster.port}"]
    assert listening(cluster.processes["a"].pid) == [f"127.0.0.1:{host.address.split(':')[-1]}"]
    assert listening(run.json["supervisor_pid"]) == []
