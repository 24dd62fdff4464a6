"""A process that has imported agentkit, and forks terminals and supervisors on request.

A terminal runs one command after another in process. Nothing that agentkit decides is changed
here, only how its processes start and when its timers fire: a short timer fires when the model
says that time has passed, so that nothing happens between two steps.
"""

import atexit
import functools
import gc
import io
import math
import os
import pickle
import shutil
import signal
import socket
import sys
import threading
import traceback
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import typer

from agentkit import api, settings
from agentkit.cli import app as cli
from agentkit.cli.render.output import out
from agentkit.engine.project import heartbeat
from agentkit.engine.supervisor import daemon
from agentkit.git import batch
from agentkit.hosts.stopping import StopSignal
from agentkit.procs import detach, kernel, launcher, lifeline, standby
from agentkit.procs.waiting import readable
from tests.support.model.checkout import Checkout

MESSAGE_BYTES = 1 << 17
LONGEST_SHORT_TIMER = 2.0
REHEARSAL = (
    "run T1 --no-land --json",
    "send T1 more",
    "land T1",
    "review --redo T1 --note again",
    "run --all --json",
    "revert T2",
    *("status", "wait", "pause", "cancel", "resume", "answer T1 yes", "discard T1"),
)


def record_crash(folder, what):
    with open(folder / "crashes", "a") as file:
        file.write(f"{what}\n{traceback.format_exc()}")


def wait_for_tick(folder, descriptors):
    """Wait until a descriptor is readable, or the model opens and closes the clock's pipe."""
    clock = os.open(folder / "clock", os.O_RDONLY | os.O_NONBLOCK)
    try:
        return [ready for ready in readable([*descriptors, clock], math.inf) if ready != clock]
    finally:
        os.close(clock)


def patch(owner, name, value):
    """Replace an attribute of the product. Fails if the product has renamed it."""
    assert hasattr(owner, name), name
    setattr(owner, name, value)


def use_the_models_clock(folder):
    def readable_or_tick(descriptors, timeout):
        if 0 < timeout <= LONGEST_SHORT_TIMER:
            return wait_for_tick(folder, descriptors)
        return readable(descriptors, timeout)

    def sleep(stop, seconds):
        wait_for_tick(folder, [])
        stop.check()

    patch(lifeline, "readable", readable_or_tick)
    patch(StopSignal, "sleep", sleep)
    patch(heartbeat, "_STUCK_AFTER_SECONDS", math.inf)


def read_settings_once():
    """Cache each repository's settings, since the model never changes them."""
    load = functools.cache(functools.partial(settings.load, env=os.environ))
    patch(settings, "load", lambda checkout, env: load(checkout))


def fork_supervisors(requests):
    def spawn(argv, cwd, env, log, answer):
        pids, pid = os.pipe()
        order = ("supervisor", argv[argv.index("-m") + 2 :], cwd, dict(env), log)
        socket.send_fds(requests, [pickle.dumps(order)], [answer, pid])
        os.close(pid)
        with open(pids, "rb", buffering=0) as file:
            return SimpleNamespace(pid=int(file.read(32)), wait=lambda: None)

    patch(detach, "_spawn", spawn)


def record_tracebacks(folder):
    explain = cli.to_user_error

    def explained(error):
        shown = explain(error)
        if shown.code == "internal-error":
            record_crash(folder, "a command ended in a traceback")
        return shown

    patch(cli, "to_user_error", explained)


def be_supervisor(folder, arguments, cwd, env, log, answer, pid):
    os.setsid()
    os.write(pid, b"%d" % os.getpid())
    os.close(pid)
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env | standby.pipe_variable(answer))
    traceback.print_exception = lambda error: record_failed_thread(folder, error)
    daemon.main(*arguments)
    atexit._run_exitfuncs()


def record_failed_thread(folder, error):
    with open(folder / "crashes", "a") as file:
        file.write("a task's thread crashed\n" + "".join(traceback.format_exception(error)))


def be_terminal(descriptor):
    line = socket.socket(fileno=descriptor)
    while request := line.recv(MESSAGE_BYTES):
        cwd, words = pickle.loads(request)
        os.chdir(cwd)
        line.send(pickle.dumps(run_command(words)))
        gc.collect()  # closes the command's ledger
        gc.freeze()


def run_command(words):
    """Run a command in this process, and return its exit status and its output."""
    printed = io.StringIO()
    with redirect_stdout(printed), redirect_stderr(printed):
        code = invoke(words)
    out.__init__()
    batch._rest_all()
    return code, printed.getvalue()


def invoke(words):
    if words[0] == "ctrl-c":
        api.interrupt(out.project(), words[1])
        return 0
    out.json = "--json" in words
    return cli._invoke(words)


def supervise_in_thread(argv, cwd, env, log, answer):
    os.environ.update(standby.pipe_variable(os.dup(answer)))
    threading.Thread(target=daemon.main, args=argv[argv.index("-m") + 2 :]).start()
    return SimpleNamespace(pid=os.getpid(), wait=lambda: None)


def warm_up(folder):
    """Use agentkit once in this process, so that its forks need not import or compile anything."""
    patch(cli, "build_app", functools.cache(cli.build_app))
    typer.main.get_command = functools.cache(typer.main.get_command)
    launcher.keep_fork_server()  # all supervisors will share one program that forks watchers
    patch(detach, "_spawn", supervise_in_thread)
    patch(heartbeat, "start", heartbeat.touch)
    checkout = Checkout.copy_of_template(folder / "template", folder / "rehearsal", os.environ)
    file = checkout.path / ".agentkit.toml"
    file.write_text(file.read_text().replace("kill -STOP", "exit; : "))
    checkout.commit()
    os.chdir(checkout.path)
    (folder / "gates").mkdir()
    for line in REHEARSAL:
        run_command(line.split())
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.current_thread():
                thread.join()
    os.chdir(folder)
    shutil.rmtree(folder / "gates")
    batch._rest_all()
    gc.unfreeze()
    gc.collect()
    gc.set_threshold(50_000)
    gc.freeze()


def serve(folder, requests):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps the children
    while True:
        message, descriptors, _, _ = socket.recv_fds(requests, MESSAGE_BYTES, 2)
        if not message:
            return
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            kind, *details = pickle.loads(message)
            try:
                if kind == "terminal":
                    be_terminal(*descriptors)
                else:
                    be_supervisor(folder, *details, *descriptors)
            except BaseException:  # noqa: BLE001 (the model reports it)
                record_crash(folder, f"a {kind} crashed")
            os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


def main():
    folder = Path(sys.argv[1])
    requests, requesting = (socket.socket(fileno=int(number)) for number in sys.argv[2:])
    kernel.adopt_orphans()  # so every process of agentkit's stays below this one
    warm_up(folder)
    use_the_models_clock(folder)
    read_settings_once()
    fork_supervisors(requesting)
    record_tracebacks(folder)
    print("ready", flush=True)
    serve(folder, requests)


if __name__ == "__main__":
    main()
