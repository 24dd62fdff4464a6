"""The setting of a chaos round: a plan, its workers, a busy user, and the invariants to check."""

import json
import os
import random
import re
import sqlite3
import threading
from collections import Counter
from contextlib import closing

from tests.support.repo import ANY_STATUS, Repo

RETRIED, CONFLICTING = "T1", "T2"
"""The first task fails its check once. The second conflicts with a commit by the user."""

BEGIN_TURN = """set -e
last=$(cat $NOTES/pid-$WHO 2>/dev/null || true)
if ps -o args= -p "${last:-1}" | grep -q worker.sh; then echo $WHO >> $NOTES/twins; fi
echo $$ > $NOTES/pid-$WHO
echo $AGENTKIT_DISPATCH >> $NOTES/turns
[ -e .env ] && [ -e deps/ready ] || echo $WHO >> $NOTES/unready
echo "raw line-$$." >> $T.txt; echo "$WHO line-$$." >> $NOTES/written
sleep $(cat $NOTES/pace)"""
"""The start of every worker. Only one process at a time may work under the name in $WHO."""
END_TURN = f"""case $T in
  {RETRIED}) if [ -e $NOTES/refused-$WHO ]; then rm -f broken; else echo $WHO > broken; fi;;
  {CONFLICTING}) echo theirs > shared.txt; note clash; await clashed;;
esac
echo "raw end" >> $T.txt"""
_CHECK = """[ ! -e broken ] || { : >> $NOTES/refused-$(cat broken); exit 1; }
set -e; test -e .env; test -e deps/ready
for test in tests/*.sh; do [ ! -e $test ] || sh $test; done
files=$(git ls-files -co --exclude-standard -- . ':!.agentkit' ':!PLAN.md' | LC_ALL=C sort)
echo $files $(git hash-object $files) >> $NOTES/passed"""
_FORMATTER = """#!/bin/sh
for file in $(grep -l ^raw T*.txt); do
  text=$(sed s/^raw/neat/ $file) && echo "$text" > $file || exit
done
"""


