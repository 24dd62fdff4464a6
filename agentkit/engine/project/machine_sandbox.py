"""Set the sandbox up from the user's settings and accounts."""

from collections.abc import Mapping
from pathlib import Path

from agentkit.core.settings import Settings
from agentkit.engine.project.accounts import Account
from agentkit.hosts.sandbox import support
from agentkit.hosts.sandbox.locations import with_home
from agentkit.hosts.sandbox.sandbox import MachineSandbox
from agentkit.providers import BUILT_IN


def machine_sandbox(settings: Settings, env: Mapping[str, str]) -> MachineSandbox:
    env = with_home(env)
    private = _provider_paths(settings, env)
    if settings.cluster.tls:
        folder = Path(env.get("HOME", "/"), settings.cluster.tls.removeprefix("~/"))
        private.append(folder / "key.pem")
    return MachineSandbox(settings.sandbox, env, private)


def gaps(sandbox: MachineSandbox, *, edits_checkout: bool) -> list[str]:
    """Return a warning for what the sandbox cannot do here, unless the user has turned it off."""
    safety_net = "your uncommitted files and branches are backed up before each run"
    missing = support.why_unavailable(sandbox.settings.mode)
    if missing and sandbox.settings.mode == "auto":
        return [f"workers and checks run with no sandbox, because {missing.reason}; {safety_net}"]
    if edits_checkout and sandbox.backend == "landlock" and not support.can_mount():
        reason = "this system does not allow private mounts"
        return [f"in direct mode the sandbox cannot protect .git, because {reason}; {safety_net}"]
    return []


def _provider_paths(settings: Settings, env: Mapping[str, str]) -> list[Path]:
    """Return the private files of every account, also where a variable has replaced the default."""
    only_home = {"HOME": env.get("HOME", "")}
    paths: list[Path] = []
    for name, provider in BUILT_IN.items():
        environments: list[Mapping[str, str]] = [only_home, env]
        if name in settings.providers:
            for label, account in settings.providers[name].accounts.items():
                environments.append(Account(provider, label, account).environment(env))
        for each in environments:
            paths += provider.files(each).private
    return list(dict.fromkeys(paths))
