"""The one reader for plans in Markdown. A dialect subclasses it and says only what is its own."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from agentkit.core.errors import UsageError
from agentkit.core.paused_gc import in_bulk
from agentkit.core.plan.task import Task
from agentkit.core.units import counted, listed
from agentkit.plans import conflicts
from agentkit.plans.citations import paths_in, requirements_in
from agentkit.plans.links import loosely_linked
from agentkit.plans.markdown.asides import aside_of
from agentkit.plans.markdown.boxes import is_ticked
from agentkit.plans.markdown.entries import Entry, ignored, likely, nested
from agentkit.plans.markdown.fields import fields_after_dash, warn_of_near_keys, with_field
from agentkit.plans.markdown.outline import outline
from agentkit.plans.markdown.phases import Phases
from agentkit.plans.markdown.prose import Prose
from agentkit.plans.markdown.text_fields import Style, fields_in_text
from agentkit.plans.markdown.waves import in_waves
from agentkit.plans.source import Source

_TAGS = re.compile(r"(?:\[[\w ,+/-]{1,40}\]\s*){0,20}")
_PARALLEL = re.compile(r"(?:^|(?<=[\s\]]))(?:\[[Pp]\]|\(P\))[.:]?(?:\s+|$|(?=\[))")
_DASH = re.compile(rf"^({_TAGS.pattern})(?:[—–:-]|--)\s+")
_FENCE = re.compile(r"\s*(?:[-*+] +)?(`{3,}+(?!.*`)|~{3,})")


class Markdown:
    """Reads ids, marks, phases, subtasks, and what a task's text says of others and of files."""

    name: str
    places: Sequence[str] = ()

    def is_at_home(self, source: Source) -> bool:
        """Whether the file is in one of this dialect's places, at any depth."""
        return any(fnmatchcase(f"/{source.path}", f"*/{place}") for place in self.places)

    def resembles(self, source: Source) -> bool:
        """Whether a file that is in no dialect's place is written in this one."""
        return False

    def entries(self, source: Source) -> list[Entry]:
        """The parts of the file that are tasks."""
        return likely(source)

    def split(self, lead: list[str]) -> tuple[list[str], str]:
        """Part the lines of a task's first paragraph into its text and its fields."""
        return lead, ""

    def style(self, source: Source) -> Style:
        return "tool" if self.is_at_home(source) else "guessed"

    def stops_only_the_task(self, style: Style) -> bool:
        """Whether an invalid field stops its task instead of being an error of the whole plan."""
        return style == "tool"

    def link(self, source: Source, tasks: list[Task]) -> list[Task]:
        """Check the tasks against one another."""
        return loosely_linked(source, tasks)

    @in_bulk()
    def read(self, source: Source) -> list[Task]:
        fences = [range(fence.start, fence.end) for fence in outline(source).fences]
        conflicts.refuse_markers(source, fences)
        entries = nested(self.entries(source))
        source.check_count(len(entries))
        groups = {entry.parent for entry in entries}
        phases, style = Phases(), self.style(source)
        by_line: dict[int | None, Task] = {}
        for entry, draft, fields in self._drafts(source, entries):
            if not draft.text:
                source.warn(draft.line, f"task {draft.id} has no text")
            parent = by_line.get(entry.parent)
            phase, rank = phases.of(draft.id, entry.item.headings)
            left_behind = parent and parent.done and not draft.done
            aside = aside_of(entry.item, draft)
            task = replace(
                draft,
                phase=phase,
                phase_rank=rank,
                parent=parent.id if parent else None,
                group=draft.line in groups,
                optional=bool(aside or left_behind),
                aside=aside,
            )
            by_line[task.line] = self._refined(source, task, fields, style)
        _warn_of_the_rest(source, entries)
        tasks = _with_what_the_text_says(source, list(by_line.values()))
        return self.link(source, in_waves(source, tasks))

    @in_bulk()
    def tick(self, source: Source, entries: list[Entry], task: Task, done: bool) -> bytes | None:
        """`entries` may be those of the same text with other boxes ticked."""
        if task.numbered:
            found = [(e.item, t) for e, t, _ in self._drafts(source, entries) if t.key == task.key]
        else:
            name = task.id.casefold()
            entries = [entry for entry in entries if entry.id and entry.id.casefold() == name]
            found = [(entry.item, draft) for entry, draft, _ in self._drafts(source, entries)]
        if found[1:]:  # the id repeats, so only the text can tell which is meant
            found = [(item, draft) for item, draft in found if draft.text == task.text]
        if not found:
            return None
        item, _ = min(found, key=lambda pair: pair[1].repeat != task.repeat)
        if item.column is None:
            return None
        habit = "X" if source.text.count("[X]") > source.text.count("[x]") else "x"
        end = item.column + len(item.mark)
        mark = source.lines[item.line - 1][item.column : end]
        if is_ticked(mark) != done:
            mark = habit if done else " "
        return source.replaced(item.line, item.column, end, mark)

    def _refined(self, source: Source, task: Task, fields: str, style: Style) -> Task:
        """The task with its fields, or with the reason why they cannot be read."""
        try:
            return _with_fields(source, task, fields, style)
        except UsageError as error:
            if not (task.done or self.stops_only_the_task(style)):
                raise
            cause = error.message.removeprefix(source.path).partition(": ")[2]
            cause += f"; {error.hint}" if error.hint else ""
            source.warn(task.line, cause)
            return replace(task, ambiguity=cause)

    def _drafts(self, source: Source, entries: list[Entry]) -> Iterator[tuple[Entry, Task, str]]:
        """Each entry's task with just enough to recognise it again, and its unread fields."""
        seen: Counter[str] = Counter()
        for number, entry in enumerate(entries, 1):
            item = entry.item
            lead, fields = self.split([entry.head, *source.lines[item.line : item.lead]])
            title, parallel = _without_parallel_mark(lead[0])
            body = [line.rstrip() for line in (*lead[1:], *_body(source, entry))]
            while body and body[-1] in ("", "---"):
                body.pop()
            text = (title + "\n" + textwrap.dedent("\n".join(body)) if body else title).strip()
            name = entry.id.casefold() if entry.id else text
            task = Task(
                id=entry.id or str(number),
                text=text,
                done=item.done,
                line=item.line,
                numbered=not entry.id,
                repeat=seen[name],
                parallel=parallel,
            )
            seen[name] += 1
            yield entry, task, fields