class Scene:
    """A repository with a plan of `tasks` tasks, ready to be run."""

    def __init__(self, repo, tasks, *, side_by_side, pace=0.0):
        self.repo = repo
        self.tasks = [f"T{number}" for number in range(1, tasks + 1)]
        if "PYTHONPATH" in os.environ:
            repo.env["PYTHONPATH"] = os.environ["PYTHONPATH"]
        tracked = dict.fromkeys(("shared.txt", "diary.txt", "draft.txt"), "first\n")
        repo.commit({**tracked, ".gitignore": ".env\ndeps/\n"}).write(".env", "MODE=test\n")
        repo.plan(*(f"- [ ] {t} {'[P] ' * side_by_side}{self._task_text(t)}" for t in self.tasks))
        self._add_workers()
        repo.settings(
            run={"checks": [_CHECK], "attempts": 9, "jobs": 3},
            worktree={"copy": [".env"], "keep": ["deps"], "setup": "mkdir -p deps; : > deps/ready"},
        )
        repo.write(".git/hooks/pre-commit", _FORMATTER)
        (repo.path / ".git/hooks/pre-commit").chmod(0o755)
        (repo.notes / "pace").write_text(str(pace))
        self.user = User(repo)

    def _task_text(self, task):
        return "Write"

    def _add_workers(self):
        self.repo.worker(f"WHO=$T\n{BEGIN_TURN}\n{END_TURN}")

    def run_command(self, chance):
        """Return the command that runs all tasks. Repeating it continues the same run."""
        return ("run", "--all")

    def latest_step(self):
        """Name the step of the dispatch that changed last, the same way in every round."""
        dispatches = self.dispatches()
        if not dispatches:
            return None
        last = dispatches[-1]
        return _stable_name(last, dispatches), last["attempt"], last.get("step", "prepare")

    def counts(self):
        """Return what the round has covered."""
        return Counter({"tasks": len(self.tasks), "user commits": len(self.user.commits)})

    def dispatches(self):
        """Return the ledger's dispatch records, with the one that changed last at the end."""
        return self._records("dispatches")

    def _records(self, table):
        file = self.repo.path / ".git/agentkit/ledger.db"
        if not file.exists():
            return []
        with closing(sqlite3.connect(f"file:{file}?mode=rw", uri=True, timeout=60)) as db:
            rows = db.execute(f"SELECT record FROM {table} ORDER BY rowid").fetchall()
        return [json.loads(record) for (record,) in rows]

    def violations(self):
        """Yield a message for each broken invariant. Call this once all faults are over."""
        yield from self._landing_violations()
        yield from self._worker_violations()
        yield from self.user.violations()
        yield from self._state_violations()
        dispatches = self.dispatches()
        for dispatch in dispatches:
            name, failure = _stable_name(dispatch, dispatches), dispatch.get("failure")
            if failure and not self._is_scripted(name, dispatch, failure):
                yield f"{name} was blamed: {failure['message']}"

    def _is_scripted(self, name, dispatch, failure):
        """Whether a failure is one that the scene causes on purpose."""
        task = name.partition(".")[0]
        if failure["kind"] == "check":
            return task == RETRIED and failure["message"].endswith("failed with exit code 1")
        return (task, failure["kind"]) == (CONFLICTING, "conflict")

    def _noted(self, name):
        return (self.repo.noted(name) or "").splitlines()

    def _landing_violations(self):
        git = self.user.repo.git
        log = git("log", "--format=%H %s", "--grep=^Agentkit-Task:", "main").splitlines()
        landed = [line.partition(":")[0].split() for line in log]
        if sorted(task for _, task in landed) != sorted(self.tasks):
            yield f"not each task landed once: {[task for _, task in landed]}"
        for commit, task in landed:
            rows = [line.split()[2:] for line in git("ls-tree", "-r", commit).splitlines()]
            code = [row for row in rows if not row[1].startswith((".agentkit/", "PLAN.md"))]
            checked = " ".join([path for _, path in code] + [blob for blob, _ in code])
            if checked not in self._noted("passed"):
                yield f"no check passed the tree of {task}"
            text = git("show", f"{commit}:{task}.txt")
            if "raw" in text or "neat end" not in text:
                yield f"{task} landed unfinished or unformatted: {text!r}"
            yield from self._work_violations(task, commit, text)
            if f"[x] {task} " not in self.repo.read("PLAN.md"):
                yield f"{task} is not ticked"

    def _work_violations(self, task, commit, text):
        """`text` is the task's file in the commit that landed it."""
        if lost := [line for line in self._written_by(task) if line not in text]:
            yield f"{task} lost {lost}"

    def _written_by(self, worker):
        lines = (line.split() for line in self._noted("written"))
        return [line for author, line in lines if author == worker]

    def _worker_violations(self):
        for name, what in (("twins", "had two workers at once"), ("unready", "lacked its set-up")):
            yield from (f"{task} {what}" for task in self._noted(name))
        for dispatch, starts in Counter(self._noted("turns")).items():
            folder = self.repo.path / ".git/agentkit/dispatches" / dispatch
            turns = sorted(folder.glob("turn-*"), key=lambda turn: int(turn.name[5:]))
            exits = (turn / "exit" for turn in turns[:-1])
            finished = [e for e in exits if e.exists() and e.read_text().startswith("0\nexited")]
            if finished or starts > len(turns):
                yield f"the worker of {dispatch} ran again after it had finished"

    def _state_violations(self):
        repo, state = self.user.repo, self.repo.path / ".git/agentkit"
        verified = repo.plain("verify", "--strict", exits=ANY_STATUS)
        for result in (repo.run("git", "fsck", "--strict"), verified):
            if result.code:
                yield f"fsck or verify failed: {result}"
        for run in self._records("run_records"):
            alarms = [w for w in run.get("warnings", ()) if re.search("to restore|is gone,", w)]
            yield from (f"a false alarm: {alarm}" for alarm in alarms)
        for record in state.glob("slots/*.json"):
            if json.loads(record.read_text())["holder"]:
                yield f"slot {record.stem} stays claimed"
        for log in self.repo.supervisor_logs():
            if "Traceback" in log:
                yield f"a supervisor printed a traceback: {log[-1500:]}"


