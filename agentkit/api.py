"""The Python interface. The names in `__all__` are public and stable; all else is private.

    project = Project(".")
    started = start(project, RunRequest(all=True))
    ended = wait(project, started.run)

Nothing here prints or asks. Errors are `AgentkitError`. Logs and diffs are already masked. Pass
any other text through `project.masker()` before you show it, since a plan may contain secrets.

Each name is imported at its first use, so that a command loads only what it calls. To add a name,
import it under `TYPE_CHECKING` and list it in `__all__`.
"""

import ast
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentkit.commands.accounts import accounts
    from agentkit.commands.answer import Answered, answer
    from agentkit.commands.artifacts import briefs, envelopes, log_ends
    from agentkit.commands.assign import Assigned, Assignment, assign, for_purpose
    from agentkit.commands.attach import Window, attach, first_window
    from agentkit.commands.attention import (
        Attention,
        AttentionItem,
        Rest,
        attention,
        awaiting_verdict,
    )
    from agentkit.commands.bridge import FEED_PATH, LOOPBACK, Bridge, feed
    from agentkit.commands.cancel import cancel, cancel_all, interrupt
    from agentkit.commands.channel import Channel
    from agentkit.commands.cluster import (
        DaskCommand,
        make_certificates,
        scheduler_command,
        worker_command,
    )
    from agentkit.commands.demo import create_demo
    from agentkit.commands.diff import diff
    from agentkit.commands.discard import discard
    from agentkit.commands.doctor.examine import doctor
    from agentkit.commands.events import events, follow, last_start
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
    from agentkit.commands.init import init
    from agentkit.commands.issue import IssueText, approve_issue, issue_text
    from agentkit.commands.land import HeldWork, held_runs, land
    from agentkit.commands.logs import logs
    from agentkit.commands.mcp import install_mcp, uninstall_mcp
    from agentkit.commands.overview import overview
    from agentkit.commands.pause import pause
    from agentkit.commands.plan import PlanRequest, plan
    from agentkit.commands.pr import Offer, Published, comment_on_pull_request, create_pull_request
    from agentkit.commands.restart import restart
    from agentkit.commands.resume import resume
    from agentkit.commands.revert import revert
    from agentkit.commands.review import (
        Decided,
        accept,
        accept_landed,
        possible_verdicts,
        redo,
        take_back,
        to_review,
    )
    from agentkit.commands.run.dry_run import preview
    from agentkit.commands.run.start import start
    from agentkit.commands.runs import PastRun, past_runs
    from agentkit.commands.send import Sent, send
    from agentkit.commands.show import DispatchDetail, TaskDetail, show
    from agentkit.commands.skills import missing_skills, write_skills
    from agentkit.commands.smoke import Smoked, smoke
    from agentkit.commands.spawn import spawn, spawned
    from agentkit.commands.stats import ProviderStats, stats
    from agentkit.commands.status import Status, status
    from agentkit.commands.survey import run_masker, survey, survey_stamp
    from agentkit.commands.verify import Verification, verify
    from agentkit.commands.wait import run_to_wait_for, wait
    from agentkit.commands.why import Trace, why
    from agentkit.core.errors import AgentkitError, UsageError
    from agentkit.core.flags.flag import Flag, FlagKind
    from agentkit.core.grants import Grant, read_grant
    from agentkit.core.kinds import Mode
    from agentkit.core.plan.planning import Planned
    from agentkit.core.plan.task import Plan, Task
    from agentkit.core.report.findings import Finding
    from agentkit.core.request import RunRequest
    from agentkit.core.spawn_requests import Refused
    from agentkit.core.states import FailureClass, RunState, TaskState
    from agentkit.engine.plan.plan_state import current_plan, doflow_dispatches, planned_ids
    from agentkit.engine.project.kinds import kind_names
    from agentkit.engine.project.lookup import task_name
    from agentkit.engine.project.preload_supervisor import expect_run
    from agentkit.engine.project.project import Project
    from agentkit.engine.project.unmerged_branches import UnmergedBranch
    from agentkit.engine.project.worker_calls import refuse_worker
    from agentkit.engine.run.race.status import EntrantStatus, RaceStatus
    from agentkit.engine.run.status import RunStatus
    from agentkit.engine.run.status import status as run_status
    from agentkit.engine.run.task_status import TaskStatus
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
    "Attention",
    "AttentionItem",
    "Bridge",
    "Channel",
    "DaskCommand",
    "Decided",
    "DispatchDetail",
    "DispatchReport",
    "EntrantStatus",
    "Event",
    "FailureClass",
    "Finding",
    "Flag",
    "FlagKind",
    "Grant",
    "HeldWork",
    "HookOwners",
    "Hooks",
    "Host",
    "IssueText",
    "Mode",
    "Offer",
    "PastRun",
    "Plan",
    "PlanRequest",
    "Planned",
    "Project",
    "ProviderStats",
    "Published",
    "RaceStatus",
    "Refused",
    "Rest",
    "ResultClass",
    "RunRequest",
    "RunState",
    "RunStatus",
    "Sent",
    "Smoked",
    "Status",
    "Swept",
    "Task",
    "TaskDetail",
    "TaskState",
    "TaskStatus",
    "Trace",
    "UnmergedBranch",
    "UsageError",
    "Verification",
    "Window",
    "accept",
    "accept_landed",
    "accounts",
    "answer",
    "approve_issue",
    "assign",
    "attach",
    "attention",
    "awaiting_verdict",
    "briefs",
    "cancel",
    "cancel_all",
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
    "issue_text",
    "kind_names",
    "land",
    "last_start",
    "log_ends",
    "logs",
    "make_certificates",
    "missing_skills",
    "overview",
    "past_runs",
    "pause",
    "plan",
    "planned_ids",
    "possible_verdicts",
    "preview",
    "read_grant",
    "redo",
    "refuse_worker",
    "restart",
    "resume",
    "revert",
    "run_masker",
    "run_status",
    "run_to_wait_for",
    "scheduler_command",
    "send",
    "show",
    "smoke",
    "spawn",
    "spawned",
    "start",
    "stats",
    "status",
    "survey",
    "survey_stamp",
    "take_back",
    "task_name",
    "to_review",
    "uninstall_hooks",
    "uninstall_mcp",
    "verify",
    "wait",
    "why",
    "worker_command",
    "write_skills",
]


@cache
def _origins() -> dict[str, tuple[str, str]]:
    """Map each public name to its module and its name there, by reading the imports above."""
    with open(__file__, encoding="utf-8") as file:
        header = ast.parse(file.read().partition("\n__all__")[0])
    type_checking_block = next(node for node in header.body if isinstance(node, ast.If))
    origins = {}
    for node in type_checking_block.body:
        assert isinstance(node, ast.ImportFrom)
        for alias in node.names:
            origins[alias.asname or alias.name] = (str(node.module), alias.name)
    return origins


if not TYPE_CHECKING:  # hidden from type checkers, so that they still report a misspelt name

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module, original = _origins()[name]
        return getattr(import_module(module), original)
