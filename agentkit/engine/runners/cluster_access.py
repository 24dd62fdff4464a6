"""Connect to a run's cluster, and refuse before any work what the cluster could not do."""

import os
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from agentkit.core.errors import UsageError
from agentkit.core.kinds import Mode
from agentkit.core.plan.graph import Graph
from agentkit.core.secrets.masker import Masker
from agentkit.core.settings import ProviderSettings, Settings
from agentkit.core.units import parse_duration
from agentkit.engine.project.accounts import Account, credential_names
from agentkit.engine.project.project import Project
from agentkit.engine.run import task_settings
from agentkit.git.remotes import bundles
from agentkit.hosts.cluster import roster
from agentkit.hosts.cluster.access import Access, Certificates, parse_address, require_extra
from agentkit.hosts.cluster.messages import File
from agentkit.hosts.cluster.roster import Host
from agentkit.ledger.records import Run
from agentkit.providers import BUILT_IN
from agentkit.settings import load
from agentkit.settings.file import user_file
from agentkit.settings.merge import DEFAULT

if TYPE_CHECKING:
    from agentkit.hosts.cluster.client.link import Link

_NONE = "none"
_SEPARATORS = str.maketrans(dict.fromkeys("=:\"'{},", " "))
_SEE_HOSTS = "see `agentkit cluster hosts`"


def users_settings(env: Mapping[str, str]) -> Settings:
    """Return the settings of the user's own file, without any repository's."""
    return load(Path(os.devnull), env).settings


def certificates_of(env: Mapping[str, str], settings: Settings) -> Certificates:
    if settings.cluster.tls:
        return Certificates(Path(env.get("HOME", "/"), settings.cluster.tls.removeprefix("~/")))
    if (file := user_file(env)) is None:
        raise UsageError(
            "no-home", "HOME is not set, so agentkit cannot find the folder for certificates"
        )
    return Certificates(file.path.with_name("cluster"))


def access_of(env: Mapping[str, str], settings: Settings, address: str | None) -> Access:
    require_extra()
    address = settings.cluster.address if address is None else address
    if address is None:
        hint = "pass an address, or run: agentkit config set --user cluster.address tls://HOST:8786"
        raise UsageError("no-cluster", "no cluster address is set", hint)
    return parse_address(address, certificates_of(env, settings))


def link_for(env: Mapping[str, str], run: Run) -> "Link":
    return _link(env, run.settings, None, allow_local=run.request.allow_local)


def cluster_hosts(
    env: Mapping[str, str], address: str | None = None, *, allow_local: bool = False
) -> list[Host]:
    with closing(_link(env, users_settings(env), address, allow_local=allow_local)) as link:
        return link.hosts()


def _link(
    env: Mapping[str, str], settings: Settings, address: str | None, *, allow_local: bool
) -> "Link":
    access = access_of(env, settings, address)
    from agentkit.hosts.cluster.client.link import Link  # it needs Dask, which is optional

    return Link(access, allow_local=allow_local, patience=parse_duration(settings.cluster.patience))


def resources_for(run: Run, account: Account) -> tuple[str, ...]:
    """Return the Dask resources that a host must offer to serve an account.

    A program that the settings define needs none, since the order includes its command line.
    """
    own = run.settings.providers.get(account.provider.name, ProviderSettings())
    resources = []
    if not own.command and not own.acp:
        resources.append(roster.PROVIDER + account.provider.name)
    if account.name:
        resources.append(roster.ACCOUNT + account.label)
    return tuple(resources)


def with_cluster(project: Project, run: Run, graph: Graph) -> Run:
    """Return the run with its cluster's address in its settings, after validating every host."""
    asked = run.request.cluster
    address = run.settings.cluster.address if asked is None else asked
    feature = _local_only_feature(run)
    if feature and asked not in (None, _NONE):
        raise UsageError("usage", f"{feature} cannot run on a cluster", "leave out --cluster")
    if feature or address == _NONE:
        return _with_address(run, None)
    run = _with_address(run, access_of(project.env, run.settings, address).address)
    obstacle = bundles.unsupported_feature(project.repo, run.base)
    if obstacle:
        message = f"this repository cannot be sent to a cluster: it uses {obstacle}"
        raise UsageError("cannot-travel", message, "run on this machine, with --cluster none")
    if not graph.tasks:
        return run
    with closing(link_for(project.env, run)) as link:
        hosts = link.hosts()
    _require_usable_hosts(hosts)
    run = _with_defaults_of_hosts(project, run, hosts)
    for account in task_settings.accounts_of(run, graph.tasks, with_fallback=False):
        if not any(all(map(host.offers, resources_for(run, account))) for host in hosts):
            raise UsageError("no-host", f"no host in the cluster has {account.label}", _SEE_HOSTS)
    return run


def _local_only_feature(run: Run) -> str | None:
    if run.kind.mode is Mode.DIRECT:
        return "--mode direct"
    if run.kind.interactive:
        return "an interactive kind"
    return "a worker with a spawn grant" if run.request.grant else None


def _with_address(run: Run, address: str | None) -> Run:
    cluster = replace(run.settings.cluster, address=address)
    return replace(run, settings=replace(run.settings, cluster=cluster))


def _require_usable_hosts(hosts: list[Host]) -> None:
    """Raise the first host's problem. Other Dask workers are skipped: a cluster may be shared."""
    ours = [host for host in hosts if not host.problem or host.problem.code != "not-a-host"]
    for host in ours or hosts:
        if host.problem:
            raise UsageError(host.problem.code, host.problem.message, host.problem.hint)
    if not hosts:
        hint = "start one with `agentkit cluster worker ADDRESS`"
        raise UsageError("no-host", "the cluster has no host", hint)


def _with_defaults_of_hosts(project: Project, run: Run, hosts: list[Host]) -> Run:
    """Take the default `jobs` and provider from the hosts, instead of from this machine."""
    usual, sources = run.settings.run, project.loaded.sources
    jobs = sum(host.slots for host in hosts) if sources["run.jobs"] == DEFAULT else usual.jobs
    offered = (name for name in BUILT_IN if any(name in host.providers for host in hosts))
    return replace(
        run,
        settings=replace(run.settings, run=replace(usual, jobs=jobs, warm=0)),
        provider=usual.provider or next(offered, run.provider),
    )


def credential_finder(settings: Settings, env: Mapping[str, str]) -> Callable[[File], bool]:
    """Return a test for files that hold a provider's key, name its variable, or are a login."""
    masker = Masker(env[name] for name in credential_names(settings, env))
    login_files = (provider.login_file(env) for provider in BUILT_IN.values())
    logins = {file.name for file in login_files if file}

    def holds_credential(file: File) -> bool:
        words = file.content.decode(errors="replace").translate(_SEPARATORS).split()
        named = credential_names(settings, dict.fromkeys(words, "1") | {"PATH": ""})
        is_login = os.path.basename(os.fsdecode(file.path)) in logins
        has_key = any(map(masker.contains_known_value, (file.path, file.content)))
        return bool(named) or is_login or has_key

    return holds_credential