def _with_fields(source: Source, task: Task, fields: str, style: Style) -> Task:
    if style == "native":
        warn_of_near_keys(source, task, task.title)
    lines = task.text.split("\n")
    in_text = fields_in_text(source, task, lines, _outside_samples(lines), style)
    for field in [*in_text, *fields_after_dash(source, task, fields)]:
        task = with_field(source, task, field)
    if style == "native" and task.files:  # other formats have their own way to mark this
        return replace(task, parallel=True)
    return task


def _warn_of_the_rest(source: Source, entries: list[Entry]) -> None:
    if strays := ignored(entries, outline(source).items):
        why = "with no task id" if entries and entries[0].id else "of criteria or with no text"
        lines = listed([str(line) for line in strays])
        source.warn(strays[0], f"ignored {counted(len(strays), 'item')} {why}: line {lines}")
    if not entries:
        source.warn(None, "no tasks: a task is a line such as `- [ ] T1 Add the parser`")


def _with_what_the_text_says(source: Source, tasks: list[Task]) -> list[Task]:
    """A field, where there is one, says more exactly what the text would."""
    prose = Prose(source, tasks)
    read = []
    for node, task in enumerate(tasks):
        text = _without_samples(task.text)
        names = [] if task.numbered else prose.dependencies(node, text)
        read.append(
            replace(
                task,
                depends_on=(*task.depends_on, *names),
                mentions=() if task.files else paths_in(text),
                acceptance=task.acceptance or requirements_in(text),
            )
        )
    return read


def _without_samples(text: str) -> str:
    if "```" not in text and "~~~" not in text:
        return text
    lines = text.split("\n")
    return "\n".join(lines[index] for index in _outside_samples(lines))


def _outside_samples(lines: list[str]) -> Iterator[int]:
    """The indexes of the lines that are not in a code fence."""
    fence = ""
    for index, line in enumerate(lines):
        if fence:
            fence = "" if line.lstrip().startswith(fence) else fence
        elif opening := _FENCE.match(line):
            fence = opening[1]
        else:
            yield index


def _body(source: Source, entry: Entry) -> list[str]:
    """The lines below a task's first paragraph, but for those of its subtasks."""
    lines, start = [], entry.item.lead
    for subtask in entry.subtasks:
        lines += source.lines[start : subtask.line - 1]
        start = subtask.last
    lines += source.lines[start : entry.item.last]
    return lines + (source.lines[entry.details.line : entry.details.last] if entry.details else [])


def _without_parallel_mark(head: str) -> tuple[str, bool]:
    """`[P]` counts among the tags that open the line, and at its end; elsewhere it is text."""
    head = head.strip()
    mark = _PARALLEL.search(head)
    if mark and (_TAGS.fullmatch(head, 0, mark.start()) or mark.end() == len(head)):
        head = head[: mark.start()] + head[mark.end() :]
    else:
        mark = None
    return _DASH.sub(r"\1", head).rstrip(), mark is not None
