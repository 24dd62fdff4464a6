"""Write the message of a task's commit, and pass it through the repository's message hooks."""

import re
from typing import NamedTuple

from agentkit.core import subjects
from agentkit.core.report.commit_body import as_from_a_stranger, commit_body
from agentkit.core.states import TaskState
from agentkit.engine.dispatch import confidential, repo_hooks
from agentkit.engine.dispatch.outcomes import Parked, held
from agentkit.engine.dispatch.records import Records
from agentkit.engine.dispatch.workspace import Workspace
from agentkit.engine.run import brief
from agentkit.engine.run.commit_hooks import SubjectTrial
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
    def short_output(self) -> str:
        return " ".join(self.output.split())[-_OUTPUT_SHOWN:]

    def __str__(self) -> str:
        return (
            f"the {self.hook} hook rejects the commit subject {self.subject!r} "
            f"({self.short_output})"
        )


def without_hooks(records: Records) -> str:
    """Return the message for a repository that has no message hooks."""
    return _message(records, _subjects_to_try(records)[0], _body(records))


def through_hooks(workspace: Workspace, slot: Slot, parent: str, tree: str) -> str:
    """Return the first message that the hooks accept, with their edits, or else hold the task.

    If they refuse a subject with the body, it is tried without one.
    """
    records = workspace.records
    hooks = records.context.hooks.commands
    if not hooks["prepare-commit-msg"] and not hooks["commit-msg"]:
        return without_hooks(records)
    slot.worktree.stage(tree, on=parent)
    body = _body(records)
    refusals = []
    for subject in _subjects_to_try(records):
        answer = _try_message(workspace, slot, parent, subject, body)
        if body and isinstance(answer, _Refusal):
            answer = _try_message(workspace, slot, parent, subject)
        if isinstance(answer, str):
            return answer
        refusals.append(answer)
    raise held("commit-message", f"{refusals[0]}; set [commit] subject in .agentkit.toml")


def needs_trial(workspace: Workspace) -> bool:
    """Whether the run has yet to find out which subjects its commit-msg hook accepts."""
    records, hooks = workspace.records, workspace.records.context.hooks
    if hooks.subject_trial or records.run.settings.commit.subject:
        return False
    if not hooks.commands["commit-msg"] or not records.lands:
        return False
    # A mirror has not been set up, so the hook may lack its program there.
    return not workspace.is_mirror and hooks.are_unchanged()


def run_trial(workspace: Workspace, slot: Slot, commit: str) -> None:
    """Find the first of the usual subjects that the hooks accept, before a turn is paid for."""
    records = workspace.records
    refusals: list[_Refusal] = []
    accepted = None
    for number, subject in enumerate(_usual_forms(records)):
        answer = _try_message(workspace, slot, commit, subject)
        if isinstance(answer, str):
            accepted = number
            break
        if answer.code in _CANNOT_RUN:
            raise _pause_for_broken_hook(records, answer)
        refusals.append(answer)
    records.set_current_action(None)
    records.context.hooks.subject_trial = SubjectTrial(
        accepted, refusals[0].output if refusals else None
    )
    if accepted is None:
        records.context.warn(
            "the repository's git hooks reject agentkit's usual commit subjects, so each worker "
            "is asked to write one; set [commit] subject in .agentkit.toml to a format that they "
            "accept",
        )


def request_for_subject(records: Records) -> str:
    """Return the part of the brief that asks for a subject, if the hooks refuse the default."""
    trial = records.context.hooks.subject_trial
    if trial is None or trial.refusal is None or records.entry.origin:
        return ""
    default = _usual_forms(records)[0]
    return brief.built_in_text("subject").format(
        subject=default, output=brief.fenced(trial.refusal)
    )


def _pause_for_broken_hook(records: Records, refusal: _Refusal) -> Parked:
    message = f"the {refusal.hook} hook cannot run in a worktree ({refusal.short_output})"
    records.context.pause(
        f"{message}; install the program that the hook needs, or install it in [worktree] setup"
    )
    return Parked(TaskState.WAITING, "commit-message", message)


