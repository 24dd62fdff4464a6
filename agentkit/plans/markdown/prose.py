"""Find the dependencies that a task states in words, such as `(depends on T001-T009)`.

A cue, such as "depends on" or `**Dependencies**:`, is followed by references to ids or ranges.
The vague cues "after", "requires" and "needs" are common words, and count only for earlier tasks.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property

from agentkit.core.lazy_regex import lazy_regex
from agentkit.core.plan.task import Task
from agentkit.core.units import listed
from agentkit.plans import ids
from agentkit.plans.source import Source

_CUE = lazy_regex(
    r"(?:(?<![A-Za-z])(?:(?:depends(?:[ _-]?(?:up)?on)?|depend(?:ent|ing)? (?:up)?on"
    r"|blocked[ _-]by"
    r"|(?:dependenc(?:y|ies)|deps?|prerequisites?|prereqs?)(?=[*_]{0,2}[:：]))"
    r"|(?P<vague>after|requires|needs))(?![A-Za-z])|依赖于?|依賴|依存|의존성?)"
    r"[*_]{0,2}(?P<colon>[:：])?[*_]{0,2}(?:\s{1,40}[-*](?= ))?[ \t]{0,9}(?:\n[ \t]{0,40})?"
    r"(?:(?:the )?completion of )?(?:both |(?:all|each) of )?",
    re.I,
)
_NAME = rf"(?:{ids.ID}|{ids.NUMBER})(?![A-Za-z0-9%]|\.\w)"
_MARK = r"[*`\[\]#]{0,3}"
_REFERENCE = lazy_regex(
    rf"{_MARK}(?P<word>[Tt]asks? )?{_MARK}(?P<first>{_NAME}){_MARK}"
    rf"(?:(?: ?(?:[-–—~～]|\.\.\.?) ?| (?:to|through|thru) ){_MARK}(?P<last>{_NAME}){_MARK})?"
)
_SEPARATOR = lazy_regex(
    r"(?: ?\([^()\n]{0,80}\))?"
    r"(?:(?:,? (?:and|&|\+|→|->) |[ ]?[,、，/;；]\s{0,40})| (?=[A-Z]+[.-]?\d))"
)
_NEXT_BULLET = lazy_regex(r"[^\n]{0,200}\n[ \t]{0,40}[-*] ")
_ALL_EARLIER = lazy_regex(
    r"all(?=[)\]]|$| (?:previous|prior|preceding|earlier|above)(?: tasks)?\W*$)", re.I
)
_CLAUSE_END = lazy_regex(r" ?(?:[^\w ]|_|$|and\b)")
_DENIAL = lazy_regex(r"(?:\b(?:no|not|never|longer|nothing|cannot)|n['’]t)[ *_]{1,3}$", re.I)
_RELATIVE_PRONOUN = lazy_regex(r"\b(?:which|that) $", re.I)
_SUBJECT = lazy_regex(rf"(?<![\w.])({ids.ID})[*`]{{0,2}}(?:,? (?:which|that))? $")
_CLAUSE = lazy_regex(r"(?!\W{0,9}(?:none|nothing|n/a)\b)(?:\([^()\n]*\)|(?!\. )[^()\]\n])*", re.I)
_PARENTHESES = lazy_regex(r"\([^()]*\)")
_CITED_ID = lazy_regex(rf"(?<![\w.])(?:[Tt]asks? ({_NAME})|({ids.ID})(?!\w))")


class ProseDependencies:
    """Reads the dependencies in the texts of one plan. A node is a task's index in `tasks`."""

    def __init__(self, source: Source, tasks: Sequence[Task]) -> None:
        self._source = source
        self._tasks = tasks
        self._total = 0

    def find(self, node: int, text: str) -> list[str]:
        """Return the ids that a task's text says it waits for, whether or not the plan has them."""
        own_id = self._tasks[node].id
        found: dict[str, None] = {}
        mentioned: dict[str, None] = {}
        read_until = 0
        for cue in _CUE.finditer(text):
            before = text[max(0, cue.start() - 40) : cue.start()]
            after = text[cue.end() : cue.end() + 200]
            if cue.start() < read_until or not self._applies_to(own_id, cue, before):
                continue
            if not cue["vague"]:
                if _ALL_EARLIER.match(after[:60].partition("\n")[0]):
                    earlier = [task.id for task in self._tasks[:node] if task.id != own_id]
                    self._count(earlier)
                    return earlier
                mentioned |= dict.fromkeys(self._ids_in_clause(after))
            names, end = self._read_references(node, text, cue)
            found |= dict.fromkeys(names)
            read_until = max(read_until, end)
        self._warn_of_unread(self._tasks[node], [name for name in mentioned if name not in found])
        return [name for name in found if name != own_id]

    def _applies_to(self, own_id: str, cue: re.Match[str], before: str) -> bool:
        """Whether a cue states a dependency of this task, judged by the words `before` it.

        It does not if it is negated, or has another subject, as "T9 depends on T8" has in T7.
        """
        if _DENIAL.search(before) or (cue["vague"] and _RELATIVE_PRONOUN.search(before)):
            return False
        subject = _SUBJECT.search(before)
        return not subject or subject[1] == own_id or ids.sort_key(subject[1]) not in self._nodes

    def _read_references(self, node: int, text: str, cue: re.Match[str]) -> tuple[list[str], int]:
        """Return the ids that follow a cue, and the offset up to which the text was read."""
        found: list[str] = []
        end = 0
        says_task = False
        for reference in _references(text, cue):
            end = reference.end()
            says_task = says_task or bool(reference["word"])
            if not says_task and not _is_task_reference(text, cue, reference):
                break
            names = self._expand(reference["first"], reference["last"])
            self._count(names)
            if cue["vague"]:
                names = [name for name in names if self._nodes.get(ids.sort_key(name), node) < node]
            found += names
        return found, end

    def _ids_in_clause(self, after_cue: str) -> list[str]:
        """Return the plan's ids in the clause that follows a cue, except those in parentheses."""
        clause = _CLAUSE.match(after_cue)
        if not clause:
            return []
        matches = _CITED_ID.finditer(_PARENTHESES.sub(" ", clause[0]))
        names = (match[1] or match[2] for match in matches)
        return [self._plan_spelling(name) for name in names if ids.sort_key(name) in self._nodes]

    def _warn_of_unread(self, task: Task, names: list[str]) -> None:
        """Warn of ids that follow a cue, but in a form that is not read as a dependency."""
        unread = [name for name in names if name != task.id and name not in task.depends_on]
        if unread and not task.done:
            self._source.warn(
                task.line,
                f"{task.id} mentions {listed(unread)}, but this is not read as a dependency; "
                f"to make it one, write (depends on {unread[0]})",
            )

    def _count(self, names: list[str]) -> None:
        """Add to the plan's number of dependencies, and raise if it is over the limit."""
        self._total += len(names)
        self._source.check_dependency_count(self._total)

    def _expand(self, first: str, last: str | None) -> list[str]:
        """Return the ids from `first` to `last`, or none if the plan has no ids of that series."""
        if ids.series(first) not in self._series:
            return []
        if last and last.isdigit() and not first.isdigit():  # T001-009, or 1.2-4
            last = first.rstrip("0123456789") + last
        if not last or ids.series(last) != ids.series(first):
            return [self._plan_spelling(first)]
        start = bisect_left(self._sorted_keys, ids.sort_key(first))
        stop = bisect_right(self._sorted_keys, ids.sort_key(last))
        within = [self._tasks[self._nodes[key]].id for key in self._sorted_keys[start:stop]]
        return within or [self._plan_spelling(first), self._plan_spelling(last)]

    def _plan_spelling(self, name: str) -> str:
        """Return an id as the plan spells it, such as `T027` for `t27`."""
        node = self._nodes.get(ids.sort_key(name))
        if node is None or name in self._ids:
            return name
        return self._tasks[node].id

    @cached_property
    def _ids(self) -> set[str]:
        return {task.id for task in self._tasks}

    @cached_property
    def _nodes(self) -> dict[tuple[str, ...], int]:
        return {ids.sort_key(task.id): node for node, task in enumerate(self._tasks)}

    @cached_property
    def _sorted_keys(self) -> list[tuple[str, ...]]:
        return sorted(self._nodes)

    @cached_property
    def _series(self) -> set[str]:
        return set(map(ids.series, self._ids))


