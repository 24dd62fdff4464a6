"""`why`: find the tasks behind a line or a file. Its answer comes from git alone."""

import os
import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from agentkit.commands import verify
from agentkit.commands.verify import Claim, Rating
from agentkit.core import layout
from agentkit.core.errors import UsageError
from agentkit.core.units import counted
from agentkit.engine.project.project import Project
from agentkit.engine.project.unmerged_branches import unmerged_changes
from agentkit.envelopes.committed import EnvelopeName, EnvelopePair
from agentkit.envelopes.compare import is_plan_path, unlisted_paths
from agentkit.git import commit_log, trees
from agentkit.git.blame import FileCommit, WorktreePath
from agentkit.git.repository import Repository


class Check(Struct, frozen=True):
    id: str
    exit_code: int | None


class Origin(Struct, frozen=True, kw_only=True):
    """A task, as its envelopes describe it. The text is untrusted: anyone may have written it."""

    task: str | None
    text: str | None
    plan: str | None
    provider: str | None
    model: str | None
    checks: list[Check]
    summary: str | None
    unchanged: bool
    commit: str
    dispatch: str
    rating: Rating
    reverted: bool
    """Whether the task's result envelope is gone from HEAD."""


class Trace(Struct, frozen=True, kw_only=True):
    """The result of `why`: the tasks that wrote a line or changed a file."""

    path: str
    line: int | None
    tasks: list[Origin]
    """Newest first."""
    commit: str | None = None
    """The commit that wrote the line, or that last changed the file. None if there is none."""
    subject: str | None = None
    """That commit's subject."""
    note: str | None = None
    warnings: tuple[str, ...] = ()
    """Names each unmerged branch on which tasks have changed the path."""


def why(project: Project, place: str) -> Trace:
    """Find the tasks that wrote `PATH:LINE`, or that changed `PATH`, relative to `project.cwd`."""
    name, line = _parse_place(project, place)
    subject = WorktreePath.find(project.repo, project.cwd, name)
    unmerged = unmerged_changes(project, subject.path)
    try:
        return replace(_trace(project.repo, subject, name, line), warnings=unmerged)
    except UsageError as error:
        if not unmerged:
            raise
        raise UsageError(error.code, error.message, "; ".join(unmerged)) from None


def _trace(repo: Repository, subject: WorktreePath, name: str, line: int | None) -> Trace:
    touches = subject.history() if line is None else _blame(subject, name, line)
    if not touches:
        if not os.path.lexists(subject.file):
            raise _no_such_file(name)
        note = f"this {'line' if line else 'file'} is not committed yet"
        return Trace(path=subject.path, line=line, tasks=[], note=note)
    commits = list(commit_log.read_commits(repo, [touch.commit for touch in touches]))
    tasks = _origins(repo, touches, list(verify.claims(repo, commits)))
    if commits[-1].id in commit_log.shallow_commits(repo):
        remark = f"the change may be older: {verify.why_no_parent(is_shallow=True)}"
    elif not tasks:
        remark = "no task wrote this line" if line else "no task has changed this file"
    elif line and len(tasks) > 1:
        remark = "the line's commit combines several tasks, and these tasks changed the file"
    else:
        remark = None
    return Trace(
        path=subject.path,
        line=line,
        tasks=tasks,
        commit=commits[0].id,
        subject=commits[0].subject,
        note=remark,
    )


def _parse_place(project: Project, place: str) -> tuple[str, int | None]:
    """Split `PATH:LINE`. If a file has that whole name, it is that file, with no line."""
    if not place or "\0" in place:
        raise UsageError("usage", f"{place!r} is not a path", "write it as src/x.py or src/x.py:40")
    match = re.fullmatch(r"(.+):([0-9]{1,18})", place, re.S)
    if match is None or os.path.lexists(project.cwd / place):
        return place, None
    return match[1], int(match[2])


def _blame(subject: WorktreePath, name: str, line: int) -> list[FileCommit]:
    file = subject.file
    if file.is_symlink():
        lines = 1
    elif file.is_file():
        with file.open("rb") as content:
            lines = sum(1 for _ in content)
    else:
        raise _no_such_file(name)
    if not 1 <= line <= lines:
        message = f"{name} has {counted(lines, 'line')}, so there is no line {line}"
        raise UsageError("no-such-line", message, "line numbers start at 1")
    touch = subject.line(line)
    return [touch] if touch else []


def _no_such_file(name: str) -> UsageError:
    hint = "write it as PATH or PATH:LINE, relative to the current folder"
    return UsageError("no-such-file", f"there is no file {name}", hint)


def _origins(repo: Repository, touches: list[FileCommit], claims: list[Claim]) -> list[Origin]:
    """Return the tasks behind these commits.

    Each dispatch is listed once, although the revert of its revert adds its envelopes again.
    """
    paths = dict(touches)
    ratings = {verdict.commit: verdict.rating for verdict in verify.rate(repo, claims)}
    present = trees.entries(repo, "HEAD", layout.ENVELOPES) if claims else {}
    origins: dict[str, Origin] = {}
    for claim in claims:
        commit = claim.commit.id
        for record in _records_touching(claim, paths[commit]):
            reverted = (
                f"{layout.ENVELOPES}/{EnvelopeName(record.dispatch, 'result')}" not in present
            )
            origins.setdefault(record.dispatch, _origin(record, commit, ratings[commit], reverted))
    return list(origins.values())


def _records_touching(claim: Claim, paths: list[str]) -> Iterator[EnvelopePair]:
    """Yield the records whose task changed one of the paths, counting ticks and envelopes."""
    dispatches = {name.dispatch for name in map(EnvelopeName.of, paths) if name}
    for record in claim.added:
        is_listed = len(unlisted_paths(paths, record.paths)) < len(paths)
        is_ticked = any(is_plan_path(record, path) for path in paths)
        if record.result and (is_listed or is_ticked or record.dispatch in dispatches):
            yield record


def _origin(record: EnvelopePair, commit: str, rating: Rating, reverted: bool) -> Origin:
    assert record.result is not None
    requested = record.handoff.task if record.handoff else None
    return Origin(
        task=record.task,
        text=requested.text if requested else None,
        plan=record.extension.plan,
        provider=record.extension.provider,
        model=record.extension.model,
        checks=[Check(item.id, item.exit_code) for item in record.result.evidence or ()],
        summary=record.result.summary,
        unchanged=record.extension.unchanged,
        commit=commit,
        dispatch=record.dispatch,
        rating=rating,
        reverted=reverted,
    )
