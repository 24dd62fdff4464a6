"""agentkit from Python. What `__all__` names is public and stays; the rest is private.

    project = Project(".")
    started = start(project, RunRequest(all=True))
    ended = wait(project, started.run)

Nothing here prints or asks. Errors are `AgentkitError`. Logs and diffs come masked; pass
anything else through `project.masker()` before you show it, since a plan's text is the user's.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentkit.commands.artifacts import briefs, envelopes, log_ends
    from agentkit.commands.assign import Assigned, Assignment, assign, for_purpose
    from agentkit.commands.attach import Window, attach, first_window
    from agentkit.commands.bridge import FEED_PATH, LOOPBACK, Bridge, feed
    from agentkit.commands.channel import Channel
    from agentkit.commands.cluster import (
        DaskCommand,
        make_certificates,
        scheduler_command,
        worker_command,
    )
    from agentkit.commands.control import cancel, interrupt, pause, resume
    from agentkit.commands.doctor import doctor
    from agentkit.commands.export import DispatchReport, ResultClass, export, exported_by
    from agentkit.commands.gc import Swept, gc
    from agentkit.commands.hooks import (
        HookOwners,
        Hooks,
        hook_owners,
        hooks_status,
        install_hooks,
        uninstall_hooks,
    )
    from agentkit.commands.init import create_demo, init
    from agentkit.commands.land import HeldWork, discard, held_runs, land
    from agentkit.commands.mcp import install_mcp, uninstall_mcp
    from agentkit.commands.pr import Offer, Published, comment_on_pull_request, create_pull_request
    from agentkit.commands.revert import revert
    from agentkit.commands.review import (
        Decided,
        accept,
        possible_verdicts,
        redo,
        take_back,
        to_review,
    )
    from agentkit.commands.run.dry_run import preview
    from agentkit.commands.run.start import start
    from agentkit.commands.send import Answered, Sent, answer, send
    from agentkit.commands.show import DispatchDetail, TaskDetail, diff, logs, show
    from agentkit.commands.skills import missing_skills, write_skills
    from agentkit.commands.smoke import Smoked, smoke
    from agentkit.commands.spawn import spawn, spawned
    from agentkit.commands.survey import past_runs, run_masker, survey, survey_stamp
    from agentkit.commands.verify import Verification, verify
    from agentkit.commands.wait import events, follow, last_start, run_to_wait_for, wait
    from agentkit.commands.why import Trace, why
    from agentkit.core.errors import AgentkitError, UsageError
    from agentkit.core.grants import Grant, read_grant
    from agentkit.core.kinds import Mode
    from agentkit.core.plan.task import Plan, Task
    from agentkit.core.report.findings import Finding
    from agentkit.core.request import RunRequest
    from agentkit.core.spawn_requests import Refused
    from agentkit.core.states import FailureClass, RunState, TaskState
    from agentkit.engine.plan.plan_state import current_plan, doflow_dispatches
    from agentkit.engine.project.accounts import accounts
    from agentkit.engine.project.callers import refuse_worker
    from agentkit.engine.project.kinds import kind_names
    from agentkit.engine.project.project import Project
    from agentkit.engine.project.standby import expect_run
    from agentkit.engine.run.status import RunStatus, TaskStatus, status
    from agentkit.engine.runners.cluster_access import cluster_hosts
    from agentkit.hosts.cluster.roster import Host
    from agentkit.ledger.records import Event

__all__ = [
    "FEED_PATH",
    "LOOPBACK",
    "AgentkitError",
    "Answered",
    "Assigned",
    "Assignment",
    "Bridge",
    "Channel",
    "DaskCommand",
    "Decided",
    "DispatchDetail",
    "DispatchReport",
    "Event",
    "FailureClass",
    "Finding",
    "Grant",
    "HeldWork",
    "HookOwners",
    "Hooks",
    "Host",
    "Mode",
    "Offer",
    "Plan",
    "Project",
    "Published",
    "Refused",
    "ResultClass",
    "RunRequest",
    "RunState",
    "RunStatus",
    "Sent",
    "Smoked",
    "Swept",
    "Task",
    "TaskDetail",
    "TaskState",
    "TaskStatus",
    "Trace",
    "UsageError",
    "Verification",
    "Window",
    "accept",
    "accounts",
    "answer",
    "assign",
    "attach",
    "briefs",
    "cancel",
    "cluster_hosts",
    "comment_on_pull_request",
    "create_demo",
    "create_pull_request",
    "current_plan",
    "diff",
    "discard",
    "doctor",
    "doflow_dispatches",
    "envelopes",
    "events",
    "expect_run",
    "export",
    "exported_by",
    "feed",
    "first_window",
    "follow",
    "for_purpose",
    "gc",
    "held_runs",
    "hook_owners",
    "hooks_status",
    "init",
    "install_hooks",
    "install_mcp",
    "interrupt",
    "kind_names",
    "land",
    "last_start",
    "log_ends",
    "logs",
    "make_certificates",
    "missing_skills",
    "past_runs",
    "pause",
    "possible_verdicts",
    "preview",
    "read_grant",
    "redo",
    "refuse_worker",
    "resume",
    "revert",
    "run_masker",
    "run_to_wait_for",
    "scheduler_command",
    "send",
    "show",
    "smoke",
    "spawn",
    "spawned",
    "start",
    "status",
    "survey",
    "survey_stamp",
    "take_back",
    "to_review",
    "uninstall_hooks",
    "uninstall_mcp",
    "verify",
    "wait",
    "why",
    "worker_command",
    "write_skills",
]

# Each name is imported at its first use, so that a command pays only for what it calls.
_HOMES = {
    "core.errors": "AgentkitError UsageError",
    "core.report.findings": "Finding",
    "core.grants": "Grant read_grant",
    "core.kinds": "Mode",
    "core.request": "RunRequest",
    "core.spawn_requests": "Refused",
    "core.states": "FailureClass RunState TaskState",
    "core.plan.task": "Plan Task",
    "engine.project.accounts": "accounts",
    "commands.assign": "Assigned Assignment assign for_purpose",
    "commands.attach": "Window attach first_window",
    "commands.bridge": "Bridge FEED_PATH LOOPBACK feed",
    "engine.project.callers": "refuse_worker",
    "commands.channel": "Channel",
    "engine.runners.cluster_access": "cluster_hosts",
    "commands.control": "cancel interrupt pause resume",
    "commands.cluster": "DaskCommand make_certificates scheduler_command worker_command",
    "commands.doctor": "doctor",
    "commands.export": "DispatchReport ResultClass export exported_by",
    "commands.wait": "events follow last_start run_to_wait_for wait",
    "engine.project.standby": "expect_run",
    "commands.land": "HeldWork discard held_runs land",
    "commands.hooks": "HookOwners Hooks hook_owners hooks_status install_hooks uninstall_hooks",
    "commands.show": "DispatchDetail TaskDetail diff logs show",
    "engine.project.kinds": "kind_names",
    "commands.send": "Answered Sent answer send",
    "commands.artifacts": "briefs envelopes log_ends",
    "engine.plan.plan_state": "current_plan doflow_dispatches",
    "commands.run.dry_run": "preview",
    "engine.project.project": "Project",
    "commands.pr": "Offer Published comment_on_pull_request create_pull_request",
    "commands.mcp": "install_mcp uninstall_mcp",
    "commands.revert": "revert",
    "commands.init": "create_demo init",
    "commands.skills": "missing_skills write_skills",
    "commands.smoke": "Smoked smoke",
    "commands.spawn": "spawn spawned",
    "engine.run.status": "RunStatus TaskStatus status",
    "commands.run.start": "start",
    "commands.survey": "past_runs run_masker survey survey_stamp",
    "commands.gc": "Swept gc",
    "commands.why": "Trace why",
    "commands.review": "Decided accept possible_verdicts redo take_back to_review",
    "commands.verify": "Verification verify",
    "hosts.cluster.roster": "Host",
    "ledger.records": "Event",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"agentkit.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
