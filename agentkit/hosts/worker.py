"""Building the command for one turn of a worker, on this machine or on a cluster's host."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from agentkit.core import layout
from agentkit.files import private_folder
from agentkit.hosts import drain_hook
from agentkit.hosts.drain_hook import GuardRules
from agentkit.hosts.invocation import Invocation
from agentkit.hosts.resident import Resident
from agentkit.hosts.sandbox import provider_settings
from agentkit.hosts.sandbox.confinement import Confinement
from agentkit.hosts.sandbox.locations import with_home
from agentkit.hosts.sandbox.sandbox import Sandbox
from agentkit.hosts.turn import TurnPaths
from agentkit.providers.acp.agent import AcpProvider
from agentkit.providers.base import Launch, Origin, Provider
from agentkit.providers.environment import launch_environment
from agentkit.providers.payment.payer import Purchase


class TurnCommand(NamedTuple):
    invocation: Invocation
    reused_resident: bool = False
    """Whether the turn goes to an ACP agent that was already running."""


class Worker(NamedTuple):
    """Everything that decides how a worker runs. Building a command also enables the drain hook."""

    provider: Provider
    launch: Launch
    worktree: Path
    env: Mapping[str, str]
    """Scrubbed, and without the drain hook's variables."""
    guard: GuardRules
    inbox: Path
    """The folder of the user's messages for this task."""
    timeout: float
    lease: int
    """The file descriptor that reserves the worker's ports."""
    sandbox: Sandbox

    @property
    def options(self) -> Launch:
        """The launch's options. Only the machine that runs a worker knows if it is confined."""
        launch, repo = replace(self.launch, confined=self.sandbox.is_active), self.sandbox.repo
        if launch.confined and launch.answers_in_file:  # the sandbox alone keeps it read-only
            launch = replace(launch, read_only=False, bypass_sandbox=False)
        launch = self.sandbox.for_own_sandbox(self.provider, launch, self.env)
        if self.worktree == repo.checkout:
            return self.provider.in_checkout(launch, self.worktree, self.env)
        return self.provider.inherit(launch, Origin(repo.home, self.worktree), self.env)

    @property
    def launch_env(self) -> dict[str, str]:
        """The environment of the provider's CLI. The machine that runs it decides what pays."""
        purchase = Purchase(self.launch.model, (self.sandbox.repo.home, self.worktree))
        return launch_environment(self.env, self.provider, purchase)

    def confinement(self, *folders: Path, is_attended: bool = False) -> Confinement | None:
        """Return the worker's confinement, in which it may also write these folders of ours."""
        files = self.provider.files(with_home(self.env))
        provider_settings.record(self.sandbox.dispatch_folder, files)
        return self.sandbox.for_worker(
            self.provider,
            self.env,
            folders,
            read_only=self.launch.read_only,
            is_attended=is_attended,
        )

    def headless(self, turn: TurnPaths, *, resident_idle: float) -> TurnCommand:
        """Return the command for a turn that reads its prompt from stdin.

        For an ACP provider, this starts the resident agent if needed, and the command is a relay
        to that agent. The agent exits after `resident_idle` seconds without a turn.
        """
        if isinstance(self.provider, AcpProvider):
            return self._relay_to_resident(self.provider, turn, resident_idle)
        launch = replace(self.options, folder=str(private_folder(turn.provider_folder)))
        argv = self.provider.argv(launch)
        confinement = self.confinement(*self._folders_of(turn))
        invocation = self._with_hook(argv, turn, self.guard, confinement)
        return TurnCommand(invocation._replace(stop_signal=self.provider.stop_signal))

    def interactive(self, turn: TurnPaths) -> Invocation:
        """Return the command for the provider's own interface, where no report is required."""
        argv = self.provider.interface(self.options, layout.BRIEF)
        confinement = self.confinement(*self._folders_of(turn), is_attended=True)
        guard = self.guard._replace(needs_report=False)
        invocation = self._with_hook(argv, turn, guard, confinement)
        if isinstance(self.provider, AcpProvider):
            variables = self.provider.interface_variables(invocation.env)
            return invocation._replace(env={**invocation.env, **variables})
        return invocation

    def start_resident(self, provider: AcpProvider, resident: Resident, idle: float) -> bool:
        """Start the ACP agent, unless a matching one is running. Return whether one was."""
        return resident.ensure(
            provider,
            self.options,
            self.worktree,
            self.launch_env,
            idle=idle,
            lease=self.lease,
            confinement=self.confinement(resident.writable_folder),
        )

    def _folders_of(self, turn: TurnPaths) -> tuple[Path, ...]:
        """Return the folders that the provider and the drain hook write during a turn."""
        return turn.provider_folder, drain_hook.state_folder(turn.hook_folder), self.inbox

    def _relay_to_resident(
        self, provider: AcpProvider, turn: TurnPaths, idle: float
    ) -> TurnCommand:
        """The bridge applies the guard's rules itself.

        So the agent does not get the hook's variables, or its own hook would apply them again.
        """
        resident = Resident(turn.dispatch_folder)
        was_running = self.start_resident(provider, resident, idle)
        argv = resident.relay_command(self.launch.session, drain_hook.rules_file(turn.hook_folder))
        relay = self._with_hook(argv, turn, self.guard, None)  # it only passes text to the agent
        return TurnCommand(relay, reused_resident=was_running)

    def _with_hook(
        self,
        argv: Sequence[str],
        turn: TurnPaths,
        guard: GuardRules,
        confinement: Confinement | None,
    ) -> Invocation:
        env = self.launch_env
        if self.provider.hook is not None or self.provider.abilities.guard:
            env |= drain_hook.enable(
                turn.hook_folder,
                provider=self.provider.name,
                inbox=self.inbox,
                worktree=self.worktree,
                guard=guard,
            )
        leases = (self.lease,)
        return Invocation(argv, self.worktree, env, turn.prompt, self.timeout, leases, confinement)
