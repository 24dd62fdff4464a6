"""How many of a project's real commits would go to a reviewer for changing what the tests expect.

Usage: python -m benchmarks.replay REPOSITORY --check COMMAND [OPTION...]

Each first-parent commit, newest first, becomes one task in a scratch clone at the commit's parent.
The worker is a plain command that writes the commit's files. It cannot review, so a task that
would go to a reviewer is held as `tests-changed`. A commit that fails its own tests or a gate is
left out.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import tomlkit

from benchmarks.harness import run

_LANDED, _HELD = "landed", "held: tests-changed"


class Result(NamedTuple):
    """What became of one commit."""

    outcome: str
    asked_old_judge: bool
    remarks: list[str]

    @property
    def passes(self) -> bool:
        return self.outcome in (_LANDED, _HELD)


def _commits(repository: Path, revision: str) -> Iterator[tuple[str, str]]:
    """Yield the id and the subject of each first-parent commit that has a parent."""
    log = ("git", "log", "--first-parent", "--min-parents=1", "-z", "--format=%H %s")
    for line in run(repository, *log, revision, "--").split("\0")[:-1]:
        commit, _, subject = line.partition(" ")
        yield commit, subject


def _clone(options: argparse.Namespace, commit: str, scratch: Path) -> Path:
    """Create a clone at the commit's parent, with a worker that writes the commit's files."""
    root = scratch / "repo"
    run(options.repository, "git", "clone", "-q", "--no-checkout", ".", str(root))
    run(root, "git", "checkout", "-q", "-B", "replay", f"{commit}^")
    run(root, "git", "config", "user.name", "Benchmark")
    run(root, "git", "config", "user.email", "benchmark@example.invalid")
    settings = {
        "run": {"provider": "replay", "attempts": 1, "checks": options.check},
        "providers": {"replay": {"command": ["git", "read-tree", "-u", "--reset", commit]}},
        "worktree": {"keep": options.keep} | ({"setup": options.setup} if options.setup else {}),
    }
    (root / ".agentkit.toml").write_text(tomlkit.dumps(settings))
    return root


def _replay(options: argparse.Namespace, commit: str, scratch: Path) -> Result:
    root = _clone(options, commit, scratch)
    # The user's own settings could name a reviewer, and some slots go to the state folder.
    folders = {"XDG_CONFIG_HOME": str(scratch / "config"), "XDG_STATE_HOME": str(scratch / "state")}
    argv = ("agentkit", "run", "--json", "--prompt", "Make the next change")
    done = subprocess.run(argv, cwd=root, env=os.environ | folders, capture_output=True, text=True)
    status = json.loads(done.stdout or "{}")
    if "tasks" not in status:
        raise SystemExit(f"agentkit did not run {commit}:\n{done.stdout}{done.stderr}")
    (task,) = status["tasks"]
    outcome = ": ".join(filter(None, (task["state"], task["failure"] or task["reason"])))
    asked_old_judge = any(root.glob(".git/agentkit/dispatches/**/old-judge-*"))
    remarks = [task["message"], status["message"], *status["warnings"]]
    return Result(outcome, asked_old_judge, [remark for remark in remarks if remark])


def _summarize(results: list[Result]) -> None:
    passing = [result for result in results if result.passes]
    if not passing:
        raise SystemExit(f"none of {len(results)} commits passed")
    asked = sum(result.asked_old_judge for result in passing)
    held = sum(result.outcome == _HELD for result in passing)
    print(
        f"{len(results)} commits tried, {len(passing)} pass, {asked} asked the old judge, "
        f"{held} would go to a reviewer ({held / len(passing):.1%})"
    )


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("repository", type=Path, help="a local git repository; it is only read")
    parser.add_argument("--check", action="append", required=True, help="as run.checks; repeatable")
    parser.add_argument("--setup", help="as worktree.setup")
    parser.add_argument("--keep", action="append", default=[], help="as worktree.keep; repeatable")
    parser.add_argument("--revision", default="HEAD", help="the newest commit to replay")
    parser.add_argument("--count", type=int, default=70, help="stop once this many commits pass")
    parser.add_argument("--save", type=Path, help="a folder for the clones of what did not land")
    return parser.parse_args()


def _measure(options: argparse.Namespace) -> None:
    results: list[Result] = []
    for commit, subject in _commits(options.repository, options.revision):
        with tempfile.TemporaryDirectory(prefix="agentkit-bench.") as scratch:
            result = _replay(options, commit, Path(scratch))
            if options.save and result.outcome != _LANDED:
                options.save.mkdir(parents=True, exist_ok=True)
                run(Path.cwd(), "mv", f"{scratch}/repo", str(options.save / commit[:10]))
        results.append(result)
        judges = "old judge" if result.asked_old_judge else ""
        print(f"{commit[:10]}  {result.outcome:19}  {judges:9}  {subject}", flush=True)
        for remark in result.remarks:
            print(f"    {remark}", flush=True)
        if sum(result.passes for result in results) >= options.count:
            break
    _summarize(results)


if __name__ == "__main__":  # not `main`, which `./dev bench --all` would call with no repository
    _measure(_options())