def _stable_name(dispatch, dispatches):
    """Return a dispatch's task. A nested one is named like `T1.e2`, without random ids."""
    parent, dot, suffix = dispatch["task"].rpartition(".")
    for other in dispatches:
        if other["id"] == parent:
            return _stable_name(other, dispatches) + dot + suffix
    return dispatch["task"]


class User:
    """A thread that acts as a user: it keeps staged, edited and untracked files, and commits."""

    def __init__(self, repo):
        self.repo = Repo(repo.base, repo.path)
        self.repo.env = {**repo.env, "CHAOS_USER": "1"}
        self.at_work = threading.Lock()
        self.commits = []
        self.commit_chance = 0.04
        """The chance of a commit in each tenth of a second."""
        self._files = {".env": repo.read(".env")}
        self._staged = None
        """The text that the last successful `git add` staged."""
        self._plan_lines = []
        self._stopping = threading.Event()
        self._edit("staged.txt", "draft.txt", "untracked.txt")
        self._stage()

    def start(self, seed, *, busy):
        self._stopping.clear()
        self._thread = threading.Thread(target=self._work, args=(random.Random(seed), busy))
        self._thread.start()

    def stop(self):
        self._stopping.set()
        self._thread.join()

    def _work(self, chance, busy):
        edits_plan = chance.random() < 0.5
        while not self._stopping.wait(0.1):
            with self.at_work:
                if self.repo.noted("clash") is not None and self.repo.noted("clashed") is None:
                    self.repo.write("shared.txt", "mine\n")
                    if self._commit("shared.txt"):
                        self.repo.note("clashed")
                if busy:
                    self._do_one_thing(chance.random(), edits_plan)

    def _do_one_thing(self, roll, edits_plan):
        self._edit("draft.txt", "untracked.txt")
        if roll < self.commit_chance:
            self._edit("diary.txt")
            self._commit("diary.txt")
        elif roll > 0.94:
            self._edit("staged.txt")
            self._stage()
        elif roll > 0.93 and edits_plan:
            self._plan_lines.append(f"\nThought {len(self._plan_lines)}.\n")
            with (self.repo.path / "PLAN.md").open("a") as file:
                file.write(self._plan_lines[-1])

    def _edit(self, *names):
        for name in names:
            self._files[name] = self._files.get(name, "") + "more\n"
            self.repo.write(name, self._files[name])

    def _stage(self):
        """Try to stage a file. This fails while another git has locked the index."""
        if not self.repo.run("git", "add", "staged.txt").code:
            self._staged = self._files["staged.txt"]

    def _commit(self, name):
        """Try to commit a file, and return whether that worked. The index may be locked."""
        subject = f"User {len(self.commits)}"
        done = not self.repo.run("git", "commit", "-qnm", subject, "--", name).code
        if done:
            self.commits.append(subject)
        return done

    def violations(self):
        repo = self.repo
        yield from (f"the user's {n} changed" for n, t in self._files.items() if repo.read(n) != t)
        if repo.run("git", "show", ":staged.txt").out != self._staged:
            yield "the user's index changed"
        if repo.git("diff", "--cached", "--name-only") != "staged.txt":
            yield "the index holds a change that the user did not stage"
        if lost := set(self.commits) - set(repo.git("log", "--format=%s").splitlines()):
            yield f"the user's commits are gone: {lost}"
        if lost := [line for line in self._plan_lines if line not in repo.read("PLAN.md")]:
            yield f"the user's lines in the plan are gone: {lost}"
        own = set(self._files)
        if self._plan_lines:
            own.add("PLAN.md")
        status = repo.run("git", "status", "--porcelain", "-uall").out.splitlines()
        if litter := [line for line in status if line[3:] not in own]:
            yield f"litter in the checkout: {litter}"
