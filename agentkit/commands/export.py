"""Write a dispatch's result for a calling agent: `report.json`, `diff.patch` and a masked log.

All three are built from the ledger and git on each request. So they outlive the caller that started
the work, and show what a later turn has changed.
"""

import json
import os
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from agentkit.commands import logs, show
from agentkit.commands.show import TaskDetail
from agentkit.core.errors import AgentkitError, UsageError
from agentkit.core.judge.edits import TestsChanged
from agentkit.core.kinds import Mode
from agentkit.core.report.findings import Finding
from agentkit.core.report.missing_data import says_data_was_missing
from agentkit.core.report.report import Question
from agentkit.core.secrets.masker import Masker
from agentkit.core.states import FailureClass, TaskState
from agentkit.engine.dispatch.inspection import inspect_change
from agentkit.engine.project import run_control
from agentkit.engine.project.accounts import worker_masker
from agentkit.engine.project.lookup import find_task
from agentkit.engine.project.project import Project
from agentkit.files import private_folder, write_atomically
from agentkit.git import diffs, patches
from agentkit.hosts.turn import Turn
from agentkit.ledger.records import CheckResult, Run

REPORT, PATCH, LOG = "report.json", "diff.patch", "output.log"
VALIDATION_PASSED = "static/auto validation passed"
_CHANNEL_NOTE = "has-channel"

Status = Literal[
    "done",
    "patch_ready_limited_validation",
    "no_patch",
    "validation_failed",
    "blocked",
    "timeout",
    "killed",
    "spawn_error",
    "failed",
]
ProjectMode = Literal[
    "trellis_channel_bridge", "trellis_local_worktree", "standalone_worktree", "standalone"
]


class ResultClass(StrEnum):
    """How an attempt ended, as the MCP tools report it."""

    PATCH_READY = "patch_ready"
    LIMITED = "patch_ready_limited_validation"
    NO_USABLE_PATCH = "no_usable_patch"
    VALIDATION_FAILED = "validation_failed"
    COMPLETED = "completed"
    BLOCKED = "blocked"
    FAILED = "failed"

    @property
    def is_ready(self) -> bool:
        return self in (ResultClass.PATCH_READY, ResultClass.LIMITED)


_RESULT_BY_FAILURE = {
    FailureClass.NO_CHANGES: ResultClass.NO_USABLE_PATCH,
    FailureClass.CONFLICT: ResultClass.NO_USABLE_PATCH,
    FailureClass.GATE: ResultClass.VALIDATION_FAILED,
    FailureClass.SECRET: ResultClass.VALIDATION_FAILED,
    FailureClass.HOOK: ResultClass.VALIDATION_FAILED,
    FailureClass.CHECK: ResultClass.VALIDATION_FAILED,
    FailureClass.REVIEW: ResultClass.VALIDATION_FAILED,
}
_STATUS_BY_RESULT: dict[ResultClass, Status] = {
    ResultClass.PATCH_READY: "done",
    ResultClass.COMPLETED: "done",
    ResultClass.LIMITED: "patch_ready_limited_validation",
    ResultClass.NO_USABLE_PATCH: "no_patch",
    ResultClass.VALIDATION_FAILED: "validation_failed",
    ResultClass.BLOCKED: "blocked",
}
_GOOD_STATUSES = ("done", "patch_ready_limited_validation")
_STEP_WHEN_COMPLETED = {
    Mode.REVIEW: "Read the findings, and call `dispatch` for those that should be fixed.",
    Mode.DIRECT: "The changes are in your checkout, uncommitted. Read them with `git diff`.",
}


class DispatchReport(Struct, frozen=True, kw_only=True):
    """The result of an attempt, as the MCP tools return it and `report.json` stores it."""

    worker_id: str
    run: str
    result_class: ResultClass | None
    """None while the task is still running, like `status` and `ok`."""
    status: Status | None
    ok: bool | None
    """Whether there is a patch to take, or the task is complete."""
    state: TaskState
    status_reason: str | None
    exit_code: int | None
    """That of the worker's last turn. None if it did not exit by itself, or its log is gone."""
    project_mode: ProjectMode
    validation_scope: str
    """What has been validated, and what is left to the caller."""
    data_validation: Literal["not_attempted"] = "not_attempted"
    """agentkit cannot tell whether a check has used the project's real data."""
    failure: FailureClass | None
    failure_output: str | None
    summary: str | None
    artifacts: tuple[str, ...]
    story_complete_reason: str | None
    findings: tuple[Finding, ...]
    questions: tuple[Question, ...]
    execution_mode: Mode
    executor: str
    model: str | None
    tokens: int
    changed_files: tuple[str, ...]
    changed_file_count: int
    unchanged: bool
    """The worker reported that nothing needed changing."""
    tests_changed: TestsChanged | None
    """Set if the checks pass only with the work's own edits to the tests."""
    ci_changed: tuple[str, ...]
    validation: tuple[CheckResult, ...]
    """The commands that agentkit ran, up to the first that failed."""
    branch: str | None
    commit: str | None
    apply_command: str | None
    patch_file: str | None
    report_file: str
    log_file: str
    runtime_dir: str
    orchestrator_next_steps: tuple[str, ...]
    warnings: tuple[str, ...]


