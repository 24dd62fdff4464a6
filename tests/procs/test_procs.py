import os
import resource
import signal
import socket
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.procs import kernel, tree
from agentkit.procs.detach import start_detached
from agentkit.procs.identity import Process, identify, is_alive, send_signal
from agentkit.procs.lifeline import Bell, Lifeline
from agentkit.procs.log import DROPPED, LogReader, LogWriter, tail
from agentkit.procs.ports import lease_ports
from agentkit.procs.streams import Streams
from agentkit.procs.watch import Watch

MB = 1 << 20
LONG = 60
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper or /proc")


def until(condition):
    deadline = time.monotonic() + LONG
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def finish(watch):
    while watch.alive():
        watch.wait(LONG)
    return watch.exit()


def output(watch):
    return b"".join(LogReader(watch.folder).read(final=True))


def printed(watch, count):
    """The processes whose pids the command has printed."""
    until(lambda: output(watch).count(b"\n") >= count)
    return [identify(int(pid)) for pid in output(watch).split()]


def watcher_of(watch):
    return identify(kernel.process_info(watch.pid).parent)


@pytest.fixture
def run(tmp_path):
    watches = []

    def start(script, folder="watch", **options):
        watch = Watch(tmp_path / folder)
        watches.append(watch)
        argv = ["sh", "-c", script] if isinstance(script, str) else script
        env = {"PATH": os.environ["PATH"], **options.pop("env", {})}
        watch.start(argv, env=env, **{"cwd": tmp_path, "stdin": None, "timeout": LONG, **options})
        return watch

    yield start
    for watch in watches:
        watch.stop()
        finish(watch)
        watch.stop_leftovers()


@pytest.fixture(params=["native", "portable"])
def each_system(request, monkeypatch):
    if request.param == "portable":
        monkeypatch.setattr(kernel, "LINUX", False)


def test_a_zombie_is_dead_and_a_reused_pid_is_not_signalled(each_system):
    with subprocess.Popen(["sleep", "60"]) as child:
        process = identify(child.pid)
        assert not send_signal(Process(child.pid, "earlier"), signal.SIGKILL)
        assert is_alive(process)
        assert send_signal(process, signal.SIGKILL)
        until(lambda: not is_alive(process))


def test_pids_zero_and_one_are_never_signalled():
    assert identify(0) is identify(-1) is None
    assert not send_signal(identify(1) or Process(1, ""), 0)


def test_stop_kills_marked_processes_and_their_unmarked_children(each_system, tmp_path):
    script = "trap '' TERM; env -i $(which sleep) 60 & echo $!; wait"
    env = {"PATH": os.environ["PATH"], "MARK": str(tmp_path)}
    with subprocess.Popen(["sh", "-c", script], env=env, stdout=subprocess.PIPE) as shell:
        child = identify(int(shell.stdout.readline()))
        assert tree.marked("MARK", str(tmp_path)[:-1]) == []
        assert tree.marked("ARK", str(tmp_path)) == []
        tree.stop(tree.marked("MARK", str(tmp_path)), grace=0.05)
    assert shell.returncode == -signal.SIGKILL
    assert not is_alive(child)


def test_a_marked_process_does_not_find_itself_or_its_parent(tmp_path):
    code = f"from agentkit.procs.tree import marked; print(marked('MARK', '{tmp_path}'))"
    argv = ["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", code]
    assert subprocess.check_output(argv, env={**os.environ, "MARK": str(tmp_path)}) == b"[]\n"


def test_a_lifeline_wakes_every_waiter_when_its_last_holder_dies(tmp_path):
    line = Lifeline(tmp_path / "line")
    assert not line.alive()
    held = line.hold()
    with subprocess.Popen(["sleep", "60"], pass_fds=[held]) as child, ThreadPoolExecutor() as pool:
        os.close(held)
        waiters = [pool.submit(line.wait, LONG) for _ in range(3)]
        assert line.alive()
        assert not line.wait(0.02)
        child.kill()
        assert all(waiter.result() for waiter in waiters)
    assert line.wait(LONG)


def test_a_bell_never_blocks_and_many_rings_count_once(tmp_path):
    bell = Bell(tmp_path / "bell")
    bell.ring()
    with bell.listen() as listener:
        assert not listener.wait(0)
        for _ in range(70_000):
            bell.ring()
        assert listener.wait(LONG)
        assert not listener.wait(0)
    bell.ring()


def test_a_command_gets_its_input_and_leaves_private_records(run, tmp_path):
    (tmp_path / "brief").write_text("the brief\n")
    script = 'cat; echo "$AGENTKIT_WATCH"; echo oops >&2; exit 3'
    watch = run(script, stdin=tmp_path / "brief", env={"KEY": "only-in-memory"})

    assert finish(watch)[:3] == (3, "exited", None)
    assert set(output(watch).decode().splitlines()) == {"the brief", str(watch.folder), "oops"}
    assert watch.started
    assert watch.last_output
    assert stat.S_IMODE(watch.folder.stat().st_mode) == 0o700
    for file in watch.folder.iterdir():
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        assert file.is_fifo() or b"only-in-memory" not in file.read_bytes()


