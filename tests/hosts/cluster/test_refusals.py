"""What each side of a cluster refuses, shown without starting one."""

import io
import os
import subprocess
from contextlib import closing

import msgspec
import pytest

from agentkit.core.errors import AgentkitError
from agentkit.core.settings import Settings
from agentkit.engine.runners.cluster_access import credential_finder
from agentkit.git.remotes import bundles
from agentkit.git.repository import Repository
from agentkit.hosts.cluster import machine, roster, small_files
from agentkit.hosts.cluster.access import Certificates, is_exposed, parse_address
from agentkit.hosts.cluster.messages import (
    Done,
    File,
    Parcel,
    Refusal,
    Stock,
    Tell,
    Ticket,
)
from tests.support.host import SECRETS, Host
from tests.support.host import host as host
from tests.support.repo import is_running, until
from tests.support.scripts import await_note


def test_a_lease_that_dask_runs_again_and_a_repeated_order_run_nothing_twice(repo, host):
    count = 'echo once | tee -a "$NOTES/ran"'
    assert isinstance(host.order(1, count), Refusal)
    first = host.lease(1)
    assert host.order(1, count) == Done()
    first.join()

    host.lease(1).join()
    assert host.order(1, count) == Done()

    assert repo.noted("ran") == "once\n"
    assert host.poll(1).output == host.poll(1).output == b"once\n"


def test_a_later_epoch_ends_the_earlier_one_and_shuts_it_out(repo, host):
    host.lease(1)
    host.order(1, 'echo $$ >"$NOTES/pid"; exec sleep 90')
    pid = until(lambda: repo.noted("pid"))

    second = host.lease(2)
    host.order(2, "true")
    second.join()

    assert not is_running(pid)
    stale = (
        host.poll(1),
        host.order(1, "true"),
        host.service.answer(Tell(ticket=Ticket("d-1", 1))),
    )
    assert all(isinstance(answer, Refusal) for answer in stale)
    assert host.poll(2).end.code == 0


def test_a_check_does_not_go_on_in_a_slot_that_another_dispatch_has_used(host):
    host.run(1, "true")
    host.run(1, "echo theirs >README.md", "d-2", free=("d-1",))

    host.run(2, "true", slot="1", free=("d-2",))

    assert host.poll(2).end.displaced


def test_a_secret_of_several_lines_stays_on_its_host_even_if_printed_slowly(repo, host):
    upper, lower = SECRETS[2].split()
    pause = await_note("go")
    lease = host.lease(1)
    host.order(1, f"echo {upper}; {pause}; echo {lower}")
    until(
        lambda: any(
            upper.encode() in f.read_bytes()
            for f in repo.base.glob("host/**/output*")
            if f.is_file()
        )
    )

    assert host.poll(1).output == b""
    repo.note("go")
    lease.join()
    assert host.poll(1).output == b"[masked]\n"


def test_a_file_that_had_one_secret_may_not_gain_another(repo):
    host = Host(repo.commit({"old.txt": f"{SECRETS[0]}\n"}))
    with closing(host.service):
        host.run(1, f"echo {SECRETS[1]} >>old.txt")
        news = host.poll(1)

    assert news.end.failure.kind == "secret"


def test_a_hosts_own_ignore_rules_drop_no_file(repo, host):
    (repo.home / ".config/git").mkdir(parents=True)
    (repo.home / ".config/git/ignore").write_text("*.txt\n")

    host.run(1, "echo work >new.txt")

    assert host.poll(1).snapshot is not None


def test_a_host_that_cannot_write_says_so(repo, host):
    (repo.base / "host/repositories/blocked").touch()

    answer = host.service.answer(Stock(repository="blocked", like=host.base, rules={}))

    assert answer.is_unfit
    assert "blocked" in answer.reason


