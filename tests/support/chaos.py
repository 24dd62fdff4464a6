"""The crash test: inject faults into a real run from outside, then check that nothing was lost.

`tests/test_chaos.py` plays a sample of each kind of round, and `./dev bench chaos` plays them all.
A round returns its counts and its violations.

| round | fault |
| --- | --- |
| `at_git_calls` | a kill or a git failure, before and after each git call of two tasks |
| `at_random` | kills at random moments, while the user edits, stages and leaves an `index.lock` |
| `with_a_full_disk` | a small tmpfs is full for up to 3 seconds; this needs the right to mount |
| `with_one_key` | kills among many callers that have one idempotency key |

Every round has `copy`, `setup`, a pre-commit hook that reformats, a check that fails once, and a
commit by the user that conflicts with a task. After a fault, the test does only what agentkit
advises: it runs `resume`, `land` or the same `run`, and removes a lock file if no git is running.

All of this must be true after every round. `scene.py` checks most of it.

- Each task has landed exactly once, is ticked, and has every line that any of its workers wrote.
- Each landed tree is one that passed a check.
- No task had two workers alive at once, and no worker with a recorded exit ran again.
- The user's commits, index, edits and untracked files are intact, and none was reported as lost.
  The checkout contains nothing else.
- No fault was blamed on a worker, check or hook. There was no `internal-error` or traceback.
- `git fsck --strict` and `agentkit verify --strict` pass.
- No process is left, and no slot is claimed.

With `scene=RaceScene`, every task of the first two kinds of round is a race. `race_scene.py` has
the entrants, the judge, and what must also be true of them.

To find the git calls, a wrapper around `git` reports each one before and after it is made, and
waits to be told what to do. The seed fixes the test's choices, but not how processes interleave.
"""

import json
import os
import random
import re
import shutil
import socketserver
import subprocess
import threading
import time
import zlib
from collections import Counter
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil

from tests.support.repo import Repo, is_running, until
from tests.support.scene import Scene

VICTIMS = ("command", "supervisor", "watcher", "git", "all")
KILLS_AT_GIT_CALLS = ("supervisor", "git", "all")
_MOST_COMMANDS_WITHOUT_FAULT = 8
"""The run must finish within this many commands in a row that meet no fault."""
_LOCKED_OUT_SECONDS = 3
_WRAPPER = """#!{bash}
[ -z "$AGENTKIT_WATCH" ] || exec {git} "$@"
exec 3<>/dev/tcp/127.0.0.1/{port}
ask() {{
  echo "$1 ${{AGENTKIT_SUPERVISOR:+$PPID}} $words" >&3; read -r verdict <&3
  case $verdict in die) kill -9 $$;; fail) echo "fatal: out of luck" >&2; exit 128;; esac
}}
words="$*"; ask before
{git} "$@" 3>&-; code=$?
[ $code != 137 ] || kill -9 $$
ask after; exit $code
"""


class Round(NamedTuple):
    counts: Counter
    violations: list
    story: list