def test_a_missing_program_is_named(run):
    ended = finish(run(["no-such-program"]))
    assert (ended.cause, ended.error) == (
        "spawn-failed",
        "no-such-program: No such file or directory",
    )


def test_the_time_limit_ends_a_command(run, each_system):
    assert finish(run("sleep 60", timeout=0.05))[:2] == (-signal.SIGTERM, "timeout")


def test_stop_works_straight_after_start_and_from_another_watch(run):
    watch = run("sleep 60")
    Watch(watch.folder).stop()
    assert finish(watch).cause == "stopped"


def test_a_command_that_ignores_term_is_killed(run):
    watch = run("trap '' TERM; sleep 60 & echo $!; wait")
    [child] = printed(watch, 1)
    send_signal(watcher_of(watch), signal.SIGTERM)
    assert finish(watch)[:2] == (-signal.SIGKILL, "stopped")
    assert not is_alive(child)


@linux_only
def test_daemons_that_hold_the_pipe_end_with_the_command(run, tmp_path):
    os.mkfifo(tmp_path / "go")
    daemon = "(setsid env -i $(which sleep) 600 & echo $!)"
    watch = run(f"sleep 600 & echo $!; {daemon}; cat go")
    children = printed(watch, 2)
    (tmp_path / "go").write_text("")
    assert finish(watch)[:2] == (0, "exited")
    assert not any(map(is_alive, children))


@linux_only
def test_the_command_inherits_no_descriptor_and_no_ignored_signal(run):
    with lease_ports() as lease:
        script = "ls /proc/$$/fd; exec grep -E 'Sig(Ign|Blk)' /proc/self/status"
        watch = run(script, pass_fds=[lease.fileno()])
    finish(watch)
    assert output(watch).decode() == f"0\n1\n2\nSigBlk:\t{0:016}\nSigIgn:\t{0:016}\n"


def test_a_watcher_outlives_its_starter_and_can_be_adopted(tmp_path):
    os.mkfifo(tmp_path / "go")
    code = """if True:
        import os, pathlib
        from agentkit.procs.watch import Watch
        here = pathlib.Path()
        Watch(here / "w").start(["cat", "go"], cwd=here, env=os.environ, stdin=None, timeout=60)
        os.killpg(0, 9)
    """
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, start_new_session=True)
    watch = Watch(tmp_path / "w")
    assert watch.alive()
    with open(tmp_path / "go", "wb", buffering=0) as go:
        go.write(b"hello\n")
        while not output(watch):
            watch.wait(10 * LONG)
        assert output(watch) == b"hello\n"
    assert finish(watch).code == 0


def test_a_folder_has_one_watcher_at_a_time(run):
    first = run("echo first; sleep 60")
    with pytest.raises(AgentkitError, match="is still running"):
        run("true")
    first.stop()
    finish(first)
    second = run("echo second")
    assert finish(second).cause == "exited"
    assert output(second) == b"second\n"


def test_a_watcher_that_does_not_answer_is_a_named_failure(run, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/usr/bin/true")
    with pytest.raises(AgentkitError) as caught:
        run("true")
    assert caught.value.code == "watcher-not-detached"
    assert not Watch(tmp_path / "watch").started


def test_only_the_original_folder_sweeps_up_after_a_killed_watcher(run, tmp_path):
    watch = run("(env -i $(which sleep) 60 & echo $!); echo $$; exec env -i $(which sleep) 60")
    left = printed(watch, 2)
    subprocess.run(["cp", "-a", watch.folder, tmp_path / "copy"], check=True)
    copy = Watch(tmp_path / "copy")
    assert not copy.alive()
    copy.stop()
    copy.stop_leftovers()

    send_signal(watcher_of(watch), signal.SIGKILL)
    assert finish(watch) is None
    assert all(map(is_alive, left))
    watch.stop_leftovers()
    assert not any(map(is_alive, left))


@linux_only
def test_a_log_that_cannot_grow_leaves_a_record_and_no_process(run, tmp_path):
    os.mkfifo(tmp_path / "go")
    watch = run("sleep 60 & echo $!; cat go; seq 100000")
    [child] = printed(watch, 1)
    resource.prlimit(watcher_of(watch).pid, resource.RLIMIT_FSIZE, (4096, 4096))
    (tmp_path / "go").write_text("")
    assert finish(watch)[:2] == (0, "exited")
    assert not is_alive(child)


@linux_only
def test_threads_leak_no_descriptors_and_no_zombies(run):
    def children():
        return {
            pid
            for each in Path("/proc/self/task").glob("*/children")
            for pid in each.read_text().split()
        }

    before = len(os.listdir("/proc/self/fd")), children()
    with ThreadPoolExecutor(4) as pool:
        codes = list(pool.map(lambda n: finish(run(f"exit {n}", f"w{n}")).code, range(8)))
    assert codes == list(range(8))
    assert len(os.listdir("/proc/self/fd")) <= before[0]
    assert children() <= before[1]


@linux_only
def test_the_watcher_imports_nothing_heavy():
    root = Path(kernel.__file__).parents[2]
    imports = f"import sys; sys.path.append('{root}'); import agentkit.procs.fork_server"
    code = f"{imports}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-I", "-S", "-c", code], text=True).split()
    assert not {"json", "re", "subprocess", "typing", "enum", "pathlib", "psutil"} & set(modules)