@pytest.mark.parametrize(
    ("theirs", "own", "allow_local", "code"),
    [
        ({"machine": "other"}, "this", False, None),
        ({"machine": "this"}, "this", False, "local-host"),
        ({"machine": None}, "this", False, "unknown-host"),
        ({"machine": "other"}, None, False, "unknown-host"),
        ({"machine": None}, "this", True, None),
        ({"machine": "other", "versions": "agentkit 0.0"}, "this", True, "version-mismatch"),
        ({"versions": 7}, "this", True, "not-a-host"),
    ],
)
def test_which_hosts_may_serve(monkeypatch, theirs, own, allow_local, code):
    monkeypatch.setattr(machine, "identity", lambda: own)
    worker = {"name": "a", roster.INFO_KEY: {"versions": roster.versions(), **theirs}}

    (found,) = roster.hosts_of({"tcp://127.0.0.1:1": worker}, allow_local=allow_local)

    assert (found.problem and found.problem.code) == code


def test_only_a_literal_loopback_address_may_go_without_tls():
    safe = ["tcp://127.0.0.1:1", "tcp://[::1]:1", "tcp://localhost:1", "tls://host.invalid:1"]
    exposed = ["tcp://0.0.0.0:1", "tcp://:1", "tcp://[::]:1", "tcp://127.0.0.1.invalid:1", "ws://["]

    assert [address for address in (*safe, *exposed) if is_exposed(address)] == exposed


@pytest.mark.parametrize(
    "text", ["", "tls://", "ws://a", "a:b", "a:99999", "u@a", "a/b", "[", "a b"]
)
def test_what_is_no_address_is_refused(tmp_path, text):
    with pytest.raises(AgentkitError, match="not the address"):
        parse_address(text, Certificates(tmp_path))


@pytest.mark.parametrize("commit", ["--output=x", "HEAD", "a" * 40 + "\n", "a" * 41])
def test_a_host_can_name_a_commit_by_its_id_alone(commit):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert({"commit": commit, "size": 0, "data": b""}, Parcel)


def test_files_from_a_host_stay_in_their_folder(tmp_path):
    (root := tmp_path / "root").mkdir()
    (root / "link").symlink_to(tmp_path)
    paths = [b"../a", bytes(tmp_path / "b"), b"x/../../c", b"link/d", b"", b"e\0"]

    small_files.unpack(root, [File(path, b"x") for path in paths])

    assert os.listdir(tmp_path) == ["root"]
    assert (root / "link/d").read_text() == "x"


def test_a_snapshot_that_is_cut_short_or_holds_a_git_folder_is_refused(repo):
    blob = repo.git("rev-parse", "HEAD:README.md")
    tree = repo.sh(f"printf '100644 blob {blob}\\t.GIT\\n' | git mktree")
    source = Repository.find(repo.path, repo.env)
    sound, unsound = io.BytesIO(), io.BytesIO()
    bundles.write(source, repo.git("rev-parse", "HEAD"), (), sound)
    bundles.write(source, repo.git("commit-tree", "-m", "x", tree), (), unsound)
    target = bundles.open_cache(repo.base / "cache", repo.env, blob)

    for data in (b"", b"junk", sound.getvalue()[:-30], unsound.getvalue()):
        with pytest.raises(AgentkitError, match="bundle"):
            bundles.read(target, io.BytesIO(data), trusted=False)
    (file := repo.base / "sound.bundle").write_bytes(sound.getvalue())
    subprocess.run(["git", "bundle", "unbundle", file], cwd=target.home, env=repo.env, check=True)


@pytest.mark.parametrize(
    ("path", "content", "stays"),
    [
        (".env", "DATABASE_PASSWORD=hunter2\n", False),
        (".env", "export OPENAI_API_KEY=made-up\n", True),
        ("local.json", '{"ANTHROPIC_AUTH_TOKEN": "made-up"}', True),
        (".env", "ALIAS=the-coordinators-own-key\n", True),
        ("the-coordinators-own-key.env", "", True),
        (".codex/auth.json", "{}", True),
    ],
)
def test_a_copied_file_with_a_providers_credential_stays_here(tmp_path, path, content, stays):
    env = {"HOME": str(tmp_path), "ANTHROPIC_API_KEY": "the-coordinators-own-key"}

    assert credential_finder(Settings(), env)(File(path.encode(), content.encode())) is stays