def _subjects_to_try(records: Records) -> list[str]:
    """Return the subjects to try: the user's template, or the worker's and the usual ones."""
    task, template = confidential.public_task(records), records.run.settings.commit.subject
    if template:
        values = {"id": task.id, "title": task.title, "phase": task.phase or ""}
        return [
            _clean(records, subjects.fill_template(template, values | {"slug": records.run.slug}))
        ]
    forms = _usual_forms(records)
    trial = records.context.hooks.subject_trial
    if trial and trial.accepted:
        forms = forms[trial.accepted :] + forms[: trial.accepted]
    proposed = _workers_subject(records)
    if proposed:
        # The user's own title comes before the worker's idea of one.
        forms.insert(1 if records.run.request.title else 0, proposed)
    return list(dict.fromkeys(forms))


def _workers_subject(records: Records) -> str | None:
    if records.dispatch.subject is None:
        return None
    public = confidential.public_text(records, records.dispatch.subject)
    if public == confidential.WITHHELD:
        return None
    return _clean(records, public.partition("\n")[0])


def _usual_forms(records: Records) -> list[str]:
    # Masked first: a cut or a change of case could disguise a secret.
    task_id, title = (
        _clean(records, records.task.id),
        _clean(records, confidential.public_task(records).title),
    )
    forms = subjects.candidate_subjects(task_id, title, is_unchanged=records.entry.unchanged)
    return [subjects.one_line(form) for form in forms]


def _clean(records: Records, text: str) -> str:
    return subjects.one_line(records.context.clean(text))


def _body(records: Records) -> str:
    """Return the worker's summary as the commit's body, or "" if there is none to show."""
    if not records.dispatch.summary:
        return ""
    public = confidential.public_summary(records, records.dispatch.summary)
    if public == confidential.WITHHELD:
        return ""
    body = records.context.clean(public)
    return commit_body(as_from_a_stranger(body) if records.task.closes else body)


def _try_message(
    workspace: Workspace, slot: Slot, parent: str, subject: str, body: str = ""
) -> str | _Refusal:
    """Pass a message through the hooks as `git commit -m` does, and return their result."""
    records = workspace.records
    file = git_dir_of(slot.path) / "COMMIT_EDITMSG"
    file.write_text(_message(records, subject, body), encoding="utf-8", errors="replace")
    for name, more in (("prepare-commit-msg", ("message",)), ("commit-msg", ())):
        if records.context.hooks.commands[name]:
            ran = repo_hooks.run_hook(workspace, slot, name, str(file), *more, at=parent)
            if ran.code and name == "prepare-commit-msg" and "/dev/tty" in ran.output:
                warning = (
                    "the prepare-commit-msg hook needs a terminal, so agentkit commits without it"
                )
                records.context.warn(warning)
            elif ran.code:
                return _Refusal(name, subject, ran.output or ran.how, ran.code)
    strips_comments = records.context.hooks.commit_settings.get("commit.cleanup") == "strip"
    options = ("--strip-comments",) if strips_comments else ()
    tidied = records.repo.git("stripspace", *options, stdin=file.read_bytes()).out
    return _with_trailers(records, records.context.clean(tidied.decode(errors="replace")), body)


def _message(records: Records, subject: str, body: str) -> str:
    trailers = "\n".join(_own_trailers(records))
    closing = ""
    if records.task.closes:  # the title, and whatever a worker made of it, is only text
        subject, closing = as_from_a_stranger(subject), f"Fixes {records.task.closes}"
    return "\n\n".join(filter(None, (subject, closing, body, trailers))) + "\n"


def _own_trailers(records: Records) -> list[str]:
    trailers = [
        f"{TASK_TRAILER}: {records.context.clean(records.task.id)}",
        f"{DISPATCH_TRAILER}: {records.dispatch.id}",
    ]
    if records.entry.unchanged:
        trailers.append(_UNCHANGED_TRAILER)
    return trailers


def _with_trailers(records: Records, edited: str, body: str) -> str:
    """Put agentkit's trailers in the last paragraph, before any that a hook has added.

    A line of `body` is never a trailer, even if it looks like one.
    """
    ours = _own_trailers(records)
    rest = "\n".join(line for line in edited.splitlines() if line not in ours).strip()
    text, gap, last = rest.rpartition("\n\n")
    theirs, from_worker = last.splitlines(), body.splitlines()
    if not gap or not all(_TRAILER.match(line) and line not in from_worker for line in theirs):
        text, theirs = rest, []
    return text.rstrip() + "\n\n" + "\n".join((*ours, *theirs)) + "\n"