def test_a_flood_keeps_the_first_megabyte_and_the_last_fifteen(run):
    watch = run("seq 3000000")
    finish(watch)
    assert len(list(watch.folder.glob("output.*"))) == 16
    head, end = output(watch).split(DROPPED)
    assert head.split() == [b"%d" % n for n in range(1, head.count(b"\n") + 1)]
    assert int(end[:8]) + end.count(b"\n") - 1 == 3_000_000
    assert tail(watch.folder, 2 * MB) == end[-2 * MB :]


def test_stderr_never_splits_a_line_of_stdout(tmp_path):
    streams = Streams(LogWriter(tmp_path, "output"))
    streams.out(b'{"a":')
    streams.err(b"warn\nhalf")
    streams.out(b'1}\n{"b":')
    streams.out(b"2}")
    streams.close()
    assert tail(tmp_path, MB) == b'{"a":1}\nwarn\n{"b":2}\nhalf'


def test_stderr_that_has_to_wait_is_bounded(tmp_path):
    streams = Streams(LogWriter(tmp_path, "output"))
    streams.out(b"open")
    for _ in range(100):
        streams.err(b"noise\n" * 10_000)
    streams.err(b"last\n")
    streams.out(b" line\n")
    streams.close()
    log = tail(tmp_path, 9 * MB)
    assert log.startswith(b"open line\n[agentkit:")
    assert log.endswith(b"noise\nlast\n")
    assert len(log) < 2 * MB


def test_a_reader_gives_each_line_once_and_cuts_an_endless_one(tmp_path):
    writer, reader = LogWriter(tmp_path, "masked"), LogReader(tmp_path, "masked")
    assert list(reader.read()) == []
    writer.write(b"one\ntw")
    assert list(reader.read()) == [b"one\n"]
    writer.write(b"o\n" + b"x" * 3 * MB)
    assert list(reader.read()) == [b"two\n", b"x" * (MB - 1) + b"\n"]
    writer.write(b"xx\nend")
    writer.close()
    assert list(reader.read(final=True)) == [b"end"]
    assert list(reader.read(final=True)) == []

    LogWriter(tmp_path, "masked").close()
    assert tail(tmp_path, 10, "masked") == b""


def test_leases_never_overlap_and_skip_a_port_in_use():
    with ExitStack() as stack:
        with lease_ports() as lease:
            stack.enter_context(socket.create_server(("127.0.0.1", lease.first + 9)))
        with ThreadPoolExecutor(4) as pool:
            leases = [
                stack.enter_context(each) for each in pool.map(lambda _: lease_ports(), range(8))
            ]
        ports = {each.first + offset for each in [lease, *leases] for offset in range(10)}
        assert len(ports) == 90


def test_a_watcher_keeps_a_lease_that_its_starter_has_closed(run):
    with lease_ports() as lease:
        run("sleep 60", pass_fds=[lease.fileno()])
    with lease_ports() as other:
        assert other.first != lease.first


def daemon(tmp_path, code, timeout=LONG):
    imports = "import os, time; from agentkit.procs.detach import *"
    argv = [sys.executable, "-u", "-c", f"{imports}; {code}"]
    return start_detached(argv, cwd=tmp_path, env=os.environ, log=tmp_path / "log", timeout=timeout)


def test_a_confirmed_daemon_runs_in_its_own_session(tmp_path):
    process = daemon(tmp_path, "print('up'); confirm(); confirm(); time.sleep(60)")
    assert os.getsid(process.pid) == process.pid
    assert (tmp_path / "log").read_text() == "up\n"
    tree.stop([process])
    assert not is_alive(process)


def test_a_refusal_is_raised_in_the_starter(tmp_path):
    with pytest.raises(UsageError) as caught:
        daemon(tmp_path, "refuse(UsageError('bad-plan', 'two\\nlines', 'fix it'))")
    assert caught.value.args == ("bad-plan", "two\nlines", "fix it")


@pytest.mark.parametrize(
    ("code", "timeout", "error"),
    [("1 / 0", LONG, "supervisor-failed"), ("time.sleep(60)", 0.05, "startup-timeout")],
)
def test_a_daemon_that_never_confirms_names_its_log(tmp_path, code, timeout, error):
    with pytest.raises(AgentkitError, match=str(tmp_path / "log")) as caught:
        daemon(tmp_path, code, timeout)
    assert caught.value.code == error
