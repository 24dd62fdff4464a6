"""Dependencies that a task states in words: `(depends on T001-T009)`, `**Dependencies**: T002`."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property

from agentkit.core.plan.task import Task
from agentkit.core.units import listed
from agentkit.plans import ids
from agentkit.plans.source import Source

_CUE = re.compile(
    r"(?:(?<![A-Za-z])(?:(?P<sure>depends(?:[ _-]?(?:up)?on)?|depend(?:ent|ing)? (?:up)?on"
    r"|blocked[ _-]by"
    r"|(?:dependenc(?:y|ies)|deps?|prerequisites?|prereqs?)(?=[*_]{0,2}[:：]))"
    r"|(?P<vague>after|requires|needs))(?![A-Za-z])|依赖于?|依賴|依存|의존성?)"
    r"[*_]{0,2}(?P<field>[:：])?[*_]{0,2}(?:\s{1,40}[-*](?= ))?[ \t]{0,9}(?:\n[ \t]{0,40})?"
    r"(?:(?:the )?completion of )?(?:both |(?:all|each) of )?",
    re.I,
)
_NAME = rf"(?:{ids.ID}|{ids.NUMBER})(?![A-Za-z0-9%]|\.\w)"
_MARK = r"[*`\[\]#]{0,3}"
_REFERENCE = re.compile(
    rf"{_MARK}(?P<word>[Tt]asks? )?{_MARK}(?P<first>{_NAME}){_MARK}"
    rf"(?:(?: ?(?:[-–—~～]|\.\.\.?) ?| (?:to|through|thru) ){_MARK}(?P<last>{_NAME}){_MARK})?"
)
_SEPARATOR = re.compile(
    r"(?: ?\([^()\n]{0,80}\))?"
    r"(?:(?:,? (?:and|&|\+|→|->) |[ ]?[,、，/;；]\s{0,40})| (?=[A-Z]+[.-]?\d))"
)
_NEXT_BULLET = re.compile(r"[^\n]{0,200}\n[ \t]{0,40}[-*] ")
_ALL = re.compile(
    r"all(?=[)\]]|$| (?:previous|prior|preceding|earlier|above)(?: tasks)?\W*$)", re.I
)
_CLAUSE_END = re.compile(r" ?(?:[^\w ]|_|$|and\b)")
_DENIAL = re.compile(r"(?:\b(?:no|not|never|longer|nothing|cannot)|n['’]t)[ *_]{1,3}$", re.I)
_RELATIVE = re.compile(r"\b(?:which|that) $", re.I)
_SUBJECT = re.compile(rf"(?<![\w.])({ids.ID})[*`]{{0,2}}(?:,? (?:which|that))? $")
_CLAUSE = re.compile(r"(?!\W{0,9}(?:none|nothing|n/a)\b)(?:\([^()\n]*\)|(?!\. )[^()\]\n])*", re.I)
_REMARK = re.compile(r"\([^()]*\)")
_CITED = re.compile(rf"(?<![\w.])(?:[Tt]asks? ({_NAME})|({ids.ID})(?!\w))")


class Prose:
    def __init__(self, source: Source, tasks: Sequence[Task]) -> None:
        self._source = source
        self._stated = 0
        self._tasks = tasks

    def dependencies(self, node: int, text: str) -> list[str]:
        """The ids that this task's text says it waits for, known to the plan or not.

        `after` and `requires` also occur in plain talk, so they count only for an earlier task.
        """
        own = self._tasks[node].id
        names: dict[str, None] = {}
        cited: dict[str, None] = {}
        end = 0
        for cue in _CUE.finditer(text):
            before = text[max(0, cue.start() - 40) : cue.start()]
            if cue.start() < end or self._is_not_about(own, before):
                continue
            if not cue["vague"]:
                cited |= dict.fromkeys(self._cited(text[cue.end() : cue.end() + 200]))
            elif _RELATIVE.search(before):
                continue
            if not cue["vague"] and _ALL.match(text[cue.end() : cue.end() + 60].partition("\n")[0]):
                return self._counted([task.id for task in self._tasks[:node] if task.id != own])
            called_tasks = False
            for reference in _references(text, cue):
                end = reference.end()
                called_tasks = called_tasks or bool(reference["word"])
                if not (called_tasks or _is_meant(text, cue, reference)):
                    break
                for name in self._counted(self._expand(reference["first"], reference["last"])):
                    if not cue["vague"] or self._nodes.get(ids.position(name), node) < node:
                        names[name] = None
        self._warn_of_lost(self._tasks[node], [name for name in cited if name not in names])
        return [name for name in names if name != own]

    def _cited(self, rest: str) -> list[str]:
        """The plan's ids in the clause that follows a cue, but for remarks in brackets."""
        clause = _CLAUSE.match(rest)
        found = map("".join, _CITED.findall(_REMARK.sub(" ", clause[0]))) if clause else ()
        return [self._spelt(name) for name in found if ids.position(name) in self._nodes]

    def _warn_of_lost(self, task: Task, names: list[str]) -> None:
        lost = [name for name in names if name != task.id and name not in task.depends_on]
        if lost and not task.done:
            self._source.warn(
                task.line,
                f"{task.id} is not read as depending on {listed(lost)}; "
                f"if it does, write (depends on {lost[0]})",
            )

    def _counted(self, names: list[str]) -> list[str]:
        self._stated += len(names)
        self._source.check_dependencies(self._stated)
        return names

    def _is_not_about(self, own: str, before: str) -> bool:
        """`T9 depends on T8`, in the text of T7, says nothing of T7."""
        subject = _SUBJECT.search(before)
        other = subject and subject[1] != own and ids.position(subject[1]) in self._nodes
        return bool(_DENIAL.search(before) or other)

    def _expand(self, first: str, last: str | None) -> list[str]:
        if ids.series(first) not in self._series:
            return []
        if last and last.isdigit() and not first.isdigit():  # T001-009, or 1.2-4
            last = first.rstrip("0123456789") + last
        if not last or ids.series(last) != ids.series(first):
            return [self._spelt(first)]
        start = bisect_left(self._sorted, ids.position(first))
        stop = bisect_right(self._sorted, ids.position(last))
        within = [self._tasks[self._nodes[place]].id for place in self._sorted[start:stop]]
        return within or [self._spelt(first), self._spelt(last)]

    def _spelt(self, name: str) -> str:
        node = self._nodes.get(ids.position(name))
        return name if node is None or name in self._ids else self._tasks[node].id

    @cached_property
    def _ids(self) -> set[str]:
        return {task.id for task in self._tasks}

    @cached_property
    def _nodes(self) -> dict[tuple[str, ...], int]:
        return {ids.position(task.id): node for node, task in enumerate(self._tasks)}

    @cached_property
    def _sorted(self) -> list[tuple[str, ...]]:
        return sorted(self._nodes)

    @cached_property
    def _series(self) -> set[str]:
        return set(map(ids.series, self._ids))