def _references(text: str, cue: re.Match[str]) -> Iterator[re.Match[str]]:
    """Yield the ids and ranges that are listed after a cue, in a sentence or as bullets."""
    offset = cue.end()
    is_bulleted = "\n" in cue[0] and cue["colon"]
    while reference := _REFERENCE.match(text, offset):
        yield reference
        gap = _SEPARATOR.match(text, reference.end())
        if is_bulleted and not (gap and _REFERENCE.match(text, gap.end())):
            gap = _NEXT_BULLET.match(text, reference.end())
        if not gap:
            return
        offset = gap.end()
        # After a semicolon an id may start a new sentence: `depends on T1; T5 uses this`.
        if gap[0].rstrip().endswith((";", "；")) and not _is_bare_reference(text, offset):
            return


def _is_bare_reference(text: str, offset: int) -> bool:
    """Whether there is a reference at `offset`, and its clause ends right after it."""
    reference = _REFERENCE.match(text, offset)
    return bool(reference and _CLAUSE_END.match(text, reference.end()))


def _is_task_reference(text: str, cue: re.Match[str], reference: re.Match[str]) -> bool:
    """Whether a reference names a task, and not a version or an amount: `depends on 2 services`."""
    if not reference["first"][0].isdigit():
        return True
    if cue["vague"] and not text.endswith(("(", "["), 0, cue.start()):
        return False
    is_dotted = "." in reference["first"] and not cue["vague"]
    return is_dotted or bool(_CLAUSE_END.match(text, reference.end()))
