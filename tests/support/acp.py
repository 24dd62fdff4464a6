"""The scripted agent of `acp_agent.py` as the provider of `repo`."""

import sys
from pathlib import Path
from textwrap import dedent

AGENT = str(Path(__file__).with_name("acp_agent.py"))
QUESTION = "report('ask', questions=[{'question': 'Which colour?'}])"


def acp_worker(repo, script, *flags, **run):
    """Make the scripted ACP agent the provider. `run` holds further settings for [run]."""
    file = repo.base / "agent-script.py"
    file.write_text(dedent(script))
    command = [sys.executable, "-I", "-S", AGENT, str(file), *flags]
    return repo.settings(run={"provider": "mine", **run}, providers={"mine": {"acp": command}})


def heard(repo, task):
    """Return the requests that a task's agents received, in order."""
    return [what for _, what in _lines(repo, task)]


def pids(repo, task):
    """Return the pids of a task's agents, oldest first."""
    return list(dict.fromkeys(int(pid) for pid, _ in _lines(repo, task)))


def _lines(repo, task):
    lines = (line.split() for line in (repo.noted("acp") or "").splitlines())
    return [words[1:] for words in lines if words[0] == task]
