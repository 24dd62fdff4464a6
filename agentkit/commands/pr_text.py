"""Write a pull request's title and Markdown body, from the envelopes in a range of commits.

Envelopes contain no command lines, so checks are counted and not named. Tokens are those of the
attempt that landed.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from agentkit.commands import verify
from agentkit.commands.verify import Rating
from agentkit.core import layout, markup
from agentkit.core.escapes import strip_controls
from agentkit.core.judge.wording import CHANGED_TESTS, describe_acceptor
from agentkit.core.report.commit_body import as_from_a_stranger
from agentkit.core.secrets.masker import Masker
from agentkit.core.units import counted
from agentkit.envelopes.committed import CommittedResult, EnvelopeName, EnvelopePair
from agentkit.envelopes.model import ChangedTests
from agentkit.git import commit_log, trees
from agentkit.git.repository import Repository

_MAX_BYTES = 60_000
"""Counted in bytes, so that the body is within GitHub's limit however it counts characters."""
_LAST_LINE_BYTES = 200
_NAME_LENGTH, _TITLE_LENGTH, _SUMMARY_LENGTH = 100, 200, 1000
_PATHS_SHOWN = 10


class TaskCommit(NamedTuple):
    """A landed task, as its commit and envelopes describe it."""

    commit: str
    record: EnvelopePair
    result: CommittedResult
    rating: Rating

    @property
    def title(self) -> str:
        handoff = self.record.handoff
        if handoff is None or handoff.task is None:
            return ""
        return handoff.task.text or ""

    def as_text(self, text: str) -> str:
        """Reword an issue's text, since a squash may make a commit's message of the request."""
        is_issue = (self.record.extension.plan or "").startswith(layout.GITHUB_PLAN)
        return as_from_a_stranger(text) if is_issue else text

    @property
    def tokens(self) -> int:
        if self.result.usage is None:
            return 0
        return self.result.usage.tokens or 0

    @property
    def is_estimated(self) -> bool:
        return not self.result.usage or self.result.usage.basis != "measured"

    @property
    def is_checked(self) -> bool:
        checks = self.result.evidence or ()
        return bool(checks) and all(check.exit_code == 0 for check in checks)

    @property
    def needs_attention(self) -> bool:
        extension = self.record.extension
        is_marked = bool(extension.tests_changed or extension.ci_changed)
        return is_marked or bool(self.result.undeclared) or self.rating is Rating.ALTERED


class LandedWork(NamedTuple):
    tasks: list[TaskCommit]
    """Oldest first, without those that were reverted."""
    others: int
    """The number of commits that belong to none of these tasks."""


def find_landed_work(repo: Repository, base: str, tip: str) -> LandedWork:
    """Find the tasks that landed after `base`, up to `tip`."""
    commits = list(commit_log.read_range(repo, [tip, f"^{base}"]))
    claims = list(verify.claims(repo, commits))
    ratings = {verdict.commit: verdict.rating for verdict in verify.rate(repo, claims)}
    present = trees.entries(repo, tip, layout.ENVELOPES)
    tasks = {}
    for claim in reversed(claims):
        commit = claim.commit.id
        for record in claim.added:
            if (
                record.result
                and f"{layout.ENVELOPES}/{EnvelopeName(record.dispatch, 'result')}" in present
            ):
                tasks[record.dispatch] = TaskCommit(commit, record, record.result, ratings[commit])
    own = {task.commit for task in tasks.values()}
    return LandedWork(list(tasks.values()), len(commits) - len(own))


