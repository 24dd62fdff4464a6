"""The message of a task's commit, as the repository's message hooks accept and edit it."""

import re
from typing import NamedTuple

from agentkit.core import subjects
from agentkit.core.states import TaskState
from agentkit.engine.dispatch import confidential
from agentkit.engine.dispatch.job import Job
from agentkit.engine.dispatch.outcomes import Parked, held
from agentkit.engine.run import brief
from agentkit.engine.run.context import SubjectTrial
from agentkit.engine.steps import repo_hooks
from agentkit.git.history import DISPATCH_TRAILER, TASK_TRAILER
from agentkit.git.links import git_dir_of
from agentkit.hosts.slots.slot import Slot

_UNCHANGED_TRAILER = "Agentkit-Unchanged: true"
_TRAILER = re.compile(r"[\w-]+: ")
_OUTPUT_SHOWN = 300
_CANNOT_RUN = (126, 127)
"""A shell's exit codes for a program that is missing or not executable."""


class _Refusal(NamedTuple):
    hook: str
    subject: str
    output: str
    code: int

    @property
    def said(self) -> str:
        return " ".join(self.output.split())[-_OUTPUT_SHOWN:]

    def __str__(self) -> str:
        return f"the {self.hook} hook refuses {self.subject!r} ({self.said})"


def without_hooks(job: Job) -> str:
    return _with_trailers(job, _candidates(job)[0])


def through_hooks(job: Job, slot: Slot, parent: str, tree: str) -> str:
    """The first message that the hooks accept, with their edits. Without one, hold the task."""
    hooks = job.context.commit_hooks
    if not hooks["prepare-commit-msg"] and not hooks["commit-msg"]:
        return without_hooks(job)
    slot.worktree.stage(tree, on=parent)
    refusals = []
    for subject in _candidates(job):
        answer = _offer(job, slot, parent, subject)
        if isinstance(answer, str):
            return answer
        refusals.append(answer)
    raise held("commit-message", f"{refusals[0]}; set [commit] subject in .agentkit.toml")


def needs_trial(job: Job) -> bool:
    """Whether the run has yet to find out which subjects its commit-msg hook accepts."""
    context = job.context
    if (
        context.subject_trial
        or job.run.settings.commit.subject
        or not context.commit_hooks["commit-msg"]
    ):
        return False
    # On a cluster, the slot here has not been set up, so the hook may lack its program.
    is_landed_from_here = job.run.mode.lands and not job.entry.origin and not job.remote
    return is_landed_from_here and repo_hooks.are_unchanged(job)


def run_trial(job: Job, slot: Slot, commit: str) -> None:
    """Before a turn is paid for, find the first of the usual subjects that the hooks accept."""
    refusals: list[_Refusal] = []
    accepted = None
    for number, subject in enumerate(_usual_forms(job)):
        answer = _offer(job, slot, commit, subject)
        if isinstance(answer, str):
            accepted = number
            break
        if answer.code in _CANNOT_RUN:
            raise _pause_for_broken_hook(job, answer)
        refusals.append(answer)
    job.update_entry(action=None)
    job.context.subject_trial = SubjectTrial(accepted, refusals[0].output if refusals else None)
    if accepted is None:
        job.context.ledger.warn(
            job.run.id,
            "the repository's hooks refuse every usual commit subject, so each worker is asked "
            "for one; set [commit] subject in .agentkit.toml to be sure that tasks land",
        )


def request_for_subject(job: Job) -> str:
    """For the brief: ask for a subject where the repository's hooks refuse the default one."""
    trial = job.context.subject_trial
    if trial is None or trial.refusal is None or job.entry.origin:
        return ""
    default = _usual_forms(job)[0]
    return brief.part("subject").format(subject=default, output=brief.fenced(trial.refusal))


def _pause_for_broken_hook(job: Job, refusal: _Refusal) -> Parked:
    message = f"the {refusal.hook} hook cannot run in a worktree ({refusal.said})"
    job.context.pause(f"{message}; install its program, or have [worktree] setup install it")
    return Parked(TaskState.WAITING, "commit-message", message)


def _candidates(job: Job) -> list[str]:
    """The user's template alone; or else the worker's proposal, and then the usual forms."""
    task, template = confidential.public_task(job), job.run.settings.commit.subject
    if template:
        values = {"id": task.id, "title": task.title, "phase": task.phase or ""}
        return [_clean(job, subjects.filled(template, values | {"slug": job.run.slug}))]
    forms = _usual_forms(job)
    trial = job.context.subject_trial
    if trial and trial.accepted:
        forms = forms[trial.accepted :] + forms[: trial.accepted]
    return list(dict.fromkeys(filter(None, (_proposal(job), *forms))))


def _proposal(job: Job) -> str | None:
    if job.dispatch.subject is None:
        return None
    public = confidential.public_text(job, job.dispatch.subject)
    return None if public == confidential.WITHHELD else _clean(job, public.partition("\n")[0])


def _usual_forms(job: Job) -> list[str]:
    # Masked first: a cut or a change of case could disguise a secret.
    task_id, title = _clean(job, job.task.id), _clean(job, confidential.public_task(job).title)
    forms = subjects.usual_forms(task_id, title, is_unchanged=job.entry.unchanged)
    return [subjects.one_line(form) for form in forms]


def _clean(job: Job, text: str) -> str:
    return subjects.one_line(job.context.clean(text))


def _offer(job: Job, slot: Slot, parent: str, subject: str) -> str | _Refusal:
    """Pass a message through the hooks as `git commit -m` does, and return what they make of it."""
    file = git_dir_of(slot.path) / "COMMIT_EDITMSG"
    file.write_text(_with_trailers(job, subject), encoding="utf-8", errors="replace")
    for name, more in (("prepare-commit-msg", ("message",)), ("commit-msg", ())):
        if job.context.commit_hooks[name]:
            ran = repo_hooks.run(job, slot, name, str(file), *more, at=parent)
            if ran.code and name == "prepare-commit-msg" and "/dev/tty" in ran.output:
                warning = "the prepare-commit-msg hook needs a terminal, so landings skip it"
                job.context.ledger.warn(job.run.id, warning)
            elif ran.code:
                return _Refusal(name, subject, ran.output or ran.how, ran.code)
    strips_comments = job.context.commit_settings.get("commit.cleanup") == "strip"
    options = ("--strip-comments",) if strips_comments else ()
    tidied = job.repo.git("stripspace", *options, stdin=file.read_bytes()).out
    return _with_trailers(job, job.context.clean(tidied.decode(errors="replace")))


def _with_trailers(job: Job, message: str) -> str:
    """Make sure that the last paragraph has our trailers, beside any that a hook has added."""
    ours = [
        f"{TASK_TRAILER}: {job.context.clean(job.task.id)}",
        f"{DISPATCH_TRAILER}: {job.dispatch.id}",
    ]
    if job.entry.unchanged:
        ours.append(_UNCHANGED_TRAILER)
    rest = "\n".join(line for line in message.splitlines() if line not in ours).strip()
    body, gap, last = rest.rpartition("\n\n")
    theirs = last.splitlines()
    if not gap or not all(map(_TRAILER.match, theirs)):
        body, theirs = rest, []
    return body.rstrip() + "\n\n" + "\n".join((*ours, *theirs)) + "\n"