class Chaos:
    """Runs a scene to its end, as a user who only repeats the commands that agentkit advises."""

    def __init__(self, scene, seed):
        self.scene, self.repo, self.seed = scene, scene.repo, seed
        self.chance = random.Random(seed)
        self.counts, self.violations, self.story = Counter(), [], []
        self.faults = 0
        self._command = None

    def play(self, *, busy_user, meanwhile=None, between=None):
        """Run one round. `meanwhile(command)` runs during each command, `between()` after it."""
        self.scene.user.start(self.seed, busy=busy_user)
        try:
            self._drive(meanwhile, between)
            with suppress(AssertionError):
                until(lambda: not self.processes(), 30)
            self.violations += [f"left running: {p}" for p in self.processes()]
        finally:
            self.scene.user.stop()
            self._kill(self._freeze())
        self.violations += dict.fromkeys(self.scene.violations())
        self.counts.update(self.scene.counts(), rounds=1)
        return Round(self.counts, self.violations, self.story)

    def _drive(self, meanwhile, between):
        args, calm = self.scene.run_command(self.chance), 0
        while calm < _MOST_COMMANDS_WITHOUT_FAULT:
            faults = self.faults
            reply = self._call(args, meanwhile)
            if between:
                between()
            states = {task["state"] for task in reply.get("tasks", ())}
            is_whole = args[0] != "land" and reply.get("state") == "finished"
            if is_whole and states and states <= {"landed", "done"}:
                return
            self._remove_stale_locks()
            run = self.scene.run_command(self.chance)
            commands = [run, ("land", "--all") if "held" in states else ("resume",)]
            if reply.get("state") and reply["run"] is None:  # killed before a run was recorded
                commands = [run]
            is_live = reply.get("error", {}).get("code") == "already-running"
            args = ("resume",) if is_live else self.chance.choice(commands)
            if any(task["reason"] == "lost-races" for task in reply.get("tasks", ())):
                self.scene.user.commit_chance /= 4
            calm = calm + 1 if faults == self.faults else 0
        self.violations.append(f"stranded: {self.story[-1]}")

    def _call(self, args, meanwhile):
        self._command = command = self.repo.spawn(*args)
        if meanwhile:
            meanwhile(command)
        result = self.repo.finish(command)
        if "internal-error" in result.out or "Traceback" in result.err:
            self.violations.append(f"internal error: {result}")
        reply = json.loads(result.out) if result.code >= 0 and result.out else {}
        tasks = [(t["id"], t["state"], t["message"]) for t in reply.get("tasks", ())]
        self.story.append(f"{args[0]}: {reply.get('state') or reply.get('error')} {tasks}")
        return reply

    def _remove_stale_locks(self):
        """Delete git's lock files if no git is running, as agentkit advises but never does."""
        with self.scene.user.at_work:
            git = self.repo.path / ".git"
            locks = [*git.glob("*.lock"), *git.glob("refs/heads/main.lock")]
            if locks and not self.processes("supervisor", "git"):
                for lock in locks:
                    self.counts["locks left over"] += 1
                    lock.unlink(missing_ok=True)

    def processes(self, *roles):
        """Return this round's processes, or those with these roles. They work in its folder."""
        found = []
        for process in map(_process, psutil.pids()):
            with suppress(psutil.Error, ProcessLookupError):
                ours = process and process.cwd().startswith(f"{self.repo.base}/")
                role = ours and self._role(process)
                if role and (not roles or role in roles):
                    found.append(process)
        return found

    def _role(self, process):
        words, env = " ".join(process.cmdline()), process.environ()
        if "CHAOS_USER" in env:
            return None
        if process.ppid() == os.getpid():
            return "command" if self._command and process.pid == self._command.pid else None
        if "AGENTKIT_WATCH" in env:
            return "worker"
        if "agentkit.engine.supervisor.daemon" in words:
            return "supervisor"
        # A watcher's child looks like it until it has become the worker, but leads no session.
        if words.endswith("watcher.py") and os.getsid(process.pid) == process.pid:
            return "watcher"
        return "git" if process.name() == "git" else "other"

    def strike(self, victim, moment):
        """Kill the processes with the role `victim`, and return whether there were any."""
        found = self._freeze() if victim == "all" else self.processes(victim)
        if victim == "watcher" and found:
            found = [self.chance.choice(found)]
        if found:
            self.record_fault(f"kill {victim}", moment)
            self.counts["kills at random"] += moment == "at random"
        self._kill(found)
        return bool(found)

    def end_if_user_is_locked_out(self, command):
        """Kill the supervisor if a worker waits for a commit that a lock file prevents.

        Locks are removed only between commands, so this one would never end.
        """
        deadline = None
        while command.poll() is None and self.repo.noted("clashed") is None:
            if deadline is None and self.repo.noted("clash") is not None:
                deadline = time.monotonic() + _LOCKED_OUT_SECONDS
            if deadline and time.monotonic() > deadline:
                self.strike("supervisor", "to let the user commit")
                return
            with suppress(subprocess.TimeoutExpired):
                command.wait(0.05)

    def record_fault(self, fault, moment):
        self.faults += 1
        self.counts[fault] += 1
        self.story.append(f"  {fault} {moment}")

    def _freeze(self):
        """Suspend and return all processes, so that none sees another die, as in a power cut."""
        frozen = set()
        while running := set(self.processes()) - frozen:
            for process in running:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            frozen |= running
        return frozen

    def _kill(self, processes):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        until(lambda: not any(is_running(process.pid) for process in processes))

    @contextmanager
    def tapping_git(self, at_point):
        """Call `at_point(name)` the first time that each git call of each dispatch begins or ends.

        A step that is taken again repeats its calls, so a run gets one point further each time.
        """
        seen, repeats, one_at_a_time = set(), Counter(), threading.Lock()

        def verdict(side, supervisor, words):
            step = self.scene.latest_step() if supervisor else None
            if not step:
                return None
            point = (*step, side, _shape(words))
            repeats[supervisor, point] += 1
            point = (*point, repeats[supervisor, point])
            if point in seen:
                return None
            seen.add(point)
            answer = at_point(" ".join(map(str, point)))
            if answer:
                repeats.clear()
            return answer

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                with suppress(ConnectionError):
                    for line in self.rfile:
                        with one_at_a_time:
                            answer = verdict(*line.decode().split(" ", 2))
                        self.wfile.write(f"{answer}\n".encode())

        with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
            tools = {name: shutil.which(name) for name in ("bash", "git")}
            self.repo.wrap_git("")
            script = _WRAPPER.format(port=server.server_address[1], **tools)
            (self.repo.base / "bin/git").write_text(script)
            threading.Thread(target=server.serve_forever, args=(0.05,)).start()
            try:
                yield
            finally:
                server.shutdown()


