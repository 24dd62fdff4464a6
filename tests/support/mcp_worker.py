"""A worker that calls every MCP tool that changes something, and prints the error codes."""

import json
import os
import subprocess
import tempfile

from tests.support.mcp import connected

_ACTS = {
    "run": {"prompt": "More"},
    "dispatch": {"mode": "custom", "extra_instructions": "More"},
    "send": {"task": "T1", "text": "Hello"},
    "answer": {"task": "T1", "text": "Yes"},
    "land": {"task": "T1"},
    "cancel": {},
    "smoke": {},
    "cleanup_runtime": {},
}


def main():
    # As from Codex, the server gets none of agentkit's variables.
    env = {name: os.environ[name] for name in ("HOME", "PATH", "NOTES")}
    with connected(os.getcwd(), env) as session, tempfile.TemporaryDirectory() as other:
        subprocess.run(["git", "init", "-q", other], check=True)
        said = {tool: session.refusal(tool, **arguments).code for tool, arguments in _ACTS.items()}
        said["elsewhere"] = session.refusal("run", prompt="More", working_directory=other).code
        print(json.dumps(said | {"status": session.call("status").state}))


if __name__ == "__main__":
    main()