class Description(NamedTuple):
    """Renders `LandedWork` as a title and a body, masked."""

    contents: LandedWork
    masker: Masker

    def title(self) -> str:
        tasks = self.contents.tasks
        if len(tasks) == 1:
            text = f"{self._masked(tasks[0].result.task)}: {self._first_line(tasks[0].title)}"
            text = tasks[0].as_text(text)
        else:
            ids = ", ".join(self._masked(task.result.task) for task in tasks[:_TITLE_LENGTH])
            text = f"{counted(len(tasks), 'task')}: {ids}"
        return markup.one_line(text, _TITLE_LENGTH)

    def body(self) -> str:
        """Return the Markdown.

        If it is too long, drop the summaries, and then unremarkable tasks.
        """
        tasks, head = self.contents.tasks, _join_lines(self._totals())
        whole = head + "".join(self._item(task, with_summary=True) for task in tasks)
        if _size_in_bytes(whole) <= _MAX_BYTES:
            return whole
        room, items = _MAX_BYTES - _size_in_bytes(head) - _LAST_LINE_BYTES, {}
        for number, task in sorted(enumerate(tasks), key=lambda pair: not pair[1].needs_attention):
            item = self._item(task, with_summary=False)
            room -= _size_in_bytes(item)
            if room < 0:
                break
            items[number] = item
        missing = len(tasks) - len(items)
        left_out = "the summaries"
        if missing:
            left_out += f" and {counted(missing, 'task')}"
        last = f"\nLeft out for length: {left_out}. See `{layout.ENVELOPES}/` for the rest.\n"
        return head + "".join(items[number] for number in sorted(items)) + last

    def _totals(self) -> Iterator[str]:
        tasks, others = self.contents
        checked = sum(task.is_checked for task in tasks)
        undeclared = sum(bool(task.result.undeclared) for task in tasks)
        yield f"## {counted(len(tasks), 'task')} landed by agentkit\n"
        yield "| passed their checks | landed without checks | changed undeclared files | tokens |"
        yield "| --- | --- | --- | --- |"
        tokens = _describe_tokens(tasks)
        yield f"| {checked:,} | {len(tasks) - checked:,} | {undeclared:,} | {tokens} |\n"
        altered = sum(task.rating is Rating.ALTERED for task in tasks)
        if altered:
            yield f"**Altered since landing: {counted(altered, 'task')}.** See `agentkit verify`.\n"
        changed_tests = sum(bool(task.record.extension.tests_changed) for task in tasks)
        if changed_tests:
            yield f"**{counted(changed_tests, 'task')} {CHANGED_TESTS}.**\n"
        changed_ci = sum(bool(task.record.extension.ci_changed) for task in tasks)
        if changed_ci:
            yield f"**{counted(changed_ci, 'task')} changed CI workflows.**\n"
        if others:
            yield f"Not described here: {counted(others, 'other commit')}.\n"

    def _item(self, task: TaskCommit, *, with_summary: bool) -> str:
        result, extension = task.result, task.record.extension
        title = markup.code_span(task.as_text(self._first_line(task.title)), _TITLE_LENGTH)
        changed = f"{counted(len(result.changes or ()), 'file')} changed"
        facts = [_describe_checks(task), "**no change needed**" if extension.unchanged else changed]
        if task.tokens:
            facts.append(f"{_describe_tokens([task])} tokens")
        worker = " ".join(filter(None, (extension.provider, extension.model)))
        if worker:
            facts.append(f"by {self._code(worker, _NAME_LENGTH)}")
        lines = [f"- {task.commit[:12]} {self._code(result.task, _NAME_LENGTH)} {title}"]
        lines.append(f"  - {', '.join(facts)}")
        if task.rating is Rating.ALTERED:
            lines.append("  - **Altered:** this commit differs from what was checked")
        if paths := result.undeclared:
            lines.append(f"  - **Changed undeclared files:** {self._paths(paths, len(paths))}")
        if extension.tests_changed:
            lines += self._changed_tests(extension.tests_changed, with_reason=with_summary)
        if workflows := extension.ci_changed:
            shown = self._paths(workflows.paths, workflows.total)
            lines.append(f"  - **Changed CI workflows:** {shown}")
        if with_summary and result.summary:
            summary = task.as_text(self._masked(result.summary))
            lines.append(f"  - Summary: {self._code(summary, _SUMMARY_LENGTH)}")
        return _join_lines(lines)

    def _changed_tests(self, changed: ChangedTests, *, with_reason: bool) -> Iterator[str]:
        edits = [
            self._code(f"{edit.path} ({edit.change})", _TITLE_LENGTH)
            for edit in changed.edits[:_PATHS_SHOWN]
        ]
        yield f"  - **{CHANGED_TESTS.capitalize()}:** {_list_of(edits, changed.total)}"
        yield f"    - Without these edits, a check fails; {describe_acceptor(changed.accepted_by)}"
        if with_reason and changed.review and changed.review.summary:
            yield f"    - Reviewer's reason: {self._code(changed.review.summary, _SUMMARY_LENGTH)}"

    def _paths(self, paths: Sequence[str], total: int) -> str:
        return _list_of([self._code(path, _TITLE_LENGTH) for path in paths[:_PATHS_SHOWN]], total)

    def _code(self, text: str | None, most: int) -> str:
        return markup.code_span(self._masked(text), most)

    def _first_line(self, text: str) -> str:
        return self._masked(text).strip().partition("\n")[0]

    def _masked(self, text: str | None) -> str:
        """Mask the text. Do this before cutting or escaping it, which could disguise a secret."""
        return strip_controls(self.masker.mask(text or ""))


def _list_of(shown: Sequence[str], total: int) -> str:
    """Join the first items of a list of `total` files, and count the rest."""
    if not shown:
        return counted(total, "file")
    if total > len(shown):
        return f"{', '.join(shown)} and {total - len(shown):,} more"
    return ", ".join(shown)


def _describe_checks(task: TaskCommit) -> str:
    checks = task.result.evidence or ()
    failed = sum(check.exit_code != 0 for check in checks)
    if failed:
        return f"**{counted(failed, 'check')} did not pass**"
    return f"{counted(len(checks), 'check')} passed" if checks else "**Landed without checks**"


def _describe_tokens(tasks: Sequence[TaskCommit]) -> str:
    total = sum(task.tokens for task in tasks)
    if not total:
        return "not reported"
    about = "about " if any(task.is_estimated for task in tasks) else ""
    return f"{about}{total:,}"


def _join_lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _size_in_bytes(text: str) -> int:
    return len(text.encode())
