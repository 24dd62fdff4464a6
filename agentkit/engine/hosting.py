"""Turning a Dask worker into a host: `dask worker --preload agentkit.engine.hosting`."""

import asyncio
import atexit
import os
import signal
import sys
import threading
from collections.abc import Mapping
from types import TracebackType
from typing import Any, NoReturn

import msgspec
from msgspec.structs import replace

from agentkit.core.errors import AgentkitError, UsageError, to_user_error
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
from agentkit.hosts.cluster import joining, machine, probe, roster
from agentkit.hosts.cluster.access import is_exposed
from agentkit.hosts.cluster.messages import Order, Work
from agentkit.hosts.cluster.server import home, service
from agentkit.hosts.cluster.server.environment import HostEnvironment
from agentkit.hosts.sandbox.sandbox import MachineSandbox
from agentkit.procs import launcher

_DASK_VARIABLES = ("DASK_", "MALLOC_TRIM_THRESHOLD_")
_RETRY_SECONDS = 0.5
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


async def dask_setup(worker: Any) -> None:
    """Set the host up, or exit. After an exception, Dask would run on as a plain worker."""
    try:
        host = _set_up(worker)
        await _await_scheduler(worker, host.id)
    except (AgentkitError, OSError) as error:
        _exit(to_user_error(error))
    _explain_lost_race_for_name(str(worker.name))
    if worker.nanny is None and threading.current_thread() is threading.main_thread():
        _hand_over_on_signals(worker, host)
        atexit.register(_exit_without_scheduler, worker.scheduler.address)


def dask_teardown(worker: Any) -> None:
    host = worker.extensions.get(service.EXTENSION)
    if host:
        host.close()


def _set_up(worker: Any) -> service.HostService:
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
    folder = home.host_folder(env)
    host = service.HostService(folder, env, configuration.secrets, configuration.environment_for)
    worker.extensions[service.EXTENSION] = host
    atexit.register(dask_teardown, worker)  # on a signal, Dask leaves without calling it
    info = roster.HostInfo(versions=roster.versions(), id=host.id, machine=machine.identity())
    worker.startup_information[roster.INFO_KEY] = lambda _: msgspec.to_builtins(info)
    offers = configuration.resources(slots=max(worker.state.nthreads // 2, 1))
    worker.state.total_resources.update(offers)
    worker.state.available_resources.update(offers)
    return host


async def _await_scheduler(worker: Any, host_id: str) -> None:
    """Wait for the scheduler to start, and raise if this host cannot join it."""
    address, args = worker.scheduler.address, worker.connection_args
    is_announced = False
    while True:
        try:
            await asyncio.to_thread(probe.require_scheduler, address, args.get("ssl_context"))
            await joining.prepare_host(address, args, str(worker.name), host_id)
            return
        except probe.NoScheduler as absent:
            if not is_announced:
                print(f"warning: {absent}; waiting for it", file=sys.stderr, flush=True)
            is_announced = True
        await asyncio.sleep(_RETRY_SECONDS)


def _explain_lost_race_for_name(name: str) -> None:
    """Replace Dask's traceback, if another host takes the name before this one has joined."""
    usual = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if "name taken" in str(error.__cause__):
            _exit(joining.name_taken(name))
        usual(kind, error, trace)

    sys.excepthook = hook


def _hand_over_on_signals(worker: Any, host: service.HostService) -> None:
    """On a signal, let the coordinators fetch the last edits, and only then leave the cluster."""
    loop = asyncio.get_running_loop()
    signals = [number for number in _SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]

    async def leave() -> None:
        await asyncio.to_thread(host.hand_over)
        await worker.close(reason="signal")

    def on_signal(*_: object) -> None:
        for number in signals:
            signal.signal(number, signal.SIG_DFL)  # a second one ends the host at once
        atexit.unregister(_exit_without_scheduler)
        asyncio.run_coroutine_threadsafe(leave(), loop)

    for number in signals:
        signal.signal(number, on_signal)


def _exit_without_scheduler(address: str) -> NoReturn:
    """Dask would exit with 0 and no message, so a service manager might not restart the host."""
    _exit(probe.NoScheduler.at(address, "the connection was lost"))


def _exit(error: AgentkitError) -> NoReturn:
    """Print the error, and end the process before Dask can add a traceback."""
    print(f"error: {error.message}", file=sys.stderr, flush=True)
    if error.hint:
        print(f"hint: {error.hint}", file=sys.stderr, flush=True)
    os._exit(error.exit_code)


class _HostConfiguration:
    """This machine's accounts, keys and `[env] pass`. An order cannot name any others."""

    def __init__(self, env: Mapping[str, str], settings: Settings) -> None:
        self._env = env
        self._settings = settings
        self._credentials = credential_names(settings, env)
        self.secrets = secret_values_in_env(env) | credential_values(settings, env)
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
        masker = self._maskers.setdefault(order.allow, Masker(self.secrets, order.allow))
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
