"""Express a policy as a command line for Seatbelt, the sandbox of macOS.

The profile allows by default. One that denies by default cuts off the Keychain, and with it Claude
Code's login.
"""

from collections.abc import Sequence

from agentkit.core.sandbox.policy import Policy

PROGRAM = "/usr/bin/sandbox-exec"

_START = (
    "(version 1)",
    "(allow default)",
    "(deny file-write*)",
    '(allow file-write* (regex #"^/dev/ttys[0-9]+$") (subpath "/dev/fd"))',
)
_WRITABLE = "allow file-read-data file-write*"
_READ_ONLY = "deny file-write*"
_HIDDEN = "deny file-read-data file-write*"


def command(policy: Policy, argv: Sequence[str]) -> list[str]:
    """Return the command that runs `argv` under the policy.

    Paths are passed as parameters, so no character in one can change the profile.
    """
    rules = [
        *((path, _WRITABLE) for path in policy.writable),
        *((path, _READ_ONLY) for path in policy.read_only),
        *((path, _HIDDEN) for path in policy.hidden),
    ]
    rules.sort(key=lambda rule: len(rule[0]))  # in a profile, the last matching rule wins
    profile, parameters = list(_START), []
    for number, (path, action) in enumerate(rules):
        profile.append(f'({action} (subpath (param "PATH_{number}")))')
        parameters += ["-D", f"PATH_{number}={path}"]
    return [PROGRAM, "-p", "\n".join(profile), *parameters, "--", *argv]
