"""Turning a Dask worker into a host: `dask worker --preload agentkit.engine.hosting`."""

import atexit
import os
import sys
import threading
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.secrets.known import secret_values_in_env
from agentkit.core.secrets.masker import Masker
from agentkit.core.settings import ProviderSettings, Settings
from agentkit.engine.project.accounts import (
    Account,
    account_named,
    credential_names,
    credential_values,
    known_accounts,
    missing_program,
    without_credentials,
)
from agentkit.engine.project.machine_sandbox import machine_sandbox
from agentkit.engine.project.provider_hooks import install_missing_hooks
from agentkit.engine.runners.cluster_access import users_settings
from agentkit.hosts.cluster import machine, roster
from agentkit.hosts.cluster.access import is_exposed
from agentkit.hosts.cluster.messages import Order, Work
from agentkit.hosts.cluster.server import home, service
from agentkit.hosts.cluster.server.environment import HostEnvironment
from agentkit.hosts.sandbox.sandbox import MachineSandbox
from agentkit.procs import launcher

_DASK_VARIABLES = ("DASK_", "MALLOC_TRIM_THRESHOLD_")


def dask_setup(worker: Any) -> None:
    """Set the host up, or exit. After an exception, Dask would run on as a plain worker."""
    try:
        _set_up(worker)
    except (AgentkitError, OSError) as error:
        sys.exit(f"error: {error}")


def dask_teardown(worker: Any) -> None:
    host = worker.extensions.pop(service.EXTENSION, None)
    if host:
        host.close()


def _set_up(worker: Any) -> None:
    for address in (worker.scheduler.address, worker.listen_address):
        if is_exposed(address):
            raise UsageError(
                "tls-required", f"{address} is not a loopback address, so it must use tls://"
            )
    launcher.keep_fork_server()
    env = {
        name: value for name, value in os.environ.items() if not name.startswith(_DASK_VARIABLES)
    }
    configuration = _HostConfiguration(env, users_settings(env))
    host = service.HostService(home.host_folder(env), env, configuration.environment_for)
    worker.extensions[service.EXTENSION] = host
    atexit.register(dask_teardown, worker)  # on a signal, Dask leaves without calling it
    info = roster.HostInfo(versions=roster.versions(), id=host.id, machine=machine.identity())
    worker.startup_information[roster.INFO_KEY] = lambda _: msgspec.to_builtins(info)
    offers = configuration.resources(slots=max(worker.state.nthreads // 2, 1))
    worker.state.total_resources.update(offers)
    worker.state.available_resources.update(offers)


class _HostConfiguration:
    """This machine's accounts, keys and `[env] pass`. An order cannot name any others."""

    def __init__(self, env: Mapping[str, str], settings: Settings) -> None:
        self._env = env
        self._settings = settings
        self._credentials = credential_names(settings, env)
        self._secrets = secret_values_in_env(env) | credential_values(settings, env)
        self._maskers: dict[tuple[str, ...], Masker] = {}
        self._hooked: set[str] = set()
        self._hook_lock = threading.Lock()

    def resources(self, slots: int) -> dict[str, int]:
        """Return the Dask resources to offer, with one for each usable provider and account."""
        offers = {roster.SLOTS: slots, roster.CHECKS: slots}
        for account in filter(self._can_serve, known_accounts(self._settings, self._env)):
            offers[roster.PROVIDER + account.provider.name] = slots
            if account.name:
                offers[roster.ACCOUNT + account.label] = min(account.settings.jobs or slots, slots)
        return offers

    def environment_for(self, order: Order) -> HostEnvironment:
        passed = self._settings.env.passed
        for_checks = without_credentials(self._env, None, self._credentials, passed)
        masker = self._maskers.setdefault(order.allow, Masker(self._secrets, order.allow))
        sandbox = self._sandbox(order)
        if not isinstance(order.command, Work):
            return HostEnvironment(for_checks, for_checks, None, masker, sandbox)
        account = self._account(order.command)
        account.require_usable(self._env)
        self._install_hook(account)
        env = account.environment(self._env)
        for_worker = without_credentials(env, account.provider, self._credentials, passed)
        return HostEnvironment(for_checks, for_worker, account.provider, masker, sandbox)

    def _sandbox(self, order: Order) -> MachineSandbox:
        settings = self._settings
        if order.requires_sandbox:
            settings = replace(settings, sandbox=replace(settings.sandbox, mode="require"))
        return machine_sandbox(settings, self._env)

    def _can_serve(self, account: Account) -> bool:
        is_missing = missing_program(account.provider, self._env.get("PATH", os.defpath))
        is_logged_out = account.login(self._env) == "logged-out"
        return account.settings.enabled and not is_missing and not is_logged_out

    def _account(self, work: Work) -> Account:
        """Return the turn's account. The order may define the provider's command."""
        own = self._settings.providers.get(work.provider, ProviderSettings())
        if work.definition.command or work.definition.acp:
            own = replace(own, command=work.definition.command, acp=work.definition.acp)
        settings = replace(self._settings, providers={work.provider: own})
        return account_named(settings, work.provider, work.account)

    def _install_hook(self, account: Account) -> None:
        """Install the drain hook for an account, at its first turn on this host."""
        with self._hook_lock:
            if account.label not in self._hooked:
                notes, warnings = install_missing_hooks(self._env, self._settings, [account])
                for line in (*notes, *warnings):
                    print(line, file=sys.stderr, flush=True)
                self._hooked.add(account.label)
