"""What a range of commits holds, as Markdown for a reviewer, from its envelopes alone."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from agentkit.commands import verify
from agentkit.commands.verify import Rating
from agentkit.core import layout, markup
from agentkit.core.escapes import plain
from agentkit.core.secrets.masker import Masker
from agentkit.core.units import counted
from agentkit.envelopes.record import Done, Name, Record
from agentkit.git import bulk, trees
from agentkit.git.repository import Repository

_ROOM = 60_000
"""In bytes, so that it is within GitHub's limit however characters are counted."""
_LAST_LINE = 200
_NAME, _TITLE, _SUMMARY = 100, 200, 1000
_PATHS_SHOWN = 10


class Landed(NamedTuple):
    commit: str
    record: Record
    result: Done
    rating: Rating

    @property
    def title(self) -> str:
        asked = self.record.handoff.task if self.record.handoff else None
        return (asked and asked.text) or ""

    @property
    def tokens(self) -> int:
        return (self.result.usage and self.result.usage.tokens) or 0

    @property
    def is_estimated(self) -> bool:
        return not self.result.usage or self.result.usage.basis != "measured"

    @property
    def is_checked(self) -> bool:
        checks = self.result.evidence or ()
        return bool(checks) and all(check.exit_code == 0 for check in checks)

    @property
    def needs_a_look(self) -> bool:
        return bool(self.result.undeclared) or self.rating is Rating.ALTERED


class Contents(NamedTuple):
    tasks: list[Landed]
    """Oldest first, less those that were reverted."""
    others: int
    """How many commits are not those of these tasks."""


def contents(repo: Repository, base: str, tip: str) -> Contents:
    commits = list(bulk.selected(repo, [tip, f"^{base}"]))
    claims = list(verify.claims(repo, commits))
    ratings = {verdict.commit: verdict.rating for verdict in verify.rate(repo, claims)}
    present = trees.entries(repo, tip, layout.ENVELOPES)
    tasks = {
        record.dispatch: Landed(claim.commit.id, record, record.result, ratings[claim.commit.id])
        for claim in reversed(claims)
        for record in claim.added
        if record.result and f"{layout.ENVELOPES}/{Name(record.dispatch, 'result')}" in present
    }
    own = {task.commit for task in tasks.values()}
    return Contents(list(tasks.values()), len(commits) - len(own))


class Description(NamedTuple):
    contents: Contents
    masker: Masker

    def title(self) -> str:
        tasks = self.contents.tasks
        if len(tasks) == 1:
            text = f"{self._masked(tasks[0].result.task)}: {self._first_line(tasks[0].title)}"
        else:
            ids = ", ".join(self._masked(task.result.task) for task in tasks[:_TITLE])
            text = f"{counted(len(tasks), 'task')}: {ids}"
        return markup.one_line(text, _TITLE)

    def body(self) -> str:
        """Where all does not fit, summaries go first, and then tasks that need no second look."""
        tasks, head = self.contents.tasks, _lines(self._totals())
        whole = head + "".join(self._item(task, with_summary=True) for task in tasks)
        if _size(whole) <= _ROOM:
            return whole
        room, items = _ROOM - _size(head) - _LAST_LINE, {}
        for number, task in sorted(enumerate(tasks), key=lambda pair: not pair[1].needs_a_look):
            item = self._item(task, with_summary=False)
            if (room := room - _size(item)) < 0:
                break
            items[number] = item
        missing = len(tasks) - len(items)
        left_out = "the summaries" + (f" and {counted(missing, 'task')}" if missing else "")
        last = f"\nLeft out for length: {left_out}. `{layout.ENVELOPES}/` has them all.\n"
        return head + "".join(items[number] for number in sorted(items)) + last

    def _totals(self) -> Iterator[str]:
        tasks, others = self.contents
        checked = sum(task.is_checked for task in tasks)
        undeclared = sum(bool(task.result.undeclared) for task in tasks)
        yield f"## {counted(len(tasks), 'task')} landed by agentkit\n"
        yield "| passed their checks | unchecked | with undeclared changes | tokens |"
        yield "| --- | --- | --- | --- |"
        yield f"| {checked:,} | {len(tasks) - checked:,} | {undeclared:,} | {_tokens(tasks)} |\n"
        if altered := sum(task.rating is Rating.ALTERED for task in tasks):
            yield f"**Altered since landing: {counted(altered, 'task')}.** See `agentkit verify`.\n"
        if others:
            yield f"Not described here: {counted(others, 'other commit')}.\n"

    def _item(self, task: Landed, *, with_summary: bool) -> str:
        result, extension = task.result, task.record.extension
        title = markup.code(self._first_line(task.title), _TITLE)
        changed = f"{counted(len(result.changes or ()), 'file')} changed"
        facts = [_checks(task), "**unchanged**" if extension.unchanged else changed]
        if task.tokens:
            facts.append(f"{_tokens([task])} tokens")
        if worker := " ".join(filter(None, (extension.provider, extension.model))):
            facts.append(f"by {self._code(worker, _NAME)}")
        lines = [f"- {task.commit[:12]} {self._code(result.task, _NAME)} {title}"]
        lines.append(f"  - {', '.join(facts)}")
        if task.rating is Rating.ALTERED:
            lines.append("  - **Altered:** this commit is not what was checked")
        if paths := result.undeclared:
            shown = ", ".join(self._code(path, _TITLE) for path in paths[:_PATHS_SHOWN])
            rest = f" and {len(paths) - _PATHS_SHOWN:,} more" if paths[_PATHS_SHOWN:] else ""
            lines.append(f"  - **Undeclared:** {shown}{rest}")
        if with_summary and result.summary:
            lines.append(f"  - Summary: {self._code(result.summary, _SUMMARY)}")
        return _lines(lines)

    def _code(self, text: str | None, most: int) -> str:
        return markup.code(self._masked(text), most)

    def _first_line(self, text: str) -> str:
        return self._masked(text).strip().partition("\n")[0]

    def _masked(self, text: str | None) -> str:
        """Before any cut or escape, either of which could disguise a secret."""
        return plain(self.masker.mask(text or ""))


def _checks(task: Landed) -> str:
    checks = task.result.evidence or ()
    if failed := sum(check.exit_code != 0 for check in checks):
        return f"**{counted(failed, 'check')} did not pass**"
    return f"{counted(len(checks), 'check')} passed" if checks else "**Unchecked**"


def _tokens(tasks: Sequence[Landed]) -> str:
    if not (total := sum(task.tokens for task in tasks)):
        return "not reported"
    about = "about " if any(task.is_estimated for task in tasks) else ""
    return f"{about}{total:,}"


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _size(text: str) -> int:
    return len(text.encode())
