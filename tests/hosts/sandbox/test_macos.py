"""What can be tested of Seatbelt's use without macOS."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from agentkit.core.errors import UsageError
from agentkit.core.sandbox import seatbelt
from agentkit.core.sandbox.policy import Policy
from agentkit.hosts.invocation import Invocation
from agentkit.hosts.sandbox import support
from agentkit.hosts.sandbox.confinement import Confinement
from agentkit.hosts.shell import wait_for
from agentkit.procs import log
from agentkit.procs.watch import Watch


@pytest.fixture
def sandbox_exec(tmp_path, monkeypatch):
    """Pretend to be macOS, with a `sandbox-exec` that prints its options and runs the command."""
    program = tmp_path / "sandbox-exec"
    program.write_text(
        '#!/bin/sh\nwhile [ "$1" != -- ]; do echo "$1"; shift; done; shift; exec "$@"\n'
    )
    program.chmod(0o755)
    monkeypatch.setattr(seatbelt, "PROGRAM", str(program))
    monkeypatch.setattr(support, "sys", SimpleNamespace(platform="darwin"))
    return program


def test_seatbelt_is_used_only_when_required(sandbox_exec):
    assert [support.backend_for(mode) for mode in ("auto", "off")] == [None, None]
    assert "sandbox.mode require" in support.why_unavailable("auto").fix
    assert support.backend_for("require") == "seatbelt"

    sandbox_exec.unlink()
    with pytest.raises(UsageError, match="is missing"):
        support.backend_for("require")


def test_the_command_runs_through_sandbox_exec(sandbox_exec, tmp_path):
    confinement = Confinement("seatbelt", Policy(("/slot",)), Path("/private/tmp/ak-1"))
    argv, watch = ["/bin/sh", "-c", "echo in $TMPDIR"], Watch(tmp_path / "check-1")

    Invocation(argv, tmp_path, {}, None, 60, (), confinement).start(watch)
    wait_for(watch)

    lines = log.tail(watch.folder, 1000).decode().splitlines()
    assert lines[:2] == ["-p", "(version 1)"]
    assert lines[-3:] == ["-D", "PATH_0=/slot", "in /private/tmp/ak-1"]