def _process(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid)
    return None


def _shape(words):
    """Return a git command without its settings, ids and paths."""
    return " ".join(re.sub(r"-c \S+|\S*/\S*|[0-9a-f]{12,}", "", words).split())


def _repo(folder):
    folder.mkdir(parents=True, exist_ok=True)
    return Repo(folder.resolve()).init()


def at_git_calls(folder, seed, *, share=(0, 1), faults=KILLS_AT_GIT_CALLS, scene=Scene):
    """Inject a fault before and after every git call of two tasks.

    With `share=(k, n)`, only the k-th of n equal parts of those points gets one.
    """
    chaos = Chaos(scene(_repo(folder), 2, side_by_side=False), seed)

    def at_point(name):
        if zlib.crc32(name.encode()) % share[1] != share[0]:
            return None
        fault = chaos.chance.choice(faults)
        if fault == "failure":
            chaos.record_fault("git fails", name)
            return "fail"
        if fault == "git":
            chaos.record_fault("kill git", name)
            chaos.counts["kills at git calls"] += 1
            return "die"
        chaos.counts["kills at git calls"] += chaos.strike(fault, name)
        return None

    with chaos.tapping_git(at_point):
        return chaos.play(busy_user=False)


def at_random(folder, seed, *, kills, tasks=6, scene=Scene):
    """Kill processes at random moments while the user works, and leave one `index.lock`."""
    chaos = Chaos(scene(_repo(folder), tasks, side_by_side=True, pace=0.3), seed)
    chance, lock_at = chaos.chance, [chaos.chance.randrange(kills // 2)]

    def meanwhile(command):
        while chaos.faults < kills and command.poll() is None:
            victim = chance.choice(VICTIMS)
            if chance.random() < 0.8:  # or nearly all would fall in the command's start-up
                until(lambda: command.poll() is not None or chaos.processes("supervisor"))
            with suppress(subprocess.TimeoutExpired):
                command.wait(chance.uniform(0, 0.7))
            while command.poll() is None and not chaos.strike(victim, "at random"):
                time.sleep(0.005)
            if lock_at and chaos.faults > lock_at[0]:
                lock_at.clear()
                with chaos.scene.user.at_work:
                    (chaos.repo.path / ".git/index.lock").touch()
        chaos.end_if_user_is_locked_out(command)

    return chaos.play(busy_user=True, meanwhile=meanwhile)


def with_a_full_disk(folder, seed, *, every):
    """Fill the disk at one git call in `every`, and keep it full until the command ends.

    Return None if no file system can be mounted.
    """
    disk = folder.resolve() / "disk"
    disk.mkdir(parents=True)
    mount = ["mount", "-t", "tmpfs", "-o", "size=24m", "none", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        return None
    try:
        repo = Repo(folder.resolve(), disk / "repo").init()
        chaos, filler = Chaos(Scene(repo, 3, side_by_side=True, pace=0.2), seed), disk / "filler"
        user = chaos.scene.user

        def fill(name):
            if chaos.chance.randrange(every) == 0 and user.at_work.acquire(blocking=False):
                chaos.record_fault("full disk", name)
                with suppress(OSError), filler.open("wb", buffering=0) as file:
                    while True:
                        file.write(bytes(1 << 20))

        def free():
            if filler.exists():
                filler.unlink()
                user.at_work.release()

        def wait_a_while(command):
            """Free the disk after three seconds: a worker may be waiting for the user to commit."""
            since = None
            while command.poll() is None:
                since = (since or time.monotonic()) if filler.exists() else None
                if since and time.monotonic() - since > 3:
                    free()
                time.sleep(0.02)

        with chaos.tapping_git(fill):
            return chaos.play(busy_user=False, meanwhile=wait_a_while, between=free)
    finally:
        subprocess.run(["umount", "-l", disk], check=True)


def with_one_key(folder, seed, *, callers=16):
    """Start many callers with one idempotency key, and kill some as they start."""
    chaos = Chaos(Scene(_repo(folder), 2, side_by_side=True), seed)
    user = chaos.scene.user
    user.start(seed, busy=False)
    try:
        command = ("run", "--all", "--idempotency-key", "night")
        started = [chaos.repo.spawn(*command) for _ in range(callers)]
        for caller in chaos.chance.sample(started, callers // 4):
            time.sleep(chaos.chance.uniform(0, 1))
            if caller.poll() is None:
                caller.kill()
                chaos.record_fault("kill command", "among callers")
                chaos.counts["kills at random"] += 1
        replies = [result.json for result in map(chaos.repo.finish, started) if result.code >= 0]
    finally:
        user.stop()
    runs = {reply.get("run") for reply in replies}
    if len(runs) != 1 or None in runs or sum(not reply["replayed"] for reply in replies) > 1:
        chaos.violations.append(f"one key did not give one run: {replies}")
    chaos.counts["callers with one key"] += callers
    return chaos.play(busy_user=False)
