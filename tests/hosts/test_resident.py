"""An ACP agent that stays running between turns, without the engine."""

import json
import os
import subprocess

from agentkit.hosts.resident import Resident
from agentkit.providers.acp.agent import AcpProvider
from agentkit.providers.base import Launch
from agentkit.settings import load
from tests.support.acp import acp_worker, heard


def ensure(repo, launch, **env):
    command = load(acp_worker(repo, "report()").path, repo.env).settings.providers["mine"].acp
    provider, resident = AcpProvider("mine", command), Resident(repo.base / "dispatch")
    with open(os.devnull) as lease:
        options = {"idle": 60, "lease": lease.fileno(), "confinement": None}
        return resident.ensure(provider, launch, repo.path, repo.env | env, **options)


def test_another_model_or_account_does_not_fit(repo):
    assert not ensure(repo, Launch(model="big"))
    assert ensure(repo, Launch(model="big"))
    assert not ensure(repo, Launch(model="small"))
    assert not ensure(repo, Launch(model="small"), HOME=str(repo.base / "other"))


def test_racing_callers_wait_for_one_handshake_and_share_its_error(repo):
    repo.note("hold-none")
    repo.note("refuse-none")
    assert [ensure(repo, Launch()) for _ in range(2)] == [False, True]
    argv = Resident(repo.base / "dispatch").relay_command(None, repo.base / "rules.json")
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    callers = [subprocess.Popen(argv, env=repo.env, **pipes) for _ in range(2)]

    (repo.notes / "hold-none").unlink()

    told = [json.loads(caller.communicate()[0])["text"] for caller in callers]
    assert told == ["Authentication required"] * 2
    assert heard(repo, "none") == ["initialize"]
