"""The worker and the check of the `night` benchmark, as a program that imports little.

    night_worker.py PORT turn       a turn for agentkit, with the brief on stdin
    night_worker.py PORT check      the check
    night_worker.py PORT claude …   a turn for Ralphy, which passes the prompt last

The server on PORT (`night_server.py`) says how long each takes, and whether it is refused or
flakes. The worker knows no more than an agent would: its prompt, and the files in its folder.
"""

import json
import os
import socket
import sys
import time
from typing import Any

SHARED_FILE = "features.txt"
"""One line that names each feature, so any two edits from the same base conflict."""
WORK_FOLDER = "work"
_MARKERS = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")
_BUG = "a bug"


def right_work(needs: list[str]) -> str:
    return f"built on: {' '.join(needs)}\n"


def is_wrong(work: str) -> bool:
    return _BUG in work


def _ask(port: str, request: str, task: str) -> Any:
    with socket.create_connection(("127.0.0.1", int(port))) as server:
        server.sendall(f"{request} {task}\n".encode())
        return json.loads(server.makefile().read())


def _read(path: str) -> str:
    with open(path) as file:
        return file.read()


def _write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)


def _take_turn(port: str, task: str, prompt: str) -> None:
    """Do the task, and resolve any conflict. With no task, only resolve the conflict."""
    lines = _read(SHARED_FILE).splitlines()
    has_conflict = any(line.startswith(_MARKERS) for line in lines)
    reply = _ask(port, "resolve" if has_conflict else "turn", task)
    if "error" in reply:
        sys.exit(reply["error"])
    time.sleep(reply["seconds"])
    features = [name for line in lines if not line.startswith(_MARKERS) for name in line.split()]
    if task:
        _write_work(task, reply, prompt)
        if reply["edits_shared_file"]:
            features.append(task)
    _write(SHARED_FILE, " ".join(dict.fromkeys(features)) + "\n")


def _write_work(task: str, reply: Any, prompt: str) -> None:
    path = f"{WORK_FOLDER}/{task}.txt"
    if os.path.exists(path) and f"FAILED: {path}" not in prompt:
        return
    is_first_try = not os.path.exists(path)
    found = [name for name in reply["needs"] if os.path.exists(f"{WORK_FOLDER}/{name}.txt")]
    bug = f"{_BUG}\n" if reply["fails_once"] and is_first_try else ""
    _write(path, right_work(found) + bug)


def _check(port: str) -> None:
    """Test the work of all tasks in the folder, as a test suite does."""
    reply = _ask(port, "check", os.environ.get("AGENTKIT_TASK", ""))
    time.sleep(reply["seconds"])
    for name in sorted(os.listdir(WORK_FOLDER)):
        if is_wrong(_read(f"{WORK_FOLDER}/{name}")):
            sys.exit(f"FAILED: {WORK_FOLDER}/{name}")
    if reply["flakes"]:
        sys.exit("FAILED: tests/timing")


def _act_as_claude(port: str, prompt: str) -> None:
    """Take a turn and commit it, as Ralphy asks. It names the task only in the prompt."""
    task = prompt.partition("TASK: ")[2].partition(" ")[0]
    _take_turn(port, task, prompt)
    if os.system(f"git add {WORK_FOLDER} {SHARED_FILE} && git commit -qm 'Finish {task}'"):
        sys.exit("git failed")
    print(json.dumps({"type": "result", "result": "Done."}))


if __name__ == "__main__":
    if sys.argv[2] == "turn":
        _take_turn(sys.argv[1], os.environ["AGENTKIT_TASK"], sys.stdin.read())
    elif sys.argv[2] == "check":
        _check(sys.argv[1])
    else:
        _act_as_claude(sys.argv[1], sys.argv[-1])