class _Work(NamedTuple):
    paths: tuple[str, ...] = ()
    patch: bytes = b""
    has_secret: bool = False


def export(project: Project, name: str, warnings: tuple[str, ...] = ()) -> DispatchReport:
    """Write the report, patch and log files of a task's latest attempt, and return the report."""
    task = show.local_detail(project, find_task(project, name))
    if not task.dispatches:
        why = task.message or f"the task is {task.state}"
        raise AgentkitError("not-started", f"{task.id} has not started: {why}", task.hint)
    run, last = project.ledger.run(task.run), task.dispatches[-1]
    masker, folder = worker_masker(project, run.settings), private_folder(Path(last.folder))
    work = _inspect_work(project, run, task, masker)
    summary = project.ledger.dispatch(last.id).summary  # `task.summary` is shortened
    result = _result_class(task, work, summary, run_control.is_live(project, run))
    status = _status(task, result)
    patch = command = None
    if result and work.patch:
        patch = folder / PATCH
    if result and result.is_ready:
        command = shlex.join(("git", "-C", str(project.repo.checkout), "apply", str(patch)))
    if work.has_secret:
        warnings += ("the work contains a new secret, so no patch was written",)
    report = DispatchReport(
        worker_id=last.id,
        run=run.id,
        result_class=result,
        status=status,
        ok=status in _GOOD_STATUSES if status else None,
        state=task.state,
        status_reason=task.message,
        exit_code=_exit_code(folder, last.turns),
        project_mode=_project_mode(project, run),
        validation_scope=_validation_scope(run, task, status),
        failure=task.failure,
        failure_output=last.output or None,
        summary=summary,
        artifacts=task.artifacts,
        story_complete_reason=task.story_complete_reason,
        findings=task.findings,
        questions=task.questions,
        execution_mode=run.mode,
        executor=last.provider,
        model=last.model,
        tokens=task.tokens,
        changed_files=work.paths,
        changed_file_count=len(work.paths),
        unchanged=task.unchanged,
        tests_changed=task.tests_changed,
        ci_changed=task.ci_changed,
        validation=last.checks,
        branch=task.branch,
        commit=task.commit,
        apply_command=command,
        patch_file=str(patch) if patch else None,
        report_file=str(folder / REPORT),
        log_file=str(folder / LOG),
        runtime_dir=str(folder),
        orchestrator_next_steps=_next_steps(task, result, command),
        warnings=(*warnings, *run.warnings),
    )
    if patch:
        write_atomically(patch, work.patch)
    else:
        (folder / PATCH).unlink(missing_ok=True)  # an earlier turn may have left one
    log = masker.mask("".join(logs.logs(project, last.id)))
    write_atomically(folder / LOG, log.encode(errors="replace"))
    text = json.dumps(masker.mask_json(msgspec.to_builtins(report)), indent=2)
    write_atomically(folder / REPORT, f"{text}\n".encode())
    return report


def note_channel(project: Project, run_id: str) -> None:
    """Record that a Trellis channel is told of the run, for its report's `project_mode`."""
    (private_folder(project.run_folder(run_id)) / _CHANNEL_NOTE).touch(0o600)


def exported_by(project: Project, path: str) -> str:
    """Return the id of the attempt that a path from `export` belongs to. The file is not read."""
    real = Path(os.path.realpath(project.cwd / path))
    folder = real.parent if real.name in (REPORT, PATCH, LOG) else real
    if folder != project.dispatch_folder(folder.name):
        raise UsageError(
            "not-our-file",
            f"{path} is not a report, log or folder that agentkit wrote for this repository",
            "give worker_id instead; for another repository, also give working_directory",
        )
    return folder.name


