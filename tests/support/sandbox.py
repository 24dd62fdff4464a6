"""Try things inside the sandbox, and run agentkit on a system that lacks parts of it."""

import platform
import sys

import pytest

from agentkit.hosts.sandbox import support
from agentkit.procs import landlock
from tests.support.repo import Repo

needs_landlock = pytest.mark.skipif(landlock.abi() < landlock.OLDEST_ABI, reason="needs Landlock")
needs_mounts = pytest.mark.skipif(not support.can_mount(), reason="needs private mounts")

LANDLOCK_CALL = 444
UNSHARE_CALL = {"x86_64": 272, "aarch64": 97}.get(platform.machine())

_WITHOUT_CALL = """
import ctypes, errno, os, struct, sys
load_number, jump_if_equal, finish, fail_with, allow = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000
steps = [
    (load_number, 0, 0, 0),
    (jump_if_equal, 0, 1, int(sys.argv[1])),
    (finish, 0, 0, fail_with | errno.ENOSYS),
    (finish, 0, 0, allow),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl, no_new_privileges, set_seccomp = ctypes.CDLL(None).prctl, 38, 22
assert prctl(no_new_privileges, 1, 0, 0, 0) == 0
assert prctl(set_seccomp, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
os.execvp(sys.argv[2], sys.argv[2:])
"""


def without_system_call(repo, number):
    """Return `repo` as on a kernel that lacks one system call."""
    if number is None:
        pytest.skip("the system call's number on this processor is unknown")

    class Lacking(Repo):
        fork_server = None

        def run(self, *argv, stdin=""):
            prefix = (sys.executable, "-I", "-S", "-c", _WITHOUT_CALL, str(number))
            return super().run(*prefix, *argv, stdin=stdin)

    lacking = Lacking(repo.base, repo.path)
    lacking.env, lacking.config = repo.env, repo.config
    return lacking


def trying(note, **commands):
    """Return a script that runs each command, and notes the names of those that succeed."""
    lines = [f': >"$NOTES/{note}"']
    for name, command in commands.items():
        lines.append(f'if ({command}) >/dev/null 2>&1; then echo {name} >>"$NOTES/{note}"; fi')
    return "\n".join(lines) + "\n"


def succeeded(repo, note):
    """Return the names of the commands that succeeded in a script from `trying`."""
    return set(repo.noted(note).split())