def _references(text: str, cue: re.Match[str]) -> Iterator[re.Match[str]]:
    at, bulleted = cue.end(), "\n" in cue[0] and cue["field"]
    while reference := _REFERENCE.match(text, at):
        yield reference
        gap = _SEPARATOR.match(text, reference.end())
        if bulleted and not (gap and _REFERENCE.match(text, gap.end())):
            gap = _NEXT_BULLET.match(text, reference.end())
        if not gap:
            return
        at = gap.end()
        if gap[0].rstrip().endswith((";", "；")) and not _stands_alone(text, at):
            return


def _stands_alone(text: str, at: int) -> bool:
    """After a semicolon an id may open a new sentence: `depends on T1; T5 uses this`."""
    reference = _REFERENCE.match(text, at)
    return bool(reference and _CLAUSE_END.match(text, reference.end()))


def _is_meant(text: str, cue: re.Match[str], reference: re.Match[str]) -> bool:
    """A bare number may be a version or an amount: `requires 3.11`, `depends on 2 services`."""
    if not reference["first"][0].isdigit():
        return True
    if cue["vague"] and not text.endswith(("(", "["), 0, cue.start()):
        return False
    dotted = "." in reference["first"] and not cue["vague"]
    return bool(dotted or _CLAUSE_END.match(text, reference.end()))
