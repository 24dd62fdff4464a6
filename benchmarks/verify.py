"""`agentkit verify` against `git log --raw`, on a made-up history of landed tasks.

Usage: python -m benchmarks.verify [--commits N] [--every N] [--rebased] [--rounds N]
"""

import argparse
import hashlib
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from agentkit.core import layout
from agentkit.core.changes import Change, Hunk
from agentkit.core.secrets.masker import Masker
from agentkit.engine.run.brief import RULES
from agentkit.envelopes import bound, model
from agentkit.envelopes.digest import ChangeDigest
from benchmarks.harness import Figure, commit, compare, imported, run, timed

_AGENTKIT = str(Path(sys.executable).with_name("agentkit"))
_FILES = 2000
_LINES = 40


def history(commits: int, every: int, rebased: bool) -> Iterator[bytes]:
    """Generate input for `git fast-import`. Each commit adds a line to three of the files."""
    masker = Masker()
    start = b"".join(b"line_%d = %d\n" % (number, number) for number in range(_LINES))
    files = {f"src/part{number % 40}/file{number}.py": start for number in range(_FILES)}
    paths = list(files)
    yield commit(0, "Start", files)
    for number in range(1, commits + 1):
        line = b"value_%d = %d" % (number, number)
        touched = [paths[(number * 3 + offset) % _FILES] for offset in range(3)]
        files |= {path: files[path] + line + b"\n" for path in touched}
        changed = {path: files[path] for path in touched}
        if number % every:
            yield commit(number, f"Edit {number}", changed)
            continue
        task, dispatch = f"T{number}", f"d-{hashlib.sha256(line).hexdigest()[:12]}"
        digests = _digests(changed, line)
        if rebased:
            digests = model.Digests("0" * 64, digests.lines)
        changed |= envelopes(task, dispatch, touched, digests, masker)
        trailers = f"Agentkit-Task: {task}\nAgentkit-Dispatch: {dispatch}\n"
        yield commit(number, f"{task}: Add a value\n\n{trailers}", changed)


def _digests(files: dict[str, bytes], line: bytes) -> model.Digests:
    digest, changes = ChangeDigest(), []
    for path, content in files.items():
        blob = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
        changes.append(Change(path, "M", None, "100644", blob))
        digest.add(Hunk(path, 1, (), (line,)))
    return digest.finish(changes)


def envelopes(
    task: str, dispatch: str, paths: list[str], digests: model.Digests, masker: Masker
) -> dict[str, bytes]:
    extension = model.Extension(plan="PLAN.md", task_key=task.lower(), digests=digests)
    asked = model.HandoffTask(id=task, text="Add a value", files=tuple(paths))
    handoff = model.Handoff(
        dispatch_id=dispatch, task=asked, constraints=tuple(RULES), agentkit=extension
    )
    result = model.Result(
        dispatch_id=dispatch,
        task=task,
        summary="Added the value to three files. " * 8,
        changes=tuple(model.ChangedPath(path, "M") for path in paths),
        evidence=(model.Evidence(id="check-1"),),
        agentkit=extension,
    )
    files = bound.render("handoff", handoff, masker) | bound.render("result", result, masker)
    return {f"{layout.ENVELOPES}/{name}": content for name, content in files.items()}


def main() -> list[Figure]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=10_000)
    parser.add_argument("--every", type=int, default=1, help="one commit in so many is a task's")
    parser.add_argument("--rebased", action="store_true", help="no tree digest matches")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    tasks, due = options.commits // options.every, "rebased" if options.rebased else "exact"
    commits = history(options.commits, options.every, options.rebased)
    with imported(commits, check_out=False) as root:
        totals = run(root, _AGENTKIT, "verify").splitlines()[-1]
        if not totals.endswith(f": {tasks:,} {due}"):
            raise SystemExit(f"verify should find {tasks:,} {due} commits, and found {totals}")
        print(f"{options.commits:,} commits, {tasks:,} of them {due} tasks")
        contenders = {
            "git log --raw": partial(timed, root, "git", "log", "--raw"),
            "agentkit verify": partial(timed, root, _AGENTKIT, "verify"),
        }
        log, verify = compare(contenders, options.rounds, warm_up=False).values()
    work = f"`verify` over {options.commits:,} commits, against `git log --raw`"
    return [Figure.ratio(work, verify, log)]


if __name__ == "__main__":
    main()
