"""A scripted ACP agent: `python acp_agent.py SCRIPT [--loads]`. It starts at once.

For each prompt it runs SCRIPT, which is Python, with the names of `Turn` and `prompt`, `task` and
`n` (this process's count of prompts); it may call `send` and set `stop_reason`.
Each request is logged in $NOTES/acp, as "TASK PID WHAT".
While $NOTES/hold-TASK exists its handshake waits, and with $NOTES/refuse-TASK that fails.
"""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path

NOTES = Path(os.environ["NOTES"])
TASK = os.environ.get("AGENTKIT_TASK", "none")
OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind}
    for kind in ("allow_always", "allow_once", "reject_once")
]
MODELS = {"id": "m", "name": "Model", "category": "model", "type": "select", "currentValue": "big"}
MODELS["options"] = [{"value": name, "name": name} for name in ("big", "small")]
answers, cancelled = queue.Queue(), threading.Event()


class Refusal(Exception):
    pass


def log(what):
    with (NOTES / "acp").open("a") as file:
        file.write(f"{TASK} {os.getpid()} {what}\n")


def send(**message):
    os.write(1, json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")


class Turn:
    def __init__(self, session):
        self._session = session

    def say(self, text):
        update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
        send(method="session/update", params={"sessionId": self._session, "update": update})

    def report(self, decision="done", **more):
        text = json.dumps({"decision": decision, "summary": "Did it."} | more)
        self.say(text[:9])
        self.say(text[9:])

    def write(self, path, text="hi\n"):
        if self._may(kind="edit", title="Write", locations=[{"path": os.path.abspath(path)}]):
            Path(path).write_text(text)

    def sh(self, command):
        if self._may(kind="execute", title="Shell", rawInput={"command": command}):
            subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)

    def wait(self, name):
        (NOTES / f"waits-{TASK}").touch()
        while not (NOTES / name).exists() and not cancelled.wait(0.02):
            continue

    def fail(self, code, message):
        raise Refusal({"code": code, "message": message})

    def _may(self, **call):
        call["toolCallId"] = os.urandom(4).hex()
        params = {"sessionId": self._session, "toolCall": call, "options": OPTIONS}
        send(id=call["toolCallId"], method="session/request_permission", params=params)
        return answers.get()["outcome"].get("optionId") == "allow_once"


class Agent:
    prompts = 0

    def initialize(self, params):
        while (NOTES / f"hold-{TASK}").exists():
            time.sleep(0.02)
        if (NOTES / f"refuse-{TASK}").exists():
            raise Refusal({"code": -32000, "message": "Authentication required"})
        return {"protocolVersion": 1, "agentCapabilities": {"loadSession": "--loads" in sys.argv}}

    def new(self, params):
        return {"sessionId": f"s{os.urandom(4).hex()}", "configOptions": [MODELS]}

    def load(self, params):
        Turn(params["sessionId"]).report(summary="An earlier turn's.")
        return {"configOptions": [MODELS]}

    def set_config_option(self, params):
        log(f"model={params['value']}")
        return {"configOptions": [MODELS]}

    def prompt(self, params):
        self.prompts += 1
        turn, text = Turn(params["sessionId"]), params["prompt"][0]["text"]
        (NOTES / f"prompt-{TASK}").write_text(text)
        names = {name: getattr(turn, name) for name in dir(turn) if name[0] != "_"}
        names |= {"prompt": text, "task": TASK, "n": self.prompts, "send": send}
        exec(Path(sys.argv[1]).read_text(), names)
        usage = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
        reason = "cancelled" if cancelled.is_set() else names.get("stop_reason", "end_turn")
        return {"stopReason": reason, "usage": usage}

    def answer(self, message):
        name = message["method"].rpartition("/")[2]
        log(name)
        try:
            send(id=message["id"], result=getattr(self, name)(message["params"]))
        except Refusal as refusal:
            send(id=message["id"], error=refusal.args[0])


if __name__ == "__main__":
    agent = Agent()
    for message in map(json.loads, sys.stdin):
        if "method" not in message:
            answers.put(message["result"])
        elif "id" in message:
            threading.Thread(target=agent.answer, args=(message,), daemon=True).start()
        elif message["method"] == "session/cancel":
            log("cancel")
            cancelled.set()