def _inspect_work(project: Project, run: Run, task: TaskDetail, masker: Masker) -> _Work:
    """Return the changed paths and the patch.

    A patch that holds a secret is withheld, since it would not apply once masked.
    """
    repo, last = project.repo, task.dispatches[-1]
    if run.mode is Mode.REVIEW:  # its snapshot holds what the user has not committed
        return _Work()
    if not (last.base and last.snapshot and repo.commit(last.snapshot)):
        return _Work(task.changes)
    if task.state.succeeded:  # `task.changes` has only the start of a long list
        return _Work(tuple(change.path for change in diffs.changes(repo, last.base, last.snapshot)))
    entry = project.ledger.entry(run.id, task.id)
    seen = inspect_change(repo, last.base, last.snapshot, entry.task, run.settings, masker)
    paths = tuple(dict.fromkeys(seen.touched))
    if not run.mode.lands:
        return _Work(paths)
    if seen.has_secret:
        return _Work(paths, has_secret=True)
    return _Work(paths, patches.create(repo, last.base, last.snapshot))


def _result_class(
    task: TaskDetail, work: _Work, summary: str | None, is_live: bool
) -> ResultClass | None:
    if task.state.pending:
        return None if is_live else ResultClass.FAILED
    if task.state.succeeded:
        return ResultClass.COMPLETED
    if task.state in (TaskState.ASKING, TaskState.BLOCKED):
        return ResultClass.BLOCKED
    if task.state is not TaskState.HELD:
        return _RESULT_BY_FAILURE.get(task.failure or FailureClass.UNKNOWN, ResultClass.FAILED)
    if not task.ok:  # held for a person's approval, perhaps before any check
        return ResultClass.BLOCKED
    if not work.patch:
        return ResultClass.NO_USABLE_PATCH
    is_limited = says_data_was_missing(summary or "")
    return ResultClass.LIMITED if is_limited else ResultClass.PATCH_READY


def _status(task: TaskDetail, result: ResultClass | None) -> Status | None:
    if result is None:
        return None
    if result in _STATUS_BY_RESULT:
        return _STATUS_BY_RESULT[result]
    if task.failure is FailureClass.TIMEOUT:
        return "timeout"
    if task.failure is FailureClass.SPAWN:
        return "spawn_error"
    return "killed" if task.state.stopped else "failed"


def _exit_code(folder: Path, turn: int) -> int | None:
    end = Turn(folder, turn).watch.exit()
    if end and end.cause == "exited" and end.code >= 0:
        return end.code
    return None


def _project_mode(project: Project, run: Run) -> ProjectMode:
    if not (project.repo.checkout / ".trellis").exists():
        return "standalone_worktree" if run.mode is Mode.WORKTREE else "standalone"
    if (project.run_folder(run.id) / _CHANNEL_NOTE).exists():
        return "trellis_channel_bridge"
    return "trellis_local_worktree"


def _validation_scope(run: Run, task: TaskDetail, status: Status | None) -> str:
    """Return one of executor-adapter's fixed values, which its callers compare with."""
    if status in (None, "spawn_error"):
        return "not run"
    if status == "validation_failed":
        return "auto validation failed"
    gates = run.settings.gates
    has_gates = gates.required or gates.forbidden or run.request.min_files or gates.min_lines
    has_passed = task.ok and run.mode is not Mode.REVIEW and (task.checked or has_gates)
    done = VALIDATION_PASSED if has_passed else "auto validation skipped"
    if status == "patch_ready_limited_validation":
        return f"{done}; data validation must run in main repo"
    return f"{done}; orchestrator validation required"


def _next_steps(task: TaskDetail, result: ResultClass | None, apply: str | None) -> tuple[str, ...]:
    name = task.dispatch
    then = "then call `wait`, and `read_report` for the new result"
    if result is None:
        return (f"Call `wait` with {name}, and then `read_report` again.",)
    if result is ResultClass.COMPLETED:
        return (
            _STEP_WHEN_COMPLETED.get(task.mode, "The work has landed. There is nothing to apply."),
        )
    if task.unchanged and task.ok:
        return ("Nothing needed changing, and the checks passed. There is nothing to apply.",)
    if result.is_ready:
        steps = [
            f"Read {PATCH}.",
            f"Either call `land` with {name}, which checks the work again and commits it, "
            f"or apply the patch yourself: {apply}",
        ]
        if result is ResultClass.LIMITED:
            steps.append("The worker lacked data for some validation. Run that in your checkout.")
        if not task.checked:
            steps.append("No check has run on this work. Run the tests.")
        return tuple(steps)
    if task.state is TaskState.ASKING:
        return (f"Call `answer` with {name}; {then}.",)
    if task.state is TaskState.HELD and not task.ok:
        return (f"Show status_reason to the user. If they agree, call `land` with {name}.",)
    steps = [
        f"Read status_reason and failure_output; for the log, call `read_report` with {name}.",
        f"To have the worker continue its work, call `send` with {name}; {then}.",
    ]
    if task.mode is Mode.DIRECT:
        steps.insert(0, "Any changes that the worker made are in your checkout.")
    return tuple(steps)
