"""From a task's admission to its first model request, with a cold and a warm Gemini CLI."""

import json
import statistics
import subprocess
import threading
import time
from pathlib import Path

from agentkit.engine.project.project import Project
from benchmarks.harness import repository
from tests.support.agents import PROVIDERS_BIN, agent_env
from tests.support.model_server import ModelServer, Wait, say, shell

_ROUNDS = 3
_PATIENCE = 180
_PLAN = "- [ ] T1 First-task\n- [ ] T2 Second-task\n"
_DONE = say(json.dumps({"decision": "done", "summary": "Done."}))


def measure(warm: int) -> float:
    """Time the second task. The first works until the second one's agent, if any, is ready."""
    settings = f'[run]\nprovider = "gemini"\nwarm = {warm}\n'
    first, second = Wait(), Wait()
    with (
        repository(200, {"PLAN.md": _PLAN, ".agentkit.toml": settings}) as root,
        ModelServer() as server,
    ):
        server.script("First-task", first, shell("echo 1 >one.txt"), _DONE)
        server.script("Second-task", second, shell("echo 2 >two.txt"), _DONE)
        env = agent_env(root.parent / "home", server.url)
        argv = ["agentkit", "run", "--all"]
        with subprocess.Popen(argv, cwd=root, env=env, stdout=subprocess.DEVNULL) as run:
            _await(first.reached)
            deadline = time.monotonic() + _PATIENCE
            while _ready_agents(root) <= warm and time.monotonic() < deadline:
                time.sleep(0.1)
            first.gate.set()
            _await(second.reached)
            asked = time.time()
            second.gate.set()
        if run.returncode:
            raise SystemExit(f"agentkit exited with {run.returncode}")
        return asked - max(each.started for each in Project(root, env).ledger.dispatches())


def _await(event: threading.Event) -> None:
    if not event.wait(_PATIENCE):
        raise SystemExit("Gemini never asked the model")


def _ready_agents(root: Path) -> int:
    logs = root.glob(".git/agentkit/dispatches/*/agent/output.*")
    return sum(b"ready" in log.read_bytes() for log in logs)


def main() -> None:
    if not (PROVIDERS_BIN / "gemini").exists():
        print("  needs the pinned agents: tests/install-providers")
        return
    rounds = [(measure(0), measure(1)) for _ in range(_ROUNDS)]
    cold, warm = map(statistics.median, zip(*rounds, strict=True))
    print(f"  cold  {cold:6.2f} s\n  warm  {warm:6.2f} s  {warm / cold:.2f}x")
