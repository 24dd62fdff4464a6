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
    from agentkit.core.errors import AgentkitError, UsageError
    from agentkit.core.findings import Finding
    from agentkit.core.grants import Grant, read_grant
    from agentkit.core.kinds import Mode
    from agentkit.core.request import RunRequest
    from agentkit.core.spawn_requests import Refused
    from agentkit.core.states import FailureClass, RunState, TaskState
    from agentkit.core.task import Plan, Task
    from agentkit.engine.accounts import accounts
    from agentkit.engine.assigning import Assigned, Assignment, assign, for_purpose
    from agentkit.engine.attaching import Window, attach, first_window
    from agentkit.engine.bridging import FEED_PATH, LOOPBACK, Bridge, feed
    from agentkit.engine.callers import refuse_worker
    from agentkit.engine.channel import Channel
    from agentkit.engine.clustering import cluster_hosts
    from agentkit.engine.control import cancel, interrupt, pause, resume
    from agentkit.engine.deploying import (
        DaskCommand,
        make_certificates,
        scheduler_command,
        worker_command,
    )
    from agentkit.engine.doctoring import doctor
    from agentkit.engine.exporting import DispatchReport, ResultClass, export, exported_by
    from agentkit.engine.following import events, follow, last_start, run_to_wait_for, wait
    from agentkit.engine.foreseeing import expect_run
    from agentkit.engine.holding import HeldWork, discard, held_runs, land
    from agentkit.engine.hooking import (
        HookOwners,
        Hooks,
        hook_owners,
        hooks_status,
        install_hooks,
        uninstall_hooks,
    )
    from agentkit.engine.inspecting import DispatchDetail, TaskDetail, diff, logs, show
    from agentkit.engine.kinds import kind_names
    from agentkit.engine.messaging import Answered, Sent, answer, send
    from agentkit.engine.papers import briefs, envelopes, log_ends
    from agentkit.engine.planning import current_plan, doflow_dispatches
    from agentkit.engine.preview import preview
    from agentkit.engine.project import Project
    from agentkit.engine.publishing import (
        Offer,
        Published,
        comment_on_pull_request,
        create_pull_request,
    )
    from agentkit.engine.registering import install_mcp, uninstall_mcp
    from agentkit.engine.reverting import revert
    from agentkit.engine.setting_up import create_demo, init
    from agentkit.engine.skills import missing_skills, write_skills
    from agentkit.engine.smoking import Smoked, smoke
    from agentkit.engine.spawning import spawn, spawned
    from agentkit.engine.standing import RunStatus, TaskStatus, status
    from agentkit.engine.starting import start
    from agentkit.engine.surveying import past_runs, run_masker, survey, survey_stamp
    from agentkit.engine.sweeping import Swept, gc
    from agentkit.engine.tracing import Trace, why
    from agentkit.engine.verdicts import (
        Decided,
        accept,
        possible_verdicts,
        redo,
        take_back,
        to_review,
    )
    from agentkit.engine.verifying import Verification, verify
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
    "core.findings": "Finding",
    "core.grants": "Grant read_grant",
    "core.kinds": "Mode",
    "core.request": "RunRequest",
    "core.spawn_requests": "Refused",
    "core.states": "FailureClass RunState TaskState",
    "core.task": "Plan Task",
    "engine.accounts": "accounts",
    "engine.assigning": "Assigned Assignment assign for_purpose",
    "engine.attaching": "Window attach first_window",
    "engine.bridging": "Bridge FEED_PATH LOOPBACK feed",
    "engine.callers": "refuse_worker",
    "engine.channel": "Channel",
    "engine.clustering": "cluster_hosts",
    "engine.control": "cancel interrupt pause resume",
    "engine.deploying": "DaskCommand make_certificates scheduler_command worker_command",
    "engine.doctoring": "doctor",
    "engine.exporting": "DispatchReport ResultClass export exported_by",
    "engine.following": "events follow last_start run_to_wait_for wait",
    "engine.foreseeing": "expect_run",
    "engine.holding": "HeldWork discard held_runs land",
    "engine.hooking": "HookOwners Hooks hook_owners hooks_status install_hooks uninstall_hooks",
    "engine.inspecting": "DispatchDetail TaskDetail diff logs show",
    "engine.kinds": "kind_names",
    "engine.messaging": "Answered Sent answer send",
    "engine.papers": "briefs envelopes log_ends",
    "engine.planning": "current_plan doflow_dispatches",
    "engine.preview": "preview",
    "engine.project": "Project",
    "engine.publishing": "Offer Published comment_on_pull_request create_pull_request",
    "engine.registering": "install_mcp uninstall_mcp",
    "engine.reverting": "revert",
    "engine.setting_up": "create_demo init",
    "engine.skills": "missing_skills write_skills",
    "engine.smoking": "Smoked smoke",
    "engine.spawning": "spawn spawned",
    "engine.standing": "RunStatus TaskStatus status",
    "engine.starting": "start",
    "engine.surveying": "past_runs run_masker survey survey_stamp",
    "engine.sweeping": "Swept gc",
    "engine.tracing": "Trace why",
    "engine.verdicts": "Decided accept possible_verdicts redo take_back to_review",
    "engine.verifying": "Verification verify",
    "hosts.cluster.roster": "Host",
    "ledger.records": "Event",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"agentkit.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
