"""The supervisor's peak memory under a worker that prints 1 GB.

For `claude`, a script stands in for the CLI, and agentkit parses its output as Claude Code's
events. The benchmark fails if a supervisor reaches 150 MB.
"""

import json
import os
import shlex
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.repo import Repo, is_running

_BYTES = 10**9
_LIMIT_MB = 150
_WORDS = "the worker says the same thing over and over again, and never seems to tire of it"


def _event(*blocks: object) -> str:
    return json.dumps({"type": "assistant", "message": {"id": "m", "content": blocks}})


def _repeated(line: str) -> str:
    return f"yes {shlex.quote(line)} | head -c {_BYTES}"


_ENDLESS = f"yes {shlex.quote(_WORDS)} | tr -d '\\n' | head -c {_BYTES}"
_CASES = (
    ("command", "short lines", _repeated(_WORDS)),
    ("command", "one line", _ENDLESS),
    ("command", "one line on stderr", f"{_ENDLESS} >&2"),
    ("claude", "short events", _repeated(_event({"type": "text", "text": _WORDS}))),
    ("claude", "events of 100 KB", _repeated(_event(*[{"type": "text", "text": _WORDS}] * 900))),
    ("claude", "one event", f"""printf '{{"type": "assistant", "message": "'; {_ENDLESS}"""),
)
_RESULT = json.dumps({"type": "result", "result": '{"decision": "done", "summary": "Said."}'})


def main() -> None:
    print(f"{'provider':9}{'output':20}{'supervisor':>11}{'watcher':>9}{'time':>7}")
    peaks = []
    for provider, name, flood in _CASES:
        with tempfile.TemporaryDirectory() as folder:
            began = time.monotonic()
            supervisor, watcher = _peaks(Repo(Path(folder).resolve()).init(), provider, flood)
            took = time.monotonic() - began
        print(f"{provider:9}{name:20}{supervisor:8.0f} MB{watcher:6.0f} MB{took:6.0f}s", flush=True)
        peaks.append(supervisor)
    if max(peaks) >= _LIMIT_MB:
        raise SystemExit(f"a supervisor took {_LIMIT_MB} MB or more")


def _peaks(repo: Repo, provider: str, flood: str) -> tuple[float, float]:
    """Return the peak memory of the supervisor and of the watcher, up to the task's landing."""
    script = f"echo $PPID > $NOTES/watcher; note ready; touch done; {flood}; echo"
    repo.plan("- [ ] T1 Talk").worker(f"{script}; echo {shlex.quote(_RESULT)}")
    if provider == "claude":
        stand_in = repo.base / "bin" / "claude"
        stand_in.parent.mkdir()
        stand_in.write_text(f'#!/bin/sh\n[ "$1" = --version ] || exec sh {repo.base}/worker.sh\n')
        stand_in.chmod(0o755)
        repo.env["PATH"] = f"{stand_in.parent}{os.pathsep}{repo.env['PATH']}"
        repo.settings(run={"provider": "claude"})
    supervisor = repo.agentkit("run", "T1", "--detach").json["supervisor_pid"]
    repo.await_note("ready")
    peaks = dict.fromkeys((supervisor, int(repo.noted("watcher"))), 0.0)
    while is_running(supervisor):
        peaks = {pid: max(peak, _megabytes(pid)) for pid, peak in peaks.items()}
        time.sleep(0.01)
    if (status := repo.agentkit("status")).states != {"T1": "landed"}:
        raise SystemExit(f"the task did not land: {status}")
    of_supervisor, of_watcher = peaks.values()
    return of_supervisor, of_watcher


def _megabytes(pid: int) -> float:
    """Return the kernel's high-water mark if there is one, since a sample can miss a spike."""
    with suppress(OSError, IndexError):
        status = Path(f"/proc/{pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    with suppress(psutil.Error):
        return float(psutil.Process(pid).memory_info().rss / 1e6)
    return 0.0


if __name__ == "__main__":
    main()
